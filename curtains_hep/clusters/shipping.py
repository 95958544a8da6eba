"""Sends calls to the workers, and checks a worker before any work is sent."""

from __future__ import annotations

import asyncio
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import cloudpickle
import dask
import numpy as np

from curtains_hep.clusters.base import Cluster
from curtains_hep.clusters.remote import WorkerInfo, inspect_worker
from curtains_hep.errors import RunError
from curtains_hep.runs.manifest import versions
from curtains_hep.runs.progress import say

__all__ = ["check_worker", "send", "sending_own_modules"]


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self.function, self.arguments


def send(
    cluster: Cluster, lane: str | None, name: str, function: Callable[..., Any], *arguments: Any
) -> Future[Any]:
    """Run ``function(*arguments)`` on a worker, and fetch its result in the background.

    Dask sees only bytes, whose unpickling makes the call. The scheduler therefore needs none of our
    modules, and one that a worker lacks is an ordinary error of the task.
    """
    # As an array, it passes through Dask's own pickles without being copied.
    payload = np.frombuffer(cloudpickle.dumps(_Call(function, arguments)), np.uint8)
    options = {"key": f"{name}-{uuid4().hex}", "resources": {lane: 1} if lane else None}
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        future = cluster.client.submit(pickle.loads, payload, **options)

    async def fetch() -> Any:
        try:
            return await future
        finally:
            future.release()

    loop: Any = cluster.client.loop
    return asyncio.run_coroutine_threadsafe(fetch(), loop.asyncio_loop)


@contextmanager
def sending_own_modules(models: Sequence[type]) -> Iterator[None]:
    """Send the code of plugins that are not installed, as a remote worker cannot import it."""
    packages = {sys.modules[model.__module__.partition(".")[0]] for model in models}
    with ExitStack() as stack:
        for package in packages - {sys.modules["curtains_hep"]}:
            installed = {"site-packages", "dist-packages"} & set(
                Path(vars(package).get("__file__") or "").parts
            )
            if not installed and package.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(package)
                stack.callback(cloudpickle.unregister_pickle_by_value, package)
        yield


def check_worker(cluster: Cluster, models: Sequence[type], device: str, poll: Callable[[], None]) -> bool:
    """Check one worker's version, plugins and GPU, and return whether tasks will use a GPU."""
    future = send(cluster, cluster.lane(on_gpu=True), "check", inspect_worker, models)
    try:
        poll()
        while not wait([future], timeout=0.1).done:
            poll()
    finally:
        future.cancel()
    try:
        worker: WorkerInfo = future.result()
    except Exception as error:
        raise RunError(
            f"A worker cannot load curtains-hep or this run's plugins: {type(error).__name__}: {error}"
        ) from error
    for name, ours in versions().items():
        if (theirs := worker.versions.get(name)) != ours:
            mismatch = f"A worker has {name} {theirs}, and the driver has {ours}"
            if name == "curtains-hep":
                raise RunError(f"{mismatch}. Install the same version on both.")
            say(f"{mismatch}, so its numbers may differ.", "yellow")
    if device == "cuda" and not worker.gpu:
        raise RunError("The device is 'cuda', but torch finds no GPU on a worker. Use --device cpu or auto.")
    if device == "auto" and cluster.remote and not worker.gpu:
        say("Torch finds no GPU on the worker, so the run uses CPUs.")
    return worker.gpu and device != "cpu"
