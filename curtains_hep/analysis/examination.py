"""The questions that a convenor would put to the classifier's excess."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from curtains_hep.analysis.classification import Classification, Selection
from curtains_hep.analysis.findings import Finding, examine_shape
from curtains_hep.analysis.placebo import swapped
from curtains_hep.events import Array
from curtains_hep.results.scan import Check
from curtains_hep.stats.background import Background
from curtains_hep.stats.binning import Counts
from curtains_hep.stats.shapes import survives_step
from curtains_hep.stats.significance import TRUSTED
from curtains_hep.stats.weighting import LOOSEST

__all__ = ["Examination", "Treatment", "examine"]

# The folds' selection is unbiased, so it is the one shown unless a candidate's is this much better.
_CANDIDATE_LEAD = 1.25
# The share of its significance that a peak must keep under a frozen cut. A true one keeps about all.
_FROZEN_SHARE = 0.5
# A turn-on never rises above its plateau, so next to none of its excess stands above both sides.
_ATOP_A_TURN_ON = 0.25
# A feature carries the excess if swapping it for another event's fails this share of the selected events.
_CARRIES = 0.3
_MOST_SWAPPED = 2000
# Cuts on one excess differ in size by up to about threefold.
_SAME_EVENTS = 0.3
# Mismeasurement ties a true resonance's features to its mass, but explains under a fifth of its variance.
_EXPLAINED, _BY_CHANCE = 0.35, 0.01
_EVENTS_PER_TERM, _MOST_TERMS = 4, 6
# Events that pass a cut between these multiples as loose look like the excess, but are mostly background.
_LOOKALIKES = (2, 6)
# No smooth drift makes them this much rarer within one and a half windows.
_FEWEST_LOOKALIKES = 0.2
# A cut is moved by these standard deviations of a feature, and peaks are sought so many windows away.
_MOVES, _MOST_MOVED = (-0.6, -0.3, 0.3, 0.6), 3
_OTHER_PLACES = (-2, -1.5, -1, 1, 1.5, 2)
# Among those 72 tests, chance reaches this one time in a hundred. Sculpting keeps over half of its own.
_MOVED_Z, _MOVED_SHARE = 3.5, 0.4


@dataclass(frozen=True)
class Treatment:
    """What the preparation did to a window's features.

    Attributes:
        names: those of the features.
        frozen: the features of all events without their treatment against the mass, if they had any.
        sculpting: the columns that were seen to resolve the mass.
        sculpted_z: the significance of what they sculpted before they were blurred.
        checks: those of the window as a whole.
    """

    names: Sequence[str]
    frozen: Array | None = None
    sculpting: frozenset[int] = frozenset()
    sculpted_z: float = 0.0
    checks: tuple[Check, ...] = ()


def examine(found: Classification, treatment: Treatment) -> tuple[Finding, Examination]:
    """The most significant selection that passes every check, or else the most significant one.

    Each has paid for its trials, so a flaw that one of them selects does not hide a signal in another.
    """
    examined: list[Examination] = []
    for selection in found.promising:
        if examined and examined[-1].finding.passed and selection is not found.by_folds:
            continue
        item = Examination(found, selection, treatment, tuple(examined))
        failed = [other.finding for other in examined if item.resembles(other) and not other.finding.passed]
        # The same events get a second hearing only if a contest of shapes was close, since that is noisy.
        if not failed or (len(failed) == 1 and failed[0].close):
            examined.append(item)
    best = next((item for item in examined if item.finding.passed), None)
    if best is None:
        return examined[0].finding, examined[0]
    folds = examined[-1] if examined[-1].selection is found.by_folds else None
    candidate_z = 0.0 if best is folds else best.selection.hint
    # The sequence learns what the folds do, so it counts only if they passed.
    if not (folds and folds.finding.passed):
        return best.finding, best
    z, best = found.proved(candidate_z), folds if best.cut[1] < _CANDIDATE_LEAD * folds.cut[1] else best
    return best.finding.model_copy(update={"z": z}), best


@dataclass(frozen=True)
class Examination:
    """The cross-examination of one selection, on the one cut that shows its excess best.

    Attributes:
        earlier: those of the window's more significant selections.
    """

    found: Classification
    selection: Selection
    treatment: Treatment
    earlier: tuple[Examination, ...]

    @cached_property
    def cut(self) -> tuple[float, float, Background]:
        """Its efficiency, its naive significance and its background."""
        return self.found.test.best_cut(self.selection.scored)

    @cached_property
    def passing(self) -> Array:
        """The numbers of the events that pass."""
        return np.flatnonzero(self.selection.scored.tails < self.cut[0])

    def resembles(self, other: Examination) -> bool:
        shared = np.isin(self.passing, other.passing).sum()
        return bool(shared > _SAME_EVENTS * max(len(self.passing), len(other.passing)))

    @cached_property
    def finding(self) -> Finding:
        found, (efficiency, _, background) = self.found, self.cut
        suspect = bool(self.treatment.sculpting) or not all(item.finding.passed for item in self.earlier)
        priors = found.config.statistics.fraction_priors
        finding = examine_shape(self.selection.hint, background, priors, found.sr, suspect)
        features, carried = self._carriers()
        # Against true background of the same masses, the shape of an excess says nothing about its cause.
        shape = finding.checks if found.bins.interpolates else ()
        others = (
            *self._frozen_checks(),
            *self._sculpting_checks(),
            *self._kinematics_checks(),
            *self._moved_checks((finding.mass - found.sr.centre) / found.sr.width),
            *self.treatment.checks,
        )
        return finding.model_copy(
            update={
                "checks": (*shape, *others, carried),
                "close": finding.close and all(check.passed for check in others),
                "elsewhere": finding.elsewhere and bool(shape),
                "efficiency": efficiency,
                "features": features,
            }
        )

    def _frozen_checks(self) -> Iterator[Check]:
        """Ranking at each mass can bend a turn-on into a peak, which a cut that stays put does not."""
        scored, naive_z, inside = self.selection.scored, self.cut[1], len(self.found.data.features)
        if (frozen := self.treatment.frozen) is not None:
            scored = replace(scored, tails=self.selection.tails_of(np.arange(len(scored.tails)), frozen))
        sizes = np.count_nonzero(self.passing < inside) * np.array([*_LOOKALIKES[::-1], 1])
        *looser, same_size = np.sort(scored.tails[:inside])[np.minimum(sizes, inside - 1)]

        if frozen is not None:
            (z,), background = self.found.test.at_cuts(scored, [same_size])
            stands, share = survives_step(background)
            # A plain cut on a drifting feature is itself a turn-on, whose shoulder adds to a true peak.
            stands = stands or (share > _ATOP_A_TURN_ON and share * z > TRUSTED)
            passed = bool(stands and z > _FROZEN_SHARE * naive_z)
            answer = (
                f"{'Yes' if passed else 'No'}: the cut's uncalibrated significance goes from {naive_z:.1f} "
                f"to {z:.1f}, and {share:.0%} of the excess stands above both sides."
            )
            question = "Does it stay under a plain cut on the features, the same at every mass?"
            yield Check(question=question, passed=passed, answer=answer)
        # It takes two features to confine the mass from both sides. One alone gives a turn-on.
        if self.found.bins.interpolates and len(self._carrying) > 1 and sizes[0] < inside:
            yield _lookalikes_check(Counts.of_cuts(self.found.bins, scored, looser, exclusive=True)[[0]])

    def _moved_checks(self, place: float) -> Iterator[Check]:
        """Where features fix the mass, a cut that is moved in one of them sculpts a peak at another mass.

        Unlike the placebo judges, this knows where to look, so it sees that in few events. The excess lies
        ``place`` window widths from the middle of the SR.
        """
        found, scored, (cut, naive_z, _) = self.found, self.selection.scored, self.cut
        offsets = found.bins.offsets - place
        steps = [step for step in _OTHER_PLACES if offsets[0] + 1 < step < offsets[-1] - 1]
        if not (found.bins.interpolates and steps):
            return
        rows, parts = np.flatnonzero((scored.tails >= cut) & (scored.tails < LOOSEST)), []
        for column in self._carrying[:_MOST_MOVED]:
            spread = found.data.features[:, column].std()
            for move in _MOVES:
                features, tails = found.features.take(rows, axis=0), np.ones(len(scored.tails))
                features[:, column] += move * spread
                tails[rows] = self.selection.tails_of(rows, features)
                parts.append(Counts.of_cuts(found.bins, replace(scored, tails=tails), [cut]))
        moved = Counts.stack(parts)
        here, *there = (found.test.at_place(moved, place + step) for step in (0, *steps))
        # A cut that keeps the rest of a true signal shows it best at the same mass.
        z = float(np.max(np.where(np.array(there) > here, there, 0)))
        passed = z < max(_MOVED_Z, _MOVED_SHARE * naive_z)
        answer = (
            f"{'Yes' if passed else 'No'}: the moved cuts' strongest peak at another mass has an "
            f"uncalibrated significance of {z:.1f}, and the excess has {naive_z:.1f}."
        )
        yield Check(question="Does it stay at its mass when the cut is moved?", passed=passed, answer=answer)

    def _kinematics_checks(self) -> Iterator[Check]:
        """A resonance has one mass, whatever its features. Events whose features fix their mass do not."""
        if not self.found.bins.interpolates:
            return
        # Another cut on the same features may dilute what an earlier one showed, but has the same cause.
        alike = [item for item in self.earlier if self._rests_on(item._losses >= _CARRIES)]
        share = max(item._mass_explained for item in (self, *alike))
        passed = share < _EXPLAINED
        amount = f"{share:.0%}" if share else "no measurable part"
        answer = f"{'Yes' if passed else 'No'}: they explain {amount} of the variance of its events' masses."
        yield Check(question="Do its features leave its mass free?", passed=passed, answer=answer)

    @cached_property
    def _mass_explained(self) -> float:
        """The adjusted R² of the selected events' masses on their features, or 0 if it may be chance."""
        mass, sr = self.selection.scored.mass[self.passing], self.found.sr
        near = np.abs(mass - sr.centre) < 1.5 * sr.width
        columns = self.found.features[self.passing[near]]
        columns = columns[:, np.argsort(-self._losses)[: min(len(columns) // _EVENTS_PER_TERM, _MOST_TERMS)]]
        terms, freedom = columns.shape[1], len(columns) - columns.shape[1] - 1
        if min(terms, freedom) < 1 or not np.ptp(mass[near]):
            return 0.0
        centred, columns = mass[near] - mass[near].mean(), columns - columns.mean(0)
        left = max((centred - columns @ np.linalg.lstsq(columns, centred)[0]).var() / centred.var(), 1e-12)
        chance = fdtrc(terms, freedom, max(1 / left - 1, 0) * freedom / terms)
        return float(1 - left * (len(columns) - 1) / freedom) if chance < _BY_CHANCE else 0.0

    def _sculpting_checks(self) -> Iterator[Check]:
        """Blurring weakens sculpting, but a window may hold a stronger case of it than the judges saw."""
        treatment, z = self.treatment, self.selection.hint
        if not self._rests_on(np.array(list(treatment.sculpting), int)):
            return
        passed = z > treatment.sculpted_z
        answer = (
            f"{'Yes' if passed else 'No'}: it has {z:.1f}σ, and the features that carry it sculpted "
            f"{treatment.sculpted_z:.1f}σ before they were blurred."
        )
        yield Check(question="Is it stronger than what its features sculpt?", passed=passed, answer=answer)

    def _rests_on(self, columns: Array) -> bool:
        """Whether these features make up most of what carries the excess."""
        return bool(self._losses[columns].sum() > self._losses.sum() / 2)

    @cached_property
    def _losses(self) -> Array:
        """For each feature, the share of the selected events that fail the cut with another event's value."""
        features, inside = self.found.features, len(self.found.data.features)
        rows = np.resize(self.passing[self.passing < inside], _MOST_SWAPPED)
        altered = [swapped(features[rows], features[:inside], column) for column in range(features.shape[1])]
        tails = self.selection.tails_of(np.tile(rows, len(altered)), np.concatenate(altered))
        return (tails.reshape(len(altered), -1) >= self.cut[0]).mean(1)

    @property
    def _carrying(self) -> list[int]:
        """The columns that carry the excess, the most telling first. There is always one."""
        lost = self._losses
        return [column for column in np.argsort(-lost) if lost[column] >= min(_CARRIES, lost.max())]

    def _carriers(self) -> tuple[tuple[str, ...], Check]:
        lost, order = self._losses, self._carrying
        shares = ", ".join(f"{self.treatment.names[column]} ({lost[column]:.0%})" for column in order)
        answer = f"The share of its events that fail the cut with another event's value: {shares}."
        check = Check(question="Which features carry it?", passed=True, answer=answer)
        return tuple(self.treatment.names[column] for column in order), check


def _lookalikes_check(counts: Counts) -> Check:
    """A kinematic limit piles events up beside it, as a resonance would. But it leaves none beyond it."""
    offsets, passed, total = counts.bins.offsets, counts.passed[0], counts.total[0]
    beside = [np.abs(offsets - side * 1.5) < 0.5 for side in (-1, 1)]
    usual = passed[counts.bins.inside].sum() / total[counts.bins.inside].sum()
    share = min((passed[side].sum() + 1) / (usual * total[side].sum() + 1) for side in beside)
    answer = f"on the poorer side, they are {share:.0%} as common as in the window."
    return Check(
        question="Do events that nearly pass its cut occur on both sides?",
        passed=share > _FEWEST_LOOKALIKES,
        answer=f"{'Yes' if share > _FEWEST_LOOKALIKES else 'No'}: {answer}",
    )
