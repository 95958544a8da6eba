"""From the significance of one fixed test to one that counts every choice: local, then global."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri, ndtri_exp, owens_t

from curtains_hep.events import Array
from curtains_hep.results.scan import GlobalResult, WindowResult

__all__ = [
    "TRUSTED",
    "after_trials",
    "best_of",
    "calibrate_folds",
    "global_significance",
    "local_level",
    "median_of",
    "poisson_z",
    "to_global",
]

TRUSTED = 3.0
"""Pseudo-experiments bear the folds' significance out up to here. Only a test with a proof goes beyond."""

# Even classifiers that select different events have learnt from the same fluctuations.
_LEAST_AGREEMENT = 0.2
# Beyond this, chances are so small that trials simply add.
_RARE = 6.0


def poisson_z(observed: float, expected: float) -> float | None:
    """The paper's significance, which treats the expectation as exact."""
    return (observed - expected) / expected**0.5 if expected > 0 else None


def calibrate_folds(z: float, agreement: float) -> float:
    """Lower the significance of an excess for the folds' dependence.

    Each fold is tested with a cut that the others chose. Where the folds choose differently, ``z`` has
    variance 1. Where they choose alike, the first fold's fluctuation helps the second and the second's the
    first, which doubles the variance. The p-value mixes the two cases by the folds' ``agreement``.
    """
    if z <= 0:
        return z
    alike = max(agreement, _LEAST_AGREEMENT)
    return float(-ndtri_exp(logsumexp(log_ndtr([-z, -z / np.sqrt(2)]), b=[1 - alike, alike])))


def after_trials(z: float, log_trials: float) -> float:
    """The union bound: the p-value times the trials, however they are correlated. It stops at p = ½."""
    return float(-ndtri_exp(min(log_ndtr(-z) + log_trials, np.log(0.5))))


def median_of(significances: Sequence[float]) -> float:
    """One significance from several tests of the same events, by Rüger's bound on their middle one."""
    rank = len(significances) // 2 + 1
    return after_trials(sorted(significances)[-rank], np.log(len(significances) / rank))


def best_of(significances: Array, correlations: Array) -> float:
    """The significance of the largest of a chain of unit normals, given each neighbouring pair's correlation.

    Each is taken to depend on the earlier ones only through its neighbour's staying below the largest.
    """
    z = float(np.max(significances))
    if z > _RARE:
        return after_trials(z, np.log(len(significances)))
    if z < -_RARE:
        return z
    # The chance that one reaches z while its neighbour does not.
    crossings = 2 * owens_t(z, np.sqrt((1 - correlations) / (1 + correlations)))
    return float(ndtri_exp(log_ndtr(z) + np.log1p(-np.minimum(crossings / ndtr(z), 1 - 1e-15)).sum()))


def to_global(z: float, trials: int) -> float:
    """The significance of the largest of ``trials`` tests. Taking them as independent is safe."""
    return after_trials(z, np.log(trials)) if z > _RARE else float(ndtri_exp(trials * log_ndtr(z)))


def local_level(windows: Sequence[WindowResult], global_z: float) -> float:
    """The local significance that gives ``global_z`` in a scan of these windows."""
    return float(-ndtri(-np.expm1(log_ndtr(global_z) / max(len(_tests(windows)), 1))))


def global_significance(windows: Sequence[WindowResult]) -> GlobalResult:
    """The highest local significance, and the chance that background reaches it in any test of any window."""
    if not (tests := _tests(windows)):
        return GlobalResult()
    z, plain, leader = max(tests, key=lambda test: test[0])
    global_z, cut = to_global(z, len(tests)), None if plain else leader.best
    return GlobalResult(
        z=global_z,
        p=float(ndtr(-global_z)),
        low=leader.low,
        high=leader.high,
        efficiency=cut.efficiency if cut else None,
        local_z=z,
        trials=len(tests),
    )


def _tests(windows: Sequence[WindowResult]) -> list[tuple[float, bool, WindowResult]]:
    """Each significance, whether it is the plain bump hunt's, and its window."""
    return [
        (z, plain, window)
        for window in windows
        for z, plain in ((window.z, False), (window.inclusive_z, True))
        if z is not None
    ]
