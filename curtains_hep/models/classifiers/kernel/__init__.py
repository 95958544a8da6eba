"""`kernel`: a classifier that bets on the signal having a simple shape. See docs/classifier.md."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import log_expit

from curtains_hep.config.base import Options
from curtains_hep.events import Array, Arrays
from curtains_hep.models.classifiers.kernel.boxes import find_boxes
from curtains_hep.models.classifiers.kernel.candidates import put_forward
from curtains_hep.models.classifiers.kernel.forms import log_ratio, marginal_quantiles
from curtains_hep.models.classifiers.kernel.likelihood import Kernel
from curtains_hep.models.classifiers.kernel.points import Points
from curtains_hep.models.classifiers.kernel.search import excesses, fit_boxes, free_forms
from curtains_hep.models.contract import Candidate, Classifier, Sample

__all__ = ["KernelOptions", "KernelScan"]

# The promise that the best kernel of a sample without signal seldom reaches. A kernel's weight in the score
# falls by a factor e for each `_DOUBT` that it stays below that.
_CHANCE, _DOUBT = 8.0, 1.5
# The folds are several, and no discovery rests on them alone. Each has this share of the beam and the seeds.
_FOLD_BEAM, _FOLD_SEEDS = 1 / 5, 1 / 6
# At least this share of the seeds is fitted a second time.
_REFITTED = 1 / 4


class KernelOptions(Options):
    beam: Annotated[int, Field(ge=1, le=100_000)] = 500
    """How many excesses in two features are followed into further ones. A fold follows a fifth as many."""
    seeds: Annotated[int, Field(ge=1, le=1000)] = 96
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
        kernels = excesses(kernels, points)[: self.options.kernels]
        weights = log_expit([(kernel.promise - _CHANCE) / _DOUBT for kernel in kernels])
        self.forms = np.stack([points.axes.form(kernel.profiles, kernel.height) for kernel in kernels])
        if credible := [number for number, kernel in enumerate(kernels) if kernel.evidence > 0]:
            self.forms[credible] = free_forms(points, [kernels[number] for number in credible])
        self.forms[:, -1, -1] += weights

    def candidates(self, data: Sample, template: Sample) -> Sequence[Candidate]:
        """The kernels that might reach 3σ, alone and summed, the most promising first."""
        quantiles = marginal_quantiles(template.features)
        points, kernels = self._search(Points.build(data, template, quantiles, use_mass=False), 1, 1)
        return put_forward(kernels, points, quantiles)

    def score(self, features: Array) -> Array:
        """The logarithm of the expected ratio of signal to background."""
        return log_ratio(self.forms, self.quantiles, features)

    def state(self) -> Arrays:
        return {"quantiles": self.quantiles, "forms": self.forms}

    def load_state(self, state: Arrays) -> None:
        self.quantiles, self.forms = state["quantiles"], state["forms"]

    def _search(self, points: Points, beam_share: float, seed_share: float) -> tuple[Points, list[Kernel]]:
        beam, seeds = self.options.beam * beam_share, self.options.seeds * seed_share
        points, boxes = find_boxes(points, max(1, round(beam)), max(1, round(seeds)), self.context.device)
        return points, fit_boxes(points, boxes, max(self.options.kernels, round(seeds * _REFITTED)))
