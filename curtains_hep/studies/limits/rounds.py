"""The step between two rounds of trials. It runs as a task, so a run keeps its decisions when it resumes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from curtains_hep.models.contract import Context
from curtains_hep.runs.tasks import Record
from curtains_hep.stats.strengths import Ladder, Trials

__all__ = ["Draw", "Review", "next_draws", "review"]


class Draw(NamedTuple):
    """One trial: the signal events that it holds, and its number among those that hold as many."""

    strength: int
    number: int

    def __str__(self) -> str:
        return f"{self.strength}-{self.number}"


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


def review(inputs: Sequence[Review], context: Context) -> list[Record]:
    """Each record has the best ``cut``, its expected ``limit``, and the ``strengths`` of the next round."""
    records = []
    for item in inputs:
        cut, strengths = item.trials.best_cut, []
        if item.ladder and item.observed is None:
            strengths = item.ladder.for_expected(item.trials)
        elif item.ladder and item.observed is not None:
            strengths = item.ladder.for_observed(item.trials, item.observed)
        records.append(
            Record({"cut": cut, "limit": item.trials.expected[cut].crossing, "strengths": strengths})
        )
    return records


def next_draws(earlier: Sequence[Draw], strengths: Sequence[int]) -> list[Draw]:
    """A new draw at each of ``strengths``, numbered on from the ``earlier`` ones."""
    draws = list(earlier)
    for strength in strengths:
        draws.append(Draw(strength, sum(draw.strength == strength for draw in draws)))
    return draws[len(earlier) :]
