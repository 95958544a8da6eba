"""How far a limit moves with the seed, and how often it excludes a signal that is really in the data.

    python -m tests.benchmarks.limit_coverage OUT [--seeds N] [--experiments N] [--classifier NAME]

`limits` runs on one simulated sample without signal, once for each seed. Then independent samples that do
hold a signal are simulated and searched, at strengths around the expected limit. Each is tested against the
trials of each seed, which gives many limits for few trainings. That is a harder test than real use, where
the trials are made from the tested data: a signal in those is shuffled into the background, and so makes the
injected one harder to find. OUT keeps every trial, so the same command goes on where it stopped.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import curtains_hep
from curtains_hep.analysis.steps import count_windows
from curtains_hep.analysis.window import WindowData
from curtains_hep.config import load_config
from curtains_hep.io.simulator import simulate
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import WindowResult
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.records import read_values, write_record
from curtains_hep.seeds import derive_seed
from curtains_hep.stats.limits import cls_curve
from curtains_hep.stats.strengths import Trials, counted, cut_statistic

EVENTS, SIGNAL_SAMPLE = 50_000, 20_000
TRUE_OVER_EXPECTED = (0.8, 1.1, 1.6)


def response(out, result):
    """The fit to one run's trials."""
    folder = RunFolder(out)
    draws = [(item.events, number) for item in result.strengths for number in range(len(item.excesses))]
    results = [WindowResult(**folder.values(f"signal/{events}-{number}")) for events, number in draws]
    return Trials.of([events for events, _ in draws], results, [result.efficiency]).responses[
        result.efficiency
    ]


def experiment(out, config, strength, number):
    """The search in a new sample whose mean number of signal events is ``strength``."""
    path = out / f"experiments/{strength}-{number}.npz"
    if not path.exists():
        seed = derive_seed(strength, number)
        events = simulate(EVENTS, np.random.default_rng(seed).poisson(strength), seed=seed).without_labels()
        (window,) = config.scan_windows(events.mass)
        subset = WindowData.build(config.model_copy(update={"seed": seed}), window, events)
        write_record(path, count_windows([subset], Context())[0])
    return WindowResult(**read_values(path))


def describe(name, limits):
    values, errors = np.array([(limit.events, limit.error) for limit in limits], float).T
    print(
        f"{name}: {values.mean():.0f} events, spread {values.std(ddof=1) / values.mean():.1%}, "
        f"quoted error {np.mean(errors / values):.1%}; {values.round()}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--experiments", type=int, default=40)
    parser.add_argument("--classifier")
    options = parser.parse_args()
    config = load_config(windows="3400:3600:200", classifier=options.classifier)
    data, signal = simulate(EVENTS, seed=1).without_labels(), simulate(0, SIGNAL_SAMPLE, seed=2)

    folders = [options.out / f"seed-{seed}" for seed in range(options.seeds)]
    results = [
        curtains_hep.limits(data, config, signal=signal, seed=seed, out=out, workers=0)
        for seed, out in enumerate(folders)
    ]
    print("trials:", [sum(len(item.excesses) for item in result.strengths) for result in results])
    print("cuts:", [result.efficiency for result in results])
    describe("expected limit", [result.expected[2] for result in results])
    describe("observed limit", [result.observed for result in results])
    for level in zip(*(result.thresholds for result in results), strict=True):
        describe(f"{level[0].z:g}σ", [item.search for item in level])

    # The limit is smooth in the statistic, so each seed's is tabulated once.
    statistics = np.arange(-3.0, 20)
    tables = [
        [cls_curve(fit, value).crossing for value in statistics] for fit in map(response, folders, results)
    ]
    for ratio in TRUE_OVER_EXPECTED:
        strength = round(float(f"{ratio * results[0].expected[2].events:.2g}"))
        found = [experiment(options.out, config, strength, number) for number in range(options.experiments)]
        limits = [
            np.interp([cut_statistic(counted(item, result.efficiency)) for item in found], statistics, table)
            for result, table in zip(results, tables, strict=True)
        ]
        reached = ", ".join(f"{np.mean([item.z >= z for item in found]):.0%} reach {z}σ" for z in (3, 5))
        print(f"{strength} events are excluded in {np.mean(np.array(limits) < strength):.1%}; {reached}")
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
