"""A result's numbers as tables. DataFrames, CSV, LaTeX and HEPData are all made from these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

__all__ = ["Bins", "Column", "DataTable", "Range", "Value"]

Value = float | int | bool | str | None
Range = tuple[float | None, float | None]


@dataclass(frozen=True)
class Column:
    """One quantity, with a value in each row. ``None`` is a missing value.

    Attributes:
        name: its name in a DataFrame and in CSV, such as ``local_z``.
        title: its heading for a reader, in plain text, such as ``Local z``.
        errors: the symmetric error of each value. It becomes the column ``NAME_error``.
        bands: by a name such as ``1sigma``, the lower and upper edge of a band around each value. They
            become the columns ``NAME_1sigma_low`` and ``NAME_1sigma_high``.
    """

    name: str
    title: str
    values: Sequence[Value]
    unit: str = ""
    errors: Sequence[float | None] | None = None
    bands: Mapping[str, Sequence[Range]] = field(default_factory=dict)

    def flat(self) -> dict[str, Sequence[Value]]:
        """The values, errors and band edges, each under its name."""
        columns: dict[str, Sequence[Value]] = {self.name: self.values}
        if self.errors is not None:
            columns[f"{self.name}_error"] = self.errors
        for band, edges in self.bands.items():
            columns[f"{self.name}_{band}_low"] = [low for low, _ in edges]
            columns[f"{self.name}_{band}_high"] = [high for _, high in edges]
        return columns


@dataclass(frozen=True)
class Bins:
    """A range of the resonant variable in each row. It becomes the columns ``low`` and ``high``."""

    title: str
    edges: Sequence[tuple[float, float]]
    unit: str = ""

    def flat(self) -> dict[str, Sequence[Value]]:
        """The lower and the upper edges, each under its name."""
        return {"low": [low for low, _ in self.edges], "high": [high for _, high in self.edges]}


@dataclass(frozen=True)
class DataTable:
    """A table of unrounded numbers.

    Attributes:
        name: its key and the stem of its files. It never holds a user's text.
        description: a sentence or two of plain text, for its caption.
        keys: what a row stands for; HEPData's independent variables.
        values: what was measured there; HEPData's dependent variables.
    """

    name: str
    description: str
    keys: Sequence[Column | Bins]
    values: Sequence[Column]

    def flat(self) -> dict[str, Sequence[Value]]:
        """Every column's values under its name."""
        return {name: cells for part in (*self.keys, *self.values) for name, cells in part.flat().items()}

    def __len__(self) -> int:
        return len(self.values[0].values)
