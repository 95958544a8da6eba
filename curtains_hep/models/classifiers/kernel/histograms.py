"""Counts of data and template in coarse bins: the part of the search whose time grows with the events."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from curtains_hep.deferred import Deferred
from curtains_hep.events import Array
from curtains_hep.models.classifiers.kernel.points import CODES, Points

torch = Deferred("torch")

__all__ = ["BINS", "CODES_PER_BIN", "Pair", "axis_histograms", "pair_histograms"]

BINS = 32
"""A bin is a quarter of a standard deviation wide, and three axes' bins fit in a 16-bit number."""
CODES_PER_BIN = CODES // BINS

Pair = tuple[int, int]

# The rows that are counted at a time: few enough for the cache, and to bound the memory.
_AXIS_BLOCK, _PAIR_BLOCK = 8192, 500_000


def axis_histograms(points: Points, rows: Array) -> Array:
    """``(2, axes, bins)`` the data and the template among these ordered rows."""
    axes = len(points.codes)
    offsets = np.arange(axes, dtype=np.uint16) * BINS
    counts = np.zeros((2, axes * BINS), np.float32)
    split = rows.searchsorted(points.data_rows)
    for total, part in zip(counts, (rows[:split], rows[split:]), strict=True):
        for start in range(0, len(part), _AXIS_BLOCK):
            block = part[start : start + _AXIS_BLOCK]
            cells = (points.by_row.take(block, axis=0) // CODES_PER_BIN + offsets).ravel()
            weights = points.weights.take(block)
            if (weights == weights[0]).all():
                total += weights[0] * np.bincount(cells, minlength=len(total))
            else:
                total += np.bincount(cells, np.repeat(weights, axes), len(total))
    return counts.reshape(2, axes, BINS)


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
