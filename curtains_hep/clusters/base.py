"""Where tasks run: the part that every kind of cluster shares, and a cluster that the user already has."""

from __future__ import annotations

import logging
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

from curtains_hep.errors import RunError
from curtains_hep.runs.progress import say

if TYPE_CHECKING:
    from distributed import Client, Security

    from curtains_hep.runs.folder import RunFolder

__all__ = ["DASK_SETTINGS", "Cluster", "UserDask", "private_scheduler"]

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

_CONNECT_SECONDS = 10
_NOTICE_SECONDS = 15


def private_scheduler(security: Security, host: str, port: int = 0, **options: Any) -> dict[str, Any]:
    """The options of a scheduler that admits only holders of the keys."""
    address = {"host": host, "port": port, "protocol": "tls://", "security": security}
    return address | {"dashboard": False, "dashboard_address": "127.0.0.1:0"} | options


class Cluster(ABC):
    """A Dask cluster, and the care of its workers. Leaving its ``with`` block releases what it started.

    Attributes:
        patience: the seconds for which the run may be without any worker.
        spare: how many tasks are submitted beyond the number of workers.
        remote: whether the workers may lack the driver's files.
    """

    client: Client
    patience = 1800.0
    spare = 0
    remote = True
    checkpoint_interval = 60.0

    def __init__(self) -> None:
        self._exit = ExitStack()
        self._workers: dict[str, dict[str, Any]] = {}
        self._last_seen = time.monotonic()
        self._noticed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._exit.close()

    def check(self, device: str) -> None:
        """Refuse, before the inputs are read, what cannot work."""
        return

    @abstractmethod
    def start(self, folder: RunFolder, tasks: int) -> None:
        """Set ``client``, for a run with this many tasks left."""

    def lane(self, on_gpu: bool) -> str | None:
        """The Dask resource that marks the workers for this kind of task, if only some suit it."""
        return None

    def gpus(self) -> int:
        """The number of workers over which stacks are shared out, if they turn out to have GPUs."""
        return max(self.capacity(self.lane(True)), 1)

    def capacity(self, lane: str | None) -> int:
        return sum(lane is None or lane in worker["resources"] for worker in self._workers.values())

    def poll(self, runnable: int, left: int) -> None:
        """Look at the workers, and raise :class:`RunError` if there is no hope of any.

        ``runnable`` batches could run at once now, and ``left`` tasks remain in all.
        """
        self._look()
        waited = time.monotonic() - self._last_seen
        if waited > self.patience:
            raise RunError(f"No worker has been available for {self.patience:g} s. {self._advice()}")
        if waited > _NOTICE_SECONDS and not self._noticed:
            self._noticed = True
            say(f"Waiting for a worker, for up to {self.patience:g} s.")

    def _look(self) -> None:
        if self.client.status != "running":
            raise RunError("The connection to the Dask scheduler was lost.")
        self._workers = self.client.scheduler_info(n_workers=-1)["workers"]
        if self._workers:
            self._last_seen, self._noticed = time.monotonic(), False

    def _advice(self) -> str:
        return "Give the cluster a worker."

    def _own(self, cluster_type: Any, settings: dict[str, Any], **options: Any) -> Any:
        """Start a quiet cluster that closes with this pool, and connect to it."""
        import dask
        from distributed import Client

        self._exit.enter_context(dask.config.set(DASK_SETTINGS | settings))
        try:
            cluster = self._exit.enter_context(cluster_type(silence_logs=logging.CRITICAL, **options))
        except RuntimeError as error:
            raise RunError(f"The Dask scheduler could not start: {error.__cause__ or error}") from error
        self.client = Client(cluster, set_as_default=False)
        self._exit.callback(self.client.close)
        self._last_seen = time.monotonic()
        return cluster


class UserDask(Cluster):
    """The user's own cluster, by its client or its scheduler's address. It is left running."""

    # An adaptive cluster grows only while it sees a task waiting.
    spare = 1

    def __init__(self, cluster: Client | str) -> None:
        super().__init__()
        self._cluster = cluster

    def check(self, device: str) -> None:
        from distributed import Client

        if isinstance(self._cluster, Client):
            self.client = self._cluster
        elif isinstance(self._cluster, str):
            try:
                self.client = Client(self._cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, TypeError, ValueError) as error:
                raise RunError(f"Cannot reach a Dask scheduler at {self._cluster}: {error}") from error
            self._exit.callback(self.client.close)
        else:
            raise RunError(f"client must be a Dask Client or an address, not {type(self._cluster).__name__}.")
        if self.client.asynchronous:
            raise RunError("client must not be asynchronous.")

    def start(self, folder: RunFolder, tasks: int) -> None:
        self._last_seen = time.monotonic()
        self._look()

    def lane(self, on_gpu: bool) -> str | None:
        return "GPU" if on_gpu and self.capacity("GPU") else None
