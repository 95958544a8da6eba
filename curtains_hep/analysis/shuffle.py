"""Pseudo-data without a resonance in the features, made from events that may hold one.

Each feature's smooth drift with the mass is removed, whole rows of features are dealt out again among the
masses, and the drift is put back. A signal's events are thereby spread over the spectrum, where they are
background like any other. No label is needed. The masses stay as they are, with any peak among them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from curtains_hep.analysis.smoothing import Smoothing
from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.stats.morph import Morph
from curtains_hep.stats.span import usable_span
from curtains_hep.windows import Band, Window

__all__ = ["Shuffler"]

# With fewer visible events than this, copies of them would be too coarse a background.
_FEWEST_DONORS = 1000
# A donor that is used again is moved by this many standard deviations, so that no two events are alike.
_JITTER = 0.05


class Shuffler:
    """Deals out again the features of the events that inform ``windows``. The others stay as they are.

    Blinded events, whose features are NaN, get those of the nearest visible ones, which are then used more
    than once.
    """

    def __init__(self, events: Events, windows: Sequence[Window]) -> None:
        first, last = windows[0], windows[-1]
        low = min(usable_span(events.mass, events.weights, first).low, first.ob1.low)
        band = Band(low, max(last.span.high, last.ob2.high))
        events = replace(events, labels=np.zeros(len(events)))
        inside, visible = band.contains(events.mass), ~np.isnan(events.features[:, 0])
        self._dealt, self._kept, donors = events[inside], events[~inside & visible], events[inside & visible]
        # One quadratic for each window's span follows the background's drift, but not a bump.
        degree, pieces = 2, max(1, round(band.width / windows[len(windows) // 2].span.width))
        if 2 * len(donors) <= len(self._dealt):
            distance = np.where(visible, np.abs(events.mass - band.centre), np.inf)
            donors = events[np.argsort(distance)[: min(len(self._dealt) // 2, visible.sum())]]
            if len(donors) < min(_FEWEST_DONORS, len(self._dealt) // 2):
                raise InputError(
                    f"Only {len(donors):,} events are not blinded, which is too few for pseudo-data. "
                    "Leave more of the spectrum open, or use simulated events."
                )
            # Only a straight line can be trusted across so wide a gap.
            degree, pieces = 1, 1
        self._smoothing = Smoothing.fit(donors)
        donors = self._smoothing.apply(donors)
        self._morph = Morph.fit(donors.features, donors.mass, donors.weights, degree, pieces)
        self._scores = self._morph.to_normal(donors.features, donors.mass)

    def draw(self, seed: int) -> Events:
        """The same masses, weights and ids with other features, all labelled as background."""
        rng, count = np.random.default_rng(seed), len(self._dealt)
        scores = self._scores[np.resize(rng.permutation(len(self._scores)), count)]
        again = scores[len(self._scores) :]
        again += _JITTER * rng.standard_normal(again.shape, np.float32)
        features = self._morph.from_normal(scores[rng.permutation(count)], self._dealt.mass)
        return Events.concatenate([self._smoothing.undo(replace(self._dealt, features=features)), self._kept])
