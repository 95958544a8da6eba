"""CSV and other text tables as people save them.

CleverCSV finds the separator and Arrow splits the lines. What is left to decide here follows from the
table being one of numbers: which row names the columns, which rows are no events, and the decimal mark.
"""

from __future__ import annotations

import csv
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from io import BytesIO
from statistics import median_low, mode
from typing import Any, TextIO

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from curtains_hep.config.inputs import InputOptions
from curtains_hep.errors import InputError
from curtains_hep.events import Array
from curtains_hep.io.table import Chunk, Table
from curtains_hep.io.text import open_text

__all__ = ["open_tables"]

logger = logging.getLogger(__name__)

# Larger blocks are slower, since they leave the processor's cache.
_BLOCK = 2**22
_SAMPLE = 2**18
_SAMPLE_LINES = 200
_MAX_LINE = 2**20
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—", "?")
_SPACES = " \u00a0\u202f'’"
_NUMBER = re.compile(rf"[-+−]?(\d[\d.,{_SPACES}]*|[.,]\d+)([eEdD][-+−]?\d+)?|[-+]?(?i:nan|inf|infinity)")
_EITHER_MARK = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
# A spreadsheet's #N/A or #REF! is a cell.
_COMMENT = re.compile(r"^[ \t]*#(?!N/A|[A-Z/0]+[!?]).*", re.MULTILINE)
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class _Layout:
    """How a file is written.

    Attributes:
        skipped: the number of lines up to the header, or else before the first event.
        probe: a column that holds a number in the first events, by which other rows are known.
        decimal: the decimal mark, or ``None`` if no number settles it.
    """

    delimiter: str
    quote: str
    names: list[str]
    skipped: int
    probe: int
    decimal: str | None


@contextmanager
def open_tables(path: str, options: InputOptions) -> Iterator[dict[str, Table] | None]:
    """The file's one table, or ``None`` if it has no row with a number."""
    with open_text(path) as file:
        lines = (file.read(_SAMPLE) + _rest_of_line(file)).split("\n")
    filled = [at for at, line in enumerate(lines) if line.strip() and not _COMMENT.match(line)][
        :_SAMPLE_LINES
    ]
    if not (layout := _find_layout(lines[: max(filled, default=0) + 1], options.decimal)):
        # A title and a header may be all that is left of a table without events.
        if len(filled) > 2:
            raise InputError(f"No table of numbers was found. A line reads {lines[filled[-1]][:60]!r}.")
        yield None
        return
    # 'M [GeV]' may be called 'M'.
    short = {re.sub(r"\s*[\[(]GeV[^\])]*[\])]$", "", name): at for at, name in enumerate(layout.names)}
    positions = short | {name: at for at, name in enumerate(layout.names)}
    names = [*layout.names, *(name for name in positions if name not in layout.names)]
    with open_text(path) as file:
        chunks = (
            Chunk(len(block), names, cache(partial(_column, block, positions, layout)))
            for block in _blocks(file, layout, path)
        )
        yield {"table": Table(1, names, chunks, counted=False)}


def _rest_of_line(file: TextIO) -> str:
    if len(rest := file.readline(_MAX_LINE)) == _MAX_LINE:
        raise InputError(f"A line is over {_MAX_LINE:,} characters long, so this is no table.")
    return rest


