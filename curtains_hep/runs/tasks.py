"""The unit of work that a laptop, a Dask cluster and HTCondor all run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from curtains_hep.events import Arrays, Events
from curtains_hep.models.contract import Context

__all__ = ["InputEvents", "Record", "Step", "Task"]


@dataclass(frozen=True)
class InputEvents:
    """What a run reads.

    Attributes:
        events: those to analyse.
        signal: all the events of ``--signal``, pooled.
        background: those of ``--background``.
        signals: the events of ``--signal NAME=FILE``, by name.
        samples: the extra samples that a model asks for, by name.
        validation: the events of the validation region.
    """

    events: Events
    signal: Events | None = None
    background: Events | None = None
    signals: Mapping[str, Events] = field(default_factory=dict)
    samples: Mapping[str, Events] = field(default_factory=dict)
    validation: Events | None = None


@dataclass(frozen=True)
class Record:
    """What a step gives back: JSON values and plain arrays, so that it is stored without a pickle."""

    values: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)


Step = Callable[[Sequence[Any], Context], list[Record]]
"""A pure function, run on a worker: the inputs of one or more tasks in, one record for each out."""


@dataclass(frozen=True)
class Task:
    """One step of one window.

    Attributes:
        key: the name of its record in the run folder. A task whose record exists is finished.
        group: what it belongs to in progress and status tables, such as the window.
        name: its step in those tables.
        step: what the worker runs.
        inputs: called on the driver, once the tasks in ``after`` are stored, to gather what the step needs.
        after: the keys of the tasks that it waits for.
        stack: tasks that share a label other than ``None`` may go to a GPU in one call of ``step``.
        cost: its rough size, so that the longest tasks start first.
        models: the names of those whose code has a part in its record. By default, any of the run's may.
        reuses_inputs: whether ``inputs`` gives just the pair of the inputs and the record of the task that
            it waits for. Those inputs are then gathered and sent once, for both.
    """

    key: str
    group: str
    name: str
    step: Step
    inputs: Callable[[], Any]
    after: tuple[str, ...] = ()
    stack: str | None = None
    cost: float = 0.0
    models: tuple[str, ...] = ()
    reuses_inputs: bool = False
