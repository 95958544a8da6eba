"""Which signal strengths to try next, and which cut to count.

Trials are dear, so each round goes where a result lies whose Monte Carlo error is still too large.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest

import numpy as np

from curtains_hep.events import Array
from curtains_hep.results.scan import CutResult, WindowResult
from curtains_hep.stats.limits import BAND, Background, Curve, cls_curve, expected_cls, missed
from curtains_hep.stats.response import Response

__all__ = ["BELOW_LIMIT", "LEVELS", "Ladder", "Trials", "counted", "cut_statistic", "discovery"]

LEVELS = {3.0: (0.0, 3.0), 5.0: (3.0, np.inf)}
"""The significances whose strengths are sought, each with the range of ``z`` that is fitted for it.

A window's ``z`` comes from one test up to 3 and from another beyond, so no curve runs through both. Under 0
it only says that nothing was found, as a window that claims nothing does.
"""
BELOW_LIMIT = 0.9
"""A limit is set by the trials that fail to learn the signal, and those are seen at this share of it."""

# The first round takes every other rung from S/√B = 0.2 to 2, where such searches begin to learn a signal.
_FIRST_TOP, _FIRST_TRIALS = 2.0, 6
# The strengths tried reach this far around every result, so that it is bracketed in spite of its error.
_MARGINS = (0.9, 1.3)
# An error or a limit counts as clearly larger than another from this ratio on.
_CLEARLY = 1.25


def counted(result: WindowResult, efficiency: float) -> CutResult:
    """One cut of a window."""
    return next(cut for cut in result.cuts if cut.efficiency == efficiency)


def cut_statistic(cut: CutResult) -> float:
    """The statistic that limits are set with."""
    return Background(cut.expected, cut.expected_error).statistic(cut.observed)


@dataclass(frozen=True)
class Trials:
    """The finished trials of one signal.

    Attributes:
        counts: ``(n,)`` the signal events that each held.
        statistics: for each cut that may be counted, the ``(n,)`` statistics.
        z: ``(n,)`` the window's significance, or minus infinity where it claimed nothing.
    """

    counts: Array
    statistics: Mapping[float, Array]
    z: Array

    @classmethod
    def of(cls, counts: Sequence[int], results: Sequence[WindowResult], cuts: Sequence[float]) -> Trials:
        statistics = {cut: np.array([cut_statistic(counted(item, cut)) for item in results]) for cut in cuts}
        z = [item.z if item.valid and item.z is not None else -np.inf for item in results]
        return cls(np.array(counts), statistics, np.array(z))

    @cached_property
    def expected(self) -> dict[float, Curve]:
        """The median expected CLs at each cut, without systematics."""
        return {cut: expected_cls(self.responses[cut]) for cut in self.statistics}

    @cached_property
    def responses(self) -> dict[float, Response]:
        return {cut: Response.fit(self.counts, values) for cut, values in self.statistics.items()}

    @property
    def tried(self) -> tuple[int, int]:
        """The lowest and the highest strength."""
        return int(self.counts.min()), int(self.counts.max())

    @property
    def best_cut(self) -> float:
        """The one with the lowest expected limit."""
        return min(self.expected, key=lambda cut: self.expected[cut].crossing)


def discovery(trials: Trials, z: float) -> Curve:
    """The chance of staying under one of :data:`LEVELS`."""
    return missed(Response.fit(trials.counts, trials.z, LEVELS[z]), z)


@dataclass(frozen=True)
class Ladder:
    """Places trials on ten round strengths a decade.

    Attributes:
        most: the highest strength that the signal sample allows.
        draws: the trials that a round adds for each result that needs them.
        precision: the relative Monte Carlo error that is enough.
    """

    most: int
    draws: int
    precision: float

    @cached_property
    def rungs(self) -> Array:
        rounded = {round(float(f"{10 ** (step / 10):.2g}")) for step in range(80)}
        return np.array(sorted(rung for rung in rounded if rung <= self.most))

    def first(self, unit: float) -> list[int]:
        """A wide, thin round. ``unit`` is the strength at which S/√B is 1."""
        highest = np.searchsorted(self.rungs, unit * _FIRST_TOP)
        places = np.clip(highest, 2 * _FIRST_TRIALS - 2, len(self.rungs) - 1) - 2 * np.arange(_FIRST_TRIALS)
        return self.rungs[places[::-1].clip(0)].tolist()

    def for_expected(self, trials: Trials) -> list[int]:
        """The next round for the expected limits and the discovery thresholds; empty once they are known.

        The most needed trials come first, so that a round may be cut short.
        """
        cut = trials.best_cut
        limit, thresholds = trials.expected[cut], [discovery(trials, z) for z in LEVELS]
        band = [expected_cls(trials.responses[cut], sigma) for sigma in (BAND[0], BAND[-1])]
        wanted = [self._around(trials, limit, BELOW_LIMIT)]
        for curve in thresholds:
            # Trials serve every result near them, so only those on other rungs are added.
            wanted.append([rung for rung in self._around(trials, curve, 1) if rung not in chain(*wanted)])
        in_turn = filter(None, chain(*zip_longest(*wanted)))
        return [*self._beyond(trials, [*band, *thresholds]), *in_turn]

    def for_observed(self, trials: Trials, statistic: float) -> list[int]:
        """The next round for the observed limit, which an excess moves to strengths of its own."""
        curve = cls_curve(trials.responses[trials.best_cut], statistic)
        # Near the expected limit, the rounds for that have already done what they could.
        apart = curve.crossing > _CLEARLY * trials.expected[trials.best_cut].crossing
        return self._beyond(trials, [curve]) + (self._around(trials, curve, BELOW_LIMIT) if apart else [])

    def _around(self, trials: Trials, curve: Curve, factor: float) -> list[int]:
        """Trials on the two rungs around a crossing, unless it is precise or outside those tried."""
        if curve.relative_error <= self.precision or curve.crossing * factor > trials.counts.max():
            return []
        upper = np.clip(np.searchsorted(self.rungs, curve.crossing * factor), 1, len(self.rungs) - 1)
        # Every round waits for its slowest trial, so a result that is far from precise gets twice as many.
        size = self.draws * (2 if curve.relative_error > _CLEARLY * self.precision and factor < 1 else 1)
        return np.resize(self.rungs[[upper, upper - 1]], size).tolist()

    def _beyond(self, trials: Trials, curves: Sequence[Curve]) -> list[int]:
        """Trials outside those tried, where a crossing calls for them."""
        crossings = [curve.crossing for curve in curves]
        lower = self.rungs[self.rungs < trials.counts.min()][::-1][:2]
        higher = self.rungs[self.rungs > trials.counts.max()][:2]
        return [
            *(lower.tolist() if min(crossings) * _MARGINS[0] < trials.counts.min() else []),
            *(higher.tolist() if max(crossings) * _MARGINS[1] > trials.counts.max() else []),
        ]
