"""Ranks the features that have ties, spikes or gaps, which no smooth generator could follow."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from curtains_hep.events import FEWEST_EVENTS, Arrays, Events
from curtains_hep.seeds import event_draws
from curtains_hep.stats.ranks import Ranks

__all__ = ["Smoothing"]

Table = TypeVar("Table", bound=Events)

# Enough to see a tie or a spike of half a percent.
_MOST_ROWS = 30_000


@dataclass(frozen=True, eq=False)
class Smoothing:
    """Turns the rough features into normal scores, and leaves the others in their units.

    Attributes:
        names: the rough features.
        ranks: of those alone.
    """

    names: tuple[str, ...]
    ranks: Ranks

    @classmethod
    def fit(cls, outside: Events) -> Smoothing:
        """From the events outside a signal region."""
        if len(outside) < FEWEST_EVENTS:
            return cls((), Ranks(np.zeros(2), np.empty((0, 2))))
        sample = outside[:: 1 + len(outside) // _MOST_ROWS]
        rough = Ranks.fit(sample.features, sample.weights).rough(len(sample))
        names = tuple(name for name, chosen in zip(outside.names, rough, strict=True) if chosen)
        return cls(names, Ranks.fit(outside.features[:, rough], outside.weights))

    @classmethod
    def from_state(cls, state: Arrays) -> Smoothing:
        return cls(tuple(state["names"].tolist()), Ranks(state["levels"], state["quantiles"]))

    def state(self) -> Arrays:
        return {
            "names": np.array(self.names, str),
            "levels": self.ranks.levels,
            "quantiles": self.ranks.quantiles,
        }

    @property
    def tied(self) -> dict[str, float]:
        """For each rough feature, the fraction of its values that are tied."""
        return dict(zip(self.names, self.ranks.tied.tolist(), strict=True))

    def apply(self, events: Table) -> Table:
        """The events as the models are to meet them."""
        features = events.features.copy() if self.names else events.features
        for number, column in enumerate(map(events.names.index, self.names)):
            draws = partial(event_draws, events, "ties", column)
            features[:, column] = self.ranks.scores(number, features[:, column], draws)
        return replace(events, features=features)

    def undo(self, events: Table) -> Table:
        """The same events, or a template made from them, in the features' own units."""
        features = events.features.copy() if self.names else events.features
        for number, column in enumerate(map(events.names.index, self.names)):
            features[:, column] = self.ranks.values(number, features[:, column])
        return replace(events, features=features)
