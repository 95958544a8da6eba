"""How often `limits` excludes a signal that is really in the data. About five CPU-minutes.

    python tests/benchmarks/limit_coverage.py [--experiments N] [--responses N] [--classifier NAME]

At each strength, independent samples with that much signal are simulated and searched. The first few also
measure a response, as `limits` does: on their own shuffled events, with signal injected and everything
retrained. Each sample is then tested against each response, which gives many limits for few trainings.
"""

import argparse
import time

import numpy as np

from curtains_hep.analysis.shuffle import Shuffler
from curtains_hep.analysis.steps import analyse_windows
from curtains_hep.analysis.window import WindowData
from curtains_hep.config import load_config
from curtains_hep.io.simulator import simulate
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import WindowResult
from curtains_hep.seeds import derive_seed
from curtains_hep.stats.limits import ALPHA, Background, Response, cls, upper_limit, workspace
from curtains_hep.stats.massfit import solve_fits, summarise_sidebands
from curtains_hep.studies.limits import inject_mean

EVENTS, SIGNAL_SAMPLE, STRENGTHS = 50_000, 20_000, (110, 160, 240)


def samples(config, strength, signal, experiments, responses):
    """Each sample of one strength, with its role and the number of the experiment that it belongs to."""
    (window,) = config.scan_windows()
    for number in range(experiments):
        seed = derive_seed(config.seed, strength, number)
        data = simulate(EVENTS, np.random.default_rng(seed).poisson(strength), seed=seed).without_labels()
        yield "data", number, data
        shuffler = Shuffler(data, [window]) if number < responses else None
        for draw in range(config.limits.draws if shuffler else 0):
            own = derive_seed(seed, draw)
            yield "shuffled", number, inject_mean(shuffler.draw(own), signal, strength, own)
            if number == 0:
                yield "on top", number, inject_mean(data, signal, strength, own)


def search(config, *arguments):
    """By role and experiment, the counts after the cut."""
    (window,) = config.scan_windows()
    fits = solve_fits(
        [summarise_sidebands(item[2], window, config.sqrt_s) for item in samples(config, *arguments)]
    )
    found = {"data": {}, "shuffled": {}, "on top": {}}
    for seed, (fit, (role, number, events)) in enumerate(zip(fits, samples(config, *arguments), strict=True)):
        job = WindowData.build(config.model_copy(update={"seed": seed}), window, events, fit)
        result = WindowResult(**analyse_windows([job], Context())[0].values)
        found[role].setdefault(number, []).append(result.cuts[0])
    return found


def cls_of(count, strength, draws):
    background = Background.after_folds(count.expected, count.expected_error)
    response = Response.measure({strength: excesses(draws)}, background, SIGNAL_SAMPLE)
    return cls(workspace(response, 0, background, count.observed, {}), [count.observed])[0]


def excesses(counts):
    return [count.observed - count.expected for count in counts]


def data_of(found):
    return [count for (count,) in found["data"].values()]


def below(truth, count, outer, draws):
    """Whether the limit interpolated between the ``outer`` strengths excludes ``truth``."""
    limit = upper_limit(outer, [cls_of(count, *pair) for pair in zip(outer, draws, strict=True)])
    return limit.position == "below" or (limit.position == "within" and limit.events < truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=100)
    parser.add_argument("--responses", type=int, default=5)
    parser.add_argument("--classifier")
    options = parser.parse_args()
    config = load_config(windows="3400:3600:200", cuts=[0.01], classifier=options.classifier)
    signal = simulate(0, SIGNAL_SAMPLE, seed=config.seed)

    results = {}
    for strength in STRENGTHS:
        found = results[strength] = search(config, strength, signal, options.experiments, options.responses)
        data = data_of(found)
        print(f"{strength} events: excess {np.mean(excesses(data)):.1f} ± {np.std(excesses(data)):.1f}")
        for role in ("shuffled", "on top"):
            responses = list(found[role].values())
            share = np.mean([cls_of(count, strength, draws) < ALPHA for count in data for draws in responses])
            mean = np.mean(list(map(excesses, responses)))
            print(f"  injected {role}: excess {mean:.1f}, excluded in {share:.1%}", flush=True)

    low, truth, high = STRENGTHS
    pairs = list(zip(results[low]["shuffled"].values(), results[high]["shuffled"].values(), strict=True))
    share = np.mean(
        [below(truth, count, (low, high), pair) for count in data_of(results[truth]) for pair in pairs]
    )
    print(f"{truth} events, interpolated between {low} and {high}: excluded in {share:.1%}")
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
