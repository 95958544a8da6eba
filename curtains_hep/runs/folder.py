"""The run folder, which holds all of a run's state."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from filelock import FileLock, Timeout

from curtains_hep.atomic import partial_name, write_text
from curtains_hep.config import Config
from curtains_hep.errors import RunError
from curtains_hep.results.base import Result, Unblinding
from curtains_hep.runs.manifest import Kind, Manifest
from curtains_hep.runs.records import read_record, read_values, write_record
from curtains_hep.runs.tasks import Record, Task

__all__ = ["PathName", "RunFolder", "claim", "is_claimed"]

PathName = str | PathLike[str]

_MANIFEST = "run.json"
_STEPS = "steps.json"
_LOCK = ".lock"
# Long enough to outlast another command's look at the lock, and a killed driver's exit.
_LOCK_WAIT = 2.0


class RunFolder:
    """An existing run. Anyone may read it; write to it only inside :func:`claim`."""

    def __init__(self, path: PathName) -> None:
        self.path = Path(path).expanduser()
        self.manifest = Manifest.read(self.path / _MANIFEST)

    @classmethod
    def begin(cls, path: Path, manifest: Manifest) -> RunFolder:
        """Open the planned run in ``path``, or else start the one that ``manifest`` describes."""
        if not ((path / _MANIFEST).exists() and cls(path).planned):
            write_text(path / _MANIFEST, manifest.model_dump_json(indent=2))
        return cls(path)

    @classmethod
    def create(cls, path: PathName, kind: Kind, config: Config, plan: Mapping[str, Record]) -> RunFolder:
        """A planned run in a new folder, for driving a study by hand."""
        manifest = Manifest(kind=kind, config=config)
        with claim(path) as claimed:
            folder = cls.begin(claimed, manifest)
            folder.require_same_run(manifest)
            folder.store_plan(manifest, plan)
        return folder

    @property
    def kind(self) -> Kind:
        return self.manifest.kind

    @property
    def config(self) -> Config:
        """The configuration, with every default filled in."""
        return self.manifest.config

    @property
    def unblindings(self) -> tuple[Unblinding, ...]:
        return self.manifest.unblindings

    @property
    def planned(self) -> bool:
        return self.manifest.plan is not None

    @property
    def results_path(self) -> Path:
        return self.path / "results.json"

    @property
    def checkpoints_path(self) -> Path:
        return self.path / "checkpoints"

    @property
    def errors_path(self) -> Path:
        return self.path / "errors"

    def has(self, key: str) -> bool:
        return self._file(key).exists()

    def is_whole(self, key: str) -> bool:
        """Whether the record exists, and no copy or full disk has cut it off."""
        return is_zipfile(self._file(key))

    def load(self, key: str) -> Record:
        return read_record(self._file(key))

    def values(self, key: str) -> dict[str, Any]:
        """A record's JSON values. This is cheap, as it reads no array."""
        return read_values(self._file(key))

    def store(self, key: str, record: Record) -> None:
        write_record(self._file(key), record)

    def store_traceback(self, key: str, text: str) -> Path:
        """Keep the whole error of a step that failed, and return where."""
        path = _record_path(self.errors_path, key).with_suffix(".txt")
        write_text(path, text)
        return path

    def list_steps(self, tasks: Sequence[Task]) -> None:
        """Note the run's tasks, so that ``status`` needs neither the study nor its models."""
        write_text(self.path / _STEPS, json.dumps([[task.key, task.group, task.name] for task in tasks]))

    def write_results(self, result: Result) -> None:
        write_text(self.results_path, result.model_dump_json(indent=2) + "\n")

    def require_same_run(self, manifest: Manifest) -> None:
        """Refuse, naming what differs, unless ``manifest`` continues or unblinds this run."""
        if self.planned and (differences := manifest.differences(self.manifest)):
            raise RunError(
                f"{self.path} holds another run, which is left as it is: {'; '.join(differences)}. "
                "Choose another --out."
            )

    def needs_plan(self, manifest: Manifest) -> bool:
        """Whether the plan is missing, incomplete or blinder than ``manifest`` asks."""
        keys = self.manifest.plan
        return keys is None or manifest.unblinds(self.manifest) or not all(map(self.has, keys))

    def store_plan(self, manifest: Manifest, plan: Mapping[str, Record]) -> None:
        """Replace the plan. It takes effect at one stroke, when the manifest is written."""
        unblindings = self.unblindings
        if self.planned and (blind := self.config.blind) and manifest.unblinds(self.manifest):
            now = datetime.now(UTC).isoformat(timespec="seconds")
            unblindings += (Unblinding(low=blind.low, high=blind.high, time=now),)
        manifest = manifest.model_copy(update={"plan": tuple(plan), "unblindings": unblindings})
        old, new = self._plan_path(self.manifest), self._plan_path(manifest)
        for key, record in plan.items():
            write_record(_record_path(new, key), record)
        write_text(self.path / _MANIFEST, manifest.model_dump_json(indent=2))
        self.manifest = manifest
        if old != new:
            shutil.rmtree(old, ignore_errors=True)

    def _plan_path(self, manifest: Manifest) -> Path:
        return self.path / ("plan-unblinded" if manifest.unblindings else "plan")

    def _file(self, key: str) -> Path:
        in_plan = key in (self.manifest.plan or ())
        return _record_path(self._plan_path(self.manifest) if in_plan else self.path / "steps", key)


def _record_path(root: Path, key: str) -> Path:
    parts = key.split("/")
    if {"", ".", ".."} & set(parts):
        raise RunError(f"{key!r} cannot name a record.")
    return root.joinpath(*parts[:-1], f"{parts[-1]}.npz")


@contextmanager
def claim(path: PathName) -> Iterator[Path]:
    """Be the only writer of a new, empty or run folder.

    A new run that fails before it is planned leaves nothing behind. One that is interrupted stays,
    so that it can be resumed.
    """
    folder = Path(path).expanduser()
    created = [item for item in (folder, *folder.parents) if not item.exists()]
    lock = FileLock(folder / _LOCK, timeout=_LOCK_WAIT)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {item.name for item in folder.iterdir()} - {_LOCK, partial_name(_MANIFEST)}
        if _MANIFEST in names:
            RunFolder(folder)
        elif names:
            raise RunError(
                f"{folder} is not a run folder and already holds files, such as {min(names)!r}. "
                "Choose a new or empty folder for --out."
            )
        lock.acquire()
    except Timeout:
        raise RunError(
            f"Another driver is working in {folder}. Follow it with 'status', or stop it with 'cancel'."
        ) from None
    except OSError as error:
        reason = "it is a file" if folder.is_file() else error.strerror
        raise RunError(f"Cannot use {folder} as a run folder: {reason}.") from error
    is_new = not (folder / _MANIFEST).exists()
    try:
        yield folder
    except Exception:
        if is_new and not ((folder / _MANIFEST).exists() and RunFolder(folder).planned):
            _discard(folder, created)
        raise
    finally:
        lock.release()


def is_claimed(path: Path) -> bool:
    """Whether a driver holds the folder now."""
    try:
        with FileLock(path / _LOCK, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:
        # A folder that cannot be written, such as a colleague's, can still be looked at.
        return False


def _discard(folder: Path, created: list[Path]) -> None:
    shutil.rmtree(folder / "plan", ignore_errors=True)
    for name in (_MANIFEST, _LOCK):
        (folder / name).unlink(missing_ok=True)
    for item in created:
        if not any(item.iterdir()):
            item.rmdir()
