"""False and missed discoveries on flawed backgrounds.

    python -m tests.benchmarks.flaws OUT [--files FOLDER] [--seeds 5] [CASE...]

Without ``--files`` the cases are those of ``tests/analysis/flaws.py``. With it, they are read from
``FOLDER/SEED/CASE.parquet``, with ``CASE.signal.parquet`` and the settings in ``CASE.yaml``. Each finished
scan is kept in OUT, so the command can be repeated to go on.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from curtains_hep import Events, load_config
from curtains_hep.analysis.steps import analyse_windows
from curtains_hep.analysis.window import WindowData
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import WindowResult
from curtains_hep.stats.significance import global_significance, to_global
from tests.analysis.flaws import FLAWS

EVENTS, INJECTED = 300_000, 1200


def made_up(name, seed):
    flawed = FLAWS[name](np.random.default_rng(seed), EVENTS)
    config = load_config(windows=flawed.windows, features=flawed.features, input={"mass": "mass"}, seed=seed)
    return config, flawed.events(), flawed.events(INJECTED)


def from_files(folder, name, seed):
    stem = folder / str(seed) / name
    config = load_config(stem.with_suffix(".yaml"), seed=seed)
    background, signal = (pd.read_parquet(f"{stem}{kind}.parquet") for kind in ("", ".signal"))
    tables = background, pd.concat([background, signal.sample(INJECTED, random_state=seed)])
    mass, names = config.input.mass, config.features
    return config, *(
        Events.from_columns(table[mass], {name: table[name] for name in names}) for table in tables
    )


def search(config, window, events):
    return WindowResult(**analyse_windows([WindowData.build(config, window, events)], Context())[0].values)


def measure(config, background, injected):
    """With the signal, only its own window is searched, but it pays the trials of the whole scan."""
    windows = config.scan_windows(background.mass)
    results = [search(config, window, background) for window in windows]
    overall, centre = global_significance(results), np.median(injected.mass[len(background) :])
    found = search(config, min(windows, key=lambda window: abs(window.sr.centre - centre)), injected)
    return {
        "valid": np.mean([result.valid for result in results]),
        "global": overall.z,
        "injected": to_global(max(found.z or 0, found.inclusive_z), 2 * len(windows)),
        "windows": [
            result.model_dump(include={"low", "z", "inclusive_z", "checks"}) for result in (*results, found)
        ],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--files", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_intermixed_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    known = [path.stem for path in sorted(arguments.files.glob("0/*.yaml"))] if arguments.files else FLAWS
    rows = []
    for seed in range(arguments.seeds):
        for name in arguments.cases or known:
            path = arguments.out / f"{name}-{seed}.json"
            if not path.exists():
                case = from_files(arguments.files, name, seed) if arguments.files else made_up(name, seed)
                path.write_text(json.dumps(measure(*case)))
            rows.append({"case": name} | json.loads(path.read_text()))
    wanted = {"valid": ["min"], "global": ["mean", "max"], "injected": ["min", "median"]}
    print(pd.DataFrame(rows).groupby("case", sort=False).agg(wanted).round(2))


if __name__ == "__main__":
    main()
