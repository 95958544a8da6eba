"""The label-free step that takes the mass out of the features, so that one cut can serve at every mass."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from curtains_hep.events import Array, Arrays, Events
from curtains_hep.models.contract.state import nest, unnest
from curtains_hep.seeds import event_draws
from curtains_hep.stats.morph import Morph
from curtains_hep.windows import Band, Window

__all__ = ["Decorrelation"]

_DEGREE = 3
_HARMLESS_DRIFT = 0.2
_BLUR_PER_DRIFT = 1.2
_MOST_BLUR = 0.5


@dataclass(frozen=True)
class Decorrelation:
    """Normal scores at each event's own mass, blurred where a feature drifts fast.

    A narrow structure at a fixed value of a drifting feature, such as ΔR = π, slides through the scores as
    the mass rises, and a narrow cut would see it pass by as a bump. The blur hides it.

    Attributes:
        blur: ``(d,)`` the width of the noise that is added to each score.
    """

    morph: Morph
    blur: Array

    @classmethod
    def fit(cls, events: Events, window: Window, span: Band) -> Decorrelation:
        morph = Morph.fit(events.features, events.mass, events.weights, _DEGREE)
        scores = np.repeat(np.linspace(-1.5, 1.5, 7)[:, None], len(events.names), axis=1)
        low, high = max(span.low, window.ob1.low), min(span.high, window.ob2.high)
        moved = morph.to_normal(morph.from_normal(scores, np.full(7, low)), np.full(7, high))
        # The median ignores levels that leave a bounded feature's range altogether.
        drift = np.median(np.abs(moved - scores), axis=0) * window.reach / (high - low)
        return cls(morph, np.clip(_BLUR_PER_DRIFT * (drift - _HARMLESS_DRIFT), 0, _MOST_BLUR))

    @classmethod
    def from_state(cls, state: Arrays) -> Decorrelation:
        return cls(Morph.from_state(unnest("morph", state)), state["blur"])

    def state(self) -> Arrays:
        return nest("morph", self.morph.state()) | {"blur": self.blur}

    def scores(self, events: Events, seed: int) -> Array:
        """``(n, d)`` standard normal scores. An event always gets the same ones."""
        scores = self.morph.to_normal(events.features, events.mass)
        for column in np.flatnonzero(self.blur):
            noise = self.blur[column] * ndtri(event_draws(events, seed, "blur", column))
            scores[:, column] = (scores[:, column] + noise) / np.hypot(1, self.blur[column])
        return scores
