"""Where many values lie among a few sorted ones.

NumPy bisects for one value after another, and the processor guesses half of those branches wrong. Here an
even grid gives each value its place to within a few edges, and a block of values is then bisected at once,
which takes no branch.
"""

from __future__ import annotations

from typing import Literal

import numpy as np

from curtains_hep.events import Array

__all__ = ["blocks", "interpolate", "interpolate_each", "places"]

# This many values, and this many cells of the grid, stay in the processor's cache.
_BLOCK, _CELLS = 16_384, 4096


def blocks(count: int, size: int = _BLOCK) -> list[slice]:
    """Slices that take ``count`` rows a few at a time."""
    return [slice(start, start + size) for start in range(0, count, size)]


def places(edges: Array, values: Array, side: Literal["left", "right"] = "left") -> Array:
    """``np.searchsorted``, for ``(n,)`` values. A NaN comes first."""
    finite = edges[np.isfinite(edges)].astype(float)
    low, high = finite[[0, -1]] if len(finite) else (0.0, 0.0)

    def cells(numbers: Array) -> Array:
        """However this rounds, it never reverses an order."""
        with np.errstate(all="ignore"):
            scaled = (numbers - low) * (_CELLS / (high - low or 1.0))
        return np.fmin(np.fmax(scaled, 0, out=scaled), _CELLS, out=scaled).astype(np.intp)

    crowds = np.bincount(cells(edges.astype(float)), minlength=_CELLS + 1)
    first, most = crowds.cumsum() - crowds, int(crowds.max())
    padded = np.concatenate([edges, np.full(2 * most, np.nan)])
    found = np.empty(len(values), np.intp)
    for rows in blocks(len(values)):
        block = values[rows].astype(float)
        found[rows] = _bisect(padded, block, first.take(cells(block)), most, side)
    return found


def interpolate(values: Array, points: Array, levels: Array) -> Array:
    """``np.interp``, for ``(n,)`` values."""
    starts, heights, slopes = _pieces(points, levels)
    found = np.empty(len(values))
    for rows in blocks(len(values), 4 * _BLOCK):
        block = values[rows].astype(float).clip(points[0], points[-1])
        piece = places(points, block, "right")
        found[rows] = slopes.take(piece) * (block - starts.take(piece)) + heights.take(piece)
    return found


def interpolate_each(values: Array, curves: Array, points: Array, levels: Array) -> Array:
    """The same for finite values, each on its own one of the ``(k, q)`` curves, whose numbers are given."""
    count = points.shape[1]
    starts, heights, slopes = _pieces(points, levels)
    padded = np.concatenate([points, np.full(points.shape, np.nan)], axis=1).ravel()
    found = np.empty(len(values))
    for rows in blocks(len(values)):
        block, curve = values[rows].astype(float), curves[rows]
        piece = _bisect(padded, block, curve * (2 * count), count, "right") - curve * (count - 1)
        found[rows] = slopes.take(piece) * (block - starts.take(piece)) + heights.take(piece)
    return found


def _pieces(points: Array, levels: Array) -> tuple[Array, Array, Array]:
    """The start, height and slope of each straight piece along the last axis. The two outermost are flat."""
    points, levels = (np.concatenate([item[..., :1], item, item[..., -1:]], -1) for item in (points, levels))
    widths = np.diff(points)
    slopes = np.divide(np.diff(levels), widths, out=np.zeros(widths.shape), where=widths > 0)
    return points[..., :-1].ravel(), levels[..., :-1].ravel(), slopes.ravel()


def _bisect(padded: Array, values: Array, place: Array, most: int, side: str) -> Array:
    """Move each ``place`` past up to ``most`` edges. NaN stands beyond them, and stops every step."""
    before = np.less if side == "left" else np.less_equal
    for power in reversed(range(most.bit_length())):
        passed = before(padded[2**power - 1 :].take(place, mode="clip"), values)
        place += passed * 2**power if power else passed
    return place
