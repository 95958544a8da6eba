"""The environment of a process: what a child can import, and arithmetic that rounds alike everywhere."""

import atexit
import ctypes
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

__all__ = [
    "collect_less",
    "fixed_arithmetic",
    "keeping_interrupts",
    "module_path",
    "one_thread",
    "portable_kernels",
    "return_memory",
]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def portable_kernels() -> dict[str, str]:
    """The variable that picks OpenBLAS's AVX2 kernels wherever they run, unless the user has chosen others.

    Its AVX-512 kernels sum in another order, and a network's training magnifies a last bit.
    """
    processor = Path("/proc/cpuinfo")
    if (
        "OPENBLAS_CORETYPE" not in os.environ
        and processor.exists()
        and "avx2" in processor.read_text().split()
    ):
        return {"OPENBLAS_CORETYPE": "Haswell"}
    return {}


def fixed_arithmetic() -> dict[str, str]:
    """The variables that give a process those kernels, and one thread, if it has not loaded NumPy yet."""
    return _ONE_THREAD | portable_kernels()


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread, since a sum that is shared out depends on the size of the machine."""
    with ExitStack() as stack:
        # The variables reach the libraries that are first loaded inside the block.
        for name, value in _ONE_THREAD.items():
            stack.callback(_set_variable, name, os.environ.get(name))
            os.environ[name] = value
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(_thread_pools(len(sys.modules)).limit(limits=1))
        yield


def collect_less() -> None:
    """Spare a process that is ours the collector's walks through its libraries: a fifth of their import."""
    gc.set_threshold(20_000, 20, 100)
    # The last walk, at exit, takes a second once TensorFlow is loaded.
    atexit.register(gc.freeze)


def return_memory() -> None:
    """glibc keeps what has been freed from the other processes: a gigabyte after a large window."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def keeping_interrupts() -> Iterator[None]:
    """Undo what an import does to Ctrl-C. dask-jobqueue makes it end the process, as if all were well."""
    handler = signal.getsignal(signal.SIGINT)
    yield
    if signal.getsignal(signal.SIGINT) is not handler:
        signal.signal(signal.SIGINT, handler)


def module_path() -> str:
    """The PYTHONPATH with which a child process imports what this one can."""
    return os.pathsep.join(map(os.path.abspath, sys.path))


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small task, so it is repeated only once more modules are loaded."""
    return ThreadpoolController()


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
