"""The settings of the search itself: its windows, its cuts and its statistical model."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from curtains_hep.config.base import ColonSeparated, Options, Positive
from curtains_hep.events import Array
from curtains_hep.windows import Band, Window

__all__ = ["SearchOptions", "WindowRange"]

MAX_WINDOWS = 1000
_PAPER_BAND = 200.0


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


class SearchOptions(Options):
    """The part of the configuration that one window's analysis reads."""

    windows: WindowRange = WindowRange(start=3000, stop=4600, width=200, step=100)
    """The signal regions, as `START:STOP:WIDTH[:STEP]` in GeV."""
    sideband: Positive | None = None
    """The width of each side-band. By default 200 GeV, or the window's width if that is less."""
    outer: Positive | None = None
    """The width of each outer band. By default, that of a side-band."""
    reach: Positive | None = None
    """How far beyond the signal region events inform the background. By default, three side-bands."""
    cuts: Annotated[tuple[Annotated[float, Field(gt=0, le=0.5)], ...], Field(min_length=1, max_length=20)] = (
        0.05,
        0.01,
        0.001,
        0.0003,
    )
    """The fractions of the template that the cuts on the score keep."""
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    """Each event is scored by a classifier that was trained on the other folds."""
    oversampling: Annotated[float, Field(gt=0, le=100)] = 4
    """The size of the template, as a multiple of the data in the signal region."""
    decorrelate: bool = True
    """Hand the classifier features whose drift with the mass has been removed."""
    half_data: bool = False
    """Analyse half of each signal region, as `idealised-eq` must, to compare other methods with it."""
    sqrt_s: Positive = 13000.0
    """The collision energy, in GeV."""

    @field_validator("cuts")
    @classmethod
    def _loosest_first(cls, cuts: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(cuts), reverse=True))

    @model_validator(mode="after")
    def _bands_fit(self) -> Self:
        last = self.scan_windows()[-1]
        if last.reach < last.sideband:
            raise ValueError(f"reach must be at least the side-band's width, {last.sideband:g} GeV")
        if last.ob2.high >= self.sqrt_s:
            raise ValueError(f"the bands end at {last.ob2.high:g} GeV, beyond sqrt_s = {self.sqrt_s:g} GeV")
        return self

    def window(self, sr: Band) -> Window:
        """The bands around a signal region."""
        sideband = self.sideband or min(_PAPER_BAND, self.windows.width)
        return Window(sr, sideband, self.outer or sideband, self.reach or 3 * sideband)

    def scan_windows(self, mass: Array | None = None) -> list[Window]:
        """The windows for events of these masses, in rising mass."""
        return [self.window(sr) for sr in self.windows.regions()]
