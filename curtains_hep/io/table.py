"""What a reader makes of a file: named columns, in chunks of rows."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

__all__ = ["CHUNK_ROWS", "NOTE_KEY", "PARTICLES", "Chunk", "Table", "row_ranges"]

CHUNK_ROWS = 100_000
# A row of raw LHC Olympics events has this many particles.
PARTICLES = 700
# The name of the note in a file that `convert` wrote.
NOTE_KEY = "curtains_hep"

_CHUNK_VALUES = 2_000_000


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. A column is read only when it is asked for.

    Attributes:
        rows: their number.
        names: the columns.
        read: gives a column as a NumPy or Awkward array.
    """

    rows: int
    names: Sequence[str]
    read: Callable[[str], Any]

    @classmethod
    def of(cls, columns: Mapping[str, Any]) -> Chunk:
        """A chunk of columns that are already in memory."""
        return cls(len(next(iter(columns.values()))), list(columns), columns.__getitem__)


@dataclass(frozen=True)
class Table:
    """One tree, frame or other set of events in an open file.

    Attributes:
        rows: their number.
        names: the columns that each chunk has.
        chunks: the rows in order, to be iterated once.
        note: where ``convert`` records what it did.
        counted: whether ``rows`` is known. For text it only tells whether there are any.
        borrowed: those of the names that belong to another table of the file.
        why_empty: what to say of the file if there are no rows.
    """

    rows: int
    names: Sequence[str]
    chunks: Iterable[Chunk]
    note: str | bytes = ""
    counted: bool = True
    borrowed: Collection[str] = ()
    why_empty: str = "is empty"


def row_ranges(rows: int, width: int = 1) -> Iterator[tuple[int, int]]:
    """The start and stop of each chunk. The more values are read for each row, the shorter it is."""
    size = min(CHUNK_ROWS, 1 + _CHUNK_VALUES // max(1, width))
    return ((start, min(start + size, rows)) for start in range(0, rows, size))
