"""No workers at all: every task runs in the calling thread, where debuggers and profilers see it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from curtains_hep.clusters.base import Cluster, Demand
from curtains_hep.runs.folder import RunFolder

__all__ = ["InProcess"]


class InProcess(Cluster):
    """Each call is finished when :meth:`submit` returns."""

    def start(self, folder: RunFolder, demand: Demand) -> None:
        return

    def submit(
        self, name: str, function: Callable[..., Any], *arguments: Any, on_gpu: bool, priority: float = 0
    ) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*arguments))
        return future
