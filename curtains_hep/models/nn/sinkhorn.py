"""The Sinkhorn divergence for the cost ‖x−y‖²/2, with ε-scaling (Feydy et al., arXiv:1810.08278).

Clouds are ``(models, features, events)``, of equal size and with equal weights. Gradients reach ``x`` alone.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from curtains_hep.models.nn.gpu import fusable

__all__ = ["sinkhorn_loss", "temperatures"]

# The logarithms of the plan are lifted by the first and floored at the second, to use float32's whole range
# and stay clear of denormal numbers, on which a CPU is a hundred times slower.
_LIFT = 50.0
_FLOOR = -80.0


def temperatures(diameter: float, blur: float, scaling: float) -> Tensor:
    """The ε of each iteration: the squares of lengths that shrink by ``scaling`` from diameter to blur."""
    steps = math.ceil(math.log(blur / diameter) / math.log(scaling))
    return torch.tensor([diameter, *(diameter * scaling**step for step in range(steps)), blur]) ** 2


def sinkhorn_loss(x: Tensor, y: Tensor, schedule: Tensor) -> Tensor:
    """``(models,)`` OT(x, y) − OT(x, x)/2, at the last temperature of ``schedule``.

    The divergence also subtracts OT(y, y)/2, which has no gradient in ``x`` and would be a third of the cost.
    """
    fixed = x.detach()
    costs, destinations = _transport(torch.cat([fixed, fixed]), torch.cat([y.detach(), fixed]), schedule)
    (across, within), (towards_y, towards_x) = costs.chunk(2), destinations.chunk(2)
    # At the optimum the potentials do not contribute to the gradient, so the iterations need no tape.
    return across - within / 2 + ((towards_x - towards_y) * (x - fixed)).sum(1).mean(1)


def _transport(x: Tensor, y: Tensor, schedule: Tensor) -> tuple[Tensor, Tensor]:
    """The regularised cost, and the mean destination of each point of ``x``."""
    # With u = f − ‖x‖²/2 and v = g − ‖y‖²/2, f + g − cost is one matrix product: x·y + u + v.
    half_x, half_y = x.square().sum(1, keepdim=True) / 2, y.square().sum(1, keepdim=True) / 2
    u, v = _sweep(x, y, -half_x, -half_y, schedule[0], 1.0)
    for temperature in schedule:
        u, v = _sweep(x, y, u, v, temperature, 0.5)
    last = schedule[-1]
    # The last update is a full one, and is made exact by shifting each row by its own maximum.
    f, plan = _soft_minimum(x, y, v, last)
    g, _ = _soft_minimum(y, x, u, last)
    return (f + half_x + g + half_y).mean((1, 2)), y @ plan.mT


@fusable
def _sweep(
    x: Tensor, y: Tensor, u: Tensor, v: Tensor, temperature: Tensor, rate: float
) -> tuple[Tensor, Tensor]:
    """Update both potentials from one exponential: the plan's rows correct ``u`` and its columns ``v``.

    The previous potentials keep the exponents in range, which saves the usual passes for each row's maximum.
    """
    ones = torch.ones_like(u)
    left = torch.cat([x, u + _LIFT * temperature, ones], 1) / temperature
    plan = (left.mT @ torch.cat([y, ones, v], 1)).clamp_(_FLOOR, -_FLOOR).exp_()
    corrections = (
        torch.stack([plan.sum(2), plan.sum(1)]).log() - (_LIFT + math.log(x.shape[2]))
    ) * temperature
    return u.sub(corrections[0, :, None], alpha=rate), v.sub(corrections[1, :, None], alpha=rate)


def _soft_minimum(x: Tensor, y: Tensor, v: Tensor, temperature: Tensor) -> tuple[Tensor, Tensor]:
    """The best ``u`` for this ``v``, and the plan with rows that sum to one."""
    logits = torch.baddbmm(v / temperature, x.mT / temperature, y)
    peak = logits.amax(2, keepdim=True)
    plan = logits.sub_(peak).clamp_min_(_FLOOR).exp_()
    total = plan.sum(2, keepdim=True)
    return -temperature * (peak + (total / y.shape[2]).log()).mT, plan.mul_(total.reciprocal())
