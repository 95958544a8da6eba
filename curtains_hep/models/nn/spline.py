"""nflows' rational-quadratic spline (arXiv:1906.04032) with linear tails, free of branches.

It has no boolean indexing and no assertions, so a GPU never waits for the host and a step can be captured.
"""

from __future__ import annotations

import math

import torch
from nflows.transforms.splines.rational_quadratic import DEFAULT_MIN_BIN_WIDTH, DEFAULT_MIN_DERIVATIVE
from torch import Tensor, nn
from torch.nn import functional

__all__ = ["Spline"]


class Spline(nn.Module):
    """A monotonic map of ``[-bound, bound]`` onto itself, and the identity outside.

    Args:
        bins: the number of pieces.
        bound: where the tails begin.
        damping: divides the logits of the bins' sizes, as nflows does by the root of the network's width.
    """

    def __init__(self, bins: int, bound: float, damping: float) -> None:
        super().__init__()
        self.bins, self.bound, self.damping = bins, bound, damping
        # Since a softmax sums to one, a single matrix turns it into the knots' positions.
        shares = torch.ones(bins + 1, bins).tril(-1) * (1 - DEFAULT_MIN_BIN_WIDTH * bins)
        least = DEFAULT_MIN_BIN_WIDTH * torch.arange(bins + 1)[:, None]
        self.to_knots: Tensor
        self.ends: Tensor
        self.register_buffer("to_knots", bound * (2 * (shares + least) - 1), persistent=False)
        self.register_buffer("ends", torch.tensor([[0], [1]]), persistent=False)

    def identity(self) -> Tensor:
        """The ``3 * bins - 1`` parameters that leave a feature as it is."""
        unit_slope = math.log(math.expm1(1 - DEFAULT_MIN_DERIVATIVE))
        return torch.tensor([0.0] * (2 * self.bins) + [unit_slope] * (self.bins - 1))

    def forward(
        self, inputs: Tensor, parameters: Tensor, inverse: bool = False, volume: bool = True
    ) -> tuple[Tensor, Tensor | None]:
        """Map ``(models, features, events)`` inputs, given ``3 * bins - 1`` rows of parameters per feature.

        Returns the outputs and, if ``volume``, the ``(models, events)`` log determinant.
        """
        inside = inputs.clamp(-self.bound, self.bound)
        low, high = self._bin_ends(inside, parameters, inverse)
        left, bottom, slope_in = low.unbind(2)
        width, height, slope_rise = (high - low).unbind(2)
        slope = height / width
        lead = slope - slope_in
        bend = torch.add(slope_rise, lead, alpha=-2)
        if inverse:
            share = (inside - bottom) / height
            curve = share * bend
            a, b, c = lead + curve, slope_in - curve, slope * share
            # Rounding can make the discriminant negative, where nflows would stop on an assertion.
            theta = 2 * c / (b + torch.addcmul(b * b, a, c, value=4).clamp_min(1e-12).sqrt())
            outputs = torch.addcmul(left, theta, width)
        else:
            theta = (inside - left) / width
        if volume or not inverse:
            middle = torch.addcmul(theta, theta, theta, value=-1)
            denominator = torch.addcmul(slope, bend, middle)
        if not inverse:
            outputs = torch.addcdiv(
                bottom, height * theta * torch.addcmul(slope_in, lead, theta), denominator
            )
        outputs = outputs + (inputs - inside)
        if not volume:
            return outputs, None
        numerator = slope_in + slope_rise * theta - bend * middle
        log_slope = (numerator * (slope / denominator).square()).log().sum(1)
        return outputs, -log_slope if inverse else log_slope

    def _bin_ends(self, inside: Tensor, parameters: Tensor, inverse: bool) -> tuple[Tensor, ...]:
        """``(models, features, 3, events)`` x, y and slope at the knot below each input, then above."""
        sizes, slopes = parameters.unflatten(1, (inside.shape[1], -1)).split(
            [2 * self.bins, self.bins - 1], 2
        )
        knots = self.to_knots @ (sizes / self.damping).unflatten(2, (2, self.bins)).softmax(3)
        slopes = functional.pad(functional.softplus(slopes) + DEFAULT_MIN_DERIVATIVE, (0, 0, 1, 1), value=1.0)
        below = (inside[:, :, None] >= knots.detach()[:, :, int(inverse), 1:-1]).sum(2, keepdim=True)
        table = torch.cat([knots, slopes[:, :, None]], dim=2)
        return table.gather(3, (below + self.ends)[:, :, None].expand(-1, -1, 3, -1, -1)).unbind(3)
