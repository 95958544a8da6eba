"""Whether prepared features still resolve the mass, measured on the data, and the blur that stops them.

A resonance adds events in one place. Features that resolve the mass move events instead: what is in excess at
one mass is in excess elsewhere in the features at the next. Three fixed judges look for that, whatever the
classifier: a regression of the mass, boosted trees for a broad structure, and the kernel scan for a compact
one. None can be set off by one resonance, however strong.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from curtains_hep.analysis.preparation import Preparation
from curtains_hep.config.statistics import StatisticsOptions
from curtains_hep.events import FEWEST_EVENTS, Array, Events
from curtains_hep.models.classifiers.kernel import KernelOptions, KernelScan
from curtains_hep.models.contract import Sample
from curtains_hep.results.scan import Check
from curtains_hep.seeds import event_draws
from curtains_hep.stats.binning import MassBins, Scored
from curtains_hep.stats.shapes import survives_step
from curtains_hep.stats.significance import after_trials
from curtains_hep.stats.trees import held_out
from curtains_hep.stats.weighting import ScoreTest, ranked_tails
from curtains_hep.windows import Band, Window

__all__ = ["Placebo", "swapped"]

_BLURS = np.array([0.5, 1.0, 1.5, 2.5, 5.0, 20.0])
_MOST_ROUNDS = 8
_ONCE_SEEN = 0.6
# The judges see a sculpted excess with at least about its own significance. A third of that is harmless.
_HARMLESS = 1 / 3
# A feature is blurred if it bears this share of the blame of the one that bears most.
_GUILTY = 0.4
_ROUNDS_OF_TREES = 25
_MOST_TRAINED = 200_000
_REGRESSION = {"objective": "regression", "learning_rate": 0.25, "min_data_in_leaf": 30}
_FEWEST_REGRESSED, _MOST_REGRESSED = 200, 30_000
# The share of the events that is left once those which may be a signal are taken out.
_BULK = 0.75
# Sculpting leaves over two thirds of its significance in that bulk, and a signal under a third.
_BULK_SHARE = 0.5
# The placebo bands' distances from the window, in its widths.
_PLACES = (-1, 1, -2, 2)
_MOST_SWAPPED = 2000
# Sculpting is no rare signal, so a narrower search than the classifier's finds it.
_SCAN = KernelOptions(beam=175, seeds=48)


@dataclass(frozen=True)
class _Contrast:
    """A band and its two neighbours, weighted so that a steady drift cancels between them."""

    rows: Array
    inside: Array
    weights: Array

    @classmethod
    def of(cls, events: Events, band: Band) -> _Contrast | None:
        side = np.floor((events.mass - band.low) / band.width)
        parts = [np.flatnonzero(side == step) for step in (-1, 0, 1)]
        if min(map(len, parts)) < FEWEST_EVENTS or min(events.weights[part].sum() for part in parts) <= 0:
            return None
        parts = [part[:: 1 + len(part) // _MOST_TRAINED] for part in parts]
        below, middle, above = (np.average(events.mass[part], weights=events.weights[part]) for part in parts)
        shares = np.array([above - middle, above - below, middle - below]) / (above - below)
        weights = [
            events.weights[part] * (share * len(parts[1]) / events.weights[part].sum())
            for part, share in zip(parts, shares, strict=True)
        ]
        rows = np.concatenate(parts)
        return cls(rows, side[rows] == 0, np.concatenate(weights))

    def significance(self, scores: Array, kept: Array) -> float:
        """By how many standard errors the band's mean score exceeds its neighbours', among ``kept``."""
        scores, inside, weights = scores[kept], self.inside[kept], self.weights[kept]
        if inside.all() or not inside.any():
            return 0.0
        signs = np.where(inside, 1 / weights[inside].sum(), -1 / weights[~inside].sum())
        pulls = weights * signs * (scores - np.average(scores, weights=weights))
        return float(pulls.sum() / np.sqrt(pulls @ pulls)) if pulls.any() else 0.0


@dataclass(frozen=True)
class _Sculpting:
    """What a judge saw: its significance, and ``(d,)`` how much each feature is to blame."""

    z: float
    blame: Array


@dataclass(frozen=True)
class Placebo:
    """The judges of one window.

    Attributes:
        events: all those of the span.
        features: what the classifier is shown of them, before it is prepared.
    """

    events: Events
    features: Array
    window: Window
    span: Band
    model: StatisticsOptions

    def enforce(self, preparation: Preparation, excess_z: float) -> tuple[Preparation, float, Check]:
        """While the features resolve the mass, follow their drift closely and blur them step by step.

        Sculpting that is far weaker than the window's excess, of significance ``excess_z``, cannot have made
        it, and is left alone.

        Returns:
            The new preparation, the significance of the strongest sculpting that was seen, and the check.
        """
        strongest = 0.0
        for rounds in range(_MOST_ROUNDS + 1):
            scores = preparation.scores(self.features, self.events)
            # Features that were seen to resolve the mass must clear a higher bar.
            leniency, harmless = (_ONCE_SEEN, 0.0) if rounds else (1.0, _HARMLESS * excess_z)
            verdicts = (judge(scores) for judge in (partial(self._broad, leniency=leniency), self._compact))
            seen = next((verdict for verdict in verdicts if verdict and verdict.z > harmless), None)
            seen = seen or self._predictable(scores)
            if not seen or rounds == _MOST_ROUNDS:
                break
            strongest = max(strongest, seen.z)
            steps = np.searchsorted(_BLURS, preparation.blur + 0.2).clip(max=len(_BLURS) - 1)
            blur = np.where(seen.blame >= _GUILTY * seen.blame.max(), _BLURS[steps], 0)
            preparation = preparation.against_sculpting(blur, self.features, self.events, self.window)
        if seen:
            answer = "No: the features resolve the mass and sculpt excesses, however they are blurred."
        elif rounds:
            answer = "Yes, once the features that resolved the mass were blurred."
        else:
            answer = "Yes: the bands beside it show no comparable excess, and no matching deficit."
        return (
            preparation,
            strongest,
            Check(question="Is it absent at other masses?", passed=not seen, answer=answer),
        )

    @cached_property
    def _draws(self) -> Array:
        return event_draws(self.events, "placebo")

    def _predictable(self, scores: Array) -> _Sculpting | None:
        """Whether the features together drift fast, though none does alone: trees can then predict the mass.

        It pools all events outside the window, so it sees that in a sample too small for the other judges.
        """
        sr = self.window.sr
        rows = np.flatnonzero(~sr.contains(self.events.mass))
        rows = rows[:: 1 + len(rows) // _MOST_REGRESSED]
        scores, offsets = scores[rows], (self.events.mass[rows] - sr.centre) / sr.width
        if len(rows) < _FEWEST_REGRESSED:
            return None
        first = np.arange(len(rows)) % 2 == 0
        predict = held_out(scores, offsets, np.ones(len(rows)), first, _ROUNDS_OF_TREES, **_REGRESSION)

        def explained(scores: Array) -> float:
            return max(1 - np.var(offsets - predict(scores)) / np.var(offsets), 0.0)

        share = explained(scores)
        if share <= (1 - share) * np.var(offsets) * self.model.joint_drift**2:
            return None
        drops = [share - explained(swapped(scores, scores, column)) for column in range(scores.shape[1])]
        return _Sculpting(0.0, np.clip(drops, 0, None))

    def _broad(self, scores: Array, leniency: float) -> _Sculpting | None:
        """Whether trees tell the window from its neighbours even in the bulk of events."""
        if not (contrast := _Contrast.of(self.events, self.window.sr)):
            return None
        scores, first = scores[contrast.rows], self._draws[contrast.rows] < 0.5
        judge = held_out(scores, contrast.inside, contrast.weights, first, _ROUNDS_OF_TREES)
        verdicts = judge(scores)
        bulk = verdicts < np.quantile(verdicts, _BULK)
        whole, left = (contrast.significance(verdicts, kept) for kept in (np.ones_like(bulk), bulk))
        # Each half is scored by trees that learnt from the other, which can double the variance.
        if left < leniency * max(np.sqrt(2) * self.model.placebo_limit, _BULK_SHARE * whole):
            return None
        altered = (swapped(scores, scores, column) for column in range(scores.shape[1]))
        drops = [left - contrast.significance(judge(item), bulk) for item in altered]
        return _Sculpting(left, np.clip(drops, 0, None))

    def _compact(self, scores: Array) -> _Sculpting | None:
        """Whether the kernel scan finds an excess in two of the bands beside the window, and a peak in one.

        Turn-ons alone are no reason to blur, since the window's own excess is tested against those.
        """
        sr, excesses, peaks = self.window.sr, 0, list[_Sculpting]()
        for number, place in enumerate(_PLACES):
            if excesses + len(_PLACES) - number < 2:
                break
            found = list(self._excesses(scores, sr.shifted(place * sr.width)))
            excesses += bool(found)
            peaks += filter(None, found)
            if excesses >= 2 and peaks:
                return _Sculpting(
                    max(peak.z for peak in peaks), np.mean([peak.blame for peak in peaks], axis=0)
                )
        return None

    def _excesses(self, scores: Array, band: Band) -> Iterator[_Sculpting | None]:
        """Those of one band, up to its first peak. One that is a turn-on is ``None``."""
        if not (contrast := _Contrast.of(self.events, band)):
            return
        data, neighbours = (
            Sample(scores[contrast.rows[side]], contrast.weights[side], np.arange(side.sum()))
            for side in (contrast.inside, ~contrast.inside)
        )
        window = replace(self.window, sr=band)
        span = Band(max(self.span.low, window.span.low), min(self.span.high, window.span.high))
        test = ScoreTest(MassBins.across(window, span, self.model.fraction_priors), len(data), self.model)
        rows = np.flatnonzero(span.contains(self.events.mass))
        for candidate in KernelScan(_SCAN).candidates(data, neighbours)[:2]:
            log_ratios = candidate.log_ratio(scores[rows])
            tails = ranked_tails(log_ratios, self._draws[rows])
            scored = Scored(self.events.mass[rows], self.events.weights[rows], tails)
            z = after_trials(test.by_ratio(scored, log_ratios), candidate.log_trials)
            # Two bands must show one, so each needs less.
            if z < self.model.placebo_limit - 1:
                continue
            cut, _, background = test.best_cut(scored)
            if not survives_step(background)[0]:
                yield None
                continue
            selected, threshold = (
                scores[np.resize(rows[tails < cut], _MOST_SWAPPED)],
                log_ratios[tails < cut].min(),
            )
            altered = (swapped(selected, scores, column) for column in range(scores.shape[1]))
            yield _Sculpting(
                z, np.array([np.mean(candidate.log_ratio(item) < threshold) for item in altered])
            )
            return


def swapped(scores: Array, donors: Array, column: int) -> Array:
    """The scores, with one feature taken from random other events."""
    altered = scores.copy()
    altered[:, column] = np.random.default_rng(column).choice(donors[:, column], len(scores))
    return altered
