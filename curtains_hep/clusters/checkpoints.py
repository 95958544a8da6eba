"""Checkpoints travel from a worker to the scheduler, and from there to the driver's disk.

A task reads them from the scheduler, so it finds the latest one also when Dask itself restarts it.
"""

from __future__ import annotations

import shutil
import time
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from urllib.parse import quote, unquote
from uuid import uuid4

from distributed import Client, get_worker
from distributed.utils import sync

from curtains_hep.atomic import atomic_path
from curtains_hep.clusters.backlog import Batch
from curtains_hep.events import Arrays
from curtains_hep.models.contract import Checkpoint
from curtains_hep.runs.records import read_record, write_archive
from curtains_hep.runs.tasks import Record

__all__ = ["CheckpointKeeper", "WorkerCheckpoint"]


class WorkerCheckpoint(Checkpoint):
    """A batch's end of the line."""

    def __init__(self, topic: str, token: str, interval: float) -> None:
        self._topic, self._token, self._interval = topic, token, interval
        self._saved = time.monotonic()

    def load(self, name: str) -> Arrays | None:
        content = self._ask("get_metadata", name, default=None)
        return None if content is None else read_record(BytesIO(content)).arrays

    def due(self) -> bool:
        return time.monotonic() - self._saved >= self._interval

    def save(self, name: str, state: Arrays) -> None:
        buffer = BytesIO()
        write_archive(buffer, Record(arrays=state))
        self._ask("set_metadata", name, value=buffer.getvalue())
        get_worker().log_event(self._topic, [self._token, name])
        self._saved = time.monotonic()

    def _ask(self, operation: str, name: str, **arguments: Any) -> Any:
        worker = get_worker()
        keys = [self._topic, self._token, name]
        return sync(worker.loop, getattr(worker.scheduler, operation), keys=keys, **arguments)


class CheckpointKeeper:
    """The driver's end, which keeps each running batch's checkpoints under ``root``."""

    def __init__(self, client: Client, root: Path, interval: float) -> None:
        self._client, self._root, self._interval = client, root, interval
        self._topic = f"curtains-hep-{uuid4().hex}"
        self._news: SimpleQueue[tuple[float, list[str]]] = SimpleQueue()
        self._used: set[str] = set()
        client.subscribe_topic(self._topic, self._news.put)

    def offer(self, batch: Batch) -> WorkerCheckpoint:
        """The checkpoint to send with a batch, holding what an earlier driver kept."""
        token = _token(batch)
        for file in (self._root / token).glob("state-*.npz"):
            name = unquote(file.stem.removeprefix("state-"))
            self._client.set_metadata([self._topic, token, name], file.read_bytes())
            self._used.add(token)
        return WorkerCheckpoint(self._topic, token, self._interval)

    def collect(self) -> None:
        """Write what the workers have saved since the last call."""
        news = {tuple(self._news.get()[1]) for _ in range(self._news.qsize())}
        for token, name in news:
            if content := self._client.get_metadata([self._topic, token, name], None):
                self._used.add(token)
                with atomic_path(self._root / token / f"state-{quote(name, safe='')}.npz") as partial:
                    partial.write_bytes(content)

    def discard(self, batch: Batch) -> None:
        """Forget a finished batch's checkpoints."""
        self.collect()
        if (token := _token(batch)) in self._used:
            self._client.set_metadata([self._topic, token], {})
            shutil.rmtree(self._root / token, ignore_errors=True)

    def close(self) -> None:
        if self._client.status == "running":
            self.collect()
            self._client.unsubscribe_topic(self._topic)
            self._client.set_metadata([self._topic], {})


def _token(batch: Batch) -> str:
    return sha256(repr((batch.keys, batch.on_gpu)).encode()).hexdigest()[:16]
