"""How often background gives a large significance, measured far beyond the reach of plain pseudo-experiments.

Counts are drawn from a distribution in which such values are common, and each draw is weighted by the exact
ratio of its chances without and with that help (importance sampling).
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr

from curtains_hep.deferred import Deferred
from curtains_hep.events import Array
from curtains_hep.results.calibrate import TailRate
from curtains_hep.stats.background import Background, prior_ladder
from curtains_hep.stats.binning import Counts
from curtains_hep.stats.regression import regress
from curtains_hep.stats.weighting import ScoreTest

stats = Deferred("scipy.stats")

__all__ = ["rare_chance", "tail_rate"]


def rare_chance(
    happens: Callable[[Array], bool], total: Array, usual: Array, helped: Array, draws: int, seed: int
) -> tuple[float, float]:
    """The chance, and its error, that binomial counts make ``happens`` true.

    Args:
        happens: judges one draw of the counts.
        total: the number of tries behind each count.
        usual: each one's true chance of success.
        helped: the chance that it is drawn with.
        draws: how many to make.
        seed: of the draws.
    """
    counts = np.random.default_rng(seed).binomial(total, helped, (draws, *total.shape))
    log_ratios = stats.binom.logpmf(counts, total, usual) - stats.binom.logpmf(counts, total, helped)
    weights = np.exp(log_ratios.reshape(draws, -1).sum(1)) * [happens(draw) for draw in counts]
    return float(weights.mean()), float(weights.std() / np.sqrt(draws))


def tail_rate(test: ScoreTest, spectrum: Array, level: float, draws: int, seed: int) -> TailRate:
    """How often one fixed weighting reaches ``level``, for a window with these ``(b,)`` events in its bins.

    It is the tightest weighting, whose few events are the furthest from normal.
    """
    bins, model, edges = test.bins, test.model, np.r_[1.0, test.classes, 0.0]
    total = np.rint(np.outer(1 - edges[2:], spectrum)).astype(int)
    usual = np.outer(-np.diff(edges)[1:] / (1 - edges[2:]), np.ones(len(spectrum)))
    purities = test.rank_purities[-1:]
    design = block_diag(*[bins.basis] * len(total))
    priors = np.tile(prior_ladder(model.fraction_priors, bins.basis.shape[1])[0], len(total))

    def significance(passed: Array) -> float:
        counts = Counts(bins, passed.astype(float), total.astype(float), np.ones(total.shape))
        return Background.choose(counts, model.fraction_priors).joint_significances(
            purities, model.peak_width
        )[0]

    def helped(log_height: float) -> Array:
        """The background with a peak, less what a smooth curve would make of that peak."""
        peak = np.exp(log_height) * np.outer(purities / purities.max(), bins.peak(model.peak_width))
        raised = logit(usual) + np.log1p(peak)
        smooth = regress(
            (total * expit(raised)).ravel(), total.ravel().astype(float), design, priors
        ).fractions
        return expit(logit(usual) + raised - logit(smooth.reshape(total.shape)))

    height = brentq(lambda value: significance(total * helped(value)) - level, -8, 8, xtol=0.01)
    chance, error = rare_chance(
        lambda passed: significance(passed) >= level, total, usual, helped(height), draws, seed
    )
    return TailRate(z=level, ratio=chance / ndtr(-level), ratio_error=error / ndtr(-level))
