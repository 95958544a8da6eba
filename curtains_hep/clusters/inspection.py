"""The checks of a worker before any work is sent: its versions, its plugins and its GPU."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import cloudpickle

from curtains_hep.clusters.base import Cluster
from curtains_hep.deferred import Deferred
from curtains_hep.errors import RunError
from curtains_hep.models.selfcheck import gpu_fault
from curtains_hep.runs.code import is_installed
from curtains_hep.runs.manifest import versions
from curtains_hep.runs.progress import say

torch = Deferred("torch")

__all__ = ["check_worker", "has_gpu", "sending_own_modules", "usable_device"]

# The drivers of NVIDIA, AMD and WSL. Without any, torch need not be loaded to ask.
_GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


@dataclass(frozen=True)
class _WorkerInfo:
    versions: dict[str, str]
    gpu: bool
    gpu_fault: str | None


def has_gpu() -> bool:
    """Whether torch counts a GPU here. A batch system names it by a UUID, so only torch can tell."""
    possible = sys.platform != "linux" or any(Path(name).exists() for name in _GPU_DEVICES)
    return possible and torch.cuda.is_available()


def usable_device(device: str) -> str:
    """The torch device of this worker for the setting ``device``."""
    if device == "cpu":
        return device
    fault = gpu_fault() if has_gpu() else "torch finds none"
    if fault and device == "cuda":
        raise RunError(f"The device is 'cuda', but a worker has no usable GPU: {fault}")
    return "cpu" if fault else "cuda"


@contextmanager
def sending_own_modules(models: Sequence[type]) -> Iterator[None]:
    """Send the code of plugins that are not installed, as a remote worker cannot import it."""
    packages = {sys.modules[model.__module__.partition(".")[0]] for model in models}
    with ExitStack() as stack:
        for package in packages - {sys.modules["curtains_hep"]}:
            if not (is_installed(package) or package.__name__ in cloudpickle.list_registry_pickle_by_value()):
                cloudpickle.register_pickle_by_value(package)
                stack.callback(cloudpickle.unregister_pickle_by_value, package)
        yield


def check_worker(cluster: Cluster, models: Sequence[type], device: str, poll: Callable[[], None]) -> bool:
    """Check one worker, calling ``poll`` until there is one, and return whether tasks will use a GPU."""
    future = cluster.submit("check", _inspect, models, device, on_gpu=True)
    try:
        poll()
        while not cluster.wait([future]):
            poll()
    finally:
        future.cancel()
    try:
        worker: _WorkerInfo = future.result()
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
    if worker.gpu_fault:
        failed = f"The GPU failed its check against the CPU: {worker.gpu_fault.rstrip('.')}."
        if device == "cuda":
            raise RunError(f"{failed} Use --device cpu or auto.")
        say(f"{failed} The run goes on with the CPU.", "yellow")
    return worker.gpu and not worker.gpu_fault


def _inspect(models: Sequence[type], device: str) -> _WorkerInfo:
    """Describe this worker. That ``models`` could be unpickled shows that it has the plugins."""
    gpu = device != "cpu" and has_gpu()
    return _WorkerInfo(versions(), gpu, gpu_fault() if gpu else None)
