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
    some = np.maximum(total, 1e-300)
    perfect = xlogy(passed, passed / some) + xlogy(failed, failed / some)

    def evaluate(values: Array) -> tuple[Array, Array, Array, Array]:
        linear, slopes = (design @ values[:, :terms, None])[..., 0], design
        if peak is not None:
            height = values[:, terms:]
            rise = np.expm1(height.clip(0, FREE))
            linear = linear + np.log1p(rise * peak) + height.clip(max=0) * peak
            slopes = np.concatenate([design, ((1 + rise) * peak / (1 + rise * peak))[..., None]], axis=2)
        deviance = 2 * (total * np.logaddexp(0, linear) - passed * linear + perfect)
        return linear, slopes, deviance, (deviance.sum(1) + (stiffness * values**2).sum(1)) / 2

    state, stride = evaluate(values), np.ones(count)
    for _ in range(_MOST_STEPS):
        linear, slopes, deviance, cost = state
        fractions, across = expit(linear), slopes.swapaxes(1, 2)
        gradient = (across @ (passed - total * fractions)[..., None])[..., 0] - stiffness * values
        information = (across * (total * fractions * (1 - fractions))[:, None]) @ slopes
        information += stiffness[..., None] * np.eye(values.shape[1])
        step = np.linalg.solve(information, gradient[..., None])
        if (stride * (step[..., 0] * gradient).sum(1)).max() < _CONVERGED:
            break
        longest = np.abs((slopes @ step)[..., 0] * (total > 0)).max(1)
        trial = values + step[..., 0] * (stride / np.maximum(1, longest / _LONGEST_STEP))[:, None]
        reached = evaluate(trial)
        better = reached[-1] <= cost
        for old, new in zip((values, *state), (trial, *reached), strict=True):
            if old is not design:
                old[better] = new[better]
        stride = np.where(better, np.minimum(1, 2 * stride), stride / 4)
    occam = (np.linalg.slogdet(information)[1] - np.log(stiffness).sum(1)) / 2
    return Fit(values, information, fractions, deviance, cost, -cost - occam)
