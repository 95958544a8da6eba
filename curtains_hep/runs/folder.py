"""The run folder, which holds all of a run's state."""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote
from zipfile import is_zipfile

from filelock import FileLock, Timeout

from curtains_hep.atomic import partial_name, write_text
from curtains_hep.config import Config
from curtains_hep.errors import RunError
from curtains_hep.events import Arrays
from curtains_hep.results.base import Result, Unblinding
from curtains_hep.runs.manifest import Kind, Manifest
from curtains_hep.runs.records import as_stored, map_arrays, read_record, read_values, write_record
from curtains_hep.runs.tasks import Record, Task

__all__ = ["DraftFolder", "PathName", "RunFolder", "claim", "existing_run", "is_claimed"]

PathName = str | PathLike[str]

_MANIFEST = "run.json"
_STEPS = "steps.json"
_PARTIAL_PLAN = partial_name("plan")
# What a driver makes of a plan and its steps.
_OUTCOMES = ("results.json", "report.html", "plots", "workspaces", "activity.json", "errors")
_LOCK = ".lock"
# Long enough to outlast another command's look at the lock, and a killed driver's exit.
_LOCK_WAIT = 2.0


class ListedStep(NamedTuple):
    """What a folder remembers of a :class:`Task`."""

    key: str
    group: str
    name: str
    models: list[str]


class RunFolder:
    """An existing run. Anyone may read it; write to it only inside :func:`claim`."""

    def __init__(self, path: PathName) -> None:
        self.path = Path(path).expanduser()
        self.manifest = Manifest.read(self.path / _MANIFEST)

    @classmethod
    def begin(cls, path: Path, manifest: Manifest) -> RunFolder:
        """Start the run that ``manifest`` describes, in a claimed folder that holds no planned one."""
        write_text(path / _MANIFEST, manifest.model_dump_json(indent=2))
        return cls(path)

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
    def is_final(self) -> bool:
        """Whether a release with another method finished it. Its numbers then stay as they are."""
        if not self.manifest.outdated:
            return False
        try:
            results = json.loads(self.results_path.read_bytes())
        except (FileNotFoundError, ValueError):
            return False
        windows = results["windows"] if self.kind == "scan" else ()
        failed = results.get("failures") or any(window["status"] == "failed" for window in windows)
        # An unblinding that was interrupted has left the blind run's results.
        return not failed and len(results["unblindings"]) == len(self.unblindings)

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

    def has_whole_plan(self) -> bool:
        return self.manifest.plan is not None and all(map(self.is_whole, self.manifest.plan))

    def mapped(self, key: str) -> Arrays:
        """A record's arrays, which stay on the disk until they are used."""
        return map_arrays(self._file(key))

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
        steps = [ListedStep(task.key, task.group, task.name, list(task.models)) for task in tasks]
        if steps != self.listed_steps():
            write_text(self.path / _STEPS, json.dumps(steps))

    def listed_steps(self) -> list[ListedStep]:
        """The tasks as they were last noted. Format 1 kept no list, so there they are those with a record."""
        with suppress(FileNotFoundError, TypeError, ValueError):
            return [ListedStep(*step) for step in json.loads((self.path / _STEPS).read_bytes())]
        return [ListedStep(key, *key.rpartition("/")[::2], []) for key in self._stored_steps()]

    def steps_of(self, models: Collection[str]) -> list[str]:
        """The keys of the stored steps that one of these models may have had a part in."""
        others = {
            step.key for step in self.listed_steps() if step.models and set(step.models).isdisjoint(models)
        }
        return [key for key in self._stored_steps() if key not in others] if models else []

    def delete_steps_of(self, models: Collection[str]) -> int:
        """Delete what these models have made, and return the number of steps."""
        if models:
            self._delete(*_OUTCOMES, "checkpoints")
        for key in (keys := self.steps_of(models)):
            self._file(key).unlink()
        return len(keys)

    def set_aside(self) -> Path | None:
        """Move an earlier release's steps and results out of the way, and return where, if there are any."""
        names = [name for name in (*_OUTCOMES, "steps", "checkpoints") if (self.path / name).exists()]
        if not names:
            return None
        kept = self.path / f"release-{quote(self.manifest.release, safe='')}"
        kept.mkdir(exist_ok=True)
        shutil.copy(self.path / _MANIFEST, kept)
        for name in names:
            (self.path / name).replace(kept / name)
        return kept

    def write_results(self, result: Result) -> None:
        write_text(self.results_path, result.model_dump_json(indent=2) + "\n")

    def store_manifest(self, manifest: Manifest) -> None:
        write_text(self.path / _MANIFEST, manifest.model_dump_json(indent=2))
        self.manifest = manifest

    def store_plan(self, manifest: Manifest, plan: Mapping[str, Record]) -> None:
        """Replace the plan, and delete the results of the old one. A kill leaves no mixture of the two."""
        manifest = manifest.but(plan=tuple(plan))
        old, new = self._plan_path(self.manifest), self._plan_path(manifest)
        self._delete(_PARTIAL_PLAN)
        (self.path / _PARTIAL_PLAN).mkdir()
        for key, record in plan.items():
            write_record(_record_path(self.path / _PARTIAL_PLAN, key), record)
        self._delete(*_OUTCOMES, new.name)
        self.store_manifest(manifest)
        (self.path / _PARTIAL_PLAN).rename(new)
        if old != new:
            self._delete(old.name)

    def on_device(self, device: str) -> Self:
        """This folder, with a device that is not stored."""
        self.manifest = self.manifest.but(config=self.config.model_copy(update={"device": device}))
        return self

    def _stored_steps(self) -> list[str]:
        root = self.path / "steps"
        return sorted(file.relative_to(root).as_posix()[:-4] for file in root.rglob("[!.]*.npz"))

    def _delete(self, *names: str) -> None:
        for name in names:
            shutil.rmtree(self.path / name, ignore_errors=True)
            (self.path / name).unlink(missing_ok=True)

    def _plan_path(self, manifest: Manifest) -> Path:
        return self.path / ("plan-unblinded" if manifest.unblindings else "plan")

    def _file(self, key: str) -> Path:
        in_plan = key in (self.manifest.plan or ())
        return _record_path(self._plan_path(self.manifest) if in_plan else self.path / "steps", key)


