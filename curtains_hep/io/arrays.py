"""Arrays with a row for each event, as HDF5 and NumPy files hold them, to tables of named columns."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from statistics import multimode
from typing import Any

from curtains_hep.errors import InputError
from curtains_hep.events import Array
from curtains_hep.io.table import Chunk, Table, row_ranges

__all__ = ["Place", "Places", "commonest_length", "places_in", "table_of"]

# A wider matrix is an image or a list of particles. 'name[7]' still picks from it.
_MOST_NAMED_COLUMNS = 64


@dataclass(frozen=True)
class Place:
    """Where a column lies: in an array, perhaps in one of its fields, perhaps in one column of that."""

    array: Any
    field: str | None = None
    position: int | None = None

    @cached_property
    def rows(self) -> int:
        return len(self.array)


Places = list[tuple[str, Place]]


def places_in(array: Any, name: str | None = None) -> Places:
    """An array's columns: ``name``, ``name[0]`` or ``name/field``; without a name, ``0`` or ``field``."""
    if array.ndim not in (1, 2):
        return []
    if array.dtype.names:
        return [(f"{name}/{field}" if name else field, Place(array, field)) for field in array.dtype.names]
    if array.dtype.kind not in "biuf":
        return []
    if array.ndim == 1:
        return [(name or "0", Place(array))]
    numbered = [(index, Place(array, position=index)) for index in range(array.shape[1])]
    if name is None:
        return [(str(index), place) for index, place in numbered]
    named = [(f"{name}[{index}]", place) for index, place in numbered]
    return [(name, Place(array)), *(named if 1 < len(named) <= _MOST_NAMED_COLUMNS else [])]


def commonest_length(places: Places) -> int:
    """The number of events. An array of another length, such as bin edges, matters only if it is used."""
    return max(multimode(place.rows for _, place in places), default=0)


def table_of(
    places: Places,
    read_rows: Callable[[Any, int, int], Array] = lambda array, start, stop: array[start:stop],
    rows: int | None = None,
    borrowed: Collection[str] = (),
) -> Table:
    """The table of these columns, each of whose chunks reads an array only once.

    Args:
        places: the columns.
        read_rows: gives an array's rows from a start to a stop.
        rows: the number of events. By default, the commonest length.
        borrowed: see :class:`Table`.
    """
    rows = commonest_length(places) if rows is None else rows
    names, by_name = [name for name, _ in places], dict(places)

    def chunk(start: int, stop: int) -> Chunk:
        blocks: dict[int, Array] = {}

        def read(name: str) -> Array:
            place = by_name[name]
            if place.rows != rows:
                raise InputError(f"The column {name!r} has {place.rows} rows, but the others have {rows}.")
            if id(place.array) not in blocks:
                blocks[id(place.array)] = read_rows(place.array, start, stop)
            values = blocks[id(place.array)]
            values = values if place.field is None else values[place.field]
            return values if place.position is None else values[:, place.position]

        return Chunk(stop - start, names, read)

    width = len(names) - len(borrowed)
    return Table(rows, names, starmap(chunk, row_ranges(rows, width)), borrowed=borrowed)
