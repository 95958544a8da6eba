"""The progress of unfinished trainings, kept in the run folder."""

from __future__ import annotations

import shutil
import time
from abc import ABC, abstractmethod
from io import BytesIO
from pathlib import Path
from urllib.parse import quote, unquote

from curtains_hep.atomic import atomic_path
from curtains_hep.clusters.backlog import Batch
from curtains_hep.events import Arrays
from curtains_hep.models.contract import Checkpoint
from curtains_hep.runs.records import read_record, write_archive
from curtains_hep.runs.tasks import Record

__all__ = ["Checkpoints", "TimedCheckpoint"]


class TimedCheckpoint(Checkpoint, ABC):
    """A checkpoint that is due every ``interval`` seconds. Subclasses say where its bytes go."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._saved: float | None = None

    def load(self, name: str) -> Arrays | None:
        content = self.read(name)
        return None if content is None else read_record(BytesIO(content)).arrays

    def due(self) -> bool:
        # The clock starts on the worker: another machine's is of no use.
        self._saved = self._saved or time.monotonic()
        return time.monotonic() - self._saved >= self._interval

    def save(self, name: str, state: Arrays) -> None:
        buffer = BytesIO()
        write_archive(buffer, Record(arrays=state))
        self.write(name, buffer.getvalue())
        self._saved = time.monotonic()

    @abstractmethod
    def read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def write(self, name: str, content: bytes) -> None: ...


class _FileCheckpoint(TimedCheckpoint):
    def __init__(self, folder: Path, interval: float) -> None:
        super().__init__(interval)
        self._folder = folder

    def names(self) -> list[str]:
        return [unquote(file.stem.removeprefix("state-")) for file in self._folder.glob("state-*.npz")]

    def read(self, name: str) -> bytes | None:
        return self._file(name).read_bytes() if self._file(name).exists() else None

    def write(self, name: str, content: bytes) -> None:
        with atomic_path(self._file(name)) as partial:
            partial.write_bytes(content)

    def _file(self, name: str) -> Path:
        return self._folder / f"state-{quote(name, safe='')}.npz"


class Checkpoints:
    """Those of a run's batches, under ``root``, for workers that can write there themselves."""

    def __init__(self, root: Path, interval: float) -> None:
        self._root, self._interval = root.absolute(), interval

    def offer(self, batch: Batch) -> TimedCheckpoint:
        """The checkpoint to send with a batch, holding what an earlier attempt saved."""
        return self._files(batch.token)

    def collect(self) -> None:
        """Write what the workers have saved since the last call."""

    def discard(self, batch: Batch) -> None:
        """Forget a finished batch's checkpoints."""
        shutil.rmtree(self._root / batch.token, ignore_errors=True)

    def close(self) -> None:
        """End the run's use of them."""

    def _files(self, token: str) -> _FileCheckpoint:
        return _FileCheckpoint(self._root / token, self._interval)
