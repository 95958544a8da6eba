"""The family of signal models that the search chooses from, and what each choice costs.

A *profile* is the ratio of a normal density to the standard normal one, along one axis. An *axis* is a
feature, or a *diagonal*: the sum or difference of two features, over √2. A *kernel* is a product of profiles
on different axes. Each kernel has a prior probability that depends on nothing but the number of features,
and its *cost* is minus the logarithm of that. docs/classifier.md proves that the probabilities add up to 1.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from math import comb, log

import numpy as np

from curtains_hep.events import Array

__all__ = [
    "COEFFICIENTS",
    "MEANS",
    "MOST_DIAGONALS",
    "MOST_SUMMED",
    "PROFILE_COSTS",
    "WIDTHS",
    "Axes",
    "log_coefficients",
    "log_values",
    "powers",
    "sum_cost",
]

# Near 5σ a fit knows a mean to about a fifth of the width, and the width to 15%. Rounding loses least, its
# cost included, with steps of √12 such errors.
_MEAN_STEP, _WIDTH_STEP = 0.75, 1.7
# The probability of each width, from 1 downwards. Most features are only shifted by a signal; a few peak.
_WIDTH_SHARES = (0.34, 0.20, 0.11, 0.13, 0.14, 0.08)
# Means are spread more widely than the background, since a signal in its tail is the easier one to see.
_MEAN_SPREAD, _FARTHEST_MEAN = 1.7, 3.8

# Every number of features up to the usual one is equally probable, and each further one is rarer.
_USUAL_FEATURES, _RARER, _MOST_FEATURES = 6, 0.6, 16
# The probability of each number of diagonals, from none up. Few signals need one.
_DIAGONAL_SHARES = (0.88, 0.05, 0.04, 0.02, 0.01)
MOST_DIAGONALS = len(_DIAGONAL_SHARES) - 1
# What a profile in the mass costs beyond its own. It serves training alone, and is in no candidate.
_MASS_COST = 1.0

# The probability of one kernel alone, and of a sum of two or three, as of a signal with several decay modes.
_SUM_SHARES = (0.9, 0.08, 0.02)
MOST_SUMMED = len(_SUM_SHARES)
# Each further factor e between two kernels' heights is this much less probable.
_HEIGHT_DECAY = 0.7


def _profiles() -> Array:
    """The means, widths and costs. The first profile is flat: it stands for an axis that is not used."""
    rows = [(0.0, 1.0, 0.0)]
    for number, share in enumerate(_WIDTH_SHARES):
        width = _WIDTH_STEP**-number
        steps = int(_FARTHEST_MEAN / (_MEAN_STEP * width))
        means = np.array([step * _MEAN_STEP * width for step in range(-steps, steps + 1) if step or number])
        odds = np.exp(-0.5 * (means / _MEAN_SPREAD) ** 2)
        rows += zip(means, np.full(len(means), width), np.log(odds.sum() / odds / share), strict=True)
    return np.array(rows).T


MEANS, WIDTHS, PROFILE_COSTS = _profiles()

COEFFICIENTS = np.column_stack(
    [MEANS / WIDTHS**2, (1 - WIDTHS**-2) / 2, -((MEANS / WIDTHS) ** 2) / 2 - np.log(WIDTHS)]
)
"""``(profiles, 3)`` the coefficients of x, x² and 1 in the logarithm of each profile."""


def log_coefficients(profiles: Array) -> Array:
    """``(k, 2 axes + 1)`` what multiplies :func:`powers` in the logarithms of ``(k, axes)`` kernels."""
    linear, square, constant = COEFFICIENTS.T[:, profiles]
    return np.concatenate([linear, square, constant.sum(axis=1, keepdims=True)], axis=1, dtype=np.float32)


def powers(coordinates: Array) -> Array:
    """``(2 axes + 1, n)`` float32: the ``(axes, n)`` coordinates, their squares, and 1."""
    axes, count = coordinates.shape
    table = np.empty((2 * axes + 1, count), np.float32)
    table[:axes], table[-1] = coordinates, 1
    np.square(table[:axes], out=table[axes:-1])
    return table


def log_values(profiles: Array, coordinates: Array) -> Array:
    """``(k, n)`` the logarithms of kernels, from ``(k, axes)`` profiles and ``(axes, n)`` coordinates."""
    return np.asarray(log_coefficients(profiles) @ powers(coordinates))


def sum_cost(steps: Array) -> float:
    """What it costs to add kernels up, or to leave one alone, beyond the kernels' own costs.

    Args:
        steps: for each kernel but the first, the whole number that is added to its logarithm.
    """
    per_step = log((1 + _HEIGHT_DECAY) / (1 - _HEIGHT_DECAY)) - np.abs(steps) * log(_HEIGHT_DECAY)
    return float(per_step.sum() - log(_SUM_SHARES[len(steps)]))


@dataclass(frozen=True)
class Axes:
    """The axes that one search has at hand. On them, a kernel is an ``(axes,)`` array of profile numbers.

    The costs count all diagonals, not only those at hand.

    Attributes:
        directions: ``(axes, d)`` each axis in terms of the features, which come first. The mass has zeros.
    """

    directions: Array
    _known_naming_costs: dict[bytes, Array] = field(default_factory=dict, init=False, repr=False)

    @property
    def features(self) -> int:
        return int(self.directions.shape[1])

    @property
    def is_diagonal(self) -> Array:
        return self._kinds[:, 1] > 0

    def cost(self, profiles: Array) -> Array:
        """The costs of ``(..., axes)`` kernels."""
        used = profiles > 0
        counts = used @ self._kinds
        naming = self._count_costs[counts[..., 0], counts[..., 1]] + used @ self.places
        return np.asarray(naming + PROFILE_COSTS[profiles].sum(axis=-1))

    def naming_costs(self, profiles: Array) -> Array:
        """``(axes,)`` how much more a kernel costs with each axis than without it, the profile aside."""
        used = profiles > 0
        if (key := used.tobytes()) not in self._known_naming_costs:
            without = used @ self._kinds - self._kinds * used[:, None]
            # Finite stand-ins for the kernels that do not exist, so that no difference is undefined.
            more, fewer = (self._count_costs[tuple(counts.T)] for counts in (without + self._kinds, without))
            self._known_naming_costs[key] = np.minimum(more, 1e9) - np.minimum(fewer, 1e6) + self.places
        return self._known_naming_costs[key]

    def form(self, profiles: Array, height: float = 0.0) -> Array:
        """A kernel's logarithm plus ``height``, as a quadratic form. A profile in the mass averages to 1."""
        linear, square, constant = COEFFICIENTS[profiles * self.directions.any(axis=1)].T
        form = np.empty((self.features + 1, self.features + 1))
        form[:-1, :-1] = self.directions.T * square @ self.directions
        form[-1, :-1] = form[:-1, -1] = linear @ self.directions / 2
        form[-1, -1] = constant.sum() + height
        return form

    @cached_property
    def _kinds(self) -> Array:
        """``(axes, 2)`` marks the features and the diagonals."""
        return (np.count_nonzero(self.directions, axis=1)[:, None] == np.array([1, 2])).astype(int)

    @cached_property
    def places(self) -> Array:
        """Each axis's cost. The n-th feature is n times less probable than the first."""
        places = np.where(self.directions.any(axis=1), 0.0, _MASS_COST)
        places[: self.features] = np.log(np.arange(1, self.features + 1))
        return places

    @cached_property
    def _count_costs(self) -> Array:
        """``[k, j]`` for ``k`` features and ``j`` diagonals; infinite where there is no such kernel."""
        diagonals = self.features * (self.features - 1)
        # The coefficient of xᵏ in Π (1 + pₙx) is the sum of Π pₙ over all choices of k features.
        choices = np.poly(-np.exp(-self.places[: self.features]))
        odds, ways = np.zeros((2, _MOST_FEATURES + 2, MOST_DIAGONALS + 2))
        for k in range(min(self.features, _MOST_FEATURES) + 1):
            for j in range(0 if k else 1, min(diagonals, MOST_DIAGONALS) + 1):
                odds[k, j] = _DIAGONAL_SHARES[j] * _RARER ** max(0, k - _USUAL_FEATURES)
                ways[k, j] = choices[k] * comb(diagonals, j)
        return np.log(np.divide(ways * odds.sum(), odds, out=np.full_like(odds, np.inf), where=odds > 0))
