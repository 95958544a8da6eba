"""What this machine can hold."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import psutil

from curtains_hep.errors import RunError

__all__ = ["fitting_workers", "require_memory"]

# A container's limit, under versions 2 and 1 of cgroups. Dask knows it too, but takes a second to load.
_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(memory_gb: float) -> None:
    """Refuse a run of which not even one task fits."""
    if memory_gb > (total := _total_bytes() / 2**30):
        raise RunError(
            f"A window of these events needs about {memory_gb:.1f} GB, and this machine has {total:.1f}. "
            "Use a larger machine or the grid, fewer features, or narrower windows."
        )


def fitting_workers(memory_gb: float) -> int:
    """How many workers of this size the memory that is free now holds. It is at least one."""
    free = min(psutil.virtual_memory().available, _total_bytes() - psutil.Process().memory_info().rss)
    return max(int(free / 2**30 / memory_gb), 1)


def _total_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for name in _LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(name).read_text()))
    return min(limits)
