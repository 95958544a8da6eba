"""What a page and the terminal both show, as plain text that each escapes in its own way."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import Literal

__all__ = [
    "MISSING",
    "Plot",
    "Row",
    "Section",
    "Summary",
    "Table",
    "Tone",
    "count",
    "fixed",
    "listed",
    "measured",
    "percent",
    "plural",
    "position",
    "region",
    "with_error",
]

Tone = Literal["plain", "notable", "warning"]

MISSING = "–"


@dataclass(frozen=True)
class Row:
    """One line of a table. A ``remark`` takes the place of the cells that are left out."""

    cells: Sequence[str]
    tone: Tone = "plain"
    remark: str = ""


@dataclass(frozen=True)
class Table:
    """Its first ``labels`` columns hold text, and the others numbers."""

    headers: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""
    labels: int = 1


@dataclass(frozen=True)
class Summary:
    """A run's outcome: a headline, the sentences that support it, those that qualify it, and a table."""

    headline: str
    tone: Tone
    findings: Sequence[str]
    warnings: Sequence[str]
    notes: Sequence[str]
    table: Table


@dataclass(frozen=True)
class Plot:
    """A figure of a :class:`Gallery`, by its name there. A ``wide`` one takes a whole row of the page."""

    name: str
    caption: str
    wide: bool = False


@dataclass(frozen=True)
class Section:
    """A part of a page. ``folded`` ones start closed on a screen."""

    title: str
    text: str = ""
    plots: Sequence[Plot] = ()
    tables: Sequence[Table] = ()
    folded: bool = False


def fixed(value: float | None, digits: int = 1) -> str:
    """A number with so many decimals, or a dash for none."""
    return MISSING if value is None else f"{value:z,.{digits}f}"


def count(value: float) -> str:
    """A number of events, or a sum of weights of any size."""
    return f"{value:.3g}" if abs(value) < 100 else fixed(value, 0)


def measured(value: float, error: float) -> str:
    """A number with its error, to the error's second digit."""
    digits = 1 - floor(log10(error)) if 0 < error < 10 else 0
    return f"{fixed(value, digits)} ± {fixed(error, digits)}"


def position(value: float, error: float | None) -> str:
    """A value to its error's second digit, or else to three digits. It has no commas, which part a list."""
    return f"{value:z.{_decimals(value, error)}f}".replace("-", "−")


def with_error(value: float, error: float | None) -> str:
    """A :func:`position` with its error, or said to be rough if it has none."""
    if error is None:
        return f"about {position(value, None)}"
    return f"{position(value, error)} ± {error:.{_decimals(value, error)}f}"


def _decimals(value: float, error: float | None) -> int:
    scale = error if error and isfinite(error) else abs(value) / 10 or 1
    return max(1 - floor(log10(abs(scale))), 0)


def listed(items: Iterable[str]) -> str:
    """The items as in a sentence: "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def percent(fraction: float) -> str:
    """A fraction in percent, to three digits."""
    return f"{100 * fraction:.3g}%"


def plural(number: int, noun: str) -> str:
    """A number with its noun: "1 window", "2 windows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def region(low: float, high: float) -> str:
    """A range without its unit. A dash beside a minus sign could not be read."""
    first, last = (_edge(value, high - low) for value in (low, high))
    return f"{first}–{last}" if low >= 0 else f"{first} to {last}"


def _edge(value: float, width: float) -> str:
    """As it was typed, if it can have been; else to four digits, and to three of the range's width."""
    if float(f"{value:.6g}") != value:
        value = round(value, max(3 - floor(log10(abs(value))), 2 - floor(log10(width or 1)), 0))
    return f"{value:z.12g}".replace("-", "−")
