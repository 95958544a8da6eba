"""Masses that were rounded, which make the spectrum a comb.

Bins that hold unequal numbers of teeth would look like a row of peaks. A comb survives a calibration, a
slight smearing or a mixture with other events, so it is found by its waves and not by its repeated values.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from curtains_hep.events import Array
from curtains_hep.lookup import blocks
from curtains_hep.windows import Band

__all__ = ["FineSpectrum", "between_steps"]

_CELLS_PER_WINDOW = 1024
# The periods that are tried, in cells: up to two windows.
_PERIODS = np.geomspace(4, 2 * _CELLS_PER_WINDOW, 25)
# A wave is measured once a period, this far to each side, under a Gaussian of this width and reach.
_PLACES, _ENVELOPE, _REACH = 8, 0.8, 2.8
_HALF_CELLS = int((_PLACES + _REACH) * _PERIODS[-1]) + 2
# A place can judge a wave that it would see at this many standard errors. One peak reaches six places.
_VISIBLE, _FEWEST_JUDGES = 3.5, 7
# Only the nearest places judge, since a step may grow with the mass.
_MOST_JUDGES = 9
# In periods from the first and the last event.
_CLEAR_OF_END = 1.5
# A smooth curve may leave this depth at a period of one window, and less in proportion at a shorter one.
_SHALLOW = 0.03
# A comb shows at least this share of its usual depth at each place that judges.
_EVERYWHERE = 1 / 3
# Averaged over its own period, a comb is smooth. A few peaks leave lumps of over this share of their wave.
_LUMPY = 0.2
# Smearing brings a wave down to this many standard errors.
_HARMLESS = 0.3
# So many masses show every step that is wide enough to matter.
_MOST_INSPECTED = 200_000
# Steps double at each power of two. A longer gap than this many is a lack of events.
_LONGEST_STEP = 2.5


@dataclass(frozen=True)
class FineSpectrum:
    """The masses far around a window, on an even grid.

    Attributes:
        grid: ``(c,)`` masses, with the middle of the window in the middle.
        sums: ``(2, c)`` Σw and Σw² at each.
        ends: the lowest and the highest mass of all events.
    """

    grid: Array
    sums: Array
    ends: Band

    @classmethod
    def around(cls, sr: Band, mass: Array, weights: Array) -> FineSpectrum:
        cell = sr.width / _CELLS_PER_WINDOW
        grid = sr.centre + cell * np.arange(-_HALF_CELLS, _HALF_CELLS + 1)
        sums = np.zeros((2, len(grid) + 3))
        for rows in blocks(len(mass), 100_000):
            # An event is shared between two points, or else the grid would beat against a finer comb.
            place = ((mass[rows] - grid[0]) / cell + 1).clip(0, len(grid) + 1)
            below = place.astype(np.intp)
            for total, values in zip(sums, (weights[rows], weights[rows] ** 2), strict=True):
                upper = np.bincount(below, values * (place - below), len(total))
                total += np.bincount(below, values, len(total)) - upper + np.roll(upper, 1)
        return cls(grid, sums[:, 1:-2], Band(mass.min(initial=np.inf), mass.max(initial=-np.inf)))

    def smearing(self) -> float:
        """The σ of the narrowest Gaussian that smooths a comb away, or 0 if there is none."""
        needed = [
            period * np.sqrt(np.log(strength / _HARMLESS) / 2) / np.pi
            for period in _PERIODS
            if (strength := self._comb(period))
        ]
        return float(max(needed, default=0) * self._cell)

    def smeared_sums(self, edges: Array, smearing: float) -> Array:
        """``(2, b)`` Σw and Σw² in each bin. They scatter less than counts, which errs on the safe side."""
        near = np.abs(self.grid - (edges[0] + edges[-1]) / 2) < np.ptp(edges) / 2 + 7 * smearing
        below = gaussian_filter1d(self.sums[:, near], smearing / self._cell, truncate=6).cumsum(axis=1)
        return np.diff([np.interp(edges, self.grid[near] + self._cell / 2, row) for row in below])

    @property
    def _cell(self) -> float:
        return float(np.ptp(self.grid) / (len(self.grid) - 1))

    def _comb(self, period: float) -> float:
        """The significance of a wave of this period, if it is everywhere. A peak makes one in one place."""
        steps = np.arange(-_PLACES, _PLACES + 1)
        middles = _HALF_CELLS + np.rint(period * steps).astype(int)
        levels, depths, errors = self._waves(period, middles)
        # The ends of the spectrum make waves too.
        margin = _CLEAR_OF_END * period * self._cell
        clear = Band(self.ends.low + margin, self.ends.high - margin).contains(self.grid[middles])
        central = depths[clear & np.isfinite(depths) & (np.abs(steps) <= _PLACES // 2)]
        usual = np.median(central) if len(central) else 0.0
        judges = np.flatnonzero(clear & (usual > _VISIBLE * errors))
        judges = np.sort(judges[np.argsort(np.abs(steps[judges]), kind="stable")[:_MOST_JUDGES]])
        if len(judges) < _FEWEST_JUDGES or usual < _SHALLOW * period / _CELLS_PER_WINDOW:
            return 0.0
        lumps = np.median(np.abs(np.diff(np.log(levels[judges]), 2)))
        if depths[judges].min() < _EVERYWHERE * usual or lumps > _LUMPY * usual:
            return 0.0
        return float(usual / errors[judges].min())

    def _waves(self, period: float, middles: Array) -> tuple[Array, Array, Array]:
        """The events around these cells, and as shares of them a wave's depth and its error, or NaN."""
        offsets = np.arange(-int(_REACH * period), int(_REACH * period) + 1)
        envelope = np.exp(-0.5 * (offsets / (_ENVELOPE * period)) ** 2)
        wave = np.exp(2j * np.pi * offsets / period)
        wave = envelope * (wave - np.average(wave, weights=envelope))
        sums, squares = sliding_window_view(self.sums, len(offsets), axis=1)[:, middles + offsets[0]]
        levels, real, imaginary = np.stack([envelope, wave.real, wave.imag]) @ sums.T
        levels[levels <= 0] = np.nan
        return levels, np.hypot(real, imaginary) / levels, np.sqrt(squares.clip(0) @ envelope**2) / levels


def between_steps(edges: Array, mass: Array) -> Array:
    """The edges of bins, moved to midway between the values that an exactly rounded mass can take."""
    sample = mass[:: 1 + len(mass) // _MOST_INSPECTED]
    values = np.unique(sample)
    if not 2 < len(values) < len(sample) / 2:
        return edges
    values = np.r_[2 * values[0] - values[1], values, 2 * values[-1] - values[-2]]
    above = np.searchsorted(values, edges).clip(1, len(values) - 1)
    low, high = values[above - 1], values[above]
    in_step = (low < edges) & (edges <= high) & (high - low < _LONGEST_STEP * np.median(np.diff(values)))
    return np.unique(np.where(in_step, (low + high) / 2, edges))
