"""``activity.json``: what a run's last driver was doing, for commands on any machine that sees the folder."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from curtains_hep.atomic import write_text
from curtains_hep.errors import RunError
from curtains_hep.results.base import FORMAT, Result

__all__ = [
    "Activity",
    "ActivityLog",
    "Cancelled",
    "forget_activity",
    "read_activity",
    "requesting_stop",
    "stop_requested",
]

_ACTIVITY = "activity.json"
_STOP = ".stop"


class Cancelled(RunError):
    """``cancel`` has stopped the driver."""


class Activity(Result):
    """A driver, the keys of the tasks that it has sent out, and what has gone wrong."""

    format: int = FORMAT
    host: str = Field(default_factory=socket.gethostname)
    pid: int = Field(default_factory=os.getpid)
    running: tuple[str, ...] = ()
    failures: dict[str, str] = Field(default_factory=dict)
    """Each failed task's error, by key."""
    error: str | None = None
    """What ended the driver early."""
    cancelled: bool = False
    finished: bool = False
    """Whether it wrote the results and the report."""


class ActivityLog:
    """The writing end, for the driver that has claimed ``folder``."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._activity = Activity()
        (folder / _STOP).unlink(missing_ok=True)
        self._write()

    def update(self, **changes: Any) -> None:
        if (changed := self._activity.model_copy(update=changes)) != self._activity:
            self._activity = changed
            self._write()

    def raise_if_cancelled(self) -> None:
        """Raise :class:`Cancelled` if a stop has been requested."""
        if stop_requested(self._folder):
            self.update(cancelled=True)
            raise Cancelled("The run was cancelled.")

    def _write(self) -> None:
        write_text(self._folder / _ACTIVITY, self._activity.model_dump_json(indent=2))


def read_activity(folder: Path) -> Activity | None:
    try:
        return Activity.model_validate_json((folder / _ACTIVITY).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def stop_requested(folder: Path) -> bool:
    return (folder / _STOP).exists()


def forget_activity(folder: Path) -> None:
    (folder / _ACTIVITY).unlink(missing_ok=True)


@contextmanager
def requesting_stop(folder: Path) -> Iterator[Callable[[], None]]:
    """Yield a function that asks the driver to stop. The request ends with the block.

    It is a file, which reaches a driver where a signal cannot: on another login node, or in a job.
    """
    try:
        yield (folder / _STOP).touch
    finally:
        (folder / _STOP).unlink(missing_ok=True)
