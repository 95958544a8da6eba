"""The classifier contract: data and template in, scores out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from curtains_hep.events import Array
from curtains_hep.models.contract.base import Plugin

__all__ = ["Candidate", "Classifier", "Sample"]


@dataclass(frozen=True)
class Sample:
    """What a classifier is shown of the data, of the template, or of an extra sample.

    Attributes:
        features: ``(n, d)`` float32.
        weights: ``(n,)``, not balanced between the classes. Some may be negative.
        groups: ``(n,)`` small integers from 0 up. Rows that share one are copies of one event, so a
            validation split must keep them together.
        labels: ``(n,)`` truth of the data, only for a classifier that needs ``"truth"``.
        mass: ``(n,)``, only for a classifier that needs ``"mass"``.
        extra_samples: on the data alone, those that the classifier names. They cover the window's whole
            span, and their features are prepared as the data's are.
    """

    features: Array
    weights: Array
    groups: Array
    labels: Array | None = None
    mass: Array | None = None
    extra_samples: Mapping[str, Sample] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Array | slice) -> Sample:
        # Taking rows by number is several times faster than indexing or masking a table.
        rows = np.arange(len(self))[rows]
        labels, mass = (None if column is None else column[rows] for column in (self.labels, self.mass))
        features = self.features.take(rows, axis=0)
        return Sample(features, self.weights[rows], self.groups[rows], labels, mass, self.extra_samples)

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

    ``needs`` may hold:

    - ``"truth"`` and ``"mass"``, which fill those fields of each :class:`Sample`. They serve training only: a
      score never sees the mass, so a cut on it cannot sculpt a peak.
    - ``"latent"``, which replaces the features by the generator's latent coordinates.
    - ``"density"``, which adds the generator's log density as the last feature.

    The last two are prepared against sculpting like any other feature, so they arrive as normal scores.
    """

    possible_needs: ClassVar = ("truth", "mass", "latent", "density")

    @abstractmethod
    def fit(self, data: Sample, template: Sample) -> None:
        """Learn what the data have that the template lacks.

        Args:
            data: the signal region's events of the other folds.
            template: the template's events of the other folds.
        """

    @classmethod
    def fit_many(
        cls, classifiers: Sequence[Self], data: Sequence[Sample], templates: Sequence[Sample]
    ) -> None:
        """Fit several folds. Override it to train them as one stack.

        Args:
            classifiers: one for each fold, with equal options and context.
            data: each fold's data.
            templates: each fold's template.
        """
        for classifier, fold_data, template in zip(classifiers, data, templates, strict=True):
            classifier.fit(fold_data, template)

    def candidates(self, data: Sample, template: Sample) -> Sequence[Candidate]:
        """The few members of a fixed family that best describe an excess in all of a window's events.

        They are tested on the same events, and pay their ``log_trials``. That needs no folds, so it loses no
        events to training. By default there are none. The classifier need not have been fitted.

        Args:
            data: all of the signal region's events.
            template: the whole template.
        """
        return ()

    @abstractmethod
    def score(self, features: Array) -> Array:
        """``(n,)`` finite scores, higher for more anomalous events. Only their order matters.

        Args:
            features: ``(n, d)``, prepared as those of :meth:`fit` were.
        """
