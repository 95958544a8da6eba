"""A table as CSV, in which users' text stays text."""

from __future__ import annotations

import csv
from io import StringIO

from curtains_hep.pages.data import DataTable, Value

__all__ = ["to_csv"]

_FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(table: DataTable) -> str:
    """Unrounded numbers under a row of names. Text that a spreadsheet would run gets a leading apostrophe."""
    columns, text = table.flat(), StringIO()
    # All text is quoted, so that a spreadsheet that splits at semicolons starts no cell inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in zip(*columns.values(), strict=True))
    return text.getvalue()


def _inert(value: Value) -> Value:
    runs = isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if runs else value
