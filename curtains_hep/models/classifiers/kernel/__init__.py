"""`kernel`: a classifier that bets on the signal being compact in feature space."""

from __future__ import annotations

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from curtains_hep.config.base import Options
from curtains_hep.events import Array, Arrays
from curtains_hep.models.classifiers.kernel.forms import average_last_axis, evaluate, lift
from curtains_hep.models.classifiers.kernel.grid import seed_kernels
from curtains_hep.models.classifiers.kernel.pool import Pool, marginal_quantiles, normal_scores
from curtains_hep.models.classifiers.kernel.refine import Neighbourhoods
from curtains_hep.models.contract import Classifier, Sample

__all__ = ["KernelOptions", "KernelScan"]

# The evidence that the best kernel of a sample without signal reaches about one time in ten.
_CHANCE = 8.0
_TEMPERATURE = 1.5
_SAME = 0.6
# The shares of all events that the first and the later fits of a kernel look at.
_NEAR, _AROUND = 0.03, 0.08


class KernelOptions(Options):
    seeds: Annotated[int, Field(ge=1, le=1000)] = 24
    """How many of the grid's local excesses are fitted."""
    kernels: Annotated[int, Field(ge=1, le=100)] = 6
    """How many distinct kernels make the score."""
    use_mass: bool = True
    """Let a peak in the mass help to find a kernel. The score itself never depends on the mass."""


class KernelScan(Classifier):
    """Gaussian kernels on the most significant compact excesses, found on a grid and fitted by likelihood."""

    Options = KernelOptions
    needs = frozenset({"mass"})

    def fit(self, data: Sample, template: Sample) -> None:
        self.quantiles = marginal_quantiles(template.features)
        pool = Pool.build(data, template, self.quantiles, self.options.use_mass, self.context.device)

        rough = Neighbourhoods.around(seed_kernels(pool, self.options.seeds), pool, share=_NEAR)
        rough.guess_heights()
        evidence = rough.fit(steps=4)
        forms = rough.kernels()
        forms = forms[_distinct(forms, evidence, pool)[: self.options.kernels]]

        fine = Neighbourhoods.around(forms, pool, share=_AROUND)
        evidence = fine.fit(steps=4)
        forms = fine.kernels()
        kept = _distinct(forms, evidence, pool)
        forms, evidence = forms[kept], evidence[kept]
        credible = evidence > _CHANCE
        if credible.any():
            final = Neighbourhoods.around(forms[credible], pool, share=_AROUND)
            final.tilt(steps=4)
            forms[credible] = final.kernels()

        if len(pool.points) > len(self.quantiles) + 1:
            forms = average_last_axis(forms)
        forms[:, -1, -1] += logsigmoid((evidence - _CHANCE) / _TEMPERATURE)
        self.forms = forms.cpu().numpy()

    def score(self, features: Array) -> Array:
        """The logarithm of the expected ratio of signal to background."""
        points = torch.as_tensor(normal_scores(features, self.quantiles), device=self.context.device)
        return (
            evaluate(torch.as_tensor(self.forms, device=points.device), lift(points))
            .logsumexp(0)
            .cpu()
            .numpy()
        )

    def state(self) -> Arrays:
        return {"quantiles": self.quantiles, "forms": self.forms}

    def load_state(self, state: Arrays) -> None:
        self.quantiles, self.forms = state["quantiles"], state["forms"]


def _distinct(forms: Tensor, evidence: Tensor, pool: Pool) -> list[int]:
    """The kernels' numbers, best first, without those that select much the same events as a better one."""
    points = pool.points[:, : pool.data_rows : max(1, pool.data_rows // 20_000)]
    shapes = normalize(torch.sigmoid(evaluate(forms, points).clamp(min=-30)))
    same = (shapes @ shapes.T > _SAME).tolist()
    kept: list[int] = []
    for number in evidence.argsort(descending=True, stable=True).tolist():
        if not any(same[number][other] for other in kept):
            kept.append(number)
    return kept
