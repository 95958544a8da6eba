"""The questions that a convenor would put to the classifier's excess."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from curtains_hep.analysis.classification import Classification
from curtains_hep.analysis.findings import Finding, examine_shape
from curtains_hep.events import Array
from curtains_hep.results.scan import Check
from curtains_hep.stats.significance import TRUSTED

__all__ = ["Examination"]

# The folds' selection is unbiased, so it is kept unless a candidate's shows the peak this much better.
_CANDIDATE_LEAD = 1.25
# What the peak must keep with the selection frozen. A true one loses little, so this seldom fails by chance.
_FROZEN_Z = 2.0
# A feature carries the excess if swapping it for another event's fails this share of the selected events.
_CARRIES = 0.3
_MOST_SWAPPED = 2000


class Examination:
    """The cross-examination of a window's classifier, on the one cut that shows its excess best.

    Attributes:
        selection: the ranking that the cut is made on.
        passing: the numbers of the events in it that pass.
    """

    def __init__(self, found: Classification, names: Sequence[str], frozen: Array | None) -> None:
        """``frozen`` holds the features as if every event lay in the window's middle, if that differs."""
        self.found, self.names, self.frozen = found, names, frozen
        self.selection = found.by_folds
        self.efficiency, self.naive_z, self.background = found.test.best_cut(self.selection.scored)
        if found.by_candidate and found.candidate_z > TRUSTED:
            other = found.test.best_cut(found.by_candidate.scored)
            if other[1] > _CANDIDATE_LEAD * self.naive_z:
                self.selection = found.by_candidate
                self.efficiency, self.naive_z, self.background = other
        self.passing = np.flatnonzero(self.selection.scored.tails < self.efficiency)

    def finding(self, earlier: Sequence[Check]) -> Finding:
        """The excess with all its checks. Only one that passes them is worth the tests with a proof."""
        found = self.found
        finding = examine_shape(
            found.hint, self.background, found.config.statistics.fraction_priors, found.sr
        )
        features, carried = self._carriers()
        # Against true background of the same masses, the shape of an excess says nothing about its cause.
        shape = finding.checks if found.bins.interpolates else ()
        checks = (*shape, *earlier, *self._frozen_check(), carried)
        return finding.model_copy(
            update={
                "z": found.z if all(check.passed for check in checks) else found.hint,
                "checks": checks,
                "elsewhere": finding.elsewhere and bool(shape),
                "efficiency": self.efficiency,
                "features": features,
            }
        )

    def _frozen_check(self) -> list[Check]:
        """A structure that only slides through the scores makes no peak under a cut that stays put."""
        if self.frozen is None:
            return []
        scored = self.selection.scored
        tails = self.selection.tails_of(np.arange(len(scored.tails)), self.frozen)
        z = self.found.test.at_cuts(replace(scored, tails=tails), [self.efficiency])[0][0]
        change = f"the cut's uncalibrated significance goes from {self.naive_z:.1f} to {z:.1f}"
        answer = f"{'Yes' if z > _FROZEN_Z else 'No'}: {change}."
        question = "Does it stay if the cut is the same at every mass?"
        return [Check(question=question, passed=z > _FROZEN_Z, answer=answer)]

    def _carriers(self) -> tuple[tuple[str, ...], Check]:
        features, inside = self.found.features, len(self.found.data.features)
        rows = np.resize(self.passing[self.passing < inside], _MOST_SWAPPED)
        donors = np.random.default_rng(0).integers(inside, size=len(rows))
        swapped = np.tile(features[rows], (len(self.names), 1, 1))
        for column, block in enumerate(swapped):
            block[:, column] = features[donors, column]
        tails = self.selection.tails_of(np.tile(rows, len(self.names)), np.concatenate(swapped))
        lost = (tails.reshape(len(self.names), -1) >= self.efficiency).mean(1)
        order = [column for column in np.argsort(-lost) if lost[column] >= min(_CARRIES, lost.max())]
        shares = ", ".join(f"{self.names[column]} ({lost[column]:.0%})" for column in order)
        answer = f"The share of its events that fail the cut with another event's value: {shares}."
        check = Check(question="Which features carry it?", passed=True, answer=answer)
        return tuple(self.names[column] for column in order), check
