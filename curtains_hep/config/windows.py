"""The setting that places the signal regions."""

from __future__ import annotations

from typing import Self

from pydantic import model_validator

from curtains_hep.config.base import ColonSeparated, Positive
from curtains_hep.windows import Band

__all__ = ["WindowRange"]

MAX_WINDOWS = 1000


class WindowRange(ColonSeparated):
    """The signal regions."""

    form = "START:STOP:WIDTH[:STEP]"

    start: Positive
    """The lower edge of the first."""
    stop: Positive
    """The upper edge of the last."""
    width: Positive
    """The width of each."""
    step: Positive | None = None
    """The distance between neighbours. By default, the width."""

    @model_validator(mode="after")
    def _tile(self) -> Self:
        steps = self._steps()
        if steps < -1e-6:
            raise ValueError(
                f"no window {self.width:g} GeV wide fits between {self.start:g} and {self.stop:g}"
            )
        if steps >= MAX_WINDOWS:
            raise ValueError(f"this makes {steps + 1:.0f} windows, and the limit is {MAX_WINDOWS}")
        if abs(steps - round(steps)) > 1e-6:
            nearest = self.start + self.width + round(steps) * (self.step or self.width)
            raise ValueError(
                f"the last window does not end at {self.stop:g}; the nearest valid stop is {nearest:g}"
            )
        return self

    def _steps(self) -> float:
        return (self.stop - self.start - self.width) / (self.step or self.width)

    def regions(self) -> list[Band]:
        lows = (self.start + index * (self.step or self.width) for index in range(round(self._steps()) + 1))
        return [Band(round(low, 9), round(low + self.width, 9)) for low in lows]
