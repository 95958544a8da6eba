"""What the user hands to a run, as files or as events, and how it becomes the run's inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from curtains_hep.config import Config
from curtains_hep.config.inputs import InputOptions
from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.runs.folder import PathName
from curtains_hep.runs.manifest import Sources
from curtains_hep.runs.tasks import InputEvents

__all__ = ["Given", "UnreadInputs"]

Given = Events | PathName | Sequence[PathName] | None
"""Events in memory, one file or several."""


@dataclass(frozen=True)
class UnreadInputs:
    """A run's samples before they are read. ``simulated`` holds the simulator's arguments, if it is used."""

    events: Given = None
    signal: Given = None
    background: Given = None
    simulated: dict[str, Any] | None = None

    @classmethod
    def of(cls, sources: Sources) -> UnreadInputs:
        if sources.in_memory:
            raise InputError("The run's events came from Python, and were not stored yet. Repeat that call.")
        return cls(simulated=sources.simulated, **sources.files)

    def sources(self) -> Sources:
        given = self._given()
        files = {role: tuple(map(_absolute, item)) for role, item in given.items() if isinstance(item, list)}
        return Sources(files=files, simulated=self.simulated, in_memory=len(files) < len(given))

    def read(self, config: Config) -> InputEvents:
        """Without events or a simulation, the inputs' events are empty."""
        from curtains_hep.io.read import read_events
        from curtains_hep.io.simulator import simulate

        given = self._given()
        if self.simulated:
            given["events"] = simulate(**self.simulated)
        # A master key labels the rows of the main input alone.
        unkeyed = config.model_copy(update={"input": config.input.model_copy(update={"master_key": None})})
        read = {"events": Events.from_columns([], dict.fromkeys(config.features, ()))}
        for role, item in given.items():
            if isinstance(item, Events):
                read[role] = _checked(item, config)
            else:
                read[role] = read_events(item, config if role == "events" else unkeyed)
        return InputEvents(**read)

    def _given(self) -> dict[str, Events | list[str]]:
        roles = {"events": self.events, "signal": self.signal, "background": self.background}
        listed = {
            role: item if isinstance(item, Events) else _paths(role, item) for role, item in roles.items()
        }
        return {role: item for role, item in listed.items() if isinstance(item, Events) or item}


def _paths(role: str, given: object) -> list[str]:
    if given is None:
        return []
    items: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if hasattr(given, "keys") or not all(isinstance(item, str | PathLike) for item in items):
        raise InputError(
            f"{role} must be Events, a path or a list of paths, not {type(given).__name__}. "
            "Events.from_columns makes Events of arrays."
        )
    return list(map(fspath, items))


def _absolute(path: str) -> str:
    return path if "://" in path else str(Path(path).expanduser().absolute())


def _checked(events: Events, config: Config) -> Events:
    """Events from Python, after the checks that a file's go through, numbered in order as a file's are."""
    from curtains_hep.io.columns import Columns
    from curtains_hep.io.selection import select_events
    from curtains_hep.io.table import Chunk
    from curtains_hep.io.units import check_units

    # The columns are final, so the settings that make them from a file's no longer apply.
    options = InputOptions(mass=config.input.mass, label=False if events.labels is None else "_label")
    columns = {name: events.feature(name) for name in config.features} | {options.mass: events.mass}
    if events.labels is not None:
        columns["_label"] = events.labels
    plain = config.model_copy(update={"input": options})
    chunk = Chunk.of(columns)
    check_units(Columns(chunk, options), plain)
    kept, tally = select_events(chunk, plain, weights=events.weights)
    if not len(kept):
        raise InputError(f"None of the {len(events):,} events has a finite mass, weight and features.")
    counted = tally.cutflow()
    earlier = dict(events.cutflow) or {"read": len(events)}
    if list(earlier.values())[-1] != len(events):
        earlier["selected in Python"] = len(events)
    del counted["read"]
    later = {f"{step}, again" if step in earlier else step: left for step, left in counted.items()}
    return replace(kept, ids=np.arange(len(kept)), cutflow=earlier | later)
