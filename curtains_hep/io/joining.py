"""Chunks of events to one table, without ever holding two copies of it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from curtains_hep.events import Array, Events, join_exactly

__all__ = ["Growing", "join"]

# Pages that are never written cost no memory, but a batch system may limit the address space too.
_MOST_RESERVED = 2**24


class Growing:
    """An array that rows are appended to. Beyond those reserved, its pages are remapped and not copied.

    Args:
        like: an array of the same type and width.
        expected: the number of rows to reserve room for.
    """

    def __init__(self, like: Array, expected: int) -> None:
        self.rows = 0
        self._array = np.empty((min(expected, _MOST_RESERVED), *like.shape[1:]), like.dtype)

    def append(self, values: Array) -> None:
        start, self.rows = self.rows, self.rows + len(values)
        if self.rows > len(self._array):
            self._fit()
        self._array[start : self.rows] = values

    def finish(self) -> Array:
        """All the rows. No more may be appended."""
        self._fit()
        return self._array

    def _fit(self) -> None:
        self._array.resize((self.rows, *self._array.shape[1:]), refcheck=False)


def join(chunks: Iterable[Events], expected: int = 0) -> Events:
    """One or more chunks with the same columns as one table, numbered in order and without a cutflow.

    Args:
        chunks: the events.
        expected: a guess at their number, which only saves time.
    """
    columns: dict[str, Growing] = {}
    kept: dict[str, list[Array]] = {}
    for chunk in chunks:
        for name in ("mass", "features", "weights", "labels"):
            if (values := getattr(chunk, name)) is not None:
                if name not in columns:
                    columns[name] = Growing(values, expected)
                columns[name].append(values)
        # Their types may differ between files.
        for name, values in chunk.kept.items():
            kept.setdefault(name, []).append(values.copy())
    joined: dict[str, Any] = {name: column.finish() for name, column in columns.items()}
    joined["kept"] = {name: join_exactly(name, kept.pop(name)) for name in list(kept)}
    return Events(ids=np.arange(columns["mass"].rows), names=chunk.names, **joined)
