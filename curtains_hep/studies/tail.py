"""Cheap trials of the first window: real fold training against an exact template.

Each trial splits one pool of events at random into data and template. The two then differ by chance alone,
whatever the pool holds.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from curtains_hep.analysis.steps import exact_trial
from curtains_hep.analysis.window import Models, stack_label
from curtains_hep.config import Config
from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import WindowResult
from curtains_hep.runs.tasks import Record, Task
from curtains_hep.seeds import derive_seed
from curtains_hep.studies.trials import TrialStudy, simulated_background
from curtains_hep.windows import Band

__all__ = ["choose_pool", "experiments", "tasks"]

_TRIALS = 5000
_PER_TASK = 25
_EVENTS = 10_000
_FEWEST_EVENTS = 1000
_SIMULATED_AT_ONCE = 500_000
_MOST_SIMULATIONS = 100


@dataclass(frozen=True)
class _Batch:
    config: Config
    models: Models
    pool: Events
    size: int
    numbers: range


def choose_pool(config: Config, events: Events | None) -> tuple[Events, int]:
    """The SR's visible ``events``, or simulated ones, and the number of them that a trial takes as data."""
    sr, asked, share = _region(config), config.calibrate.events, 1 + config.oversampling
    if events is None:
        pool = _simulated_pool(config, ceil((asked or _EVENTS) * share))
    else:
        pool = events[sr.contains(events.mass) & ~np.isnan(events.features[:, 0])]
    size = asked or int(np.clip(len(pool) / share, _FEWEST_EVENTS, _EVENTS))
    if len(pool) < size * share:
        raise InputError(
            f"A tail trial of {size:,} events and its template need {ceil(size * share):,} events at "
            f"{sr} GeV, and there are {len(pool):,}. Lower --events, or choose other --windows."
        )
    return pool.without_labels(), size


def tasks(study: TrialStudy) -> list[Task]:
    def batch(numbers: range) -> _Batch:
        return _Batch(study.config, study.models, study.samples["pool"], study.summary["events"], numbers)

    group, stack = str(_region(study.config)), stack_label(study.config, "classifier")
    return [
        Task(key, group, "trials", _run_batches, partial(batch, numbers), stack=stack)
        for key, numbers in _batches(study).items()
    ]


def experiments(study: TrialStudy) -> list[list[WindowResult]]:
    """Each finished trial, as a scan of one window."""
    finished = filter(study.folder.has, _batches(study))
    return [[WindowResult(**values)] for key in finished for values in study.folder.values(key)["trials"]]


def _region(config: Config) -> Band:
    return config.scan_windows()[0].sr


def _simulated_pool(config: Config, needed: int) -> Events:
    parts: list[Events] = []
    while sum(map(len, parts)) < needed:
        sample = simulated_background(
            config, _SIMULATED_AT_ONCE, derive_seed(config.seed, "pool", len(parts))
        )
        parts.append(sample[_region(config).contains(sample.mass)])
        if len(parts[0]) * _MOST_SIMULATIONS < needed:
            raise InputError(
                f"The simulator gives too few events at {_region(config)} GeV for a pool of {needed:,}. "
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
    template, sr = batch.pool[rest[: round(config.oversampling * batch.size)]], _region(config)
    cuts = exact_trial(config, batch.models, sr, data, template, context)
    return WindowResult(low=sr.low, high=sr.high, events=len(data), valid=True, cuts=tuple(cuts)).model_dump(
        mode="json"
    )
