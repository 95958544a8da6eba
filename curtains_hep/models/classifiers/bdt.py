"""`bdt`: an ensemble of boosted trees."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.special import logit

from curtains_hep.config.base import Options
from curtains_hep.deferred import Deferred
from curtains_hep.events import Array, Arrays
from curtains_hep.models.contract import Classifier, Sample
from curtains_hep.models.weights import positive_weights
from curtains_hep.stats.forest import Forest

lightgbm = Deferred("lightgbm")

__all__ = ["BoostedTrees", "Pairs", "TrainingSet", "TreeOptions"]

Pairs = Annotated[int, Field(ge=1, le=50)]


class TreeOptions(Options):
    pairs: Pairs = 3
    """The ensemble's pairs of models. The two of a pair train on opposite random halves of the events."""
    trees: Annotated[int, Field(ge=1, le=5000)] = 11
    """The trees in each model."""
    leaves: Annotated[int, Field(ge=2, le=1024)] = 32
    """The most leaves of a tree."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.35
    """The share of each tree's correction that is applied."""
    leaf_events: Annotated[float, Field(gt=0)] = 10
    """About the fewest data events in a leaf."""
    shrinkage: Annotated[float, Field(ge=0)] = 20
    """A leaf with this many data events keeps half of its value."""
    template_ratio: Annotated[float, Field(gt=0)] = 3
    """A larger template is thinned to this multiple of the data."""
    most_events: Annotated[int, Field(ge=100)] = 2_000_000
    """Each class is thinned to this many events for training, which then takes about half a gigabyte."""


@dataclass(frozen=True)
class TrainingSet:
    """The data's rows, then the template's, with weights that count independent events."""

    features: Array
    is_data: Array
    weights: Array
    groups: Array

    @classmethod
    def of(cls, data: Sample, template: Sample) -> TrainingSet:
        return cls(
            np.concatenate([data.features, template.features]),
            np.arange(len(data) + len(template)) < len(data),
            np.concatenate(
                [positive_weights(part.features, part.counting_weights()) for part in (data, template)]
            ),
            np.concatenate([data.groups, template.groups + data.groups.max() + 1]),
        )

    @property
    def data_share(self) -> float:
        return float(np.average(self.is_data, weights=self.weights))


@dataclass(frozen=True)
class _StoredText:
    """The models of a run folder of format 1, which kept LightGBM's text.

    LightGBM must score them: the folder's cuts equal some of its scores exactly, and a ``Forest`` rounds.
    """

    boosters: list[Any]

    def __call__(self, features: Array) -> Array:
        return np.mean(
            [one.predict(features, raw_score=True, num_threads=1) for one in self.boosters], axis=0
        )


class BoostedTrees(Classifier):
    """Boosted trees (LightGBM) on random halves of the events, averaged."""

    Options = TreeOptions
    references = ("arXiv:2309.13111",)

    forest: Any

    def describe(self) -> str:
        return (
            f"The mean of {2 * self.options.pairs} models of {self.options.trees} boosted trees (LightGBM), "
            "each trained on a random half of the events."
        )

    def fit(self, data: Sample, template: Sample) -> None:
        self.boost(self.training_set(data, template))

    def training_set(self, data: Sample, template: Sample) -> TrainingSet:
        """Both classes, thinned. A template of more than a few times the data adds only time."""
        rng, most = np.random.default_rng(self.seed), self.options.most_events

        def thinned(sample: Sample, size: float) -> Sample:
            return sample if len(sample) <= size else sample[rng.random(len(sample)) < size / len(sample)]

        return TrainingSet.of(
            thinned(data, most), thinned(template, min(most, self.options.template_ratio * len(data)))
        )

    def boost(self, events: TrainingSet, known: Array | float = 0.0) -> list[Array]:
        """Learn what a ``known`` log-ratio of data to template leaves unexplained.

        Returns the mask of the rows that each of the new ``members`` trained on.
        """
        parameters = self._parameters(events.data_share)
        start = logit(events.data_share) + np.broadcast_to(known, events.weights.shape)
        everything = lightgbm.Dataset(
            events.features, events.is_data, weight=events.weights, init_score=start, params=parameters
        )
        rng = np.random.default_rng([self.seed, 1])
        splits = [rng.random(events.groups.max() + 1)[events.groups] < 0.5 for _ in range(self.options.pairs)]
        halves = [half for split in splits for half in (split, ~split)]

        def trained(half: Array) -> Forest:
            subset = everything.subset(np.flatnonzero(half).tolist())
            booster = lightgbm.train(parameters, subset, self.options.trees, keep_training_booster=True)
            return Forest.from_lightgbm(booster.model_to_string())

        self.members = [trained(half) for half in halves]
        self.forest = Forest.sum(self.members, 1 / len(halves))
        return halves

    def score(self, features: Array) -> Array:
        """The logarithm of the ratio of data to template."""
        return self.forest(features)

    def state(self) -> Arrays:
        return self.forest.state()

    def load_state(self, state: Arrays) -> None:
        if "values" in state:
            self.forest = Forest.from_state(state)
        else:
            self.forest = _StoredText(
                [lightgbm.Booster(model_str=text.tobytes().decode()) for text in state.values()]
            )

    def _parameters(self, data_share: float) -> dict[str, Any]:
        # What one data event, with its share of the template, adds to a leaf's Hessian.
        per_event = 1 - data_share
        return {
            "objective": "binary",
            "learning_rate": self.options.learning_rate,
            "num_leaves": self.options.leaves,
            "min_data_in_leaf": 1,
            "min_sum_hessian_in_leaf": self.options.leaf_events * per_event,
            "lambda_l2": self.options.shrinkage * per_event,
            "max_bin": 63,
            "bin_construct_sample_cnt": 20_000,
            "feature_pre_filter": False,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
            "seed": self.seed,
        }
