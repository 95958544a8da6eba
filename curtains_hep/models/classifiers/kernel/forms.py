"""Kernels as quadratic forms in normal scores, which is how they are stored and applied.

A batch of ``k`` kernels in ``d`` features is a symmetric ``(k, d + 1, d + 1)`` array ``Q``. With ``u`` an
event's normal scores and ``v = (u, 1)``, ``vᵀQv`` is the logarithm of signal over background there.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from curtains_hep.events import Array
from curtains_hep.lookup import blocks, interpolate, places

__all__ = ["EDGE", "log_ratio", "marginal_quantiles", "normal_scores"]

EDGE = 4.0
"""Normal scores end here: beyond it lie a few events in a hundred thousand."""

_LEVEL_STEP = 0.2
_QUANTILE_ROWS = 50_000
# A feature whose cumulative distribution is this near the normal one, noise aside, is taken as it is.
_NEARLY_NORMAL = 0.03
# Events are scored in blocks that stay in the processor's cache.
_BLOCK = 8192


def marginal_quantiles(features: Array) -> Array:
    """``(d, q)`` each feature's values at equally spaced normal scores, from ``(n, d)`` features."""
    levels = _levels(round(2 * EDGE / _LEVEL_STEP) + 1)
    thinned = features[:: max(1, len(features) // _QUANTILE_ROWS)]
    quantiles, count = np.tile(levels, (features.shape[1], 1)), len(thinned)
    for axis, column in enumerate(thinned.T):
        # Counting is much quicker than sorting, and prepared features need no more.
        below = np.bincount(places(levels, column), minlength=len(levels)).cumsum()[: len(levels)] / count
        if np.abs(below - ndtr(levels)).max() >= _NEARLY_NORMAL + 2 / np.sqrt(count):
            quantiles[axis] = np.sort(column)[(ndtr(levels) * count).astype(int)]
    return quantiles


def normal_scores(features: Array, quantiles: Array) -> Array:
    """``(d, n)`` float32 scores of ``(n, d)`` features. They end at the outermost quantiles."""
    levels = _levels(quantiles.shape[1])
    scores = np.array(features.T, np.float32, order="C")
    for axis in np.flatnonzero((quantiles != levels).any(axis=1)):
        scores[axis] = interpolate(scores[axis], quantiles[axis], levels)
    return scores.clip(float(levels[0]), float(levels[-1]), out=scores)


def log_ratio(forms: Array, quantiles: Array, features: Array) -> Array:
    """``(n,)`` the logarithm of the sum of the kernels, at ``(n, d)`` features."""
    used = np.flatnonzero(forms[:, :-1].any(axis=(0, 2)))
    forms = forms[:, [*used, -1]][:, :, [*used, -1]].astype(np.float32)
    first, second = np.nonzero(np.triu(forms.any(axis=0)))
    coefficients = forms[:, first, second] * np.where(first == second, 1, 2).astype(np.float32)
    result = np.empty(len(features), np.float32)
    for rows in blocks(len(features), _BLOCK):
        scores = normal_scores(features[rows].T[used].T, quantiles[used])
        lifted = np.vstack([scores, np.ones(scores.shape[1], np.float32)])
        values = coefficients @ (lifted[first] * lifted[second])
        top = values.max(axis=0)
        # The floor keeps clear of denormal numbers, which are a hundred times slower.
        result[rows] = top + np.log(np.exp(np.maximum(values - top, -50)).sum(axis=0))
    return result


def _levels(count: int) -> Array:
    return (np.arange(count) - count // 2) * _LEVEL_STEP
