"""What a worker runs."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController

from curtains_hep.errors import CurtainsError
from curtains_hep.models.contract import Checkpoint, Context
from curtains_hep.runs.manifest import versions
from curtains_hep.runs.tasks import Record, Step

__all__ = ["LIBRARIES", "Failure", "WorkerInfo", "has_gpu", "inspect_worker", "run_step"]

LIBRARIES = ("torch", "scipy.linalg", "sklearn.ensemble", "lightgbm")
"""Those with thread pools. A pool can be limited only once its library is loaded."""

# Random generators and thread limits belong to the process, so a worker's threads take turns.
_TURN = threading.Lock()


@dataclass(frozen=True)
class Failure:
    """Why a step failed. An error that names its own cause has no ``details``."""

    message: str
    details: str = ""

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        if isinstance(error, CurtainsError):
            return cls(str(error))
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class WorkerInfo:
    versions: dict[str, str]
    gpu: bool


def has_gpu() -> bool:
    # On a batch system CUDA_VISIBLE_DEVICES holds a UUID, so only torch can tell.
    import torch

    return torch.cuda.is_available()


def inspect_worker(models: Sequence[type]) -> WorkerInfo:
    """Describe this worker. That ``models`` could be unpickled shows that it has the plugins."""
    _thread_pools()
    return WorkerInfo(versions(), has_gpu())


def run_step(
    step: Step, inputs: Sequence[Any], device: str, checkpoint: Checkpoint
) -> list[Record] | Failure:
    """Run a step on one thread, so that its numbers do not depend on the machine's size."""
    if device == "auto":
        device = "cuda" if has_gpu() else "cpu"
    try:
        with _TURN, _one_thread():
            return step(inputs, Context(device, checkpoint))
    except (Exception, SystemExit) as error:
        return Failure.of(error)


@cache
def _thread_pools() -> ThreadpoolController:
    for name in LIBRARIES:
        import_module(name)
    return ThreadpoolController()


@contextmanager
def _one_thread() -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    with _thread_pools().limit(limits=1):
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)
