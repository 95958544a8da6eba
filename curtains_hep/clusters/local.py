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
from curtains_hep.clusters.machine import fitting_workers, require_memory
from curtains_hep.deferred import Deferred
from curtains_hep.errors import ConfigError, RunError
from curtains_hep.processes import fixed_arithmetic, module_path
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.progress import say

distributed, system = Deferred("distributed"), Deferred("dask.system")

__all__ = ["LocalDask"]

# More than any one machine has cores for, so a larger number is a slip.
_MOST_WORKERS = 1024
# Each worker that shares a GPU keeps about half a gigabyte of its memory.
_MOST_ON_A_GPU = 8
# A task that has killed three workers would kill the next too.
_ALLOWED_FAILURES = 2
# If the driver has had to load one of these for a model, so would each worker.
_SHARED_LIBRARIES = ("torch", "sklearn.ensemble")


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
        if workers is not None and not 1 <= workers <= _MOST_WORKERS:
            raise ConfigError(f"workers must be between 0 and {_MOST_WORKERS}, not {workers}.")
        self._wanted = workers
        self._stacks = False
        # Its own session keeps Ctrl-C from the workers: the driver ends them.
        self._forkserver = subprocess.Popen(
            [sys.executable, "-P", "-m", "curtains_hep.clusters.forkserver"],
            stdin=subprocess.PIPE,
            env=os.environ | fixed_arithmetic() | {"PYTHONPATH": module_path()},
            start_new_session=True,
        )
        self._exit.callback(self._end_forkserver)
        self._tell(["curtains_hep.clusters.steps", *preload])

    def admit(self, demand: Demand) -> None:
        require_memory(demand.memory_gb)

    def start(self, folder: RunFolder, demand: Demand) -> None:
        self.launch(folder.config.device, demand.tasks, demand.memory_gb, demand.networks)

    def launch(self, device: str, tasks: int, memory_gb: float = 1.0, networks: bool = False) -> None:
        """Start the scheduler, and no more workers than there are tasks, or than the memory holds."""
        security = distributed.Security.temporary()
        options = private_scheduler(security, "127.0.0.1", allowed_failures=_ALLOWED_FAILURES)
        scheduler = {"cls": distributed.Scheduler, "options": options}
        cluster = self._start_own(distributed.SpecCluster, {}, scheduler=scheduler, security=security)
        gpu = device != "cpu" and has_gpu()
        self._stacks = gpu and networks
        # Dask's count respects a container's limit and the process's affinity.
        cores = system.CPU_COUNT
        count = min(self._wanted or (min(cores, _MOST_ON_A_GPU) if gpu else cores), tasks)
        if (fitting := fitting_workers(memory_gb)) < count:
            say(f"The free memory holds {fitting} of {count} workers, at {memory_gb:.1f} GB each.", "yellow")
        keys = {"certificate": security.tls_worker_cert, "key": security.tls_worker_key}
        common = {"scheduler": cluster.scheduler_address, "host": "127.0.0.1", "death_timeout": 60, **keys}
        self._exit.callback(self._stop_workers)
        self._tell([name for name in _SHARED_LIBRARIES if name in sys.modules])
        resources = ["CPU"] * min(count, fitting) + ["GPU"] * self._stacks
        self._tell([common | {"resources": {resource: 1}} for resource in resources])

    def resource(self, on_gpu: bool) -> str | None:
        return "GPU" if on_gpu and self._stacks else "CPU"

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

    def _stop_workers(self) -> None:
        """Close the forkserver's input, at which it ends them."""
        with suppress(subprocess.TimeoutExpired):
            self._forkserver.communicate(timeout=5)

    def _end_forkserver(self) -> None:
        with suppress(BrokenPipeError), self._forkserver:
            self._forkserver.kill()
