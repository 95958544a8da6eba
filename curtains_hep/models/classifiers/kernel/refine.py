"""The fine search: the centres, widths and tilts of a batch of kernels, by maximum likelihood.

Each kernel is fitted alone, to the model ``data density = template density × (1 + exp q)``.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

from curtains_hep.models.classifiers.kernel.forms import evaluate
from curtains_hep.models.classifiers.kernel.pool import Pool

__all__ = ["Neighbourhoods"]

_FEWEST_ROWS = 600
# Prior widths of a fit's change to each term, in units of the kernel's own width.
_STRIDE, _TILT = 0.7, 0.25
_RIGID = 1e8


@dataclass
class Neighbourhoods:
    """A batch of ``k`` kernels, each with the ``m`` events nearest to it, in coordinates of its own.

    Attributes:
        forms: the kernels, in those coordinates, where each has a width of about 1 around the origin.
        frames: ``(k, d + 1, d + 1)`` the maps from lifted points to those coordinates.
        points: ``(k, d + 1, m)``.
        weights: ``(k, m)``.
        data_weights: ``(k, m)``, zero for template events.
        ratio: template over data.
    """

    forms: Tensor
    frames: Tensor
    points: Tensor
    weights: Tensor
    data_weights: Tensor
    ratio: float

    @classmethod
    def around(cls, forms: Tensor, pool: Pool, share: float) -> Neighbourhoods:
        """Gather, for each kernel, the ``share`` of the pool in which it is highest."""
        size = min(len(pool.weights), max(_FEWEST_ROWS, round(share * len(pool.weights))))
        nearest = [evaluate(batch, pool.points).topk(size, sorted=False) for batch in forms.split(16)]
        values, rows = (torch.cat(parts) for parts in zip(*nearest, strict=True))
        points, weights = pool.points[:, rows].transpose(0, 1), pool.weights[rows]

        centres = (points @ torch.softmax(values.clamp(max=0), 1)[..., None])[:, :-1, 0]
        sharpness = (1 - 2 * _curvatures(forms)).sqrt()
        frames = torch.diag_embed(torch.cat([sharpness, torch.ones_like(sharpness[:, :1])], 1))
        frames[:, :-1, -1] = -centres * sharpness
        back = torch.linalg.inv(frames)
        data_weights = weights * (rows < pool.data_rows)
        return cls(back.mT @ forms @ back, frames, frames @ points, weights, data_weights, pool.ratio)

    def kernels(self) -> Tensor:
        """The kernels in the pool's coordinates."""
        return self.frames.mT @ self.forms @ self.frames

    def guess_heights(self) -> None:
        """Raise kernels of height 1 to the excess under them."""
        profile = self._values().exp()
        background = (self.weights - self.data_weights) / self.ratio
        excess = ((self.data_weights - background) * profile).sum(1)
        self.forms[:, -1, -1] += (excess / ((background * profile**2).sum(1) + 0.5)).clamp(0.01, 10).log()

    def fit(self, steps: int) -> Tensor:
        """Fit heights, centres and widths, and flatten the axes that do not earn their cost.

        Returns each kernel's evidence: its gain in log-likelihood, less what its freedom gains by chance.
        """
        axes = self.forms.shape[1] - 1
        every = torch.arange(axes, device=self.forms.device)
        terms = _Terms(self, every, tilt=False)
        everywhere = torch.ones_like(self.forms[:, :-1, -1], dtype=torch.bool)
        values, information = self._maximise(terms, terms.start, everywhere, steps)

        pairs = torch.stack([every, every + axes], 1)
        covariance = torch.linalg.inv(information)[:, pairs[:, :, None], pairs[:, None, :]]
        pulls = torch.linalg.solve(covariance, values[:, pairs, None])[..., 0]
        active = (values[:, pairs] * pulls).sum(2) / 2 > _axis_cost(axes)
        self.forms = terms.forms(self._maximise(terms, values, active, steps // 2)[0])

        narrowness = torch.log1p(-2 * _curvatures(self.kernels())).sum(1) / 2
        return self._gain(self._values()) - narrowness - _axis_cost(axes) * active.sum(1)

    def tilt(self, steps: int) -> None:
        """Fit again, with correlations between the axes that are not flat."""
        active = self.forms[:, :-1, -1] != 0
        terms = _Terms(self, active.any(0).nonzero()[:, 0], tilt=True)
        self.forms = terms.forms(self._maximise(terms, terms.start, active, steps)[0])
        scales, directions = torch.linalg.eigh(self.forms[:, :-1, :-1])
        self.forms[:, :-1, :-1] = directions * scales.clamp(max=0)[:, None] @ directions.mT

    def _values(self) -> Tensor:
        return ((self.forms @ self.points) * self.points).sum(1)

    def _gain(self, q: Tensor) -> Tensor:
        """The log-likelihood ratio, against no signal, of which events are data and which are template."""
        return (self.data_weights * softplus(q) - self.weights * softplus(q - math.log1p(self.ratio))).sum(1)

    def _maximise(self, terms: _Terms, values: Tensor, active: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """Fisher scoring from ``(k, t)`` values, with only the ``(k, d)`` active axes free.

        Returns the best values under a Gaussian pull towards the start, and their information matrices.
        """
        free, design, ceiling = terms.free(active), terms.design, terms.ceiling
        values, anchor, stiffness = values * free, terms.start * free, terms.stiffness.where(free, _RIGID)
        q = (values[:, None] @ design)[:, 0]
        best = self._gain(q) - (stiffness * (values - anchor) ** 2).sum(1) / 2
        step_size = torch.ones_like(best)
        for _ in range(steps):
            purity, mixed = torch.sigmoid(q), torch.sigmoid(q - math.log1p(self.ratio))
            expected = self.weights * mixed
            gradient = ((self.data_weights * purity - expected)[:, None] @ design.mT)[:, 0] - stiffness * (
                values - anchor
            )
            information = (design * (expected * (purity - mixed))[:, None]) @ design.mT + torch.diag_embed(
                stiffness
            )
            at_ceiling = (values >= ceiling) & (gradient > 0)
            step = torch.linalg.solve(information + torch.diag_embed(_RIGID * at_ceiling), gradient)

            trial = torch.minimum(values + step_size[:, None] * step, ceiling)
            trial_q = (trial[:, None] @ design)[:, 0]
            reached = self._gain(trial_q) - (stiffness * (trial - anchor) ** 2).sum(1) / 2
            better = reached > best
            values, q = trial.where(better[:, None], values), trial_q.where(better[:, None], q)
            best, step_size = reached.where(better, best), torch.where(better, 1.0, step_size / 3)
        return values * free, information


class _Terms:
    """The entries of the forms that a fit varies: curvatures, slopes, any correlations, and the height."""

    def __init__(self, around: Neighbourhoods, axes: Tensor, tilt: bool) -> None:
        self._shape = around.forms.shape
        one = axes.new_tensor([self._shape[1] - 1])
        crossed = torch.combinations(axes if tilt else axes[:0]).T
        first = torch.cat([axes, axes, crossed[0], one])
        second = torch.cat([axes, one.expand_as(axes), crossed[1], one])
        self._first, self._second, self._copies = first, second, 2 - (first == second).float()

        self.design = around.points[:, first] * around.points[:, second]
        self.start = around.forms[:, first, second] * self._copies
        self.stiffness = torch.where((first != second) & (second != one), _TILT**-2, _STRIDE**-2)
        self.ceiling = torch.where((first == second) & (second != one), 0.0, torch.inf)

    def free(self, active: Tensor) -> Tensor:
        """``(k, t)`` a mask of the terms that involve only active axes."""
        usable = torch.nn.functional.pad(active, (0, 1), value=True)
        return usable[:, self._first] & usable[:, self._second]

    def forms(self, values: Tensor) -> Tensor:
        forms = values.new_zeros(self._shape)
        forms[:, self._first, self._second] = forms[:, self._second, self._first] = values / self._copies
        return forms


def _axis_cost(axes: int) -> float:
    """The gain that an axis must bring, such that only one kernel in three keeps an idle one.

    An idle axis brings ``g`` with the chance ``exp(-g)``, and all but about three are idle.
    """
    return math.log(3 * max(axes - 3, 2.5))


def _curvatures(forms: Tensor) -> Tensor:
    return forms.diagonal(dim1=1, dim2=2)[:, :-1]
