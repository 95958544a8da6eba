"""Parquet files, flat or with lists of jets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curtains_hep.config.inputs import InputOptions
from curtains_hep.deferred import Deferred
from curtains_hep.io.table import NOTE_KEY, Chunk, Table, row_ranges

__all__ = ["open_tables"]

ak = Deferred("awkward")

_PARTITION = re.compile(r"(?P<name>\w+)=(?P<value>-?\d+(?P<fraction>\.\d+)?|true|false)", re.IGNORECASE)
# With a buffer, a column is read page by page and not a whole row group at a time.
_BUFFER = 2**20


@contextmanager
def open_tables(path: str, options: InputOptions) -> Iterator[dict[str, Table]]:
    """The file's one table."""
    with pa.OSFile(path) as source, pq.ParquetFile(source, buffer_size=_BUFFER, pre_buffer=False) as file:
        places = {".".join(place): place for field in file.schema_arrow for place in _places(field)}
        constants = {name: value for name, value in _partitions(path) if name not in places}
        names, cursor = [*places, *constants], cache(lambda name: _Cursor(file, name))

        def chunk(start: int, stop: int) -> Chunk:
            column = cache(lambda name: _converted(cursor(name).rows(start, stop)))

            def read(name: str) -> Any:
                if name in constants:
                    return np.full(stop - start, constants[name])
                outer, *inner = places[name]
                return column(outer)[inner[0]] if inner else column(outer)

            return Chunk(stop - start, names, read)

        rows, note = file.metadata.num_rows, (file.metadata.metadata or {}).get(NOTE_KEY.encode(), b"")
        yield {"table": Table(rows, names, starmap(chunk, row_ranges(rows)), note)}


class _Cursor:
    """One column, read from its start to its end."""

    def __init__(self, file: pq.ParquetFile, name: str) -> None:
        self._file, self._name = file, name
        self._batches: Iterator[pa.RecordBatch] | None = None
        self._held: list[pa.Array] = []
        self._start = self._stop = 0

    def rows(self, start: int, stop: int) -> pa.ChunkedArray:
        """These rows, which lie after any that were asked for before."""
        self._batches = self._batches or self._file.iter_batches(
            stop - start, columns=[self._name], use_threads=False
        )
        while self._stop < stop:
            self._held.append(next(self._batches)[self._name])
            self._stop += len(self._held[-1])
            while self._held and self._start + len(self._held[0]) <= start:
                self._start += len(self._held.pop(0))
        return pa.chunked_array(self._held)[start - self._start : stop - self._start]


def _converted(values: pa.ChunkedArray) -> Any:
    whole = pa.types.is_integer(values.type) or pa.types.is_boolean(values.type)
    # As NumPy, whole numbers with gaps would become floats.
    if pa.types.is_floating(values.type) or (whole and not values.null_count):
        return values.to_numpy()
    return ak.from_arrow(values)


def _places(field: pa.Field) -> list[tuple[str, ...]]:
    """A column of records, or of lists of records, counts as one column for each of their fields."""
    kind = getattr(field.type, "storage_type", field.type)
    kind = getattr(kind, "value_type", kind)
    kind = getattr(kind, "storage_type", kind)
    return [(field.name, inner.name) for inner in kind] if pa.types.is_struct(kind) else [(field.name,)]


def _partitions(path: str) -> Iterator[tuple[str, float]]:
    """A data set that is partitioned by a column holds it in its folders' names, as in ``label=1``."""
    for folder in Path(path).absolute().parents:
        if "=" not in folder.name:
            return
        if match := _PARTITION.fullmatch(folder.name):
            value = {"true": "1", "false": "0"}.get(match["value"].lower(), match["value"])
            yield match["name"], float(value) if match["fraction"] else int(value)
