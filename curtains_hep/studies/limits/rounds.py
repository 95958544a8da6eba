"""The step between two rounds of trials. It runs as a task, so a run keeps its decisions when it resumes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from curtains_hep.models.contract import Context
from curtains_hep.results.base import Result
from curtains_hep.results.limits import Limit
from curtains_hep.runs.tasks import Record
from curtains_hep.stats.strengths import Ladder, Trials

__all__ = ["Decision", "Draw", "Review", "next_draws", "review"]


class Draw(NamedTuple):
    """One trial: the signal events that it holds, and its number among those that hold as many."""

    strength: int
    number: int

    def __str__(self) -> str:
        return f"{self.strength}-{self.number}"


class Decision(Result):
    """What a review found."""

    cut: float
    """The one with the lowest expected limit."""
    limit: float
    """That limit, even if it lies outside the strengths tried."""
    expected: dict[float, Limit]
    """The expected limit at each cut."""
    strengths: tuple[int, ...]
    """Those of the next round."""


@dataclass(frozen=True)
class Review:
    """What a round is decided from.

    Attributes:
        ladder: ``None`` if the user chose the strengths.
        observed: the data's statistic. It is given only once the cut is settled, and then ``trials`` holds
            that cut alone.
    """

    trials: Trials
    ladder: Ladder | None
    observed: float | None = None

    def decide(self) -> Decision:
        trials, strengths = self.trials, []
        if self.ladder and self.observed is None:
            strengths = self.ladder.for_expected(trials)
        elif self.ladder and self.observed is not None:
            strengths = self.ladder.for_observed(trials, self.observed)
        return Decision(
            cut=trials.best_cut,
            limit=trials.expected[trials.best_cut].crossing,
            expected={cut: curve.limit(*trials.tried) for cut, curve in trials.expected.items()},
            strengths=tuple(strengths),
        )


def review(inputs: Sequence[Review], context: Context) -> list[Record]:
    """A record's values are a :class:`Decision`."""
    return [Record(item.decide().model_dump(mode="json")) for item in inputs]


def next_draws(earlier: Sequence[Draw], strengths: Sequence[int]) -> list[Draw]:
    """A new draw at each of ``strengths``, numbered on from the ``earlier`` ones."""
    draws = list(earlier)
    for strength in strengths:
        draws.append(Draw(strength, sum(draw.strength == strength for draw in draws)))
    return draws[len(earlier) :]
