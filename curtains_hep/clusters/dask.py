"""What every Dask cluster shares, and the cluster that the user already has."""

from __future__ import annotations

import asyncio
import logging
import pickle
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import cloudpickle
import numpy as np

from curtains_hep.clusters.base import Cluster, Demand, Held
from curtains_hep.clusters.checkpoints import Checkpoints
from curtains_hep.clusters.relay import RelayedCheckpoints
from curtains_hep.deferred import Deferred
from curtains_hep.errors import RunError
from curtains_hep.events import Array
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.progress import say

if TYPE_CHECKING:
    from distributed import Client, Security

# The local workers begin to load their libraries before the driver loads these.
dask, distributed = Deferred("dask"), Deferred("distributed")

__all__ = ["DASK_SETTINGS", "DaskCluster", "UserDask", "private_scheduler"]

DASK_SETTINGS = {
    # Nobody authenticates to Dask's web servers, so they offer nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Sampling the running task, and other monitors, cost a few per cent of a core in each process.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.scheduler.active-memory-manager.start": False,
    # A task that holds the interpreter lock for a while has not failed.
    "distributed.admin.tick.limit": "1h",
    "distributed.scheduler.worker-ttl": "30m",
    "distributed.comm.timeouts.connect": "120s",
}

# A scheduler that is there answers at once, and a worker that is ready joins in a few seconds.
_CONNECT_SECONDS, _NOTICE_SECONDS = 10, 15


def private_scheduler(security: Security, host: str, port: int = 0, **options: Any) -> dict[str, Any]:
    """The options of a scheduler that admits only holders of the keys."""
    address = {"host": host, "port": port, "protocol": "tls://", "security": security}
    return address | {"dashboard": False, "dashboard_address": "127.0.0.1:0"} | options


def _pickled(value: Any) -> Array:
    # As an array, it passes through Dask's own pickles without being copied.
    return np.frombuffer(cloudpickle.dumps(value), np.uint8)


def _caller() -> Callable[..., Any]:
    """What Dask runs. Made here, it is pickled by value, so the scheduler can read it without our package."""

    def call(*pickles: Any) -> Any:
        function, *arguments = map(pickle.loads, pickles)
        return function(*arguments)

    return call


class DaskCluster(Cluster):
    """Dask places the tasks by their priorities and resources, and repeats those whose worker is lost.

    Attributes:
        patience: the seconds for which the run may be without any worker.
        spare: how many tasks are submitted beyond the number of workers.
    """

    client: Client
    patience = 1800.0
    spare = 0
    remote = True

    def __init__(self) -> None:
        super().__init__()
        self._workers: dict[str, dict[str, Any]] = {}
        self._last_seen = time.monotonic()
        self._noticed = False

    def submit(
        self, name: str, function: Callable[..., Any], *arguments: Any, on_gpu: bool, priority: float = 0
    ) -> Future[Any]:
        """Dask is given the function and its arguments as bytes.

        The scheduler therefore needs none of our modules, and one that a worker lacks is an ordinary error
        of the task, where Dask's own unpickling would kill the worker.
        """
        parts = (item.handle if isinstance(item, Held) else _pickled(item) for item in (function, *arguments))
        future = self._send(name, _caller(), *parts, on_gpu=on_gpu, priority=priority)

        async def fetch() -> Any:
            try:
                return await future
            except distributed.KilledWorker as error:
                deaths = error.allowed_failures + 1
                raise RunError(f"Its worker died {deaths} times. It may have run out of memory.") from None
            finally:
                future.release()

        loop: Any = self.client.loop
        return asyncio.run_coroutine_threadsafe(fetch(), loop.asyncio_loop)

    def hold(self, value: Any) -> Held:
        # Unlike scattered data, a task's result is made again if its worker is lost.
        return Held(self._send("inputs", np.asarray, _pickled(value), on_gpu=False, priority=0))

    def slots(self, resource: str | None) -> int:
        return max(self._count(resource) + self.spare, 1)

    def gpus(self) -> int:
        return max(self._count(self.resource(on_gpu=True)), 1)

    def checkpoints(self, root: Path) -> Checkpoints:
        if self.remote:
            return RelayedCheckpoints(root, self.checkpoint_interval, self.client)
        return super().checkpoints(root)

    def poll(self, runnable: int, left: int) -> None:
        self._look()
        waited = time.monotonic() - self._last_seen
        if waited > self.patience:
            raise RunError(f"No worker has been available for {self.patience:g} s. {self._advice()}")
        if waited > _NOTICE_SECONDS and not self._noticed:
            self._noticed = True
            say(f"Waiting for a worker, for up to {self.patience:g} s.")

    def _send(self, name: str, *call: Any, on_gpu: bool, priority: float) -> Any:
        resources = {resource: 1} if (resource := self.resource(on_gpu)) else None
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return self.client.submit(
                *call, key=f"{name}-{uuid4().hex}", resources=resources, priority=priority
            )

    def _count(self, resource: str | None) -> int:
        return sum(resource is None or resource in worker["resources"] for worker in self._workers.values())

    def _look(self) -> None:
        if self.client.status != "running":
            raise RunError("The connection to the Dask scheduler was lost.")
        self._workers = self.client.scheduler_info(n_workers=-1)["workers"]
        if self._workers:
            self._last_seen, self._noticed = time.monotonic(), False

    def _advice(self) -> str:
        return "Give the cluster a worker."

    def _start_own(self, cluster_type: Any, settings: dict[str, Any], **options: Any) -> Any:
        """Start a quiet cluster that closes with this one, and connect to it."""
        self._exit.enter_context(dask.config.set(DASK_SETTINGS | settings))
        try:
            cluster = self._exit.enter_context(cluster_type(silence_logs=logging.CRITICAL, **options))
        except RuntimeError as error:
            raise RunError(f"The Dask scheduler could not start: {error.__cause__ or error}") from error
        self.client = distributed.Client(cluster, set_as_default=False)
        self._exit.callback(self.client.close)
        self._last_seen = time.monotonic()
        return cluster


class UserDask(DaskCluster):
    """The user's own cluster, by its client or its scheduler's address. It is left running."""

    # An adaptive cluster grows only while it sees a task waiting.
    spare = 1

    def __init__(self, cluster: Client | str) -> None:
        super().__init__()
        self._cluster = cluster

    def check(self, device: str) -> None:
        if isinstance(self._cluster, distributed.Client):
            self.client = self._cluster
        elif isinstance(self._cluster, str):
            try:
                self.client = distributed.Client(
                    self._cluster, timeout=_CONNECT_SECONDS, set_as_default=False
                )
            except (OSError, TypeError, ValueError) as error:
                raise RunError(f"Cannot reach a Dask scheduler at {self._cluster}: {error}") from error
            self._exit.callback(self.client.close)
        else:
            raise RunError(f"client must be a Dask Client or an address, not {type(self._cluster).__name__}.")
        if self.client.asynchronous:
            raise RunError("client must not be asynchronous.")

    def start(self, folder: RunFolder, demand: Demand) -> None:
        self._last_seen = time.monotonic()
        self._look()

    def resource(self, on_gpu: bool) -> str | None:
        return "GPU" if on_gpu and self._count("GPU") else None
