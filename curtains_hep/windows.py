"""Mass bands, and the window that is made of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from curtains_hep.events import FEWEST_EVENTS, Array

__all__ = ["Band", "Bands", "Window", "automatic_regions"]

# A variable takes both signs if each holds this share of its distinct values, which no flag does.
_BOTH_SIGNS = 0.01


@dataclass(frozen=True)
class Band:
    """The masses ``low <= m < high``, in GeV."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g}-{self.high:g}"

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def width(self) -> float:
        return self.high - self.low

    def contains(self, mass: Array) -> Array:
        """A mask of the masses inside."""
        return (mass >= self.low) & (mass < self.high)

    def overlaps(self, other: Band) -> bool:
        return self.low < other.high and other.low < self.high

    def shifted(self, distance: float) -> Band:
        return Band(self.low + distance, self.high + distance)

    def halves(self) -> tuple[Band, Band]:
        return Band(self.low, self.centre), Band(self.centre, self.high)


class Bands(tuple[Band, ...]):
    """The masses in any of several bands, which may be none."""

    def contains(self, mass: Array) -> Array:
        """A mask of the masses inside."""
        inside = np.zeros(np.shape(mass), bool)
        for band in self:
            inside |= band.contains(mass)
        return inside

    def overlaps(self, other: Band) -> bool:
        return any(band.overlaps(other) for band in self)


@dataclass(frozen=True)
class Window:
    """A signal region with its side-bands and outer bands: OB1, SB1, SR, SB2, OB2 in rising mass.

    Attributes:
        sr: the signal region.
        sideband: the width of each side-band.
        outer: the width of each outer band.
        reach: how far beyond each edge of the SR events still inform the background.
    """

    sr: Band
    sideband: float
    outer: float
    reach: float

    def __str__(self) -> str:
        return str(self.sr)

    @property
    def sb1(self) -> Band:
        return Band(self.sr.low - self.sideband, self.sr.low)

    @property
    def sb2(self) -> Band:
        return Band(self.sr.high, self.sr.high + self.sideband)

    @property
    def ob1(self) -> Band:
        return Band(self.sb1.low - self.outer, self.sb1.low)

    @property
    def ob2(self) -> Band:
        return Band(self.sb2.high, self.sb2.high + self.outer)

    @property
    def inner(self) -> Band:
        """The SR and its side-bands."""
        return Band(self.sb1.low, self.sb2.high)

    @property
    def span(self) -> Band:
        """The SR and its reach on both sides."""
        return Band(self.sr.low - self.reach, self.sr.high + self.reach)

    @property
    def bands(self) -> dict[str, Band]:
        return {"OB1": self.ob1, "SB1": self.sb1, "SR": self.sr, "SB2": self.sb2, "OB2": self.ob2}

    def in_sidebands(self, mass: Array) -> Array:
        """A mask of the masses in SB1 or SB2."""
        return self.sb1.contains(mass) | self.sb2.contains(mass)


def automatic_regions(mass: Array, resolution: float) -> list[Band]:
    """Signal regions that overlap by half, wherever one holds enough events.

    Each is ``resolution`` of its centre wide. That would shrink to nothing at zero, so for a variable
    that takes both signs they are all ``resolution`` of its central 95% wide. Their edges lie on a fixed
    grid, so that similar samples get the same windows.
    """
    if len(mass) < FEWEST_EVENTS:
        return []
    distinct = np.unique(mass[:: 1 + len(mass) // 100_000])
    positive = np.mean(distinct > 0)
    if _BOTH_SIGNS < positive < 1 - _BOTH_SIGNS:
        step = _rounded(resolution * np.ptp(np.quantile(distinct, [0.025, 0.975])) / 2, 2)
        cells, counts = np.unique(np.floor(mass / step), return_counts=True)

        def edge(cell: float) -> float:
            return _rounded(cell * step, 9)
    else:
        sign = 1.0 if positive > 0.5 else -1.0
        step = np.log((2 + resolution) / (2 - resolution)) / 2
        sizes = (sign * mass).astype(np.float32)
        cells, counts = np.unique(np.floor(sign * np.log(sizes[sizes > 0]) / step), return_counts=True)

        def edge(cell: float) -> float:
            return _rounded(sign * np.exp(sign * cell * step), 2 - int(np.floor(np.log10(resolution))))

    held = dict(zip(cells.tolist(), counts.tolist(), strict=True))
    starts = sorted({cell - back for cell in held for back in (0, 1)})
    full = (start for start in starts if held.get(start, 0) + held.get(start + 1, 0) >= FEWEST_EVENTS)
    return [Band(edge(start), edge(start + 2)) for start in full]


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
