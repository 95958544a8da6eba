"""Ranks every generator and classifier in one window, for the table in docs/models.md.

python -m tests.benchmarks.methods EVENTS SIMULATION OUT [--seeds 3] [--inject 700] [--only NAME ...]

Install the packages in plugins/ first. SIMULATION is distorted, and then serves `salad` as its simulation.
Running it again with more seeds or models reuses the steps in OUT.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import curtains_hep

GENERATORS = "curtains-f4f curtains cathode-local cathode-full sidebands radot lacathode flow-matching salad"
STUDIES = {
    "generators": (GENERATORS.split(), ["hybrid"]),
    "classifiers": (["curtains-f4f"], ["kernel", "bdt", "mlp", "supervised"]),
    "r-anode": (["lacathode"], ["r-anode"]),
}


def distorted(simulation, background):
    """Jet masses 5% too high, and each τ₂₁ raised to the power 1.1.

    Each τ₂₁ is first given the background's distribution, since two files may define it with other axes.
    """
    columns = []
    for name, values in zip(simulation.names, simulation.features.T, strict=True):
        if "tau" in name:
            ranks = (values.argsort().argsort() + 0.5) / len(values)
            values = (
                np.interp(ranks, np.linspace(0, 1, len(background)), np.sort(background.feature(name))) ** 1.1
            )
        columns.append(1.05 * values if "mj" in name else values)
    return replace(simulation, features=np.column_stack(columns))


def cell(spread, digits):
    return "" if spread is None else f"{spread.median:.{digits}f}"


def print_rows(result):
    nulls = {method.label: method for method in result.methods if not method.injected}
    for found in (method for method in result.methods if method.injected):
        null = nulls.get(found.label, found)
        cells = [cell(null.closure_auc, 3), cell(null.wasserstein, 3), cell(null.wasserstein_floor, 3)]
        cells += [
            f"{null.valid}+{found.valid}",
            cell(None if null is found else null.z, 1),
            cell(found.z, 1),
            cell(found.max_sic, 1),
        ]
        print("|", found.label, "|", " | ".join(cells), "|", cell(null.seconds, 1), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("events", "simulation", "out"):
        parser.add_argument(name)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--inject", type=int, default=700)
    parser.add_argument("--only", nargs="*", help="by default, all models")
    arguments = parser.parse_args()
    config = curtains_hep.load_config(windows="3400:3600:200")
    events, simulation = (
        curtains_hep.read_events([file], config) for file in (arguments.events, arguments.simulation)
    )
    simulation = distorted(simulation[:300_000], events[events.labels == 0])
    print("| Method | AUC | Distance | Floor | Valid | z without | z with | Max SIC | Seconds |")
    for name, models in STUDIES.items():
        generators, classifiers = (
            [one for one in kind if one in (arguments.only or kind)] for kind in models
        )
        if generators and classifiers:
            settings = {"generators": generators, "classifiers": classifiers, "seeds": arguments.seeds}
            result = curtains_hep.compare(
                arguments.events,
                config,
                injections=[0, arguments.inject],
                samples={"simulation": simulation} if "salad" in generators else None,
                out=Path(arguments.out) / name,
                workers=0,
                **settings,
            )
            print_rows(result)


if __name__ == "__main__":
    main()
