"""What a classifier is shown of an event."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from curtains_hep.analysis.preparation import Preparation
from curtains_hep.analysis.templates import stored_generator
from curtains_hep.analysis.window import Models
from curtains_hep.events import Array, Events
from curtains_hep.models.contract import Context, Generator
from curtains_hep.models.contract.checks import checked_offer
from curtains_hep.runs.tasks import Record

__all__ = ["View", "classifier_view"]

Table = TypeVar("Table", bound=Events)


@dataclass(frozen=True)
class View:
    """Maps events to the same events with the columns that the classifier works on.

    Attributes:
        generator: the window's trained one, if it supplies any column.
        latent: whether its latent coordinates replace the features.
        density: whether its log density is added as the last column.
    """

    generator: Generator | None = None
    latent: bool = False
    density: bool = False

    def __call__(self, events: Table) -> Table:
        if self.generator is None:
            return events
        features, names = events.features, events.names
        if self.latent:
            features = checked_offer(self.generator, "latent", events)
            names = tuple(f"latent {name}" for name in names)
        if self.density:
            features = np.column_stack([features, checked_offer(self.generator, "density", events)])
            names = (*names, "log density")
        return replace(events, features=features, names=names)

    def prepared(
        self, events: Events, preparation: Preparation | None, as_scores: bool, frozen: bool = False
    ) -> Array:
        """Those columns as :meth:`Preparation.shown` gives them. An idealised template has no preparation."""
        features = self(events).features
        return preparation.shown(features, events, as_scores, frozen) if preparation else features


def classifier_view(models: Models, template: Record, context: Context) -> View:
    """The view of a window's classifier, given the record of its template step."""
    needs = models.classifier.needs
    latent, density = models.generator.classify_latent or "latent" in needs, "density" in needs
    return View(stored_generator(models, template, context), latent, density) if latent or density else View()
