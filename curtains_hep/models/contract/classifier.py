"""The classifier contract: data and template in, scores out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from curtains_hep.events import Array
from curtains_hep.models.contract.base import Plugin

__all__ = ["Candidate", "Classifier", "Sample"]


@dataclass(frozen=True)
class Sample:
    """One class of a training set.

    Attributes:
        features: ``(n, d)`` float32.
        weights: ``(n,)``, not balanced between the classes.
        groups: ``(n,)`` small integers from 0 up. Rows that share one are copies of one event, so a
            validation split must keep them together.
        labels: ``(n,)`` truth of the data, only for a classifier that needs ``"truth"``.
        mass: ``(n,)``, only for a classifier that needs ``"mass"``.
    """

    features: Array
    weights: Array
    groups: Array
    labels: Array | None = None
    mass: Array | None = None

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Array | slice) -> Sample:
        labels, mass = (None if column is None else column[rows] for column in (self.labels, self.mass))
        return Sample(self.features[rows], self.weights[rows], self.groups[rows], labels, mass)

    def counting_weights(self) -> Array:
        """The weights, scaled so that their sum is the number of independent events that they are worth."""
        per_group = np.bincount(self.groups, self.weights)
        return self.weights * (per_group.sum() / (per_group @ per_group))


@dataclass(frozen=True)
class Candidate:
    """One member of a countable family of signal models that was fixed before any data were seen.

    Attributes:
        log_ratio: from ``(n, d)`` features to the ``(n,)`` logarithm of signal over background density, up to
            a constant.
        log_trials: what picking it costs. ``exp(-log_trials)``, summed over the whole family, is at most 1.
    """

    log_ratio: Callable[[Array], Array]
    log_trials: float


class Classifier(Plugin):
    """Tells one fold's data from its template.

    ``needs`` may hold ``"truth"`` and ``"mass"``. Both serve training only: a score never sees the mass, so a
    cut on it cannot sculpt a peak.
    """

    @abstractmethod
    def fit(self, data: Sample, template: Sample) -> None:
        """Learn what the data have that the template lacks."""

    @classmethod
    def fit_many(
        cls, classifiers: Sequence[Self], data: Sequence[Sample], templates: Sequence[Sample]
    ) -> None:
        """Fit several folds, with equal options and context. Override to stack them."""
        for classifier, fold_data, template in zip(classifiers, data, templates, strict=True):
            classifier.fit(fold_data, template)

    def candidates(self, data: Sample, template: Sample) -> Sequence[Candidate]:
        """The few members of a fixed family that best describe an excess in all of a window's events.

        They are tested on the same events, and pay their ``log_trials``. That needs no folds, so it loses no
        events to training. By default there are none.
        """
        return ()

    @abstractmethod
    def score(self, features: Array) -> Array:
        """``(n,)`` finite scores, higher for more anomalous events. Only their order matters."""
