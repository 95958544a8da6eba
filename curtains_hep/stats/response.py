"""How a search's test statistic depends on the number of signal events in the data.

A classifier that is trained on the data learns nothing from a few signal events and nearly everything from
many. In between it is a matter of luck. With ``n`` signal events the statistic is therefore taken to be

    t = g + noise,    g = h nᵖ expit((ln n + τ luck − m) / w),

where ``luck`` is logistic with unit variance, and ``noise`` is normal with variance σ² + (ρ g)². The seven
parameters are fitted to trials at all strengths together. Every plausible set of them is kept, so that a
prediction includes the Monte Carlo error of the trials.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import correlate1d
from scipy.special import gammaincc, ndtr, softmax

from curtains_hep.events import Array

__all__ = ["Factors", "Response"]

Factors = Sequence[tuple[float, float]]
"""For each systematic uncertainty, the factors on the yield when its source goes up and down."""

# The normal prior of each parameter, as mean and width. The number of events is in units of the trials'
# geometric mean. Only σ and p are known beforehand; the others' priors just set a scale.
_PRIOR = np.array(
    [
        (np.log(4), 1.5),  # ln h
        (np.log(0.7), 0.25),  # ln p: a significance grows as n on a large background, and as √n on none
        (0.0, 1.2),  # m
        (np.log(0.2), 0.6),  # ln w
        (np.log(0.2), 0.6),  # ln τ
        (np.log(1.15), 0.1),  # ln σ: 1 for a fixed cut, and at most √2 for folds that train on one another
        (np.log(0.08), 0.6),  # ln ρ
    ],
    np.float32,
)
# Nodes of the integral over luck. They lie closer than the noise can resolve, and leave out 0.03% of it.
_LUCK = np.linspace(-4.6, 4.6, 24, dtype=np.float32)
_LUCK_WEIGHTS = softmax(-2 * np.log(np.cosh(_LUCK * np.pi / np.sqrt(12)))).astype(np.float32)
# With these, the sampling itself moves a limit by about 1%.
_PARAMETER_SETS, _MOVES = 200, 6
# Predictions are made at strengths 3% apart, and this many times beyond those tried, where the Poisson
# spread and the systematics reach.
_STEP, _BEYOND = 0.03, 4.0


@dataclass(frozen=True)
class Response:
    """The statistic's distribution at ``j`` strengths, for each of ``k`` plausible sets of parameters.

    Attributes:
        strengths: ``(j,)`` numbers of signal events, evenly spaced in their logarithm.
        means: ``(k, j, l)`` the mean for exactly that many events, with each of ``l`` degrees of luck.
        odds: ``(l,)`` the probability of each degree.
        noise: ``(k,)`` the standard deviation without signal, where the mean is 0.
        scatter: ``(k,)`` the further deviation, as a share of the mean.

    Example:
        >>> response = Response.known([100, 1000], [1.0, 10.0])
        >>> round(float(np.interp(500, response.strengths, response.below(5.0)[0])), 1)
        0.5
    """

    strengths: Array
    means: Array
    odds: Array
    noise: Array
    scatter: Array

    @classmethod
    def fit(
        cls, counts: ArrayLike, values: ArrayLike, trusted: tuple[float, float] = (-np.inf, np.inf)
    ) -> Response:
        """From trials.

        Args:
            counts: the exact number of signal events in each.
            values: its statistic.
            trusted: of a value at or beyond these bounds, only that fact is used.
        """
        tried, index = np.unique(counts, return_inverse=True)
        unit = np.exp(np.log(np.asarray(counts)).mean())
        values = np.asarray(values, np.float32)
        exact = (trusted[0] < values) & (values < trusted[1])
        # For each bound, its side and the number of values beyond it at each strength.
        beyond = [
            (bound, side, np.bincount(index[side * values >= side * bound], minlength=len(tried)))
            for bound, side in zip(trusted, (-1, 1), strict=True)
            if np.isfinite(bound)
        ]

        def log_likelihood(parameters: Array) -> Array:
            means, noise, scatter = _predict(parameters, tried / unit)
            widths = _widths(means, noise, scatter)
            pulls = (means[:, index[exact]] - values[exact, None]) / widths[:, index[exact]]
            # Bounded, since float32 is many times slower where it underflows.
            density = np.exp(-0.5 * np.minimum(pulls**2, 60)) / widths[:, index[exact]]
            total = np.log(density @ _LUCK_WEIGHTS).sum(axis=1, dtype=float)
            for bound, side, repeats in beyond:
                rows = repeats > 0
                chance = ndtr(side * (means[:, rows] - bound) / widths[:, rows]) @ _LUCK_WEIGHTS
                total += np.log(chance + 1e-12) @ repeats[rows]
            return total

        strengths = _grid(tried[0], tried[-1])
        means, noise, scatter = _predict(_sample_posterior(log_likelihood), strengths / unit)
        return cls(strengths, means, _LUCK_WEIGHTS, noise, scatter)

    @classmethod
    def known(cls, counts: Sequence[float], shifts: Sequence[float]) -> Response:
        """For a test that learns nothing: a unit normal, which ``counts`` events move by ``shifts``."""
        strengths = _grid(1, counts[-1])
        means = np.interp(strengths, [0, *counts], np.maximum.accumulate([0, *shifts]))
        return cls(strengths, means[None, :, None], np.ones(1), np.ones(1), np.zeros(1))

    def below(self, value: float, systematics: Factors = ()) -> Array:
        """``(k, j)`` the chance of a statistic under ``value``, if the strength is a Poisson mean.

        It never rises with the strength.
        """
        exact = ndtr((np.float32(value) - self.means) / self._widths) @ self.odds
        return correlate1d(exact @ self._poisson, _yield_kernel(systematics), axis=1, mode="nearest")

    def below_without_signal(self, value: float) -> Array:
        """``(k, 1)`` the chance of a statistic under ``value``."""
        return ndtr(value / self.noise.astype(float))[:, None]

    def moments(self, transform: Callable[[Array], Array]) -> tuple[Array, Array]:
        """``(j,)`` the mean and the standard deviation of a function of the statistic."""
        # Two points a standard deviation out give the first three moments of a normal.
        points = transform(np.stack([self.means - self._widths, self.means + self._widths]).astype(float))
        mean, square = (
            (power @ self.odds).mean(axis=(0, 1)) @ self._poisson for power in (points, points**2)
        )
        return mean, np.sqrt(square - mean**2)

    @cached_property
    def _widths(self) -> Array:
        return _widths(self.means, self.noise, self.scatter)

    @cached_property
    def _poisson(self) -> Array:
        """``(j, j)`` the chance of each number of events, for each mean."""
        edges = self.strengths[:-1, None] * np.exp(_STEP / 2)
        return np.diff(gammaincc(edges + 0.5, self.strengths), axis=0, prepend=0, append=1)


def _grid(lowest: float, highest: float) -> Array:
    return np.exp(np.arange(np.log(lowest / _BEYOND), np.log(highest * _BEYOND), _STEP))


def _predict(parameters: Array, counts: Array) -> tuple[Array, Array, Array]:
    height, power, _, width, luck, noise, scatter = np.exp(parameters.T)[:, :, None, None]
    logs = np.log(counts, dtype=np.float32)[:, None]
    learnt = (1 + np.tanh((logs + luck * _LUCK - parameters[:, 2, None, None]) / (2 * width))) / 2
    return height * np.exp(power * logs) * learnt, noise.ravel(), scatter.ravel()


def _widths(means: Array, noise: Array, scatter: Array) -> Array:
    return np.sqrt(noise[:, None, None] ** 2 + (scatter[:, None, None] * means) ** 2)


def _yield_kernel(systematics: Factors) -> Array:
    """The distribution of the yield's logarithm, in steps of the grid. Each source is split log-normal."""
    pulls = np.random.default_rng(0).standard_normal((10_000, len(systematics)))
    pulls = np.concatenate([pulls, -pulls])
    up, down = np.log(np.reshape(systematics, (-1, 2))).T
    steps = np.where(pulls > 0, pulls * up, -pulls * down).sum(axis=1) / _STEP
    reach = int(np.abs(steps).max()) + 1
    lower, share = np.divmod(steps + reach, 1)
    # Shared between the two nearest steps, so that an uncertainty smaller than a step still counts.
    places, weights = np.r_[lower, lower + 1].astype(int), np.r_[1 - share, share]
    return np.bincount(places, weights, 2 * reach + 1) / len(steps)


