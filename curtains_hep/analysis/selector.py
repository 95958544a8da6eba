"""A trained classifier, with the thresholds that turn its scores into cuts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from curtains_hep.errors import PluginError
from curtains_hep.events import Array, Arrays
from curtains_hep.models.contract import Classifier
from curtains_hep.models.contract.state import nest, unnest

__all__ = ["FoldSelector"]


@dataclass(frozen=True)
class FoldSelector:
    """One fold's classifier, and the scores of the template events that it did not train on.

    Attributes:
        name: the classifier's, for errors.
        scores: the distinct ones, rising.
        above: ``(len(scores) + 1,)`` the template's fraction at or above each, then 0.
        grain: one template event's fraction.
    """

    name: str
    classifier: Classifier
    scores: Array
    above: Array
    grain: float

    @classmethod
    def calibrate(
        cls, name: str, classifier: Classifier, features: Array, weights: Array, draws: Array
    ) -> tuple[FoldSelector, Array]:
        """The selector for a fitted classifier and held-out template events, and those events' tails."""
        scores = _checked_scores(name, classifier, features)
        distinct, rank = np.unique(scores, return_inverse=True)
        above = np.r_[np.cumsum(np.bincount(rank, weights)[::-1])[::-1], 0.0] / weights.sum()
        selector = cls(name, classifier, distinct, above, 1 / (len(scores) + 1))
        return selector, selector._tails(scores, draws)

    @classmethod
    def from_state(cls, name: str, classifier: Classifier, state: Arrays) -> FoldSelector:
        classifier.load_state(unnest("model", state))
        return cls(name, classifier, state["scores"], state["above"], float(state["grain"]))

    def state(self) -> Arrays:
        thresholds = {"scores": self.scores, "above": self.above, "grain": np.array(self.grain)}
        return nest("model", self.classifier.state()) | thresholds

    def tails(self, features: Array, draws: Array) -> Array:
        """For each event, the fraction of the template that scores higher.

        Ties are split by the events' uniform ``draws``, so that the fractions of events like the template's
        are exactly uniform, however coarse the scores.
        """
        return self._tails(_checked_scores(self.name, self.classifier, features), draws)

    def _tails(self, scores: Array, draws: Array) -> Array:
        place = np.searchsorted(self.scores, scores)
        tied = self.scores[np.minimum(place, len(self.scores) - 1)] == scores
        higher, at_least = self.above[place + tied], self.above[place]
        return (higher + draws * (at_least - higher)) * (1 - self.grain) + draws * self.grain


def _checked_scores(name: str, classifier: Classifier, features: Array) -> Array:
    if not len(features):
        return np.empty(0)
    scores = np.asarray(classifier.score(features))
    if scores.shape != (len(features),):
        raise PluginError(
            f"The classifier {name!r} returned scores of shape {scores.shape} for {len(features)} events."
        )
    if not np.isfinite(scores).all():
        raise PluginError(f"The classifier {name!r} returned NaN or infinite scores.")
    return scores
