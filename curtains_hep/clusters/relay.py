"""The checkpoints of workers that cannot see the run folder: they travel through Dask's scheduler.

A task reads them from the scheduler, so it finds the latest one also when Dask itself restarts it.
"""

from __future__ import annotations

from pathlib import Path
from queue import SimpleQueue
from typing import Any
from uuid import uuid4

from distributed import Client, get_worker
from distributed.utils import sync

from curtains_hep.clusters.backlog import Batch
from curtains_hep.clusters.checkpoints import Checkpoints, TimedCheckpoint

__all__ = ["RelayedCheckpoints"]


class _SchedulerCheckpoint(TimedCheckpoint):
    """The worker's end."""

    def __init__(self, topic: str, token: str, interval: float) -> None:
        super().__init__(interval)
        self._topic, self._token = topic, token

    def read(self, name: str) -> bytes | None:
        return self._ask("get_metadata", name, default=None)

    def write(self, name: str, content: bytes) -> None:
        self._ask("set_metadata", name, value=content)
        get_worker().log_event(self._topic, [self._token, name])

    def _ask(self, operation: str, name: str, **arguments: Any) -> Any:
        worker = get_worker()
        keys = [self._topic, self._token, name]
        return sync(worker.loop, getattr(worker.scheduler, operation), keys=keys, **arguments)


class RelayedCheckpoints(Checkpoints):
    """The driver's end, which copies between the scheduler and the run folder."""

    def __init__(self, root: Path, interval: float, client: Client) -> None:
        super().__init__(root, interval)
        self._client, self._topic = client, f"curtains-hep-{uuid4().hex}"
        self._news: SimpleQueue[tuple[float, list[str]]] = SimpleQueue()
        client.subscribe_topic(self._topic, self._news.put)

    def offer(self, batch: Batch) -> TimedCheckpoint:
        files = self._files(batch.token)
        for name in files.names():
            self._client.set_metadata([self._topic, batch.token, name], files.read(name))
        return _SchedulerCheckpoint(self._topic, batch.token, self._interval)

    def collect(self) -> None:
        for token, name in {tuple(self._news.get()[1]) for _ in range(self._news.qsize())}:
            if content := self._client.get_metadata([self._topic, token, name], None):
                self._files(token).write(name, content)

    def discard(self, batch: Batch) -> None:
        self.collect()
        if self._files(batch.token).names():
            self._client.set_metadata([self._topic, batch.token], {})
        super().discard(batch)

    def close(self) -> None:
        if self._client.status == "running":
            self.collect()
            self._client.unsubscribe_topic(self._topic)
            self._client.set_metadata([self._topic], {})
