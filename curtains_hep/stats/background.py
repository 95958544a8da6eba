"""The smooth background under a window, and the test for a peak on top of it.

The logit of a cut's pass fraction is a Legendre series in the mass. Gaussian priors keep the higher terms
small, so that a tight cut, with few events, gets a nearly straight line and a loose cut a flexible curve.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc

from curtains_hep.events import Array
from curtains_hep.stats.binning import Counts
from curtains_hep.stats.regression import FREE, regress

__all__ = ["WIDENING_COSTS", "Background", "Expectation", "misfit", "prior_ladder"]

_WIDENINGS = np.array([1.0, 3.0, 10.0, 30.0, 100.0])
WIDENING_COSTS = 2.0 * np.arange(len(_WIDENINGS))
"""The data must favour each widening of the priors by a Bayes factor of e², which chance seldom gives."""

# The background is chosen outside the core, and there it may hold the tails of a peak this wide.
_ALLOWED_PEAK = 0.6
# In window widths from the middle of the SR: where a peak's core ends, and where its tails do.
_CORE, _TAILS = 0.75, 1.5
_MISFIT_P = 0.003
# Leaving a bin out must gain twice what a bin costs on average, and a stretch of them e⁵ on top of that.
_COST_OF_BIN, _COST_OF_STRETCH = 1.0, 5.0
_MOST_STARTS, _RISE = 6, 4.0
_FEWEST_DISTANT = 4


def prior_ladder(usual: Sequence[float], terms: int) -> Array:
    """``(widenings, terms)`` the priors of a series: a free constant, and then the ``usual`` ones."""
    return np.c_[np.full(len(_WIDENINGS), FREE), np.minimum(np.outer(_WIDENINGS, usual), FREE)][:, :terms]


def misfit(deviance: Array, used: Array) -> Array:
    """``(k,)`` χ² for each of the ``(k, b)`` used bins, or 1 where chance explains it."""
    total, freedom = (deviance * used).sum(1).clip(0), np.maximum(used.sum(1), 1)
    return np.where(chdtrc(freedom, total) < _MISFIT_P, total / freedom, 1.0)


@dataclass(frozen=True)
class Expectation:
    """What the bins outside the signal region predict for ``k`` selections.

    Attributes:
        fractions: ``(k, b)`` the background's pass fraction in every bin.
        relative_errors: ``(k,)`` of the count that it predicts in the signal region.
    """

    fractions: Array
    relative_errors: Array


@dataclass(frozen=True)
class Background:
    """The background model that the data chose, for each of ``k`` selections.

    Attributes:
        counts: without a distant stretch that holds a structure of its own, such as another resonance.
        priors: ``(k, p)``.
        scatter: ``(k,)`` the factor by which a misfit of the remaining distant bins widens all variances.
    """

    counts: Counts
    priors: Array
    scatter: Array

    @classmethod
    def choose(cls, counts: Counts, usual: Sequence[float]) -> Background:
        """Widen the ``usual`` priors as far as the counts ask for it."""
        ladder = prior_ladder(usual, counts.bins.basis.shape[1])
        priors, _, scatter = _best_priors(counts, ladder)
        kept = np.ones(counts.total.shape)
        # One stretch alone may go, so that a structure which is everywhere is never forgotten.
        for row in np.flatnonzero((scatter > 1) | (priors != ladder[0]).any(1)).tolist():
            options = _without_a_peak(counts[[row]])
            tried, evidence, scatters = _best_priors(counts[[row]].scaled(options), ladder)
            dropped = ((1 - options) * (counts.total[row] > 0)).sum(1)
            best = np.argmax(evidence - _COST_OF_BIN * dropped - _COST_OF_STRETCH * (dropped > 0))
            kept[row], priors[row], scatter[row] = options[best], tried[best], scatters[best]
        return cls(counts.scaled(kept), priors, scatter)

    @property
    def widened(self) -> Counts:
        """The counts, worth as many events as their scatter shows."""
        return self.counts.scaled(1 / self.scatter[:, None])

    def significances(self, width: float) -> Array:
        """``(k,)`` for each selection alone, the signed root of the likelihood ratio for a peak."""
        counts = self.widened
        return _signed_root(
            counts.passed, counts.total, counts.bins.basis, self.priors, counts.bins.peak(width)
        )

    def joint_significances(self, purities: Array, width: float) -> Array:
        """``(h,)`` the same for exclusive selections together, under each of ``h`` hypotheses.

        Args:
            purities: ``(h, k)`` each selection's ratio of signal to background, up to a common factor.
            width: the peak's σ, in window widths.
        """
        counts = self.widened
        design = block_diag(*[counts.bins.basis] * len(self.priors))
        shares = purities / np.maximum(purities.max(1, keepdims=True), 1e-300)
        peaks = (shares[..., None] * counts.bins.peak(width)).reshape(len(purities), -1)
        return _signed_root(counts.passed.ravel(), counts.total.ravel(), design, self.priors.ravel(), peaks)

    def expectation(self) -> Expectation:
        """The bins next to the SR are left out too, since a resonance has tails there."""
        bins = self.counts.bins
        control = self.counts.scaled(np.abs(bins.offsets) > _CORE)
        fit = regress(control.passed, control.total, bins.basis, self.priors)
        counted = self.counts.total * bins.inside * fit.fractions
        slopes = (counted * (1 - fit.fractions)) @ bins.basis
        variance = (slopes * np.linalg.solve(fit.information, slopes[..., None])[..., 0]).sum(1)
        expected = np.maximum(counted.sum(1), 1e-300)
        return Expectation(
            fit.fractions, np.sqrt(self.scatter * variance + (self.scatter - 1) * expected) / expected
        )


def _signed_root(passed: Array, total: Array, design: Array, priors: Array, peak: Array) -> Array:
    null, best = regress(passed, total, design, priors), regress(passed, total, design, priors, peak)
    return np.sign(best.values[:, -1]) * np.sqrt(2 * (null.cost - best.cost).clip(0))


def _best_priors(counts: Counts, ladder: Array) -> tuple[Array, Array, Array]:
    """For each selection: the priors with the highest evidence, that evidence, and the scatter."""
    bins, rows = counts.bins, np.arange(len(counts.total))
    counts = counts.scaled(np.abs(bins.offsets) > _CORE)
    row, rung = np.indices((len(rows), len(ladder))).reshape(2, -1)
    fit = regress(counts.passed[row], counts.total[row], bins.basis, ladder[rung], bins.peak(_ALLOWED_PEAK))
    evidence = fit.evidence - WIDENING_COSTS[rung]
    best = evidence.reshape(len(rows), -1).argmax(1) + rows * len(ladder)

    distant = (np.abs(bins.offsets) > _TAILS) & (counts.total > 0)
    return ladder[rung[best]], evidence[best], misfit(fit.deviance[best], distant)


def _without_a_peak(counts: Counts) -> Array:
    """Masks that keep all of one selection's bins, or all but a distant stretch that holds a peak.

    Leaving out any other stretch would let the shoulder of a turn-on pass for a peak.
    """
    offsets, passed = counts.bins.offsets, counts.passed[0]
    outside = counts.scaled(np.abs(offsets) > _CORE)
    line = regress(
        outside.passed,
        outside.total,
        counts.bins.basis[:, :2],
        np.full(2, FREE)[: counts.bins.basis.shape[1]],
    )
    trend, masks = line.fractions[0] * counts.total[0], [np.ones(len(offsets), bool)]
    for distance in (-offsets, offsets):
        for start in np.arange(_TAILS, distance.max(), 0.5)[:_MOST_STARTS]:
            inner = (distance < start) & (distance > start - 0.5)
            usual = trend * (passed[inner].sum() + 1) / (trend[inner].sum() + 1e-300)
            rises = passed > usual + _RISE * np.sqrt(usual)
            stretches = ((distance >= start) & (distance <= start + length) for length in (1, np.inf))
            masks += [~stretch for stretch in stretches if rises[stretch].any()]
    # A ripple can be told from one resonance only by the distant bins that are left.
    distant = (np.abs(offsets) > _TAILS) & (counts.total[0] > 0)
    masks = [mask for mask in masks if mask.all() or np.count_nonzero(mask & distant) >= _FEWEST_DISTANT]
    return np.array(list(dict.fromkeys(map(tuple, masks))), float)
