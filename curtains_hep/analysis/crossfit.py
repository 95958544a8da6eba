"""Training one classifier per fold, and scoring every event with the one that never saw it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from curtains_hep.analysis.selector import FoldSelector
from curtains_hep.errors import InputError
from curtains_hep.events import Array, Events, Template
from curtains_hep.models.contract import Classifier, Sample
from curtains_hep.seeds import assign_folds, event_draws
from curtains_hep.stats.binning import Scored

__all__ = ["CrossFit", "Folded"]


@dataclass(frozen=True)
class Folded:
    """Events as a classifier meets them.

    Attributes:
        features: ``(n, d)`` what it is shown of them.
        folds: ``(n,)``.
        draws: ``(n,)`` uniform numbers that split ties between scores.
    """

    events: Events
    features: Array
    folds: Array
    draws: Array

    @classmethod
    def of(cls, events: Events, features: Array, folds: int | Array, seed: int) -> Folded:
        """``folds`` is their number or, for a template, each event's."""
        assigned = assign_folds(events, folds, seed) if isinstance(folds, int) else folds
        return cls(events, features, assigned, event_draws(events, seed, "ties"))

    def training_sets(self, folds: int, needs: frozenset[str]) -> list[Sample]:
        """For each fold, the events of the others, with only what the classifier declares it needs."""
        sources = self.events.source_ids if isinstance(self.events, Template) else None
        groups = (
            np.arange(len(self.events)) if sources is None else np.unique(sources, return_inverse=True)[1]
        )
        sample = Sample(
            self.features,
            self.events.weights,
            groups,
            self.events.labels if "truth" in needs else None,
            self.events.mass if "mass" in needs else None,
        )
        return [sample[self.folds != fold] for fold in range(folds)]

    def scored(self, tails: Array) -> Scored:
        return Scored(self.events.mass, self.events.weights, tails)


@dataclass(frozen=True)
class CrossFit:
    """One selector for each fold."""

    selectors: Sequence[FoldSelector]

    @classmethod
    def train(
        cls, name: str, classifiers: Sequence[Classifier], data: Folded, template: Folded
    ) -> tuple[CrossFit, Scored]:
        """Fit the classifiers, and set their thresholds on the template, which is returned scored."""
        kind, count = type(classifiers[0]), len(classifiers)
        if not np.bincount(template.folds, minlength=count).all():
            raise InputError(f"A template of {len(template.folds)} events is too small for {count} folds.")
        kind.fit_many(
            classifiers, data.training_sets(count, kind.needs), template.training_sets(count, kind.needs)
        )
        selectors, tails = [], np.empty(len(template.folds))
        for fold, classifier in enumerate(classifiers):
            rows = np.flatnonzero(template.folds == fold)
            selector, tails[rows] = FoldSelector.calibrate(
                name, classifier, template.features[rows], template.events.weights[rows], template.draws[rows]
            )
            selectors.append(selector)
        return cls(selectors), template.scored(tails)

    def score(self, events: Folded) -> Scored:
        return events.scored(self._tails(events.features, events.folds, events.draws))

    def agreements(self, template: Folded, scored: Scored, efficiencies: Sequence[float]) -> list[float]:
        """For each cut, the share of the template passing it that the other folds' classifiers pass too."""
        count = len(self.selectors)
        rows = np.flatnonzero(scored.tails < max(efficiencies))
        features, folds, draws = template.features[rows], template.folds[rows], template.draws[rows]
        # Fresh draws, or two classifiers that find nothing would split their ties alike.
        others = np.stack(
            [self._tails(features, (folds + step) % count, draws * 1021 % 1) for step in range(1, count)]
        )
        shares = []
        for efficiency in efficiencies:
            own = scored.tails[rows] < efficiency
            shares.append(float((others[:, own] < efficiency).mean()) if own.any() else 1.0)
        return shares

    def _tails(self, features: Array, folds: Array, draws: Array) -> Array:
        tails = np.empty(len(folds))
        for fold, selector in enumerate(self.selectors):
            rows = np.flatnonzero(folds == fold)
            tails[rows] = selector.tails(features[rows], draws[rows])
        return tails
