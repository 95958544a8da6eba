"""What the user hands to a run, as files or from Python, and how it becomes the run's inputs."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from curtains_hep.config import Config
from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.io.duplicates import find_copies, fingerprints
from curtains_hep.io.input_set import InputSet
from curtains_hep.io.read import EventStream
from curtains_hep.io.simulator import simulate
from curtains_hep.io.sources import Given, as_list, in_memory, names_files
from curtains_hep.runs.manifest import Sources
from curtains_hep.runs.tasks import InputEvents

__all__ = ["Given", "UnreadInputs"]

logger = logging.getLogger(__name__)

_NAME = re.compile(r"\w[^/\\=:\x00-\x1f]{0,63}")


@dataclass(frozen=True)
class UnreadInputs:
    """A run's samples before they are read.

    Attributes:
        events: files, or a table in memory.
        signal: the same, where a string may be ``NAME=FILE``; or a dict of such inputs by name.
        background: the extra sample of true background.
        simulated: the simulator's arguments, if it makes the events.
        samples: the extra samples for plugins, given as ``signal`` is, but each with a name.
        validation: events that are already those of the validation region, as coffea gives them.
    """

    events: Given = None
    signal: Given = None
    background: Given = None
    simulated: dict[str, Any] | None = None
    samples: Given = None
    validation: Given = None

    def __post_init__(self) -> None:
        # What Path.glob gives can be walked only once.
        for role in ("events", "background", "validation", "signal", "samples"):
            given = getattr(self, role)
            if role in ("signal", "samples") and isinstance(given, Mapping) and not _is_table(given):
                object.__setattr__(self, role, {name: as_list(items) for name, items in given.items()})
            else:
                object.__setattr__(self, role, as_list(given))

    @classmethod
    def of(cls, sources: Sources) -> UnreadInputs:
        """The inverse of :meth:`sources`."""
        if sources.in_memory:
            raise InputError("The run's events came from Python, and were not stored yet. Repeat that call.")
        files = sources.files

        def named(kind: str) -> list[str]:
            roles = [role for role in files if role.partition(" ")[0] == kind]
            return [f"{role.partition(' ')[2]}={path}".lstrip("=") for role in roles for path in files[role]]

        plain = {role: files.get(role) for role in ("events", "background", "validation")}
        return cls(signal=named("signal"), samples=named("sample"), simulated=sources.simulated, **plain)

    def sources(self) -> Sources:
        """What a run's manifest keeps, under keys such as ``events``, ``signal`` and ``sample NAME``."""
        given = self._given()
        files = {
            role: tuple(map(_absolute, items))
            for role, items in given.items()
            if all(isinstance(item, str | PathLike) for item in items)
        }
        return Sources(files=files, simulated=self.simulated, in_memory=len(files) < len(given))

    def read(self, config: Config) -> InputEvents:
        """Without events or a simulation, the inputs' events are empty."""
        given = self._given()
        if self.simulated:
            arguments: dict[str, Any] = {"features": config.features, **self.simulated}
            given["events"] = [simulate(**arguments)]
        sets = _open(given, config)
        read = {role: EventStream(inputs).read() for role, inputs in sets.items()}
        events = read.get("events") or Events.from_columns([], dict.fromkeys(config.features, ()))
        if "background" in read and config.input.duplicates != "keep":
            _require_independent(events, read["background"])

        signals = {
            role.partition(" ")[2] or "signal": read[role] for role in read if role.startswith("signal")
        }
        return InputEvents(
            events,
            signal=_pooled(list(signals.values())),
            background=read.get("background"),
            signals=signals if any(role.startswith("signal ") for role in read) else {},
            samples={role.partition(" ")[2]: read[role] for role in read if role.startswith("sample ")},
            validation=read.get("validation"),
        )

    def _given(self) -> dict[str, list[Any]]:
        """Each sample's inputs, under its role."""
        given = {role: list(getattr(self, role)) for role in ("events", "background", "validation")}
        for kind, items in (("signal", self.signal), ("sample", self.samples)):
            for name, item in _named(kind, items):
                given.setdefault(f"{kind} {name}".strip(), []).append(item)
        if "sample" in given:
            raise InputError("An extra sample needs the name that its model asks for: --sample NAME=FILE.")
        if "signal" in given:
            given["signal"] += given.pop("signal signal", [])
        return {role: items for role, items in given.items() if items}


def _is_table(given: Mapping[str, Any]) -> bool:
    """Whether a dict holds columns, and not inputs by name."""
    return any(
        isinstance(item, np.ndarray) and item.ndim == 1 and not item.dtype.names for item in given.values()
    )


def _named(kind: str, given: Given) -> list[tuple[str, Any]]:
    """Each input with its name, or with ''. A file that exists is never split, whatever its name holds."""
    if isinstance(given, Mapping):
        for name, items in given.items():
            if not _NAME.fullmatch(str(name)):
                raise InputError(
                    f"{name!r} cannot name a {kind}: start with a letter or digit, and use no / \\ = or :."
                )
            if not items:
                raise InputError(f"The {kind} {name!r} has no input.")
        return [(str(name).strip(), item) for name, items in given.items() for item in items]
    found = []
    for item in given:
        name, _, rest = ("", "", "") if in_memory(item) else str(item).partition("=")
        split = rest and _NAME.fullmatch(name) and not names_files(str(item))
        found.append((name.strip(), rest) if split else ("", item))
    return found


def _absolute(path: str | PathLike[str]) -> str:
    return fspath(path) if "://" in fspath(path) else str(Path(path).expanduser().absolute())


def _open(given: Mapping[str, list[Any]], config: Config) -> dict[str, InputSet]:
    sets: dict[str, InputSet] = {}
    if "events" in given:
        sets["events"] = InputSet(given["events"], config)
        config = sets["events"].config
    for role, items in given.items():
        if role == "validation":
            unselected = config.input.model_copy(update={"select": (), "validation": ()})
            sets[role] = InputSet(items, config.model_copy(update={"input": unselected}), "extra")
        elif role != "events":
            sets[role] = InputSet(items, config, "signal" if role.startswith("signal") else "extra")
    if config.input.validation and "events" in given and "validation" not in given:
        sets["validation"] = InputSet(given["events"], config, "validation")

    # Real data lack the weights and labels of a simulation. A name that every sample lacks is a slip.
    for setting, without in (("weight", "unweighted"), ("label", "unlabelled")):
        lacking = [inputs for inputs in sets.values() if inputs.lacks(setting)]
        for inputs in lacking if len(lacking) < len(sets) else ():
            inputs.do_without(setting)
            if inputs.role != "validation":
                logger.warning("%s has no %r, so it is %s.", inputs, getattr(config.input, setting), without)
    return sets


def _pooled(signals: list[Events]) -> Events | None:
    if len(signals) < 2:
        return next(iter(signals), None)
    pool = Events.concatenate(signals)
    return replace(pool, ids=np.arange(len(pool)))


def _require_independent(events: Events, background: Events) -> None:
    copies, originals = find_copies(
        np.concatenate([fingerprints(events), fingerprints(background, len(events))])
    )
    if shared := np.count_nonzero((copies >= len(events)) & (originals < len(events))):
        raise InputError(
            f"{shared:,} events of --background are also in the input, so the template would hold the data "
            "themselves. Give an independent sample."
        )
