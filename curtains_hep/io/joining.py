"""Chunks of events to one table, without ever holding two copies of it."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from curtains_hep.events import Array, Arrays, Events, join_exactly

__all__ = ["append_rows", "join"]


def append_rows(array: Array, rows: Array) -> None:
    """Lengthen an array of which there is no view. A large one's pages are remapped, not copied."""
    start = len(array)
    array.resize((start + len(rows), *array.shape[1:]), refcheck=False)
    array[start:] = rows


def join(chunks: Iterable[Events]) -> Events:
    """One or more chunks with the same columns as one table, numbered in order and without a cutflow."""
    columns: Arrays = {}
    kept: dict[str, list[Array]] = {}
    for chunk in chunks:
        for name in ("mass", "features", "weights", "labels"):
            if (values := getattr(chunk, name)) is not None:
                append_rows(columns.setdefault(name, values[:0].copy()), values)
        # Their types may differ between files.
        for name, values in chunk.kept.items():
            kept.setdefault(name, []).append(values.copy())
    return Events(
        ids=np.arange(len(columns["mass"])),
        mass=columns["mass"],
        features=columns["features"],
        names=chunk.names,
        weights=columns["weights"],
        labels=columns.get("labels"),
        kept={name: join_exactly(name, kept.pop(name)) for name in list(kept)},
    )