class DraftFolder(RunFolder):
    """A plan that is not stored, so that a study can be tried on it before anything is written."""

    def __init__(self, manifest: Manifest, records: Mapping[str, Record]) -> None:
        self.manifest, self.records = manifest.but(plan=tuple(records)), records

    def has(self, key: str) -> bool:
        return key in self.records

    def mapped(self, key: str) -> Arrays:
        return self.records[key].arrays

    def load(self, key: str) -> Record:
        return Record(self.values(key), self.mapped(key))

    def values(self, key: str) -> dict[str, Any]:
        return as_stored(self.records[key].values)


def existing_run(path: Path) -> RunFolder | None:
    """The run in ``path``, or ``None`` if the folder is new or empty. One with other files is refused."""
    if path.exists() and not path.is_dir():
        raise RunError(f"Cannot use {path} as a run folder: it is a file.")
    names = {item.name for item in path.glob("*")} - {_LOCK, partial_name(_MANIFEST)}
    if names and _MANIFEST not in names:
        raise RunError(
            f"{path} is not a run folder and already holds files, such as {min(names)!r}. "
            "Choose a new or empty folder for --out."
        )
    return RunFolder(path) if names else None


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
        existing_run(folder)
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise RunError(
            f"Another driver is working in {folder}. Follow it with 'status', or stop it with 'cancel'."
        ) from None
    except OSError as error:
        raise RunError(f"Cannot use {folder} as a run folder: {error.strerror}.") from error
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
    shutil.rmtree(folder / _PARTIAL_PLAN, ignore_errors=True)
    for name in (_MANIFEST, _LOCK):
        (folder / name).unlink(missing_ok=True)
    for item in created:
        if not any(item.iterdir()):
            item.rmdir()
