"""`kernel`: a classifier that bets on the signal having a simple shape. See docs/classifier.md."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import log_expit

from curtains_hep.config.base import Options
from curtains_hep.events import Array, Arrays
from curtains_hep.models.classifiers.kernel.boxes import find_boxes
from curtains_hep.models.classifiers.kernel.family import MOST_SUMMED, Axes, sum_cost
from curtains_hep.models.classifiers.kernel.forms import log_ratio, marginal_quantiles
from curtains_hep.models.classifiers.kernel.likelihood import Kernel
from curtains_hep.models.classifiers.kernel.points import Points
from curtains_hep.models.classifiers.kernel.search import distinct, fit_boxes, free_forms, polish
from curtains_hep.models.contract import Candidate, Classifier, Sample

__all__ = ["KernelOptions", "KernelScan"]

# The evidence that the best kernel of a sample without signal reaches about one time in ten. A kernel's
# weight in the score falls by a factor e for each `_DOUBT` that it stays below that.
_CHANCE, _DOUBT = -4.0, 1.5
# Kernels that overlap less than this describe different excesses.
_DIFFERENT = 0.5
# The folds are several, and no discovery rests on them alone. Each has this share of the beam and the seeds.
_FOLD_BEAM, _FOLD_SEEDS = 1 / 5, 1 / 6
# With few features there are few boxes worth following: at most this many for each.
_BEAM_PER_FEATURE = 30
# How many kernels are polished, and how many different excesses are put forward.
_POLISHED, _EXCESSES = 4, 3
# The test weighs kernels a little differently, so it also gets this many that come this close to the best.
_RUNNERS_UP, _CLOSE = 3, 3.0


class KernelOptions(Options):
    beam: Annotated[int, Field(ge=1, le=100_000)] = 400
    """How many excesses in two features are followed into further ones. A fold follows a fifth as many."""
    seeds: Annotated[int, Field(ge=1, le=1000)] = 48
    """How many of the excesses found that way are fitted. A fold fits a sixth as many."""
    kernels: Annotated[int, Field(ge=1, le=100)] = 6
    """How many distinct kernels make the score."""
    use_mass: bool = True
    """Let a peak in the mass help to find a kernel. The score itself never depends on the mass."""


class KernelScan(Classifier):
    """Gaussian kernels on the most significant excesses, found by a beam search and fitted by likelihood."""

    Options = KernelOptions
    needs = frozenset({"mass"})

    def describe(self) -> str:
        return (
            f"Up to {self.options.kernels} Gaussian kernels, found by a beam search over boxes in the "
            "features and fitted by likelihood."
        )

    def fit(self, data: Sample, template: Sample) -> None:
        self.quantiles = marginal_quantiles(template.features)
        points = Points.build(data, template, self.quantiles, self.options.use_mass)
        points, kernels = self._search(points, _FOLD_BEAM, _FOLD_SEEDS)
        kernels = distinct(kernels, points, _DIFFERENT)
        forms = free_forms(points, [kernel for kernel in kernels if kernel.evidence > _CHANCE])
        for kernel in kernels[len(forms) :]:
            forms.append(_raised(points.axes.form(kernel.profiles), kernel.height))
        weights = log_expit([(kernel.evidence - _CHANCE) / _DOUBT for kernel in kernels])
        self.forms = np.stack([_raised(*pair) for pair in zip(forms, weights, strict=True)])

    def candidates(self, data: Sample, template: Sample) -> Sequence[Candidate]:
        """The best kernels, alone and summed. There are none if no kernel stands out from chance."""
        quantiles = marginal_quantiles(template.features)
        points, kernels = self._search(Points.build(data, template, quantiles, use_mass=False), 1, 1)
        hopeful = [kernel for kernel in kernels if kernel.evidence > _CHANCE]
        # Each excess gets a polish before any gets two.
        starts = {
            id(kernel): kernel for kernel in distinct(hopeful, points, _DIFFERENT)[:_EXCESSES] + hopeful
        }
        kernels = polish(points, list(starts.values())[:_POLISHED])
        excesses = distinct(kernels, points, _DIFFERENT)[:_EXCESSES]
        excesses = [kernel for kernel in excesses if kernel.evidence > _CHANCE]
        close = [kernel for kernel in kernels[1:] if kernel.evidence > max(0, kernels[0].evidence - _CLOSE)]
        singles = {id(kernel): [kernel] for kernel in excesses + close[:_RUNNERS_UP]}
        sums = [excesses[:count] for count in range(2, min(len(excesses), MOST_SUMMED) + 1)]
        members = [*singles.values(), *(parts for parts in sums if parts[-1].evidence > 0)]
        return [_candidate(parts, points.axes, quantiles) for parts in members]

    def score(self, features: Array) -> Array:
        """The logarithm of the expected ratio of signal to background."""
        return log_ratio(self.forms, self.quantiles, features)

    def state(self) -> Arrays:
        return {"quantiles": self.quantiles, "forms": self.forms}

    def load_state(self, state: Arrays) -> None:
        self.quantiles, self.forms = state["quantiles"], state["forms"]

    def _search(self, points: Points, beam_share: float, seed_share: float) -> tuple[Points, list[Kernel]]:
        beam = min(self.options.beam, _BEAM_PER_FEATURE * points.axes.features) * beam_share
        seeds = self.options.seeds * seed_share
        points, boxes = find_boxes(points, max(1, round(beam)), max(1, round(seeds)), self.context.device)
        return points, fit_boxes(points, boxes, self.options.kernels)


def _raised(form: Array, height: float) -> Array:
    form[-1, -1] += height
    return form


def _candidate(kernels: Sequence[Kernel], axes: Axes, quantiles: Array) -> Candidate:
    """The member of the family that is the sum of these kernels. Nothing but what is paid for enters it."""
    steps = np.rint([kernel.height - kernels[0].height for kernel in kernels])
    forms = [_raised(axes.form(kernel.profiles), step) for kernel, step in zip(kernels, steps, strict=True)]
    cost = sum(float(axes.cost(kernel.profiles)) for kernel in kernels) + sum_cost(steps[1:])
    return Candidate(partial(log_ratio, np.stack(forms), quantiles), cost)
