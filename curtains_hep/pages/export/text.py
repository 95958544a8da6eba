"""A table as CSV and as LaTeX. Users' text stays text in both."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from io import StringIO
from math import isfinite

from pylatexenc.latexencode import UnicodeToLatexEncoder

from curtains_hep.pages.content import region, with_error
from curtains_hep.pages.data import Bins, Column, DataTable, Value

__all__ = ["to_csv", "to_latex"]

_FORMULA_STARTS = ("=", "+", "-", "@")
# More rows than this overflow a page, which only a longtable may do.
_MOST_FLOATING_ROWS = 40
# A column with a text of more letters is wrapped.
_LONGEST_LINE = 35
_ENCODER = UnicodeToLatexEncoder(unknown_char_policy="keep", unknown_char_warning=False)


def to_csv(table: DataTable) -> str:
    """Unrounded numbers under a row of names. Text that a spreadsheet would run gets a leading apostrophe."""
    columns, text = table.flat(), StringIO()
    # All text is quoted, so that a spreadsheet that splits at semicolons starts no cell inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in zip(*columns.values(), strict=True))
    return text.getvalue()


def to_latex(table: DataTable) -> str:
    """A table to ``\\input``, with a caption and rounded numbers. A long one needs ``longtable``."""
    columns = [column for part in (*table.keys, *table.values) for column in _readable(part)]
    align = "".join(side for side, _ in columns)
    head, *body = (
        " & ".join(map(_cell, row)) + r" \\" for row in zip(*(cells for _, cells in columns), strict=True)
    )
    caption = rf"\caption{{{_escaped(table.description)}}}\label{{tab:{table.name}}}"
    rows = [r"\hline", head, r"\hline"]
    if len(body) > _MOST_FLOATING_ROWS:
        opening = [
            r"% This table needs \usepackage{longtable}.",
            rf"\begin{{longtable}}{{{align}}}",
            caption + r" \\",
        ]
        lines = [*opening, *rows, r"\endfirsthead", *rows, r"\endhead", *body, r"\hline", r"\end{longtable}"]
    else:
        opening = [r"\begin{table}", r"\centering", caption, rf"\begin{{tabular}}{{{align}}}"]
        lines = [*opening, *rows, *body, r"\hline", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _inert(value: Value) -> Value:
    runs = isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if runs else value


def _readable(part: Column | Bins) -> Iterator[tuple[str, list[str]]]:
    """Its columns for a reader, each as its alignment and its cells from the heading down."""
    title = f"{part.title} [{part.unit}]" if part.unit else part.title
    if isinstance(part, Bins):
        yield "l", [title, *(region(*edges) for edges in part.edges)]
        return
    errors = [None] * len(part.values) if part.errors is None else part.errors
    longest = max((len(value) for value in part.values if isinstance(value, str)), default=None)
    side = "r" if longest is None else "l" if longest <= _LONGEST_LINE else r"p{0.3\linewidth}"
    yield side, [title, *map(_rounded, part.values, errors)]
    for name, edges in part.bands.items():
        yield (
            "r",
            [
                name.replace("sigma", "σ band"),
                *(f"{_rounded(low)} to {_rounded(high)}" for low, high in edges),
            ],
        )


def _rounded(value: Value, error: float | None = None) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if error and isfinite(value):
        return with_error(value, error)
    return re.sub("^-", "−", f"{value:z.0f}" if abs(value) >= 1000 else f"{value:z.3g}")


def _cell(text: str) -> str:
    """Braces keep a leading ``[`` or ``*`` from being read as an argument of the line break before it."""
    return f"{{{_escaped(text)}}}" if text.lstrip().startswith(("[", "*")) else _escaped(text)


def _escaped(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    # In LaTeX's default font, a bare bar is a dash.
    return str(_ENCODER.unicode_to_latex(printable)).replace("|", r"{\textbar}")
