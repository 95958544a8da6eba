"""``run.json``: what a run is, and how two runs differ."""

from __future__ import annotations

import json
import platform
from collections.abc import Iterator, Mapping
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from curtains_hep.config import Config
from curtains_hep.errors import RunError
from curtains_hep.events import Events
from curtains_hep.results.base import FORMAT, Result, Unblinding
from curtains_hep.runs.records import check_format
from curtains_hep.runs.tasks import InputEvents

__all__ = ["Kind", "Manifest", "Sources", "checksums", "versions"]

Kind = Literal["scan", "compare", "calibrate", "limits"]

_LIBRARIES = ("curtains-hep", "numpy", "scipy", "torch", "nflows", "scikit-learn", "lightgbm", "distributed")


def versions() -> dict[str, str]:
    """The versions of Python, this package and the libraries that compute a run's numbers."""
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def checksums(inputs: InputEvents) -> dict[str, str]:
    """A digest of each sample's content, which does not depend on the format that it was read from."""
    plain = {role: events for role, events in vars(inputs).items() if isinstance(events, Events)}
    named = {f"signal {name}": events for name, events in inputs.signals.items()}
    named |= {f"sample {name}": events for name, events in inputs.samples.items()}
    return {role: _digest(events) for role, events in (plain | named).items()}


def _digest(events: Events) -> str:
    digest = sha256()
    for name, values in sorted(events.to_arrays().items()):
        digest.update(name.encode())
        digest.update(values.data)
    return digest.hexdigest()


class Sources(Result):
    """Where the events came from, so that a run killed before it was planned can read them again."""

    files: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The absolute paths of `events`, `signal` and `background`."""
    simulated: dict[str, Any] | None = None
    """The simulator's arguments, if it made the events."""
    in_memory: bool = False
    """Whether any sample was handed over from Python."""


class Manifest(Result):
    """The identity of a run."""

    format: int = FORMAT
    kind: Kind
    config: Config
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Every option of each model in use, after its defaults and the preset."""
    sources: Sources = Sources()
    checksums: dict[str, str] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=versions)
    plan: tuple[str, ...] | None = None
    """The keys of the plan's records; null until they are all stored."""
    unblindings: tuple[Unblinding, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Manifest:
        try:
            content = json.loads(path.read_bytes())
            check_format(content, path)
            return cls.model_validate(content)
        except (FileNotFoundError, NotADirectoryError):
            raise RunError(f"{path.parent} is not a run folder: it has no {path.name}.") from None
        except OSError as error:
            raise RunError(f"Cannot read {path}: {error.strerror}.") from error
        except (KeyError, TypeError, ValueError) as error:
            raise RunError(f"{path} is damaged, or is not a run's manifest: {error}") from error

    def unblinds(self, stored: Manifest) -> bool:
        """Whether this run opens the range that ``stored`` hides."""
        return stored.config.blind is not None and self.config.blind is None

    def differences(self, stored: Manifest) -> list[str]:
        """Why this is another run than ``stored``. InputEvents count only once they have been read."""
        if self.kind != stored.kind:
            return [f"it was made by {stored.kind!r}, not {self.kind!r}"]
        # The checksums cover what `input` does, and each study reads its own section alone.
        ignored = {"device", "input", "options"} | ({"compare", "calibrate", "limits"} - {self.kind})
        if self.unblinds(stored):
            ignored.add("blind")
        old, new = (run.config.model_dump(mode="json", exclude=ignored) for run in (stored, self))
        # Another model or preset has other options, which would bury the cause.
        found = list(_changed(old, new)) or list(_changed(stored.options, self.options, "options."))
        if self.checksums and not found:
            roles = sorted(self.checksums.keys() | stored.checksums.keys())
            found += [
                f"the {'input' if role == 'events' else role} events differ"
                for role in roles
                if self.checksums.get(role) != stored.checksums.get(role)
            ]
        return found


def _changed(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        there, here = old.get(key), new.get(key)
        if isinstance(there, dict) and isinstance(here, dict):
            yield from _changed(there, here, f"{prefix}{key}.")
        elif there != here:
            yield f"{prefix}{key} is {json.dumps(there)} there and {json.dumps(here)} here"
