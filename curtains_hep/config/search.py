"""The settings of the search itself: its windows, its cuts and its statistical model."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from curtains_hep.config.base import ColonSeparated, Options, Positive
from curtains_hep.config.statistics import StatisticsOptions
from curtains_hep.errors import ConfigError
from curtains_hep.events import Array
from curtains_hep.windows import Band, Window, automatic_regions

__all__ = ["SearchOptions", "WindowRange"]

MAX_WINDOWS = 1000
_PAPER_BAND = 200.0
_MOST_SIDEBANDS = 100


class WindowRange(ColonSeparated):
    """The signal regions."""

    form = "START:STOP:WIDTH[:STEP]"

    start: float
    """The lower edge of the first."""
    stop: float
    """The upper edge of the last."""
    width: Positive
    """The width of each."""
    step: Positive | None = None
    """The distance between neighbours. By default, the width."""

    @model_validator(mode="after")
    def _tile(self) -> Self:
        steps = self._steps()
        if steps < -1e-6:
            raise ValueError(f"no window {self.width:g} wide fits between {self.start:g} and {self.stop:g}")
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

    windows: WindowRange | Literal["auto"] = "auto"
    """The signal regions: `START:STOP:WIDTH[:STEP]` in GeV, or `auto` for all of the spectrum."""
    resolution: Annotated[float, Field(ge=0.002, le=0.5)] = 0.06
    """The width of an automatic window, as a fraction of its mass."""
    sideband: Positive | None = None
    """The width of each side-band. By default the window's; with a given range, at most 200 GeV."""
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
    """Hand the classifier the prepared features as normal scores. Otherwise it gets them in their units."""
    half_data: bool = False
    """Analyse half of each signal region, as `idealised-eq` must, to compare other methods with it."""
    sqrt_s: Positive = 13000.0
    """The collision energy, in GeV. The paper's dijet function needs it."""
    statistics: StatisticsOptions = StatisticsOptions()
    """The statistical model."""

    @field_validator("cuts")
    @classmethod
    def _loosest_first(cls, cuts: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(cuts), reverse=True))

    @field_validator("windows", mode="wrap")
    @classmethod
    def _range_or_auto(cls, value: Any, _: Any) -> Any:
        """One error for a mistyped range, and not one for each kind."""
        return value if isinstance(value, str) and value == "auto" else WindowRange.model_validate(value)

    @model_validator(mode="after")
    def _bands_fit(self) -> Self:
        if isinstance(self.windows, WindowRange) and (
            problem := _misfit(self.window(self.windows.regions()[0]))
        ):
            raise ValueError(problem)
        return self

    def window(self, sr: Band) -> Window:
        """The bands around a signal region."""
        width = sr.width if isinstance(self.windows, str) else min(_PAPER_BAND, self.windows.width)
        sideband = self.sideband or width
        return Window(sr, sideband, self.outer or sideband, self.reach or 3 * sideband)

    def scan_windows(self, mass: Array | None = None) -> list[Window]:
        """The windows in rising mass. Automatic ones follow the masses of the events."""
        if isinstance(self.windows, WindowRange):
            return [self.window(sr) for sr in self.windows.regions()]
        if mass is None:
            raise ConfigError("Automatic windows need events. Give --windows START:STOP:WIDTH.")
        windows = [self.window(sr) for sr in automatic_regions(mass, self.resolution)]
        if len(windows) > MAX_WINDOWS:
            raise ConfigError(
                f"This makes {len(windows)} automatic windows, and the limit is {MAX_WINDOWS}. "
                "Raise resolution, or give --windows."
            )
        for window in windows:
            if problem := _misfit(window):
                raise ConfigError(f"For the automatic window {window}, {problem}.")
        return windows


def _misfit(window: Window) -> str | None:
    if window.reach < window.sideband:
        return f"reach must be at least the side-band's width, {window.sideband:g}"
    if max(window.reach, window.outer) > _MOST_SIDEBANDS * window.sideband:
        return f"reach and outer can be at most {_MOST_SIDEBANDS} side-bands of {window.sideband:g}"
    return None
