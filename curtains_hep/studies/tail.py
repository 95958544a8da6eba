"""Cheap trials of one window: real training against an exact template, and the far tail of its test.

Each trial splits one pool of events at random into data and template. The two then differ by chance alone,
whatever the pool holds.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from curtains_hep.analysis.samples import require_windows
from curtains_hep.analysis.steps import exact_trial
from curtains_hep.analysis.window import Models, stack_label
from curtains_hep.config import Config
from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.models.contract import Context
from curtains_hep.results.calibrate import TailRate
from curtains_hep.results.scan import WindowResult
from curtains_hep.runs.tasks import Record, Task
from curtains_hep.seeds import derive_seed
from curtains_hep.stats.binning import MassBins
from curtains_hep.stats.rare import tail_rate
from curtains_hep.stats.weighting import ScoreTest
from curtains_hep.studies.trials import TrialStudy, simulated_background
from curtains_hep.windows import Band, Window

__all__ = ["choose_pool", "experiments", "rates", "tasks"]

# The defaults of `calibrate.experiments` and `calibrate.events`, and the least that the latter may be.
_TRIALS, _EVENTS, _SMALLEST_TRIAL = 5000, 10_000, 1000
# Trials are short, so several share the cost of sending the pool to a worker.
_PER_TASK = 25
# The first bounds the memory that simulating a pool takes, and the second its time.
_SIMULATED_AT_ONCE, _MOST_SIMULATIONS = 500_000, 100
# One test must reach about 7σ for a window to report 5σ after its trials factor.
# This many draws measure a rate to 25%.
_LEVELS, _DRAWS = (4.0, 5.0, 7.0), 200


@dataclass(frozen=True)
class _Batch:
    config: Config
    models: Models
    window: Window
    pool: Events
    size: int
    numbers: range


def choose_pool(config: Config, events: Events | None) -> tuple[Window, Events, int]:
    """The window, its visible ``events`` or simulated ones, and how many of them a trial takes as data.

    It is the first window or, of automatic ones, the fullest.
    """
    masses = (simulated_background(config, _EVENTS, config.seed) if events is None else events).mass
    windows = config.scan_windows(masses)
    require_windows(windows, len(masses))
    window = windows[0]
    if config.windows == "auto":
        window = max(windows, key=lambda window: window.sr.contains(masses).sum())
    sr, asked, share = window.sr, config.calibrate.events, 1 + config.oversampling
    if events is None:
        pool = _simulated_pool(config, sr, ceil((asked or _EVENTS) * share))
    else:
        pool = events[sr.contains(events.mass) & ~np.isnan(events.features[:, 0])]
    size = asked or int(np.clip(len(pool) / share, _SMALLEST_TRIAL, _EVENTS))
    if len(pool) < size * share:
        raise InputError(
            f"A tail trial of {size:,} events and its template need {ceil(size * share):,} events at "
            f"{sr}, and there are {len(pool):,}. Lower --events, or choose other --windows."
        )
    return window, pool.without_labels(), size


def tasks(study: TrialStudy) -> list[Task]:
    """The measurement of the far tail, and the trials in batches."""

    def batch(numbers: range) -> _Batch:
        return _Batch(
            study.config,
            study.models,
            study.windows[0],
            study.samples["pool"],
            study.summary["events"],
            numbers,
        )

    group, stack = str(study.windows[0]), stack_label(study.config, "classifier")
    far = (study.config, study.windows[0], study.summary["events"])
    return [Task(study.key("far-tail"), group, "far tail", _measure_rates, lambda: far)] + [
        Task(key, group, "trials", _run_batches, partial(batch, numbers), stack=stack)
        for key, numbers in _batches(study).items()
    ]


def experiments(study: TrialStudy) -> list[list[WindowResult]]:
    """Each finished trial, as a scan of one window."""
    finished = filter(study.folder.has, _batches(study))
    return [[WindowResult(**values)] for key in finished for values in study.folder.values(key)["trials"]]


def rates(study: TrialStudy) -> list[TailRate]:
    """The far tail, if it has been measured."""
    key = study.key("far-tail")
    return [TailRate(**rate) for rate in study.folder.values(key)["rates"]] if study.folder.has(key) else []


def _measure_rates(inputs: Sequence[tuple[Config, Window, int]], context: Context) -> list[Record]:
    records = []
    for config, window, size in inputs:
        bins = MassBins.across(window, window.span, config.statistics.fraction_priors)
        test, spectrum = ScoreTest(bins, size, config.statistics), size * (bins.highs - bins.lows)
        measured = (tail_rate(test, spectrum, level, _DRAWS, config.seed) for level in _LEVELS)
        records.append(Record({"rates": [rate.model_dump() for rate in measured]}))
    return records


def _simulated_pool(config: Config, sr: Band, needed: int) -> Events:
    parts: list[Events] = []
    while sum(map(len, parts)) < needed:
        sample = simulated_background(
            config, _SIMULATED_AT_ONCE, derive_seed(config.seed, "pool", len(parts))
        )
        parts.append(sample[sr.contains(sample.mass)])
        if len(parts[0]) * _MOST_SIMULATIONS < needed:
            raise InputError(
                f"The simulator gives too few events at {sr} GeV for a pool of {needed:,}. "
                "Lower --events, or choose other --windows."
            )
    return Events.concatenate(parts)


def _batches(study: TrialStudy) -> dict[str, range]:
    numbers = range(study.config.calibrate.experiments or _TRIALS)
    return {
        study.key(f"trials-{start}"): numbers[start : start + _PER_TASK] for start in numbers[::_PER_TASK]
    }


def _run_batches(batches: Sequence[_Batch], context: Context) -> list[Record]:
    return [
        Record({"trials": [_trial(batch, number, context) for number in batch.numbers]}) for batch in batches
    ]


def _trial(batch: _Batch, number: int, context: Context) -> dict[str, object]:
    config = batch.config.model_copy(update={"seed": derive_seed(batch.config.seed, "tail", number)})
    rows = np.random.default_rng(config.seed).permutation(len(batch.pool))
    data, rest = batch.pool[rows[: batch.size]], rows[batch.size :]
    template = batch.pool[rest[: round(config.oversampling * batch.size)]]
    return exact_trial(config, batch.models, batch.window, data, template, context).model_dump(mode="json")
