"""Pseudo-data without a resonance, made from events that may hold one.

Each feature's smooth drift with the mass is removed, whole rows of features are dealt out again among the
masses, and the drift is put back. A signal's events are thereby spread over the spectrum, where they are
background like any other. No event is used twice, since a copy in a side-band would hide a fluctuation in
the signal region, and no label is needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from curtains_hep.analysis.window import control_span
from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.stats.morph import Morph
from curtains_hep.windows import Band, Window

__all__ = ["Shuffler"]


class Shuffler:
    """Deals out again the features of the events that inform ``windows``. The others stay as they are.

    Blinded events, whose features are NaN, get those of visible ones, which are then used twice.
    """

    def __init__(self, events: Events, windows: Sequence[Window]) -> None:
        first, last = windows[0], windows[-1]
        band = Band(min(control_span(events, first).low, first.ob1.low), max(last.span.high, last.ob2.high))
        events = replace(events, labels=np.zeros(len(events)))
        inside, visible = band.contains(events.mass), ~np.isnan(events.features[:, 0])
        self._dealt, self._kept, donors = events[inside], events[~inside & visible], events[inside & visible]
        if 2 * len(donors) <= len(self._dealt):
            raise InputError(
                f"Half or more of the events at {band} GeV are blinded: too many for pseudo-data."
            )
        # One quadratic for each window's span follows the background's drift, but not a bump.
        pieces = max(1, round(band.width / first.span.width))
        self._morph = Morph.fit(donors.features, donors.mass, donors.weights, pieces=pieces)
        self._scores = self._morph.to_normal(donors.features, donors.mass)

    def draw(self, seed: int) -> Events:
        """The same masses, weights and ids with other features, all labelled as background."""
        rng = np.random.default_rng(seed)
        donors = rng.permutation(np.resize(rng.permutation(len(self._scores)), len(self._dealt)))
        features = self._morph.from_normal(self._scores[donors], self._dealt.mass)
        return Events.concatenate([replace(self._dealt, features=features), self._kept])
