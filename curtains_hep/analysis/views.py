"""What a classifier asks to be shown of an event, before the features are prepared."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from curtains_hep.analysis.window import Models
from curtains_hep.events import Events
from curtains_hep.models.contract import Context
from curtains_hep.runs.tasks import Record

__all__ = ["View", "classifier_view"]

Table = TypeVar("Table", bound=Events)
View = Callable[[Table], Table]


def classifier_view(models: Models, template: Record, context: Context) -> View:
    """The map from events to the same events with the columns that the classifier works on."""
    return lambda events: events
