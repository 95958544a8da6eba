"""The cluster that starts by itself on this machine."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from curtains_hep.clusters.base import Demand
from curtains_hep.clusters.dask import DaskCluster, private_scheduler
from curtains_hep.clusters.inspection import has_gpu
from curtains_hep.errors import ConfigError, RunError
from curtains_hep.processes import module_path
from curtains_hep.runs.folder import RunFolder

__all__ = ["LocalDask"]

MAX_WORKERS = 1024
_MEMORY_PER_WORKER = 2**30


class LocalDask(DaskCluster):
    """Workers on loopback, behind keys that exist only in memory, so other users cannot join or submit.

    Args:
        workers: how many compute on the CPU. By default one per usable core, as far as memory allows.
        preload: modules that the workers import while the driver plans.
    """

    patience = 600.0
    remote = False

    def __init__(self, workers: int | None = None, preload: Sequence[str] = ()) -> None:
        super().__init__()
        if workers is not None and not 1 <= workers <= MAX_WORKERS:
            raise ConfigError(f"workers must be between 0 and {MAX_WORKERS}, not {workers}.")
        self._wanted = workers
        self._gpu = False
        # Its own session keeps Ctrl-C from the workers: the driver ends them.
        self._forkserver = subprocess.Popen(
            [sys.executable, "-P", "-m", "curtains_hep.clusters.forkserver"],
            stdin=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": module_path()},
            start_new_session=True,
        )
        self._exit.callback(self._end_forkserver)
        self._tell(["curtains_hep.clusters.worker", "curtains_hep.clusters.executor", *preload])

    def start(self, folder: RunFolder, demand: Demand) -> None:
        self.launch(folder.config.device, demand.tasks)

    def launch(self, device: str, tasks: int) -> None:
        """Start the scheduler, and no more workers than there are tasks."""
        from distributed import Scheduler, Security, SpecCluster

        security = Security.temporary()
        scheduler = {
            "cls": Scheduler,
            "options": private_scheduler(security, "127.0.0.1", allowed_failures=2),
        }
        cluster = self._start_own(SpecCluster, {}, scheduler=scheduler, security=security)
        self._gpu = device != "cpu" and has_gpu()
        lanes = ["CPU"] * min(self._wanted or _fitting_workers(), tasks) + ["GPU"] * self._gpu
        keys = {"certificate": security.tls_worker_cert, "key": security.tls_worker_key}
        common = {"scheduler": cluster.scheduler_address, "host": "127.0.0.1", "death_timeout": 60, **keys}
        self._exit.callback(self._dismiss)
        self._tell([common | {"resources": {lane: 1}} for lane in lanes])

    def resource(self, on_gpu: bool) -> str | None:
        return "GPU" if on_gpu and self._gpu else "CPU"

    def poll(self, runnable: int, left: int) -> None:
        if self._forkserver.poll() is not None:
            raise RunError(
                f"The local workers ended unexpectedly, with status {self._forkserver.returncode}."
            )
        super().poll(runnable, left)

    def _advice(self) -> str:
        return "This machine may be short of memory."

    def _tell(self, message: list[Any]) -> None:
        # If the forkserver has died, `poll` says so.
        with suppress(BrokenPipeError):
            self._forkserver.stdin.write(json.dumps(message).encode() + b"\n")  # type: ignore[union-attr]
            self._forkserver.stdin.flush()  # type: ignore[union-attr]

    def _dismiss(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._forkserver.communicate(timeout=5)

    def _end_forkserver(self) -> None:
        with suppress(BrokenPipeError), self._forkserver:
            self._forkserver.kill()


def _fitting_workers() -> int:
    import psutil
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    # Both of Dask's figures respect a container's limits, and the first the process's affinity too.
    memory = min(psutil.virtual_memory().available, MEMORY_LIMIT - psutil.Process().memory_info().rss)
    return max(1, min(CPU_COUNT, memory // _MEMORY_PER_WORKER))