def _count_numbers(cells: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def _find_layout(lines: list[str], decimal: str | None) -> _Layout | None:
    body = [line.strip(" ") for line in lines if re.match(r"[^#]*\d", line)][-20:]
    # Where a stronger separator parts the numbers, commas and spaces are inside them.
    strong = sum(bool(re.search(r'[\d"] *[;\t|] *[-+\d"]', line)) for line in body) > len(body) / 2
    sample = re.sub(" +", " ", "\n".join(line[:2000] for line in body))
    dialect = (
        clevercsv.Detector().detect(sample, delimiters=list(";\t|" if strong else ",;\t| ")) if body else None
    )
    delimiter = (dialect and dialect.delimiter) or ","
    quote = "'" if dialect and dialect.quotechar == "'" and not re.search(r"\d'\d", sample) else '"'

    def split(line: str) -> list[str]:
        # np.savetxt writes its header as a comment.
        line = _single_spaces(line.lstrip(" #")) if delimiter == " " else line.lstrip(" #")
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, quotechar=quote), [])]

    rows = list(map(split, lines))
    counts = [
        0 if _COMMENT.match(line) else _count_numbers(row) for line, row in zip(lines, rows, strict=True)
    ]
    if not any(counts):
        return None
    usual = median_low(filter(None, counts))
    width = mode(len(row) for row, count in zip(rows, counts, strict=True) if count >= usual)
    is_event = [2 * count > usual and not _is_numbering(row) for row, count in zip(rows, counts, strict=True)]
    if not any(is_event):
        return None
    first = is_event.index(True)
    events = [row for row, event in zip(rows, is_event, strict=True) if event and len(row) == width]
    numeric = [_count_numbers(list(column)) for column in zip(*events, strict=True)] or [0]
    mark = {"point": ".", "comma": ","}.get(decimal or "") or _decimal_mark(events)
    names, skipped = _header(rows[:first], events, width)
    return _Layout(delimiter, quote, names, skipped, int(np.argmax(numeric)), mark)


def _is_numbering(row: list[str]) -> bool:
    """Whether it is the header that pandas gives to an array's columns."""
    cells = list(filter(None, row))
    return len(cells) > 1 and cells == list(map(str, range(len(cells))))


def _header(rows: list[list[str]], events: list[list[str]], width: int) -> tuple[list[str], int]:
    """The names, and the number of lines to skip. A title or a row of units has fewer different cells."""
    filled = [any(column) for column in zip(*events, strict=True)]
    scores = [
        (len(set(row) - {""}), at)
        for at, row in enumerate(rows)
        if len(row) >= sum(filled) - 1 and not any(row[width:])
    ]
    different, at = max(scores, default=(0, 0))
    if 2 * different <= sum(filled):
        return list(map(str, range(width))), len(rows)
    # R gives no name to its column of row numbers.
    names = [*[""] * (len(rows[at]) < width and filled[-1]), *rows[at], *[""] * width][:width]
    return [name or f"column {number}" for number, name in enumerate(names)], at + 1


def _decimal_mark(events: list[list[str]]) -> str | None:
    numbers = [cell for row in events for cell in row if _NUMBER.fullmatch(cell)]
    if not any("," in number for number in numbers):
        return "."
    telling = (re.findall("[.,]", number) for number in numbers if not _EITHER_MARK.fullmatch(number))
    # A mark that comes last, and only once, is the decimal one.
    votes = [marks[-1] for marks in telling if marks and marks.count(marks[-1]) == 1]
    return mode(votes) if votes else None


def _single_spaces(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.split("\n"))


def _blocks(file: TextIO, layout: _Layout, path: str) -> Iterator[pa.Table]:
    """The events as text, some megabytes at a time."""
    for _ in range(layout.skipped):
        file.readline()
    columns = list(map(str, range(len(layout.names))))
    broken: list[str] = []

    def check(row: Any) -> str:
        cells = [cell.strip(' "') for cell in row.text.split(layout.delimiter)]
        if _count_numbers(cells):
            broken.append(
                f"has {row.actual_columns} cells, where the others have {len(columns)}: {row.text[:80]!r}"
            )
        return "skip"

    while text := file.read(_BLOCK) + _rest_of_line(file):
        # A quoted cell may hold line breaks.
        rest: list[str] = []
        quoted = layout.quote in text
        quotes = text.count(layout.quote) if quoted else 0
        while quotes % 2 and len(rest) < _SAMPLE_LINES:
            rest.append(_rest_of_line(file))
            quotes += rest[-1].count(layout.quote)
        text += "".join(rest)
        if "#" in text:
            text = _COMMENT.sub("", text)
        data = (_single_spaces(text) if layout.delimiter == " " else text).encode() + b"\n"
        block = pyarrow.csv.read_csv(
            BytesIO(data),
            pyarrow.csv.ReadOptions(column_names=columns, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char=layout.quote,
                newlines_in_values=quoted,
                invalid_row_handler=check,
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(columns, pa.string())),
        )
        if broken:
            raise InputError(f"The file is cut off or ragged. A row {broken[0]}.")
        if len(block := _events_only(block, layout, path)):
            yield block


