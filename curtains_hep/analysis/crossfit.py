"""Training one classifier per fold, and scoring every event with one that never saw it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import getattr_static

import numpy as np

from curtains_hep.errors import InputError, PluginError
from curtains_hep.events import Array, Arrays, Events, Template
from curtains_hep.lookup import blocks, places
from curtains_hep.models.contract import Classifier, Sample
from curtains_hep.models.contract.state import nest, unnest
from curtains_hep.seeds import assign_folds, event_draws
from curtains_hep.stats.binning import Scored

__all__ = ["MOST_TRAINED", "CrossFit", "FoldSelector", "Folded", "checked_scores"]

MOST_TRAINED = 2_000_000
"""A class of more events than this is thinned for training, which bounds a worker's memory."""

# Thresholds at this many efficiencies, evenly spaced in the logarithm, place any cut to about 1% of itself.
_THRESHOLDS = 1000
_SCORED_AT_ONCE = 1_000_000
# The agreement of the folds is then known to a few percent.
_MOST_COMPARED = 500


@dataclass(frozen=True)
class Folded:
    """Events as a classifier meets them.

    Attributes:
        features: ``(n, d)`` what it is shown of them.
        folds: ``(n,)``.
        draws: ``(n,)`` uniform numbers that split ties between scores.
        extra_samples: what a classifier asked for beside the data.
    """

    events: Events
    features: Array
    folds: Array
    draws: Array
    extra_samples: Mapping[str, Sample] = field(default_factory=dict)

    @classmethod
    def of(cls, events: Events, features: Array, folds: int | Array, seed: int) -> Folded:
        """``folds`` is their number or, for a template, each event's."""
        assigned = assign_folds(events, folds, seed) if isinstance(folds, int) else folds
        return cls(events, features, assigned, event_draws(events, seed, "ties"))

    def sample(self, needs: frozenset[str], rows: Array | None = None) -> Sample:
        """A training set of the events in the mask ``rows``, with only what the classifier ``needs``."""
        whole = Sample(
            self.features,
            self.events.weights,
            self._groups,
            self.events.labels if "truth" in needs else None,
            self.events.mass if "mass" in needs else None,
            self.extra_samples,
        )
        if len(whole) > MOST_TRAINED:
            thinned = self.draws < MOST_TRAINED / len(whole)
            rows = thinned if rows is None else rows & thinned
        return whole if rows is None else whole[np.flatnonzero(rows)]

    def scored(self, tails: Array) -> Scored:
        return Scored(self.events.mass, self.events.weights, tails)

    @cached_property
    def _groups(self) -> Array:
        sources = self.events.source_ids if isinstance(self.events, Template) else None
        return np.arange(len(self.events)) if sources is None else np.unique(sources, return_inverse=True)[1]


@dataclass(frozen=True)
class FoldSelector:
    """One classifier, with thresholds from the template events that it did not train on.

    Attributes:
        name: the classifier's, for errors.
        scores: the thresholds, rising.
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
        scores = checked_scores(name, classifier.score, features)
        distinct, rank = np.unique(scores, return_inverse=True)
        # Negative weights must not let a tighter cut keep more.
        rising = np.maximum.accumulate(np.cumsum(np.bincount(rank, weights)[::-1]).clip(0))
        rising /= max(rising[-1], 1e-300)
        grain = 1 / (len(scores) + 1)
        steps = np.searchsorted(rising, np.geomspace(grain, 1, _THRESHOLDS))
        # The score above each is kept too, so that a value which many events share keeps its own share.
        steps = np.unique(np.r_[steps, steps - 1, len(rising) - 1].clip(0, len(rising) - 1))[::-1]
        selector = cls(name, classifier, distinct[::-1][steps], np.r_[rising[steps], 0.0], grain)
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
        are uniform, however coarse the scores.
        """
        return self._tails(checked_scores(self.name, self.classifier.score, features), draws)

    def _tails(self, scores: Array, draws: Array) -> Array:
        place = places(self.scores, scores)
        tied = self.scores[np.minimum(place, len(self.scores) - 1)] == scores
        higher, at_least = self.above[place + tied], self.above[place]
        return (higher + draws * (at_least - higher)) * (1 - self.grain) + draws * self.grain


