"""Local and global significances."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri_exp, owens_t

from curtains_hep.events import Array
from curtains_hep.results.scan import GlobalResult, WindowResult

__all__ = ["calibrate_folds", "global_significance", "poisson_z"]

_LEAST_AGREEMENT = 0.2
_MOST_SELECTIONS = 30_000
_UNDERFLOW_Z = 30.0


def poisson_z(observed: float, expected: float) -> float | None:
    """The paper's significance, which treats the expectation as exact."""
    return (observed - expected) / expected**0.5 if expected > 0 else None


def calibrate_folds(z: float, agreement: float) -> float:
    """Lower the significance of an excess for the folds' dependence.

    Each fold is tested with a cut that the others chose. Where the folds choose differently, ``z`` has
    variance 1. Where they choose alike, every pair of folds counts twice and it has variance 2. The p-value
    mixes the two by the folds' ``agreement``. However alike they choose, it grows by no more than the number
    of selections that they could have chosen.
    """
    if z <= 0:
        return z
    alike = max(agreement, _LEAST_AGREEMENT)
    mixed = logsumexp(log_ndtr([-z, -z / np.sqrt(2)]), b=[1 - alike, alike])
    return float(-ndtri_exp(min(mixed, log_ndtr(-z) + np.log(_MOST_SELECTIONS))))


def global_significance(windows: Sequence[WindowResult]) -> GlobalResult:
    """The highest local significance, and the chance that background reaches it at any window and cut."""
    trials = [
        (cut.z, cut.efficiency, window) for window in windows for cut in window.cuts if cut.z is not None
    ]
    if not trials:
        return GlobalResult()
    z, efficiency, leader = max(trials, key=lambda trial: trial[0])
    if z > _UNDERFLOW_Z:
        # So far out, the cuts no longer correlate and the trials simply add.
        global_z = -ndtri_exp(log_ndtr(-z) + np.log(len(trials)))
    else:
        cuts = ([cut.efficiency for cut in window.cuts if cut.z is not None] for window in windows)
        global_z = ndtri_exp(sum(_log_all_below(z, np.array(tested)) for tested in cuts if tested))
    return GlobalResult(
        z=float(global_z),
        p=float(ndtr(-global_z)),
        low=leader.low,
        high=leader.high,
        efficiency=efficiency,
        local_z=z,
        trials=len(trials),
    )


def _log_all_below(z: float, efficiencies: Array) -> float:
    """The logarithm of the chance that no cut of one window reaches ``z``.

    The cuts are nested, so neighbours correlate as the root of the ratio of their efficiencies. Each cut
    is taken to depend on the looser ones only through its neighbour's staying below ``z``.
    """
    correlations = np.sqrt(efficiencies[1:] / efficiencies[:-1])
    # The chance that a cut reaches z while its neighbour does not.
    crossings = 2 * owens_t(z, np.sqrt((1 - correlations) / (1 + correlations)))
    return float(log_ndtr(z) + np.log1p(-np.minimum(crossings / max(ndtr(z), 1e-300), 1 - 1e-15)).sum())