def _events_only(block: pa.Table, layout: _Layout, path: str) -> pa.Table:
    """Without empty rows, notes, repeated headers and a last row of totals."""
    probe = block[layout.probe]
    try:
        numeric = pc.is_finite(probe.cast(pa.float64())).to_numpy()
    except pa.ArrowInvalid:
        numeric = pc.match_substring_regex(probe, r"^\s*[-+−.,]*\d").to_numpy()
    wanted = np.ones(len(block), bool)
    doubtful = np.union1d(np.flatnonzero(~numeric), np.flatnonzero(numeric)[-3:])
    for at, row in zip(doubtful, block.take(doubtful).to_pylist(), strict=True):
        cells = [cell.strip() for cell in row.values()]
        if not _count_numbers(cells):
            wanted[at] = False
        elif _SUMMARY.fullmatch(title := next(filter(None, cells))):
            logger.warning("%s has a row called %r, which is taken for no event.", path, title)
            wanted[at] = False
    return block if wanted.all() else block.filter(wanted)


def _column(block: pa.Table, positions: dict[str, int], layout: _Layout, name: str) -> Array:
    cells = block[positions[name]]
    if layout.decimal == ".":
        with suppress(pa.ArrowInvalid):
            return _parsed(cells)
    cells = pc.utf8_lower(pc.utf8_trim(cells, ' \t\u00a0"'))
    cells = pc.if_else(pc.is_in(cells, pa.array(_MISSING)), None, cells)
    plain = _without_marks(name, cells, layout.decimal)
    for written, meant in (("−", "-"), (r"^\+", ""), (r"(\d)d", r"\1e"), ("^true$", "1"), ("^false$", "0")):
        plain = pc.replace_substring_regex(plain, written, meant)
    try:
        return _parsed(plain)
    except pa.ArrowInvalid:
        sound = pc.match_substring_regex(plain, r"^-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$")
        value = block[positions[name]][pc.index(sound, False).as_py()].as_py()
        raise InputError(f"The column {name!r} holds {value[:40]!r}, where a number is needed.") from None


def _without_marks(name: str, cells: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """The cells with a decimal point, and without separators of thousands."""
    if decimal is None:
        if (at := pc.index(pc.match_substring_regex(cells, "[.,]"), True).as_py()) >= 0:
            raise InputError(
                f"In the column {name!r}, {cells[at].as_py()!r} could have a decimal mark or a separator of "
                "thousands. Set input.decimal to 'point' or 'comma'."
            )
        decimal = "."
    other = "," if decimal == "." else "."
    grouped = pc.match_substring_regex(
        cells, rf"^[-+−]?[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+([{decimal}]\d*)?$"
    )
    if pc.any(grouped).as_py():
        cells = pc.if_else(grouped, pc.replace_substring_regex(cells, f"[{other}{_SPACES}]", ""), cells)
    # A point that is left among decimal commas must not pass for one.
    return cells if decimal == "." else pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")


def _parsed(cells: pa.ChunkedArray) -> Array:
    """Whole numbers stay whole, so that they are exact."""
    floats = cells.cast(pa.float64())
    # A failed cast is slow, so it is tried only where it is likely to work.
    if all(pc.all(pc.equal(pc.floor(part), part), min_count=0).as_py() for part in (floats[:100], floats)):
        for kind in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                whole = cells.cast(kind).fill_null(0).to_numpy()
                return np.ma.masked_array(whole, cells.is_null().to_numpy()) if cells.null_count else whole
    return floats.to_numpy()