@dataclass(frozen=True)
class CrossFit:
    """One selector for each fold."""

    selectors: Sequence[FoldSelector]

    @classmethod
    def train(
        cls,
        name: str,
        classifiers: Sequence[Classifier],
        data: Folded,
        template: Folded,
        lessons: Array | None = None,
    ) -> tuple[CrossFit, Scored]:
        """Fit the classifiers, and set their thresholds on the template, which is returned scored.

        Args:
            name: the classifier's, for errors.
            classifiers: one for each of the first folds. Events of any later fold get a tail of 1.
            data: the signal region's.
            template: its background.
            lessons: ``(classifiers, folds)`` masks of the folds that each learns from; by default all others.
        """
        kind = type(classifiers[0])
        lessons = ~np.eye(len(classifiers), dtype=bool) if lessons is None else lessons
        if not np.bincount(template.folds, minlength=lessons.shape[1]).all():
            raise InputError(
                f"A template of {len(template.folds)} events is too small for {lessons.shape[1]} folds."
            )
        # Networks train faster together, but in a large window all folds' events take up to a gigabyte.
        stacks = getattr_static(kind, "fit_many") is not getattr_static(Classifier, "fit_many")
        together = stacks and len(data.folds) < MOST_TRAINED
        for group in np.array_split(np.arange(len(classifiers)), 1 if together else len(classifiers)):
            kind.fit_many(
                [classifiers[fold] for fold in group],
                *(
                    [side.sample(kind.needs, lessons[fold][side.folds]) for fold in group]
                    for side in (data, template)
                ),
            )
        selectors, tails = [], np.ones(len(template.folds))
        for fold, classifier in enumerate(classifiers):
            rows = np.flatnonzero(template.folds == fold)
            held_out = template.features.take(rows, axis=0), template.events.weights[rows]
            selector, tails[rows] = FoldSelector.calibrate(name, classifier, *held_out, template.draws[rows])
            selectors.append(selector)
        return cls(selectors), template.scored(tails)

    def score(self, events: Folded) -> Scored:
        return events.scored(self.tails(events.features, events.folds, events.draws))

    def tails(self, features: Array, folds: Array, draws: Array) -> Array:
        """Each event's tail, by its own fold's selector."""
        tails = np.ones(len(folds))
        for fold, selector in enumerate(self.selectors):
            rows = np.flatnonzero(folds == fold)
            tails[rows] = selector.tails(features.take(rows, axis=0), draws[rows])
        return tails

    def agreements(self, template: Folded, scored: Scored, efficiencies: Sequence[float]) -> list[float]:
        """For each cut, the share of the template passing it that the other folds' classifiers pass too."""
        count = len(self.selectors)
        passing = [np.flatnonzero(scored.tails < efficiency) for efficiency in efficiencies]
        passing = [rows[:: 1 + len(rows) // _MOST_COMPARED] for rows in passing]
        rows = np.tile(np.concatenate(passing), count - 1)
        steps = np.arange(1, count).repeat(len(rows) // (count - 1))
        # Fresh draws, or two classifiers that find nothing would split their ties alike.
        others = self.tails(
            template.features[rows], (template.folds[rows] + steps) % count, template.draws[rows] * 1021 % 1
        )
        parts = np.split(
            others.reshape(count - 1, -1), np.cumsum([len(rows) for rows in passing])[:-1], axis=1
        )
        return [
            float((part < cut).mean()) if part.size else 1.0
            for part, cut in zip(parts, efficiencies, strict=True)
        ]


def checked_scores(name: str, score: Callable[[Array], Array], features: Array) -> Array:
    """``score(features)``, in chunks, once it is known to be one finite number for each event."""
    parts = [np.empty(0)]
    for rows in blocks(len(features), _SCORED_AT_ONCE):
        chunk = features[rows]
        parts.append(np.asarray(score(chunk)))
        if parts[-1].shape != (len(chunk),):
            raise PluginError(
                f"The classifier {name!r} returned scores of shape {parts[-1].shape} for {len(chunk)} events."
            )
    if not np.isfinite(scores := np.concatenate(parts)).all():
        raise PluginError(f"The classifier {name!r} returned NaN or infinite scores.")
    return scores
