"""The questions that a convenor would put to the classifier's excess."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curtains_hep.analysis.classification import Classification, Selection
from curtains_hep.analysis.findings import Finding, examine_shape
from curtains_hep.events import Array
from curtains_hep.results.scan import Check
from curtains_hep.stats.background import Background
from curtains_hep.stats.shapes import survives_step

__all__ = ["Examination", "examine"]

# The folds' selection is unbiased, so it is the one shown unless a candidate's is this much better.
_CANDIDATE_LEAD = 1.25
# The share of its significance that a peak must keep under a frozen cut. A true one keeps about all.
_FROZEN_SHARE = 0.5
# A feature carries the excess if swapping it for another event's fails this share of the selected events.
_CARRIES = 0.3
_MOST_SWAPPED = 2000


def examine(
    found: Classification, names: Sequence[str], frozen: Array | None, earlier: Sequence[Check]
) -> tuple[Finding, Examination]:
    """The most significant selection that passes every check, or else the most significant one.

    Each has paid for its trials, so a flaw that one of them selects does not hide a signal in another.

    Args:
        found: with at least one selection worth examining.
        names: those of its features.
        frozen: the features without their treatment against the mass, if they had any.
        earlier: checks of the window as a whole.
    """
    examined = [Examination(found, selection, names, frozen, tuple(earlier)) for selection in found.promising]
    best = next((item for item in examined if item.finding.passed), None)
    if best is None:
        return examined[0].finding, examined[0]
    z = found.proved(0.0 if best.selection is found.by_folds else best.selection.hint)
    last = examined[-1]
    if (
        last.selection is found.by_folds
        and best.cut[1] < _CANDIDATE_LEAD * last.cut[1]
        and last.finding.passed
    ):
        best = last
    return best.finding.model_copy(update={"z": z}), best


@dataclass(frozen=True)
class Examination:
    """The cross-examination of one selection, on the one cut that shows its excess best."""

    found: Classification
    selection: Selection
    names: Sequence[str]
    frozen: Array | None
    earlier: tuple[Check, ...]

    @cached_property
    def cut(self) -> tuple[float, float, Background]:
        """Its efficiency, its naive significance and its background."""
        return self.found.test.best_cut(self.selection.scored)

    @cached_property
    def passing(self) -> Array:
        """The numbers of the events that pass."""
        return np.flatnonzero(self.selection.scored.tails < self.cut[0])

    @cached_property
    def finding(self) -> Finding:
        found, (efficiency, _, background) = self.found, self.cut
        finding = examine_shape(
            self.selection.hint, background, found.config.statistics.fraction_priors, found.sr
        )
        features, carried = self._carriers()
        # Against true background of the same masses, the shape of an excess says nothing about its cause.
        shape = finding.checks if found.bins.interpolates else ()
        return finding.model_copy(
            update={
                "checks": (*shape, *self._frozen_checks(), *self.earlier, carried),
                "elsewhere": finding.elsewhere and bool(shape),
                "efficiency": efficiency,
                "features": features,
            }
        )

    def _frozen_checks(self) -> list[Check]:
        """Ranking at each mass can bend a turn-on into a peak, which a cut that stays put does not."""
        if self.frozen is None:
            return []
        scored, naive_z = self.selection.scored, self.cut[1]
        tails = self.selection.tails_of(np.arange(len(scored.tails)), self.frozen)
        inside = len(self.found.data.features)
        same_size = np.sort(tails[:inside])[min(np.count_nonzero(self.passing < inside), inside - 1)]
        (z,), background = self.found.test.at_cuts(replace(scored, tails=tails), [same_size])
        stands, share = survives_step(background)
        passed = bool(stands and z > _FROZEN_SHARE * naive_z)
        answer = (
            f"{'Yes' if passed else 'No'}: the cut's uncalibrated significance goes from {naive_z:.1f} to "
            f"{z:.1f}, and {share:.0%} of the excess stands above both sides."
        )
        return [
            Check(
                question="Does it stay under a plain cut on the features, the same at every mass?",
                passed=passed,
                answer=answer,
            )
        ]

    def _carriers(self) -> tuple[tuple[str, ...], Check]:
        features, inside = self.found.features, len(self.found.data.features)
        rows = np.resize(self.passing[self.passing < inside], _MOST_SWAPPED)
        donors = np.random.default_rng(0).integers(inside, size=len(rows))
        swapped = np.tile(features[rows], (len(self.names), 1, 1))
        for column, block in enumerate(swapped):
            block[:, column] = features[donors, column]
        tails = self.selection.tails_of(np.tile(rows, len(self.names)), np.concatenate(swapped))
        lost = (tails.reshape(len(self.names), -1) >= self.cut[0]).mean(1)
        order = [column for column in np.argsort(-lost) if lost[column] >= min(_CARRIES, lost.max())]
        shares = ", ".join(f"{self.names[column]} ({lost[column]:.0%})" for column in order)
        answer = f"The share of its events that fail the cut with another event's value: {shares}."
        check = Check(question="Which features carry it?", passed=True, answer=answer)
        return tuple(self.names[column] for column in order), check
