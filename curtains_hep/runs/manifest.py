"""``run.json``: what a run is."""

from __future__ import annotations

import json
import platform
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

import curtains_hep
from curtains_hep.config import Config
from curtains_hep.errors import RunError
from curtains_hep.events import Events
from curtains_hep.results.base import Result, Unblinding
from curtains_hep.runs.records import check_format
from curtains_hep.runs.tasks import InputEvents

__all__ = ["FOLDER_FORMAT", "METHOD", "Kind", "Manifest", "ModelRecord", "Sources", "checksums", "versions"]

Kind = Literal["scan", "compare", "calibrate", "limits"]

FOLDER_FORMAT = 2
"""Release 0.1.0 reads up to 1, and so refuses a folder to which it would add steps of its own method."""
METHOD = 2
"""The version of the analysis and the built-in models. It rises with each release that changes a step."""

_LIBRARIES = ("numpy", "scipy", "torch", "nflows", "scikit-learn", "lightgbm", "distributed")


@cache
def versions() -> dict[str, str]:
    """The versions of Python, this package and the libraries that compute a run's numbers."""
    own = {"python": platform.python_version(), "curtains-hep": curtains_hep.__version__}
    return own | {name: version(name) for name in _LIBRARIES}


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
    """The absolute paths of `events`, `signal`, `background`, each `signal NAME` and each `sample NAME`."""
    simulated: dict[str, Any] | None = None
    """The simulator's arguments, if it made the events."""
    in_memory: bool = False
    """Whether any sample was handed over from Python."""


class ModelRecord(Result):
    """What a folder knows of a generator or classifier, so that reading the folder imports no plugin."""

    kind: str
    needs: tuple[str, ...] = ()
    method: str = ""
    """What it does, in a sentence."""
    references: tuple[str, ...] = ()
    version: str = ""
    """That of its package. Like `code`, it is empty for a built-in model."""
    code: str = ""
    """A digest of its source."""


class Manifest(Result):
    """The identity of a run."""

    format: int = FOLDER_FORMAT
    method: int = METHOD
    """The method that made its steps."""
    first_method: int = METHOD
    """The one that it was begun with, whose defaults its command meant."""
    kind: Kind
    config: Config
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Every option of each model that has been used, after its defaults and the preset."""
    models: dict[str, ModelRecord] = Field(default_factory=dict)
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
            check_format(content, path, FOLDER_FORMAT)
            # Format 1 knew only one method.
            return cls.model_validate({"method": 1, "first_method": 1} | content)
        except (FileNotFoundError, NotADirectoryError):
            raise RunError(f"{path.parent} is not a run folder: it has no {path.name}.") from None
        except OSError as error:
            raise RunError(f"Cannot read {path}: {error.strerror}.") from error
        except (KeyError, TypeError, ValueError) as error:
            raise RunError(f"{path} is damaged, or is not a run's manifest: {error}") from error

    @property
    def release(self) -> str:
        """The release that planned it."""
        return self.versions.get("curtains-hep", "unknown")

    @property
    def outdated(self) -> bool:
        """Whether its steps were made by another method than this release's."""
        return self.method != METHOD

    def but(self, **changes: Any) -> Manifest:
        """A copy with these fields replaced."""
        return self.model_copy(update=changes)
