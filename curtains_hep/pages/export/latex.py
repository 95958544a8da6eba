"""A table as LaTeX, with rounded numbers. Users' text stays text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isfinite

from pylatexenc.latexencode import UnicodeToLatexEncoder

from curtains_hep.pages.content import MISSING, region, with_error
from curtains_hep.pages.data import Bins, Column, DataTable, Range, Value

__all__ = ["to_latex"]

# What fits a page of the article class: rows, and letters with the space between two columns.
_MOST_FLOATING_ROWS = 40
_PAGE_WIDTH, _GAP = 70, 2
# Headings and text are wrapped at so many letters.
_HEADING_WIDTH, _TEXT_WIDTH = 12, 28
_ENCODER = UnicodeToLatexEncoder(unknown_char_policy="keep", unknown_char_warning=False)


@dataclass(frozen=True)
class _Typeset:
    """A column as LaTeX, from the heading down, with its width in letters."""

    align: str
    cells: Sequence[str]
    width: int


def to_latex(table: DataTable) -> str:
    """A table to ``\\input``, with its caption. A long one needs the package ``longtable``.

    A column without any value is left out. Those that do not fit the page go on in a further table.
    """
    keys, values = (
        [column for part in parts for column in _typeset(part)] for parts in (table.keys, table.values)
    )
    pages = [list(keys)]
    for column in values:
        full = sum(item.width + _GAP for item in [*pages[-1], column]) > _PAGE_WIDTH
        if full and len(pages[-1]) > len(keys):
            pages.append(list(keys))
        pages[-1].append(column)
    first = rf"\caption{{{_escaped(table.description)}}}\label{{tab:{table.name}}}"
    further = rf"\caption{{Table~\ref{{tab:{table.name}}}, continued.}}"
    return "\n".join(_environment(page, further if number else first) for number, page in enumerate(pages))


def _environment(columns: Sequence[_Typeset], caption: str) -> str:
    align = "".join(column.align for column in columns)
    head, *body = (" & ".join(row) + r" \\" for row in zip(*(item.cells for item in columns), strict=True))
    top = [r"\hline", head, r"\hline"]
    if len(body) > _MOST_FLOATING_ROWS:
        opening = [r"% This table needs \usepackage{longtable}.", rf"\begin{{longtable}}{{{align}}}"]
        heads = [caption + r" \\", *top, r"\endfirsthead", *top, r"\endhead"]
        lines = [*opening, *heads, *body, r"\hline", r"\end{longtable}"]
    else:
        opening = [r"\begin{table}", r"\centering", caption, rf"\begin{{tabular}}{{{align}}}"]
        lines = [*opening, *top, *body, r"\hline", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _typeset(part: Column | Bins) -> Iterator[_Typeset]:
    title = f"{part.title} [{part.unit}]" if part.unit else part.title
    if isinstance(part, Bins):
        yield _column(title, [region(*edges) for edges in part.edges], "l")
        return
    if len(part.values) and all(value is None for value in part.values):
        return
    errors = [None] * len(part.values) if part.errors is None else part.errors
    align = "l" if any(isinstance(value, str) for value in part.values) else "r"
    yield _column(title, list(map(_rounded, part.values, errors)), align)
    for name, edges in part.bands.items():
        # The band of a single measurement has no width.
        if any(low != high for low, high in edges):
            yield _column(f"{title}, ±{name.replace('sigma', 'σ')}", list(map(_band, edges)), "r")


def _column(title: str, texts: Sequence[str], align: str) -> _Typeset:
    width = max(map(len, texts), default=0)
    if width > _TEXT_WIDTH and align == "l":
        width, align = _TEXT_WIDTH, r"p{0.33\linewidth}"
    lines = textwrap.wrap(title, max(width, _HEADING_WIDTH), break_long_words=False) or [""]
    heading = r"\\".join(map(_cell, lines))
    heading = rf"\shortstack{{{heading}}}" if len(lines) > 1 else heading
    return _Typeset(align, [heading, *map(_cell, texts)], max(width, *map(len, lines)))


def _band(edges: Range) -> str:
    return MISSING if edges == (None, None) else " to ".join(map(_rounded, edges))


def _rounded(value: Value, error: float | None = None) -> str:
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if error and isfinite(value):
        return with_error(value, error)
    return re.sub("^-", "−", f"{value:z.0f}" if abs(value) >= 999.5 else f"{value:z.3g}")


def _cell(text: str) -> str:
    """Braces keep a leading ``[`` or ``*`` from being read as an argument of the line break before it."""
    escaped = _escaped(text)
    return f"{{{escaped}}}" if escaped.lstrip().startswith(("[", "*")) else escaped


def _escaped(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    # In LaTeX's default font, a bare bar is a dash.
    return str(_ENCODER.unicode_to_latex(printable)).replace("|", r"{\textbar}")
