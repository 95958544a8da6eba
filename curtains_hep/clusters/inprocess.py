"""No workers at all: every task runs in the calling thread, where debuggers and profilers see it."""

from __future__ import annotations

import _thread
import signal
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from curtains_hep.clusters.base import TICK, Cluster, Demand, Held
from curtains_hep.clusters.machine import require_memory
from curtains_hep.runs.activity import stop_requested
from curtains_hep.runs.folder import RunFolder

__all__ = ["InProcess"]


class InProcess(Cluster):
    """A call is made when it is waited for."""

    # A call blocks the driver, which must therefore note each one before it starts.
    poll_interval = 0.0

    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[Future[Any], Callable[[], Any]] = {}
        self._busy = False

    def admit(self, demand: Demand) -> None:
        require_memory(demand.memory_gb)

    def start(self, folder: RunFolder, demand: Demand) -> None:
        if threading.current_thread() is threading.main_thread():
            ended = threading.Event()
            self._exit.callback(ended.set)
            threading.Thread(target=self._watch, args=(folder.path, ended), daemon=True).start()

    def submit(
        self, name: str, function: Callable[..., Any], *arguments: Any, on_gpu: bool, priority: float = 0
    ) -> Future[Any]:
        future: Future[Any] = Future()
        values = (deepcopy(item.handle) if isinstance(item, Held) else item for item in arguments)
        self._calls[future] = partial(function, *values)
        return future

    def wait(self, futures: Collection[Future[Any]]) -> Collection[Future[Any]]:
        self._busy = True
        try:
            for future in futures:
                future.set_result(self._calls.pop(future)())
        finally:
            self._busy = False
        return list(futures)

    def _watch(self, folder: Path, ended: threading.Event) -> None:
        """Let ``cancel`` end a long call, as Ctrl-C would."""
        while not ended.wait(TICK):
            if self._busy and stop_requested(folder):
                # A command that a script has put in the background ignores SIGINT, but not SIGTERM.
                for number in (signal.SIGINT, signal.SIGTERM):
                    if signal.getsignal(number) is signal.default_int_handler:
                        _thread.interrupt_main(number)
                        break
                return
