"""The environment of a child process: what it can import, and arithmetic that rounds alike everywhere."""

import os
import sys
from pathlib import Path

__all__ = ["fix_arithmetic", "module_path", "portable_kernels"]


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


def fix_arithmetic() -> None:
    """Give a worker those kernels, and one thread."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    os.environ.update(threads | portable_kernels())


def module_path() -> str:
    """The PYTHONPATH with which a child process imports what this one can."""
    return os.pathsep.join(map(os.path.abspath, sys.path))
