"""One Dask worker with one thread and no nanny, so that its tasks may start processes of their own."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
from typing import Any, NoReturn

import dask
from distributed import Security, Worker

from curtains_hep.clusters.dask import DASK_SETTINGS
from curtains_hep.processes import collect_less

__all__ = ["CANNOT_JOIN", "security_from", "serve"]

CANNOT_JOIN = 69
"""The exit status of a worker that did not reach its scheduler."""


def security_from(certificate: str, key: str) -> Security:
    """Mutual TLS with a run's self-signed certificate. Each argument is a file's path or its text."""
    pairs = {"cert": certificate, "key": key}.items()
    roles = {
        f"tls_{role}_{part}": value for role in ("client", "scheduler", "worker") for part, value in pairs
    }
    return Security(require_encryption=True, tls_ca_file=certificate, **roles)


def serve(scheduler: str, certificate: str, key: str, **options: Any) -> NoReturn:
    """Work until the scheduler goes or says stop, then end the process."""
    collect_less()
    dask.config.set(DASK_SETTINGS)
    asyncio.run(_work(scheduler, security_from(certificate, key), options))


async def _work(scheduler: str, security: Security, options: dict[str, Any]) -> NoReturn:
    # A worker keeps no data between tasks, so pausing or spilling could only stall it.
    fixed: dict[str, Any] = {"nthreads": 1, "memory_limit": 0, "dashboard_address": "127.0.0.1:0"}
    try:
        worker = await Worker(scheduler, security=security, **fixed, **options)
    except (OSError, RuntimeError) as error:
        print(f"The worker could not join {scheduler}: {error.__cause__ or error}", file=sys.stderr)
        _exit(CANNOT_JOIN)
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    waits = [asyncio.create_task(event) for event in (stop.wait(), _closing(worker))]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    if stop.is_set():
        # An eviction is not the task's fault, so it must not count towards the task's limit of deaths.
        leave = worker.scheduler.unregister(address=worker.address, expected=True, stimulus_id="evicted")
        await asyncio.wait([asyncio.ensure_future(leave)], timeout=5)
    _exit(0)


async def _closing(worker: Worker) -> None:
    # `Worker.finished` would also wait for the running task, and hold a GPU meanwhile.
    while worker.status.name not in ("closing", "closed", "failed"):
        await asyncio.sleep(0.5)


def _exit(status: int) -> NoReturn:
    """End at once, whatever a task is doing."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
