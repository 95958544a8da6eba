"""Mass bands, and the window that is made of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from curtains_hep.events import Array

__all__ = ["Band", "Bands", "Window"]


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
    def span(self) -> Band:
        """The SR and its reach on both sides."""
        return Band(self.sr.low - self.reach, self.sr.high + self.reach)

    @property
    def bands(self) -> dict[str, Band]:
        return {"OB1": self.ob1, "SB1": self.sb1, "SR": self.sr, "SB2": self.sb2, "OB2": self.ob2}

    def in_sidebands(self, mass: Array) -> Array:
        """A mask of the masses in SB1 or SB2."""
        return self.sb1.contains(mass) | self.sb2.contains(mass)
