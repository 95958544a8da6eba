"""Whether prepared features still resolve the mass, measured by searching bands beside the window.

Where features resolve the mass, a classifier can sculpt a peak at any mass, so several bands show one. A
resonance shows in one band alone, and so cannot set this off, however strong it is.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import lazy_loader
import numpy as np

from curtains_hep.analysis.preparation import Preparation
from curtains_hep.config.statistics import StatisticsOptions
from curtains_hep.events import FEWEST_EVENTS, Array, Events
from curtains_hep.results.scan import Check
from curtains_hep.seeds import event_draws
from curtains_hep.stats.binning import MassBins, Scored
from curtains_hep.stats.closure import TREES
from curtains_hep.stats.shapes import contest
from curtains_hep.stats.significance import best_of, calibrate_folds
from curtains_hep.stats.weighting import ScoreTest, ranked_tails
from curtains_hep.windows import Band, Window

lightgbm = lazy_loader.load("lightgbm")

__all__ = ["Placebo"]

# The bands' distances from the window, in its widths. Each needs a neighbour within the span on both sides.
_PLACES = (-1, 1, -2, 2)
_BLURS = np.array([0.25, 0.5, 0.75, 1.0, 1.5, 2.5, 5.0])
_MOST_ROUNDS = 6
_ROUNDS_OF_TREES = 25
_MOST_TRAINED = 60_000
# The two halves' classifiers agree about this well when there is something to find.
_AGREEMENT = 0.5
# A rival shape must be better than a peak by this much χ² to clear a band.
_CLEAR_LEAD = 4.0


@dataclass(frozen=True)
class Placebo:
    """The bands beside one window.

    Attributes:
        events: all those of the span.
        features: what the classifier is shown of them, before it is prepared.
    """

    events: Events
    features: Array
    window: Window
    span: Band
    model: StatisticsOptions

    def enforce(self, preparation: Preparation) -> tuple[Preparation, Check]:
        """Blur the features that sculpt peaks in the bands, a step at a time, until they no longer do."""
        for rounds in range(_MOST_ROUNDS + 1):
            peaks, blame = self._peaks(preparation.scores(self.features, self.events))
            if len(peaks) < 2 or rounds == _MOST_ROUNDS:
                break
            # Those that the trees used at least half as much as the one that they used most.
            guilty = blame >= blame.max() / 2
            steps = np.searchsorted(_BLURS, preparation.blur + 0.1).clip(max=len(_BLURS) - 1)
            preparation = preparation.with_blur(np.where(guilty, _BLURS[steps], preparation.blur))
        if len(peaks) >= 2:
            answer = (
                f"No: the features sculpt peaks at {peaks[0]} and {peaks[1]} too, however they are blurred."
            )
        elif rounds:
            answer = "Yes, once the features that sculpted peaks in the bands beside it were blurred."
        else:
            answer = "Yes: a search of the bands beside it does not find peaks in them as well."
        return preparation, Check(
            question="Is it absent at other masses?", passed=len(peaks) < 2, answer=answer
        )

    def _peaks(self, scores: Array) -> tuple[list[Band], Array]:
        """The bands that show a peak, and each feature's part in that. It stops when the outcome is sure."""
        peaks: list[Band] = []
        blame, bands = np.zeros(scores.shape[1]), list(self._bands())
        for number, band in enumerate(bands):
            if len(peaks) == 2 or len(peaks) + len(bands) - number < 2:
                break
            if (gains := self._search(band, scores)) is not None:
                peaks.append(band)
                blame += gains / gains.sum()
        return peaks, blame

    def _bands(self) -> Iterator[Band]:
        sr, mass = self.window.sr, self.events.mass
        for place in _PLACES:
            parts = [sr.shifted((place + step) * sr.width) for step in (-1, 0, 1)]
            if all(part.contains(mass).sum() >= FEWEST_EVENTS for part in parts):
                yield parts[1]

    def _search(self, band: Band, scores: Array) -> Array | None:
        """If small trees can make a peak in ``band``, how much each feature helped them."""
        window = replace(self.window, sr=band, reach=min(self.window.reach, 2 * band.width))
        span = Band(max(self.span.low, window.span.low), min(self.span.high, window.span.high))
        rows = np.flatnonzero(span.contains(self.events.mass))
        events, scores = self.events[rows], scores[rows]
        draws = event_draws(events, "placebo")
        side = np.floor((events.mass - band.low) / band.width)
        tails, gains = np.ones(len(events)), np.zeros(scores.shape[1])
        for half in (draws < 0.5, draws >= 0.5):
            # The two neighbours weigh the same, so that a steady drift cancels between them.
            parts = [np.flatnonzero(~half & (side == step)) for step in (-1, 0, 1)]
            parts = [part[:: 1 + len(part) // _MOST_TRAINED] for part in parts]
            sizes = [np.abs(events.weights[part]) for part in parts]
            weights = [
                size * (share * len(parts[1]) / size.sum())
                for size, share in zip(sizes, (0.5, 1, 0.5), strict=True)
            ]
            taken = np.concatenate(parts)
            training = lightgbm.Dataset(scores[taken], side[taken] == 0, weight=np.concatenate(weights))
            trees = lightgbm.train(TREES, training, _ROUNDS_OF_TREES)
            tails[half] = ranked_tails(
                trees.predict(scores[half], raw_score=True, num_threads=1), draws[half]
            )
            gains += trees.feature_importance("gain")

        test = ScoreTest(MassBins.across(window, span), float((side == 0).sum()), self.model)
        scored = Scored(events.mass, events.weights, tails)
        z = best_of(
            np.array([calibrate_folds(z, _AGREEMENT) for z in test.by_rank(scored)]), test.correlations
        )
        if z < self.model.placebo_limit or not gains.any():
            return None
        # A turn-on is no reason to blur: the window's own excess is tested against that shape.
        lead = contest(test.best_cut(scored)[2], self.model.fraction_priors).leads["edge"]
        return gains if lead > -_CLEAR_LEAD else None
