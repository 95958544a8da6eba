"""The older LHC Olympics text format, compressed or not: a line for each event, then one for each object."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np

from curtains_hep.config.inputs import InputOptions
from curtains_hep.errors import InputError
from curtains_hep.io.table import CHUNK_ROWS, Chunk, Table
from curtains_hep.io.text import open_text

__all__ = ["open_tables"]

_NAMES = [f"{part}j{jet}" for jet in "12" for part in ("pt", "eta", "phi", "m")]
_JET, _MISSING_ENERGY = 4, 6
_MAX_LINE = 100_000

_Jet = tuple[float, float, float, float]


@contextmanager
def open_tables(path: str, options: InputOptions) -> Iterator[dict[str, Table]]:
    """One table, with the two jets of highest pT in each event."""
    yield {"events": Table(len(list(islice(_lines(path), 1))), _NAMES, _chunks(path), counted=False)}


def _chunks(path: str) -> Iterator[Chunk]:
    missing = [(0.0, 0.0, 0.0, 0.0)] * 2
    pairs = ((sorted(jets, reverse=True) + missing)[:2] for jets in _events(path))
    while batch := list(islice(pairs, CHUNK_ROWS)):
        yield Chunk.of(dict(zip(_NAMES, np.reshape(batch, (len(batch), -1)).T, strict=True)))


def _events(path: str) -> Iterator[list[_Jet]]:
    jets: list[_Jet] | None = None
    width, kind, all_closed = 0, None, True
    for number, words in _lines(path):
        if words[0] == "0":
            if jets is not None:
                all_closed &= kind == _MISSING_ENERGY
                yield jets
            jets, kind = [], None
            continue
        width = width or len(words)
        try:
            _, kind, eta, phi, pt, mass = map(float, words[:6])
        except ValueError:
            raise _bad_line(number, words) from None
        if jets is None or len(words) != width:
            raise _bad_line(number, words)
        if kind == _JET:
            jets.append((pt, eta, phi, mass))
    # The missing energy closes an event. Where a writer leaves it out, an event has at least one object.
    if kind is None or (all_closed and kind != _MISSING_ENERGY):
        raise InputError(
            f"The file is cut off: its last event ends at line {number}, before its missing energy."
        )
    yield jets or []


def _lines(path: str) -> Iterator[tuple[int, list[str]]]:
    """The words of each line that is neither blank nor a comment."""
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
            if len(line) == _MAX_LINE:
                raise InputError(
                    f"Line {number} is over {_MAX_LINE:,} characters long, so this is no LHCO text."
                )
            if words := line.partition("#")[0].split():
                yield number, words


def _bad_line(number: int, words: list[str]) -> InputError:
    return InputError(
        f"Line {number} is cut off or is not LHCO text: {' '.join(words)[:80]!r}. An event starts with "
        "'0 NUMBER TRIGGER', and each object has the same columns: '# typ eta phi pt jmass ...'."
    )
