"""The count of the events that were read, and of those that each step dropped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

__all__ = ["Stage", "Tally"]

_CLIPPED = "negative jet mass set to 0 in "


class Stage(IntEnum):
    """The kinds of step, in order. ``EARLIER`` ones were taken when a file was converted."""

    EARLIER, JETS, CHOSEN, FINITE, JOINED = range(5)


@dataclass
class Tally:
    """Tallies of chunks add up to the cutflow."""

    read: int = 0
    clipped: int = 0
    dropped: Counter[tuple[Stage, str]] = field(default_factory=Counter)

    @classmethod
    def before(cls, cutflow: Mapping[str, int]) -> Tally:
        """What an earlier cutflow adds to the tally of the events that it left, which are read again."""
        counts = list(cutflow.values()) or [0]
        tally = cls(counts[0] - counts[-1])
        for (step, left), before in zip(cutflow.items(), [counts[0], *counts], strict=False):
            if step.startswith(_CLIPPED):
                tally.clipped += int(step.removeprefix(_CLIPPED))
            elif step != "read":
                tally.dropped[Stage.EARLIER, step] = before - left
        return tally

    def __add__(self, other: Tally) -> Tally:
        dropped = self.dropped.copy()
        dropped.update(other.dropped)
        return Tally(self.read + other.read, self.clipped + other.clipped, dropped)

    def note_left_out(self, features: Sequence[str]) -> None:
        """Add a step that names the features of a set which the inputs could not give, if there are any."""
        if features:
            self.dropped[Stage.JOINED, f"features left out: {', '.join(features)}"] = 0

    def cutflow(self) -> dict[str, int]:
        """The number of events left after each step. A check for bad values appears only if it found any."""
        dropped: Counter[str] = Counter()
        for (stage, step), count in sorted(self.dropped.items(), key=lambda item: item[0][0]):
            if count or stage != Stage.FINITE:
                dropped[step] += count
        left = self.read
        steps = {"read": left}
        for step, count in dropped.items():
            steps[step] = left = left - count
        if self.clipped:
            steps[f"{_CLIPPED}{self.clipped}"] = left
        return steps

    def why_none(self, where: str) -> str:
        """A sentence that names the step which dropped the last event."""
        cutflow = self.cutflow()
        fatal = next(step for step, left in cutflow.items() if left <= 0)
        steps = ", ".join(f"{step}: {left}" for step, left in cutflow.items())
        return f"No event is left in {where} after the step {fatal!r} ({steps})."
