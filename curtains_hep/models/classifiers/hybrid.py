"""`hybrid`: the kernel scan for a signal of simple shape, and boosted trees for whatever it leaves."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from curtains_hep.events import FEWEST_EVENTS, Array, Arrays
from curtains_hep.models.classifiers.bdt import BoostedTrees, Pairs, TreeOptions
from curtains_hep.models.classifiers.kernel import KernelOptions, KernelScan
from curtains_hep.models.contract import Candidate, Classifier, Sample
from curtains_hep.models.contract.state import nest, unnest

__all__ = ["Hybrid", "HybridOptions"]

_DOUBT = 1.5
"""Up to this significance on held-out events, the trees are taken to have learnt noise."""

# Mostly the kernels leave nothing. So a scout with a third of the work goes first, and the trees are trained
# only if it reaches this significance, which chance gives about one time in seven.
_SCOUT = {"pairs": 1, "trees": 8, "leaves": 24, "learning_rate": 0.4, "template_ratio": 1}
_SCOUT_SIGNIFICANCE = 1.2


class HybridOptions(KernelOptions, TreeOptions):
    pairs: Pairs = 1
    """The ensemble's pairs of models. The two of a pair train on opposite random halves of the events."""


class Hybrid(Classifier):
    """The kernel scan, plus boosted trees as far as events that they did not train on bear them out."""

    Options = HybridOptions
    needs = KernelScan.needs

    trust: float
    """The factor on the trees' scores, from 0 to 1. At 0 the trees are neither used nor stored."""

    @cached_property
    def kernels(self) -> KernelScan:
        return KernelScan(self.options, seed=self.seed, context=self.context)

    @cached_property
    def trees(self) -> BoostedTrees:
        return BoostedTrees(self.options, seed=self.seed, context=self.context)

    def describe(self) -> str:
        return f"{self.kernels.describe()[:-1]}, plus boosted trees where held-out events bear them out."

    def fit(self, data: Sample, template: Sample) -> None:
        self.kernels.fit(data, template)
        scout = BoostedTrees(self.options.model_copy(update=_SCOUT), seed=self.seed, context=self.context)
        self.trust = 0.0
        if min(len(data), len(template)) < FEWEST_EVENTS:
            return
        if self._boost(scout, data, template)[0] > _SCOUT_SIGNIFICANCE:
            significance, factor = self._boost(self.trees, data, template)
            if significance > _DOUBT:
                self.trust = min(1.0, factor) * (1 - (_DOUBT / significance) ** 2)

    def candidates(self, data: Sample, template: Sample) -> Sequence[Candidate]:
        return self.kernels.candidates(data, template)

    def score(self, features: Array) -> Array:
        """The logarithm of the ratio of data to template."""
        ratio = self._kernel_ratio(features)
        return ratio + self.trust * self.trees.score(features) if self.trust else ratio

    def state(self) -> Arrays:
        trees = self.trees.state() if self.trust else {}
        return nest("kernels", self.kernels.state()) | nest("trees", trees) | {"trust": np.array(self.trust)}

    def load_state(self, state: Arrays) -> None:
        self.kernels.load_state(unnest("kernels", state))
        self.trust = float(state["trust"])
        if self.trust:
            self.trees.load_state(unnest("trees", state))

    def _kernel_ratio(self, features: Array) -> Array:
        return np.logaddexp(0, self.kernels.score(features).astype(np.float64))

    def _boost(self, trees: BoostedTrees, data: Sample, template: Sample) -> tuple[float, float]:
        """Train trees on what the kernels leave, and judge them by the events that they did not train on.

        Returns their significance there, and the factor on their scores that explains those events best.
        """
        events = trees.training_set(data, template)
        known = self._kernel_ratio(events.features)
        held_out = np.zeros(len(known))
        halves = trees.boost(events, known)
        for member, half in zip(trees.members, halves, strict=True):
            rows = np.flatnonzero(~half)
            held_out[rows] += member(events.features.take(rows, axis=0)) / trees.options.pairs
        residuals = events.is_data - expit(logit(events.data_share) + known)
        pulls = events.weights * residuals * (held_out - np.average(held_out, weights=events.weights))
        slope, variance = float(pulls.sum()), float(pulls @ pulls)
        return (slope / variance**0.5, slope / variance) if variance else (0.0, 0.0)
