"""Kernels as quadratic forms.

A batch of ``k`` kernels in ``d`` axes is a symmetric ``(k, d + 1, d + 1)`` tensor ``Q``. With
``v = (u, 1)``, a kernel's value ``q(u) = vᵀQv`` is the logarithm of signal over background at ``u``.
"""

from __future__ import annotations

import torch
from torch import Tensor

__all__ = ["average_last_axis", "evaluate", "gaussians", "lift"]

_CHUNK = 2_000_000


def lift(points: Tensor) -> Tensor:
    """``(d + 1, n)`` coordinates from ``(n, d)`` points, with a last row of ones."""
    return torch.cat([points.T, torch.ones_like(points.T[:1])])


def gaussians(centres: Tensor, sharpness: Tensor) -> Tensor:
    """Kernels of height 1, from ``(k, d)`` centres and inverse widths."""
    distance = torch.cat([torch.diag_embed(sharpness), -(centres * sharpness)[..., None]], -1)
    return -distance.mT @ distance / 2


def evaluate(forms: Tensor, lifted: Tensor) -> Tensor:
    """``(k, n)`` values at lifted points. Only the terms that some kernel has are computed."""
    first, second = (forms.abs().amax(0).triu() > 0).nonzero().T
    coefficients = forms[:, first, second] * (2 - (first == second).float())
    chunks = lifted.split(_CHUNK // max(len(first), 64), 1)
    return torch.cat([coefficients @ (chunk[first] * chunk[second]) for chunk in chunks], 1)


def average_last_axis(forms: Tensor) -> Tensor:
    """The kernels of ``d − 1`` axes whose ``exp q`` is the mean over a standard normal last axis."""
    others = [*range(forms.shape[1] - 2), -1]
    spread = 1 - 2 * forms[:, -2, -2]
    coupling = forms[:, others, -2]
    averaged = (
        forms[:, others][:, :, others] + 2 * coupling[:, :, None] * coupling[:, None] / spread[:, None, None]
    )
    averaged[:, -1, -1] -= spread.log() / 2
    return averaged
