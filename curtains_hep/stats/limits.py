"""CLs limits and discovery thresholds, from the response of a search to a signal."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from curtains_hep.events import Array
from curtains_hep.results.limits import Limit
from curtains_hep.stats.response import Factors, Response

__all__ = ["ALPHA", "BAND", "Background", "Curve", "cls_curve", "equivalent_yield", "expected_cls", "missed"]

ALPHA = 0.05
BAND = (-2, -1, 0, 1, 2)
"""The background's fluctuations, in standard deviations, at which expected limits are given."""

# A varied sample that differs more than this from the nominal one is another signal, not an uncertainty.
_WIDEST_FACTOR = 4.0


@dataclass(frozen=True)
class Background:
    """The count that is expected after a cut without signal, and that expectation's own error."""

    expected: float
    error: float

    def statistic(self, count: float) -> float:
        """The excess in standard deviations. The root makes a Poisson count's variance independent of it."""
        return float((np.sqrt(max(count, 0)) - np.sqrt(self.expected)) / self._unit)

    def count(self, statistic: ArrayLike) -> Array:
        """The inverse of :meth:`statistic`."""
        return np.maximum(np.sqrt(self.expected) + np.multiply(statistic, self._unit), 0) ** 2

    @property
    def _unit(self) -> float:
        return float(np.sqrt(1 + self.error**2 / self.expected) / 2)


@dataclass(frozen=True)
class Curve:
    """A probability that falls with the strength, and the ``level`` at which it is read.

    Attributes:
        strengths: ``(j,)`` mean numbers of signal events.
        values: ``(j,)`` the probability, averaged over the plausible responses.
        alternatives: ``(k, j)`` what each of them would give alone.
    """

    strengths: Array
    values: Array
    alternatives: Array
    level: float

    def at(self, strengths: ArrayLike) -> Array:
        """The probability at other strengths."""
        return np.interp(np.log(strengths), np.log(self.strengths), self.values)

    @cached_property
    def crossing(self) -> float:
        """The strength at which it reaches its level, or the end of the curve that is nearest to doing so."""
        return float(np.exp(self._log_crossing(self.values)))

    @cached_property
    def relative_error(self) -> float:
        """The Monte Carlo error of the crossing."""
        low, high = np.quantile([self._log_crossing(values) for values in self.alternatives], [0.16, 0.84])
        return float(high - low) / 2

    def limit(self, lowest: float, highest: float) -> Limit:
        """The crossing, if it lies among the strengths that were tried."""
        if self.crossing > highest:
            return Limit(position="above", events=None)
        if self.crossing < lowest:
            return Limit(position="below", events=None)
        return Limit(position="within", events=self.crossing, error=self.relative_error * self.crossing)

    def _log_crossing(self, values: Array) -> float:
        quantiles = -ndtri(np.clip(values, 1e-12, 1 - 1e-6))
        return float(np.interp(-ndtri(self.level), np.maximum.accumulate(quantiles), np.log(self.strengths)))


def cls_curve(response: Response, statistic: float, systematics: Factors = ()) -> Curve:
    """CLs: the chance of so small a ``statistic`` with the signal, over that chance without it.

    Example:
        >>> plain = Response.known([1000], [10.0])  # 100 events are one standard deviation
        >>> round(cls_curve(plain, 0.0).crossing, -1)
        200.0
    """
    with_signal, without = response.below(statistic, systematics), response.below_without_signal(statistic)
    # Far in the tail rounding could let it rise again. The higher value is the safe one.
    values = np.maximum.accumulate(with_signal.mean(axis=0)[::-1])[::-1] / without.mean()
    return Curve(response.strengths, np.minimum(values, 1), with_signal / without, ALPHA)


def expected_cls(response: Response, sigma: float = 0, systematics: Factors = ()) -> Curve:
    """CLs if the data hold no signal and fluctuate by ``sigma`` standard deviations."""
    return cls_curve(response, sigma * float(response.noise.mean()), systematics)


def missed(response: Response, z: float) -> Curve:
    """The chance that a significance stays under ``z``. It is read where half of all experiments reach it."""
    chances = response.below(z)
    return Curve(response.strengths, chances.mean(axis=0), chances, 0.5)


def equivalent_yield(response: Response, counts: Array, changes: Array) -> tuple[float, float]:
    """The factor on the nominal signal's yield that has the effect of a varied sample, and its error.

    Args:
        response: to the nominal signal.
        counts: the signal events in pairs of trials that differ in the sample alone.
        changes: the varied trial's statistic less the nominal one's.
    """
    logs, shifts = np.log(response.strengths), np.linspace(-1, 1, 101) * np.log(_WIDEST_FACTOR)
    # Each plausible response meets another value of the mean change, within that mean's error.
    pulls = ndtri((np.arange(len(response.means)) + 0.5) / len(response.means))
    error = np.std(changes, ddof=1) / np.sqrt(len(changes))
    targets = np.mean(changes) + error * np.random.default_rng(0).permutation(pulls)
    found = []
    for target, means in zip(targets, response.means @ response.odds, strict=True):
        moved = np.interp(np.log(counts) + shifts[:, None], logs, means).mean(axis=1)
        found.append(np.interp(target, moved - moved[len(moved) // 2], shifts))
    low, middle, high = np.exp(np.quantile(found, [0.16, 0.5, 0.84]))
    return float(middle), float(high - low) / 2
