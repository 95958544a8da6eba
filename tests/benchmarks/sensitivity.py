"""How much signal a local 5σ takes, through the whole analysis of one window. It can be resumed.

python -m tests.benchmarks.sensitivity DATA OUT [GROUP...] [--draws 7]

DATA holds `sim/` and `substructure/`. Each finished draw is added to OUT/draws.jsonl.
"""

import argparse
import json
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from curtains_hep import load_config, read_events, simulate
from curtains_hep.analysis.samples import inject
from curtains_hep.analysis.steps import analyse_windows
from curtains_hep.analysis.window import WindowData
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import WindowResult


@dataclass(frozen=True)
class Case:
    """``signal`` is a file's stem, or a shape of the simulator. With ``fixed``, only the seed varies."""

    signal: str
    injected: int
    features: str = "five"
    centre: int = 3500
    fixed: bool = False

    def __str__(self):
        kind = "seeds" if self.fixed else "draws"
        return f"{self.signal} {self.features} {self.centre} GeV {self.injected} injected, {kind}"


def prongs(features, *injections):
    names = ("3500_500_100_22", "3500_500_100_33", "4000_400_170_42", "3200_250_250_44")
    return [
        Case(f"signal_{name}", injected, features, int(name[:4]))
        for name, counts in zip(names, injections, strict=True)
        for injected in counts
    ]


GROUPS = {
    "substructure": prongs("substructure", [150], [180], [180], [180]),
    "five": [Case("rd_like", injected) for injected in (280, 350)],
    "full": prongs("substructure-full", [187], [225], [225], [225]),
    "shapes": [Case("broad", 660), Case("two-modes", 660), Case("correlation", 880)],
    "seeds": [
        Case("rd_like", 280, fixed=True),
        Case("signal_3500_500_100_22", 110, "substructure", fixed=True),
    ],
}


@lru_cache(2)
def read(paths, features):
    return read_events(list(paths), load_config(**({} if features == "five" else {"features": features})))


def samples(data, case):
    """The background and the signal."""
    if (path := data / "substructure" / f"{case.signal}.parquet").exists():
        background = tuple(data / "substructure" / f"qcd_{part}.parquet" for part in (1, 2))
        return read(background, case.features), read.__wrapped__([path], case.features)
    if (path := data / "sim" / f"{case.signal}.features.h5").exists():
        events, signal = (
            read((file,), case.features) for file in (path.with_name("rd_like.features.h5"), path)
        )
    else:
        events = signal = simulate(1_000_000, 20_000, seed=11, shape=case.signal)
    return events[events.labels == 0], signal[signal.labels == 1]


def analyse(case, background, signal, draw):
    windows = f"{case.centre - 100}:{case.centre + 100}:200"
    config = load_config(windows=windows, features=background.names, seed=draw)
    events, spare = inject(background, signal, case.injected, 0 if case.fixed else draw)
    subset = WindowData.build(config, config.scan_windows(events.mass)[0], events, spare_signal=spare[:4000])
    start = time.process_time()
    values = analyse_windows([subset], Context())[0].values
    result = WindowResult(**{key: values[key] for key in values.keys() & WindowResult.model_fields.keys()})
    return {
        "z": result.z or 0.0,
        "sic": next((cut.sic for cut in result.cuts if cut.efficiency == 0.001), None) or 0.0,
        "failed": [check.answer for check in result.checks if not check.passed] + list(result.problems),
        "seconds": time.process_time() - start,
    }


def main(data, out, groups, draws):
    out.mkdir(parents=True, exist_ok=True)
    log = out / "draws.jsonl"
    log.touch()
    done = {(line["case"], line["draw"]): line for line in map(json.loads, log.read_text().splitlines())}
    for case in (case for group in groups for case in GROUPS[group]):
        missing = [draw for draw in range(draws) if (str(case), draw) not in done]
        events = samples(data, case) if missing else ()
        for draw in missing:
            done[str(case), draw] = {"case": str(case), "draw": draw} | analyse(case, *events, draw)
            with log.open("a") as file:
                print(json.dumps(done[str(case), draw]), file=file)
        z, sic = (np.array([done[str(case), draw][key] for draw in range(draws)]) for key in ("z", "sic"))
        spread = f"σ {z.std(ddof=1):.2f}, {np.sort(z).round(1)}"
        print(f"{case}: z {np.median(z):.1f} ({spread}), SIC {np.median(sic):.1f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("groups", nargs="*", default=list(GROUPS))
    parser.add_argument("--draws", type=int, default=7)
    main(**vars(parser.parse_args()))
