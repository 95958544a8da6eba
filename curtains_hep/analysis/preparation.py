"""The label-free step that keeps the features from resolving the mass, so that a cut serves at every mass.

It is fitted to events outside the signal region, so a signal there cannot change it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from curtains_hep.config.statistics import StatisticsOptions
from curtains_hep.events import Array, Arrays, Events
from curtains_hep.models.contract.state import nest, unnest
from curtains_hep.results.scan import FeatureTreatment
from curtains_hep.seeds import event_draws
from curtains_hep.stats.morph import Morph
from curtains_hep.stats.ranks import Ranks
from curtains_hep.windows import Window

__all__ = ["Preparation"]

# A cubic follows a drift over the span, and cannot follow a peak as narrow as the window.
_DEGREE = 3
# More noise than this is added only where placebo bands ask for it.
_MOST_FIRST_BLUR = 0.5
_DRIFT_LEVELS = (0.1, 0.5, 0.9)
_SLICES_PER_WINDOW = 8
_MOST_ROWS = 150_000


@dataclass(frozen=True, eq=False)
class Preparation:
    """Normal scores of the features' ranks.

    A feature is ranked among all events, so that a cut on it means the same at every mass, and a flag
    or a spike stays where it is. One that drifts fast would tell the mass that way, so it is ranked among
    events of the same mass. Its own structures, such as ΔR = π, then slide through the scores, and a blur
    hides them.

    Attributes:
        drift: ``(d,)`` how far each feature moves in one window's width, in standard deviations.
        moving: the columns that ``morph`` ranks at each mass.
        blur: ``(d,)`` the width of the noise that is added to each score.
        centre: the mass in the middle of the signal region.
        sculpting: the columns whose blur was raised because they resolved the mass.
    """

    ranks: Ranks
    drift: Array
    moving: Array
    morph: Morph | None
    blur: Array
    centre: float
    sculpting: frozenset[int] = frozenset()

    @classmethod
    def fit(cls, control: Events, window: Window, model: StatisticsOptions) -> Preparation:
        """``control`` holds the events of the window's span outside its signal region."""
        ranks = Ranks.fit(control.features, control.weights)
        sample = control[:: -(-len(control) // _MOST_ROWS)]
        scores = _ranked(ranks, sample.features, sample)
        drift = _drift(scores, (sample.mass - window.sr.centre) / window.sr.width)
        fast = drift > model.fast_drift
        morph = Morph.fit(scores[:, fast], sample.mass, sample.weights, _DEGREE) if fast.any() else None
        blur = np.minimum(model.blur_per_drift * drift, _MOST_FIRST_BLUR) * fast
        blur = np.maximum(blur, [model.least_blur.get(name, 0.0) for name in control.names])
        return cls(ranks, drift, np.flatnonzero(fast), morph, blur, window.sr.centre)

    @classmethod
    def from_state(cls, state: Arrays) -> Preparation:
        morph = unnest("morph", state)
        return cls(
            Ranks(state["levels"], state["quantiles"]),
            state["drift"],
            state["moving"],
            Morph.from_state(morph) if morph else None,
            state["blur"],
            float(state["centre"]),
        )

    def state(self) -> Arrays:
        arrays = {
            "drift": self.drift,
            "moving": self.moving,
            "blur": self.blur,
            "centre": np.array(self.centre),
        }
        ranks = {"levels": self.ranks.levels, "quantiles": self.ranks.quantiles}
        return arrays | ranks | nest("morph", self.morph.state() if self.morph else {})

    def against_sculpting(self, blur: Array, features: Array, events: Events, window: Window) -> Preparation:
        """With at least this ``(d,)`` much noise, for the features that were seen to resolve the mass.

        Those, and any that drift fast, are ranked by a morph that follows ``events`` however they drift. The
        others are left alone, since such a morph also follows a signal a little.
        """
        sculpting = self.sculpting.union(np.flatnonzero(blur).tolist())
        moving = np.union1d(self.moving, list(sculpting)).astype(int)
        scores = _ranked(self.ranks, features, events)[:, moving]
        morph = Morph.follow(scores, events.mass, events.weights, window.sr.width / _SLICES_PER_WINDOW)
        return replace(
            self, moving=moving, morph=morph, blur=np.maximum(self.blur, blur), sculpting=sculpting
        )

    def scores(self, features: Array, events: Events, frozen: bool = False) -> Array:
        """``(n, d)`` standard normal scores. An event always gets the same ones, whatever the run's seed.

        Args:
            features: what is to be prepared of ``events``.
            events: their masses, and what their random numbers are made from.
            frozen: add no noise, and treat every event as if it lay in the middle of the signal region. A
                cut on such scores is a plain cut on the features.
        """
        scores = _ranked(self.ranks, features, events)
        if self.morph:
            mass = np.full(len(events), self.centre) if frozen else events.mass
            scores[:, self.moving] = self.morph.to_normal(scores[:, self.moving], mass)
        for column in np.flatnonzero(self.blur * (not frozen)):
            noise = self.blur[column] * ndtri(event_draws(events, "blur", column))
            scores[:, column] = (scores[:, column] + noise) / np.hypot(1, self.blur[column])
        return scores

    def shown(self, features: Array, events: Events, as_scores: bool, frozen: bool = False) -> Array:
        """The scores or else the features that have those scores in the middle of the signal region."""
        scores = self.scores(features, events, frozen)
        if as_scores:
            return scores
        if self.morph:
            centres = np.full(len(scores), self.centre)
            scores[:, self.moving] = self.morph.from_normal(scores[:, self.moving], centres)
        for column in range(scores.shape[1]):
            scores[:, column] = self.ranks.values(column, scores[:, column])
        return scores

    def treatments(self, names: tuple[str, ...], ties: Mapping[str, float]) -> tuple[FeatureTreatment, ...]:
        """What was done to each feature. ``ties`` holds those that were broken before, by name."""
        treatments = []
        for column, name in enumerate(names):
            tied = ties.get(name, self.ranks.tied[column])
            moving, blur = column in self.moving, float(self.blur[column])
            steps = [f"ranked among {'events of the same mass' if moving else 'all events'}"]
            steps += [f"with {tied:.0%} of its values tied and put in random order"] * bool(tied >= 0.005)
            steps += [f"blurred by {blur:.2f}σ"] * bool(blur)
            steps += ["since it resolved the mass"] * (column in self.sculpting)
            treatments.append(
                FeatureTreatment(
                    name=name,
                    tied=tied,
                    drift=self.drift[column],
                    follows_mass=moving,
                    blur=blur,
                    sculpted=column in self.sculpting,
                    description=", ".join(steps),
                )
            )
        return tuple(treatments)


def _ranked(ranks: Ranks, features: Array, events: Events) -> Array:
    scores = np.empty(features.shape, np.float32)
    for column, values in enumerate(features.T):
        scores[:, column] = ranks.scores(column, values, partial(event_draws, events, "ties", column))
    return scores


def _drift(scores: Array, offsets: Array) -> Array:
    """The steepest slope among three quantiles of each feature, per window width.

    It is the median slope over all pairs of half-window slices (Theil and Sen), which neither a resonance
    in a side-band nor a single step can move far.
    """
    slices = np.floor(2 * offsets).astype(int)
    members = [rows for number in np.unique(slices) if len(rows := np.flatnonzero(slices == number)) >= 10]
    if len(members) < 2:
        return np.zeros(scores.shape[1])
    places = np.array([offsets[rows].mean() for rows in members])
    quantiles = np.stack([np.quantile(scores[rows[:10_000]], _DRIFT_LEVELS, axis=0) for rows in members])
    first, second = np.triu_indices(len(members), 1)
    slopes = (quantiles[second] - quantiles[first]) / (places[second] - places[first])[:, None, None]
    return np.abs(np.median(slopes, axis=0)).max(0)
