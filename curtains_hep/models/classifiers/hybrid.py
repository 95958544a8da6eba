"""`hybrid`: the kernel scan for a compact signal, and boosted trees for whatever it leaves."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from curtains_hep.events import Array, Arrays
from curtains_hep.models.classifiers.bdt import BoostedTrees, Pairs, TrainingSet, TreeOptions
from curtains_hep.models.classifiers.kernel import KernelOptions, KernelScan
from curtains_hep.models.contract import Classifier, Sample
from curtains_hep.models.contract.state import nest, unnest

__all__ = ["Hybrid", "HybridOptions"]

_DOUBT = 1.5
"""Up to this significance on held-out events, the trees are taken to have learnt noise."""


class HybridOptions(KernelOptions, TreeOptions):
    pairs: Pairs = 1
    """The ensemble's pairs of models. The two of a pair train on opposite random halves of the events."""


class Hybrid(Classifier):
    """The kernel scan, plus boosted trees as far as events that they did not train on bear them out."""

    Options = HybridOptions
    needs = KernelScan.needs
    on_gpu = False

    @cached_property
    def kernels(self) -> KernelScan:
        return KernelScan(self.options, seed=self.seed, context=self.context)

    @cached_property
    def trees(self) -> BoostedTrees:
        return BoostedTrees(self.options, seed=self.seed, context=self.context)

    def fit(self, data: Sample, template: Sample) -> None:
        self.kernels.fit(data, template)
        events = self.trees.training_set(data, template)
        known = self._kernel_ratio(events.features)
        held_out = np.zeros(len(known))
        for number, half in enumerate(self.trees.boost(events, known)):
            held_out[~half] += self.trees.member_score(number, events.features[~half]) / self.options.pairs
        self.trust = _trust(events, known, held_out)

    def score(self, features: Array) -> Array:
        """The logarithm of the ratio of data to template."""
        ratio = self._kernel_ratio(features)
        return ratio + self.trust * self.trees.score(features) if self.trust else ratio

    def state(self) -> Arrays:
        trees = self.trees.state() if self.trust else {}
        return nest("kernels", self.kernels.state()) | nest("trees", trees) | {"trust": np.array(self.trust)}

    def load_state(self, state: Arrays) -> None:
        self.kernels.load_state(unnest("kernels", state))
        self.trees.load_state(unnest("trees", state))
        self.trust = float(state["trust"])

    def _kernel_ratio(self, features: Array) -> Array:
        return np.logaddexp(0, self.kernels.score(features).astype(np.float64))


def _trust(events: TrainingSet, known: Array, held_out: Array) -> float:
    """The factor on the trees' scores that best explains held-out events, shrunk where it is doubtful."""
    residuals = events.is_data - expit(logit(events.data_share) + known)
    pulls = events.weights * residuals * (held_out - np.average(held_out, weights=events.weights))
    slope, variance = pulls.sum(), pulls @ pulls
    if slope <= _DOUBT * np.sqrt(variance):
        return 0.0
    return float(min(1.0, slope / variance) * (1 - _DOUBT**2 * variance / slope**2))
