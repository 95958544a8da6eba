"""The parent of the local workers.

It imports the libraries once, while the driver still reads and plans, and then forks the workers, which
share those pages. From standard input it reads two lists of modules and then the workers' options. It ends,
with its workers, when that pipe closes, so they never outlive the driver, however it dies.

Dask's own nannies would import everything again in each worker, and would run a script that has no
``__main__`` guard once more in each.
"""

from __future__ import annotations

import gc
import json
import logging
import multiprocessing
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import wait
from typing import Any

from curtains_hep.clusters.worker import CANNOT_JOIN, serve

__all__: list[str] = []


def _main() -> None:
    gc.disable()
    _import(_read())
    _import(_read())
    # The collector then leaves the shared pages alone.
    gc.freeze()
    gc.enable()
    _supervise(_read())


def _import(names: list[str]) -> None:
    for name in names:
        # Whatever is wrong with a module, the driver or the task that needs it says so.
        with suppress(Exception):
            import_module(name)


def _read() -> list[Any]:
    return json.loads(sys.stdin.readline() or "[]")


def _supervise(wanted: list[dict[str, Any]]) -> None:
    """Keep one worker alive for each set of options."""
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    workers: dict[int, tuple[Any, dict[str, Any]]] = {}

    def launch(options: dict[str, Any]) -> None:
        process = context.Process(target=_work, args=(options,))
        process.start()
        workers[process.sentinel] = process, options

    try:
        for options in wanted:
            launch(options)
        while sys.stdin not in (ended := wait([sys.stdin, *workers])):  # type: ignore[list-item]
            for process, options in [workers.pop(sentinel) for sentinel in workers.keys() & ended]:
                process.join()
                if process.exitcode == CANNOT_JOIN:
                    return
                launch(options)
    finally:
        for process, _ in workers.values():
            process.kill()
            process.join()


def _work(options: dict[str, Any]) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    serve(**options)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(0)


if __name__ == "__main__":
    _main()
    # Unloading the libraries would take a second, for which the driver waits.
    os._exit(0)
