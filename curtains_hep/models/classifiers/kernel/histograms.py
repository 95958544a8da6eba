"""Counts of data and template in coarse bins: the part of the search whose time grows with the events."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from curtains_hep.deferred import Deferred
from curtains_hep.events import Array
from curtains_hep.lookup import blocks
from curtains_hep.models.classifiers.kernel.points import CODES, Points

torch = Deferred("torch")

__all__ = ["BINS", "CODES_PER_BIN", "AxisHistograms", "Pair", "pair_histograms"]

BINS = 32
"""A bin is a quarter of a standard deviation wide, and three axes' bins fit in a 16-bit number."""
CODES_PER_BIN = CODES // BINS

Pair = tuple[int, int]

# The rows that are counted at a time, which bounds the memory.
_PAIR_BLOCK = 500_000


class AxisHistograms:
    """Counts any rows of some points along every axis.

    Two axes share a cell, which halves the counting.
    """

    def __init__(self, points: Points) -> None:
        self._axes, self._pairs = len(points.codes), -(-len(points.codes) // 2)
        self._size = 2 * self._pairs * BINS**2
        self._cells = np.empty((len(points), self._pairs), np.min_scalar_type(self._size))
        for pair in range(self._pairs):
            first, second = (
                points.codes[axis % self._axes] // CODES_PER_BIN for axis in (2 * pair, 2 * pair + 1)
            )
            self._cells[:, pair] = first.astype(self._cells.dtype) * BINS + second + pair * BINS**2
        self._cells[points.data_rows :] += self._pairs * BINS**2
        sides = np.split(points.weights, [points.data_rows])
        equal = all(np.ptp(side) == 0 for side in sides)
        self._weights = None if equal else points.weights
        self._units = np.array([side[0] if equal else 1 for side in sides], np.float32)[:, None, None]

    def __call__(self, selections: Sequence[Array]) -> Array:
        """``(selections, 2, axes, bins)`` the data and the template among each selection of rows."""
        tables = np.zeros((len(selections), self._size), np.float32)
        for table, rows in zip(tables, selections, strict=True):
            for block in blocks(len(rows)):
                cells = self._cells.take(rows[block], axis=0).ravel()
                weights = None if self._weights is None else self._weights[rows[block]].repeat(self._pairs)
                table += np.bincount(cells, weights, self._size)
        squares, ones = tables.reshape(-1, BINS, BINS), np.ones(BINS, np.float32)
        counts = np.stack([squares @ ones, ones @ squares], axis=1).reshape(len(selections), 2, -1, BINS)
        return np.asarray(counts[:, :, : self._axes] * self._units)


def pair_histograms(points: Points, axes: Sequence[int], device: str) -> dict[Pair, Array]:
    """``(2, bins, bins)`` all data and all of the template, for every two of these axes."""
    # The two libraries spell these few steps alike, and torch takes seconds to import.
    xp = np if device == "cpu" else torch
    tables = {pair: np.zeros((2, BINS, BINS), np.float32) for pair in combinations(range(len(axes)), 2)}
    for side, (first, end) in enumerate([(0, points.data_rows), (points.data_rows, len(points))]):
        for start in range(first, end, _PAIR_BLOCK):
            block = slice(start, min(start + _PAIR_BLOCK, end))
            bins = xp.asarray(points.codes[list(axes), block] // CODES_PER_BIN, dtype=xp.int16, device=device)
            weights = points.weights[block]
            equal = (weights == weights[0]).all()
            unit, varying = (weights[0], None) if equal else (1.0, xp.asarray(weights, device=device))
            for (a, b, c), pairs in _triples(len(axes)):
                cells = (bins[a] * BINS + bins[b]) * BINS + bins[c]
                cube = xp.bincount(cells, weights=varying, minlength=BINS**3).reshape(BINS, BINS, BINS)
                for pair, spare in pairs:
                    table = xp.asarray(cube.sum(spare), device="cpu")
                    tables[pair][side] += unit * np.asarray(table)
    return {(axes[first], axes[second]): table for (first, second), table in tables.items()}


@cache
def _triples(axes: int) -> list[tuple[tuple[int, ...], list[tuple[Pair, int]]]]:
    """Few triples of axes that hold every pair: one pass over the events then counts up to three pairs.

    Each comes with the pairs that it is to give, and the place of the axis that each leaves out.
    """
    missing = set(combinations(range(axes), 2))
    triples = []
    for first, second in sorted(missing):
        if (first, second) in missing:
            options = [sorted((first, second, third)) for third in range(axes)]
            held = [{(a, b): 2, (a, c): 1, (b, c): 0} for a, b, c in options]
            best = max(range(axes), key=lambda third: len(held[third].keys() & missing))
            triples.append(
                (tuple(options[best]), [item for item in held[best].items() if item[0] in missing])
            )
            missing -= held[best].keys()
    return triples
