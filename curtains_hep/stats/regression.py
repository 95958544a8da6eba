"""Binomial regression with Gaussian priors and an optional peak, for many models at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, xlogy

from curtains_hep.events import Array

__all__ = ["FREE", "Fit", "regress"]

FREE = 30.0
"""The width of a prior that constrains nothing: it allows a factor of e³⁰."""

_MOST_STEPS = 60
# In units of the log-likelihood, so that it moves a significance by far less than 0.01.
_CONVERGED = 1e-5
# The most that one step may change a logit. Newton's method overshoots beyond that.
_LONGEST_STEP = 3.0


@dataclass(frozen=True)
class Fit:
    """``k`` fitted models of ``b`` bins and ``p`` terms. A peak's height is the last term.

    Attributes:
        values: ``(k, p)``.
        information: ``(k, p, p)`` the inverse of their covariance.
        fractions: ``(k, b)`` the fitted pass fractions.
        deviance: ``(k, b)`` each bin's share of the misfit, which is distributed about as χ².
        cost: ``(k,)`` half the deviance, plus the priors' penalty.
        evidence: ``(k,)`` the logarithm of the marginal likelihood, in Laplace's approximation.
    """

    values: Array
    information: Array
    fractions: Array
    deviance: Array
    cost: Array
    evidence: Array


def regress(passed: Array, total: Array, design: Array, priors: Array, peak: Array | None = None) -> Fit:
    """Fit ``odds = exp(design @ values) × (1 + μ peak)`` by Fisher scoring. Leading axes broadcast to ``k``.

    Args:
        passed: ``(k, b)`` effective numbers of events after a cut.
        total: ``(k, b)`` the same before it. A bin with none is ignored.
        design: ``(k, b, p)`` the background's terms.
        priors: ``(k, p)`` the width of each term's Gaussian prior around 0.
        peak: ``(k, b)`` a shape of at most 1. Its term is log(1 + μ), and a dip where that is negative.
    """
    shapes = (passed.shape[:-1], total.shape[:-1], design.shape[:-2], priors.shape[:-1])
    count = np.broadcast_shapes((1,), *shapes, () if peak is None else peak.shape[:-1])
    passed, total, priors = (
        np.broadcast_to(item, count + item.shape[-1:]) for item in (passed, total, priors)
    )
    design = np.broadcast_to(design, count + design.shape[-2:])
    terms, failed, stiffness = design.shape[-1], total - passed, priors**-2.0

    # Least squares on the observed logits start Newton's method near its end.
    precision = (passed + 0.5) * (failed + 0.5) / (total + 1) * (total > 0)
    weighted = design.swapaxes(1, 2) * precision[:, None]
    logits = np.log((passed + 0.5) / (failed + 0.5))[..., None]
    values = np.linalg.solve(weighted @ design + stiffness[..., None] * np.eye(terms), weighted @ logits)[
        ..., 0
    ]
    if peak is not None:
        values, stiffness = np.pad(values, ((0, 0), (0, 1))), np.c_[stiffness, np.full(count, FREE**-2)]
        peak = np.broadcast_to(peak, passed.shape)
    some, curvature = np.maximum(total, 1e-300), stiffness[..., None] * np.eye(values.shape[1])
    perfect = xlogy(passed, passed / some) + xlogy(failed, failed / some)

    def evaluate(rows: Array, values: Array) -> tuple[Array, ...]:
        """What the models of these numbers give for these values."""
        slopes, kept, offered = design[rows], passed[rows], total[rows]
        linear, pulls = (slopes @ values[:, :terms, None])[..., 0], stiffness[rows] * values
        if peak is not None:
            shape, height = peak[rows], values[:, terms:]
            rise = np.expm1(height.clip(0, FREE))
            linear = linear + np.log1p(rise * shape) + np.minimum(height, 0) * shape
            slopes = np.concatenate([slopes, ((1 + rise) * shape / (1 + rise * shape))[..., None]], axis=2)
        # This is logaddexp(0, linear), from functions that NumPy computes several at a time.
        log_total = np.maximum(linear, 0) + np.log1p(np.exp(-np.abs(linear)))
        fractions, deviance = expit(linear), 2 * (offered * log_total - kept * linear + perfect[rows])
        across, expected = slopes.swapaxes(1, 2), offered * fractions
        gradient = (across @ (kept - expected)[..., None])[..., 0] - pulls
        information = (across * (expected * (1 - fractions))[:, None]) @ slopes + curvature[rows]
        cost = (deviance.sum(1) + (pulls * values).sum(1)) / 2
        return values, slopes, fractions, deviance, gradient, information, cost

    rows, stride = np.arange(len(values)), np.ones(count)
    values, slopes, fractions, deviance, gradient, information, cost = state = evaluate(rows, values)
    # Most models converge in a few steps, and only the others go on.
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(information[rows], gradient[rows, :, None])
        going = stride[rows] * (step[..., 0] * gradient[rows]).sum(1) >= _CONVERGED
        if not going.any():
            break
        rows, step = rows[going], step[going]
        longest = np.abs((slopes[rows] @ step)[..., 0] * (total[rows] > 0)).max(1)
        length = stride[rows] / np.maximum(1, longest / _LONGEST_STEP)
        reached = evaluate(rows, values[rows] + step[..., 0] * length[:, None])
        better = reached[-1] <= cost[rows]
        for old, new in zip(state, reached, strict=True):
            old[rows[better]] = new[better]
        stride[rows] = np.where(better, np.minimum(1, 2 * stride[rows]), stride[rows] / 4)
    occam = (np.linalg.slogdet(information)[1] - np.log(stiffness).sum(1)) / 2
    return Fit(values, information, fractions, deviance, cost, -cost - occam)
