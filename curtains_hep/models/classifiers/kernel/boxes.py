"""The coarse search: boxes that hold more data than template, grown by one side at a time.

A signal that is displaced in many features is only a modest excess in any two of them. So the boxes in every
two axes are all counted, and many of the best are followed into further axes: a beam search.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from curtains_hep.events import Array
from curtains_hep.lookup import blocks
from curtains_hep.models.classifiers.kernel.family import MOST_DIAGONALS
from curtains_hep.models.classifiers.kernel.forms import EDGE
from curtains_hep.models.classifiers.kernel.histograms import (
    BINS,
    CODES_PER_BIN,
    AxisHistograms,
    Pair,
    pair_histograms,
)
from curtains_hep.models.classifiers.kernel.points import Diagonal, Points

__all__ = ["Box", "find_boxes"]

# A box of this many sides is near enough to any signal for the fit to find the other axes.
_MOST_SIDES = 5
# A box that stood out by chance soon falls behind, so the beam narrows by this factor with each side.
_NARROWING = 0.5
# The most boxes that one pair of axes, or one parent, puts forward. It keeps the beam varied.
_PER_PAIR, _PER_PARENT = 100, 4
# Together the pairs put forward this many times what the beam holds.
_SURPLUS = 4
# What chance gains from one more side, beyond what its axis and its interval cost.
_SIDE_COST = 0.5
# What a side along a diagonal costs more. Else a diagonal would often stand in, poorly, for its two features.
_DIAGONAL_COST = 2.0
# At equal significance a smaller box needs less signal, and costs less to follow. The merit falls by this
# multiple of the logarithm of the events inside, down to the few that any signal must have.
_SIZE_PENALTY, _FEW_EVENTS = 0.25, 30
# The data in a box at which each class of size ends, and each class's share of the beam.
_SIZES, _SIZE_SHARES = (80, 250, 800, 2500), (0.25, 0.3, 0.25, 0.14, 0.06)
# In a window of more events than this, the sizes grow in proportion.
_LARGE_WINDOW = 150_000
# Two boxes are alike if they share this much of the geometric mean of their sizes.
_ALIKE = 0.55
# Boxes that start with this many events in common most likely share most of the others.
_SIGNATURE = 4
# The tables of this many boxes stay in the processor's cache.
_GROWN_AT_ONCE = 24


def _intervals() -> tuple[Array, Array, Array]:
    """The first bin, the end and the cost of each interval that a box may have on an axis.

    Narrow intervals are many, so chance gives them higher peaks; their costs even the odds.
    """
    tails = [(*side, 0.0) for end in range(2, 19, 2) for side in ((0, end), (BINS - end, BINS))]
    closed = [
        (low, low + width, cost)
        for width, step, cost in ((1, 1, 1.0), (2, 1, 0.6), (4, 2, 0.4), (8, 4, 0.3))
        for low in range(4, BINS - 3 - width, step)
    ]
    low, high, costs = zip(*tails, *closed, strict=True)
    return np.array(low), np.array(high), np.array(costs, np.float32)


_LOW, _HIGH, _COSTS = _intervals()
_EDGES = np.linspace(-EDGE, EDGE, BINS + 1).tolist()
_INSIDE = ((np.arange(BINS)[:, None] >= _LOW) & (np.arange(BINS)[:, None] < _HIGH)).astype(np.float32)
_OVERLAPS = _INSIDE.T @ _INSIDE / np.sqrt(np.outer(_INSIDE.sum(0), _INSIDE.sum(0)))

_Sides = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Box:
    """An interval on each of a few axes.

    Attributes:
        sides: the axis and the number of the interval, for each.
        rows: the points inside, in order.
        merit: half the squared significance of its excess, less penalties.
    """

    sides: _Sides
    rows: Array
    merit: float

    def limits(self) -> dict[int, tuple[float, float]]:
        """The normal scores at which it starts and ends, for each of its axes."""
        return {axis: (_EDGES[_LOW[n]], _EDGES[_HIGH[n]]) for axis, n in self.sides}


class _Offer(NamedTuple):
    """A box whose rows have not been looked up: a ``parent``, if any, with more ``sides``.

    Its ``size`` is the data inside.
    """

    merit: float
    size: float
    parent: Box | None
    sides: _Sides


def find_boxes(points: Points, beam: int, count: int, device: str) -> tuple[Points, list[Box]]:
    """The points with their most promising diagonals added, and the best distinct boxes.

    Args:
        points: without diagonals.
        beam: how many boxes of two sides are followed.
        count: the most boxes to return.
        device: where the pairs of axes are counted.
    """
    plain = len(points.codes)
    tables = pair_histograms(points, range(plain), device)
    points = points.with_diagonals(_best_diagonals(points, tables))
    tables |= pair_histograms(points, range(plain, len(points.codes)), device)

    histograms = AxisHistograms(points)
    boxes = _grow(points, histograms, [Box((), np.arange(len(points)), -np.inf)], _PER_PARENT)
    level = _pair_boxes(points, tables, beam)
    for _ in range(2, min(_MOST_SIDES, len(points.codes))):
        boxes += level[: 2 * count]
        level = _grow(points, histograms, level, beam)
        beam = max(count, round(beam * _NARROWING))
    boxes += level[: 2 * count]
    merits = [box.merit - _SIDE_COST * len(box.sides) for box in boxes]
    order = _by_turns(merits, [int(box.rows.searchsorted(points.data_rows)) for box in boxes], points)
    return points, _distinct(points, [boxes[number] for number in order], count)


def _by_turns(merits: Sequence[float], sizes: Sequence[float], points: Points) -> Array:
    """An order of boxes in which each class of size has its turns, and in each class the best come first.

    A template is always a little wrong somewhere. The many large boxes that show it would else crowd out the
    small ones that lead to a rare signal.
    """
    classes = np.searchsorted(np.multiply(_SIZES, max(1, points.data_rows / _LARGE_WINDOW)), sizes)
    order = np.argsort(-np.array(merits), kind="stable")
    turns = np.empty(len(order))
    for number, share in enumerate(_SIZE_SHARES):
        members = order[classes[order] == number]
        turns[members] = (np.arange(len(members)) + 0.5) / share
    return np.lexsort((-np.array(merits), turns))


def _merits(counts: Array, ratio: float) -> Array:
    """From counts of data and template, on the first axis."""
    # Square roots of counts stay normal down to a few events.
    data, template = np.maximum(counts[0], 0) + 0.5, np.maximum(counts[1], 0) * (1 / ratio) + 0.5
    excess = np.sqrt(data) - np.sqrt(template)
    merits: Array = excess * np.abs(excess) * (2 / (1 + 1 / ratio))
    return merits - _SIZE_PENALTY * np.log(data + _FEW_EVENTS)


def _side_costs(points: Points) -> Array:
    """``(axes, intervals)``. The beam looks first where the family makes a kernel cheap."""
    axes = points.axes
    naming = np.where(axes.is_diagonal, np.log(axes.features) + _DIAGONAL_COST, axes.places)
    return np.asarray(_COSTS + naming[:, None], np.float32)


def _best_diagonals(points: Points, tables: dict[Pair, Array]) -> list[Diagonal]:
    """The diagonals with the largest excess in a band near their middle, as a correlation gives."""
    pairs = [pair for pair in tables if max(pair) < points.axes.features]
    if not pairs:
        return []
    counts = np.stack([tables[pair].reshape(2, -1) for pair in pairs], axis=1)
    first, second = np.indices((BINS, BINS)).reshape(2, -1, 1) - (BINS - 1) / 2
    middles, reaches = np.array([(step * reach, reach) for reach in (1, 2) for step in range(-2, 3)]).T
    merits: dict[Diagonal, float] = {}
    for sign in (1, -1):
        bands = (np.abs(first + sign * second - middles) <= reaches).astype(np.float32)
        best = _merits(counts @ bands, points.ratio).max(axis=1)
        merits |= {(*pair, sign): merit for pair, merit in zip(pairs, best, strict=True)}
    return sorted(merits, key=lambda diagonal: -merits[diagonal])[:MOST_DIAGONALS]


def _pair_boxes(points: Points, tables: dict[Pair, Array], count: int) -> list[Box]:
    """The best boxes of two sides: for each pair of axes, a few that overlap little."""
    costs, offers = _side_costs(points), []
    shares = np.exp(-costs[:, 0][np.array(list(tables), int)].reshape(-1, 2).sum(axis=1))
    quotas = np.clip(_SURPLUS * count * shares / shares.sum(), 2, _PER_PAIR).astype(int)
    for (pair, table), quota in zip(tables.items(), quotas, strict=True):
        counts = _INSIDE.T @ table @ _INSIDE
        merits = _merits(counts, points.ratio) - costs[pair[0], :, None] - costs[pair[1]]
        for _ in range(quota):
            first, second = divmod(int(merits.argmax()), len(_COSTS))
            sides = ((pair[0], first), (pair[1], second))
            offers.append(_Offer(float(merits[first, second]), counts[0, first, second], None, sides))
            merits.put(_alike(first, second), -np.inf)
    return _select(points, offers, count)


@cache
def _alike(first: int, second: int) -> Array:
    """The flat places, in a table of all pairs of intervals, of those that are like this pair."""
    return np.flatnonzero(_OVERLAPS[first][:, None] * _OVERLAPS[second] > _ALIKE)


def _grow(points: Points, histograms: AxisHistograms, boxes: list[Box], count: int) -> list[Box]:
    """The best boxes with one more side."""
    costs, offers = _side_costs(points), []
    for block in blocks(len(boxes), _GROWN_AT_ONCE):
        parents = boxes[block]
        counts = (histograms([box.rows for box in parents]) @ _INSIDE).swapaxes(0, 1)
        # All parents have equally many sides.
        axes, intervals = np.array([box.sides for box in parents], int).reshape(len(parents), -1, 2).T
        merits = _merits(counts, points.ratio) - costs - costs[axes, intervals].sum(axis=0)[:, None, None]
        merits[np.arange(len(parents)), axes] = -np.inf
        best, chosen = merits.max(axis=2), merits.argmax(axis=2)
        sizes = np.take_along_axis(counts[0], chosen[..., None], axis=2)[..., 0]
        orders = np.argsort(best, axis=1, kind="stable")[:, : -_PER_PARENT - 1 : -1]
        for box, order, merit, size, interval in zip(
            parents, *(table.tolist() for table in (orders, best, sizes, chosen)), strict=True
        ):
            # A side that does not repay its cost would give little more than a copy of the parent.
            offers += [
                _Offer(merit[axis], size[axis], box, ((axis, interval[axis]),))
                for axis in order
                if merit[axis] > box.merit
            ]
    return _select(points, offers, count)


def _select(points: Points, offers: list[_Offer], count: int) -> list[Box]:
    """The best offers as boxes, without near copies."""
    boxes: dict[bytes, Box] = {}
    offers = [offer for offer in offers if offer.merit > -np.inf]
    for number in _by_turns([offer.merit for offer in offers], [offer.size for offer in offers], points):
        merit, _, parent, sides = offers[number]
        if len(boxes) == count:
            break
        masks = []
        for axis, interval in sides:
            codes = points.codes[axis].take(parent.rows) if parent else points.codes[axis]
            low, high = int(_LOW[interval]) * CODES_PER_BIN, int(_HIGH[interval]) * CODES_PER_BIN
            # A byte below the interval wraps round to above it.
            masks.append(codes - low <= high - 1 - low)
        rows = parent.rows.take(masks[0].nonzero()[0]) if parent else (masks[0] & masks[1]).nonzero()[0]
        if len(rows):
            box = Box((*(parent.sides if parent else ()), *sides), rows, merit)
            boxes.setdefault(rows[:_SIGNATURE].tobytes(), box)
    return list(boxes.values())


def _distinct(points: Points, boxes: list[Box], count: int) -> list[Box]:
    """The first boxes that do not hold much the same data as an earlier one."""
    kept: list[Box] = []
    held, owners, sizes = np.empty(0, int), np.empty(0, int), np.zeros(count)
    inside = np.zeros(points.data_rows, bool)
    for box in boxes:
        rows = box.rows[: box.rows.searchsorted(points.data_rows)]
        inside[rows] = True
        shared = np.bincount(owners.compress(inside.take(held)), minlength=count)
        inside[rows] = False
        if (shared <= _ALIKE * np.sqrt(sizes * len(rows))).all():
            held, owners = (
                np.concatenate([held, rows]),
                np.concatenate([owners, np.full(len(rows), len(kept))]),
            )
            sizes[len(kept)] = len(rows)
            kept.append(box)
        if len(kept) == count:
            break
    return kept
