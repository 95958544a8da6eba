"""Features as normal scores of their ranks, which spreads out every tie, flag and spike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import ndtr, ndtri

from curtains_hep.events import Array
from curtains_hep.lookup import interpolate, places

__all__ = ["Ranks", "weighted_quantiles"]

# Neighbouring levels hold at most 0.6% of the events between them, so any larger spike is resolved.
_LEVELS = 513
_MOST_ROWS = 100_000
# Values beyond all that were seen keep their order over this many more standard deviations.
_BEYOND = 2.0
# A feature is rough if this share of it is tied, or if its density jumps by this factor within a few percent.
# Even a small tie matters: at the edge of the range it holds a whole tail.
_ROUGH_TIES, _ROUGH_JUMP = 0.0002, 4.0


@dataclass(frozen=True, eq=False)
class Ranks:
    """A monotonic map of each feature to a standard normal score, the same at every mass.

    Attributes:
        levels: ``(q,)`` evenly spaced normal scores.
        quantiles: ``(d, q)`` each feature's value there. A tied value stands at several levels.
    """

    levels: Array
    quantiles: Array

    @classmethod
    def fit(cls, features: Array, weights: Array) -> Ranks:
        """From ``(n, d)`` features. Negative weights count by their size, since any monotonic map will do."""
        count = min(len(weights), _MOST_ROWS)
        cumulative = np.abs(weights).cumsum()
        rows = np.searchsorted(cumulative, (np.arange(count) + 0.5) * (cumulative[-1] / count))
        rows, copies = np.unique(rows, return_counts=True)
        levels = np.linspace(-1, 1, _LEVELS) * -ndtri(0.5 / max(len(rows), 2))
        return cls(levels, weighted_quantiles(features.take(rows, axis=0), copies, ndtr(levels)))

    @property
    def tied(self) -> Array:
        """``(d,)`` the fraction of events that share their value with a sizeable number of others."""
        return (np.diff(self.quantiles) == 0) @ np.diff(ndtr(self.levels))

    def rough(self, events: int) -> Array:
        """``(d,)`` a mask of the features with ties, spikes or gaps that so many ``events`` can show."""
        steps = np.linspace(0.01, 0.99, int(np.clip(events // 50, 3, 99)))
        spacing = np.diff([np.interp(ndtri(steps), self.levels, column) for column in self.quantiles])
        usual = median_filter(spacing, (1, 15), mode="nearest")
        jumps = (spacing * _ROUGH_JUMP < usual) | (spacing > _ROUGH_JUMP * usual)
        return (self.tied > _ROUGH_TIES) | jumps.any(1)

    def scores(self, column: int, values: Array, draws: Callable[[], Array]) -> Array:
        """One feature's scores. ``draws`` gives a uniform number for each value, to order the tied ones."""
        points, levels = self._extended(column)
        scores = interpolate(values, points, levels)
        tied, first, count = np.unique(self.quantiles[column], return_index=True, return_counts=True)
        tied, first, count = (item[count > 1] for item in (tied, first, count))
        if len(tied):
            place = places(tied, values).clip(max=len(tied) - 1)
            rows = np.flatnonzero(tied[place] == values)
            bounds = np.r_[0.0, ndtr((self.levels[1:] + self.levels[:-1]) / 2), 1.0]
            low, high = bounds[first[place[rows]]], bounds[(first + count)[place[rows]]]
            scores[rows] = ndtri(low + draws()[rows] * (high - low))
        return scores

    def values(self, column: int, scores: Array) -> Array:
        """The inverse of :meth:`scores`. A score beside a tied value's is given that value."""
        points, levels = self._extended(column)
        same = np.diff(points) == 0
        nearest = np.rint(np.interp(scores, levels, np.arange(len(levels)))).astype(np.intp)
        tied = np.r_[same[0:2].any(), (same[1:] | same[:-1]), same[-2:].any()]
        held = np.r_[points[1], points[1:-1], points[-2]]
        return np.where(tied[nearest], held[nearest], np.interp(scores, levels, points))

    def _extended(self, column: int) -> tuple[Array, Array]:
        points = self.quantiles[column]
        # The scale of the tails, from the outer eighth of the levels; failing that, from all of them.
        reach = [points[_LEVELS // 8] - points[0], points[-1] - points[-1 - _LEVELS // 8]]
        low, high = (_BEYOND * (item or np.ptp(points) or 1.0) for item in reach)
        return (
            np.r_[points[0] - low, points, points[-1] + high],
            np.r_[self.levels[0] - _BEYOND, self.levels, self.levels[-1] + _BEYOND],
        )


def weighted_quantiles(features: Array, weights: Array, probabilities: Array) -> Array:
    """``(d, q)`` from ``(n, d)`` features with positive weights."""
    columns = np.ascontiguousarray(features.T)
    if np.ptp(weights) == 0:
        # A plain sort is several times faster than one that carries weights along.
        ordered = np.sort(columns, axis=1)
        below = np.broadcast_to((np.arange(len(weights)) + 0.5) / len(weights), columns.shape)
    else:
        order = np.argsort(columns, axis=1)
        ordered, sorted_weights = np.take_along_axis(columns, order, axis=1), weights[order]
        below = (np.cumsum(sorted_weights, axis=1) - sorted_weights / 2) / weights.sum()
    quantiles = [np.interp(probabilities, *pair) for pair in zip(below, ordered, strict=True)]
    return np.reshape(quantiles, (len(columns), len(probabilities)))