def _sample_posterior(log_likelihood: Callable[[Array], Array]) -> Array:
    """Sequential Monte Carlo: draws from the prior, on which the likelihood is turned on in stages."""
    rng, size = np.random.default_rng(0), _PARAMETER_SETS
    centre, width = _PRIOR.T
    pulls = rng.standard_normal((size, len(_PRIOR)), np.float32)
    fit, power = log_likelihood(centre + width * pulls), 0.0
    while power < 1:
        step = 1 - power
        while size * (softmax(step * fit) ** 2).sum() > 2:
            step *= 0.8
        power = min(power + step, 1.0) if step < 1 - power else 1.0
        kept = np.searchsorted(softmax(step * fit).cumsum(), (np.arange(size) + 0.5) / size)
        pulls, fit = pulls[kept], fit[kept]
        for _ in range(_MOVES * (2 if power == 1 else 1)):
            # Differences between two sets have the posterior's own scale and direction.
            difference = pulls[rng.permutation(size)] - pulls[rng.permutation(size)]
            proposed = pulls + rng.uniform(0.15, 0.7, (size, 1)).astype(np.float32) * difference
            proposed_fit = log_likelihood(centre + width * proposed)
            gain = power * (proposed_fit - fit) + (pulls**2 - proposed**2).sum(axis=1) / 2
            taken = rng.exponential(size=size) > -gain
            pulls[taken], fit[taken] = proposed[taken], proposed_fit[taken]
    return centre + width * pulls
