"""Events as counts in mass bins: before and after each cut, or as a plain spectrum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtr

from curtains_hep.events import Array
from curtains_hep.lookup import places
from curtains_hep.windows import Band, Bands, Window

__all__ = ["Counts", "MassBins", "Scored", "bin_sums"]

_SR_BINS = 8
_BINS_PER_SIDEBAND = 4
_MOST_BINS_A_SIDE = 24
# A binomial of this many times the events is a Poisson distribution, so one fit serves both.
_POISSON = 1e4
# The distance from the window, in its widths, that stands for "no peak reaches here".
_ELSEWHERE = 1e3


@dataclass(frozen=True)
class Scored:
    """Events with their verdict.

    Attributes:
        tails: the fraction of the background that scores higher. An event passes every cut above it.
    """

    mass: Array
    weights: Array
    tails: Array

    @classmethod
    def concatenate(cls, parts: Sequence[Scored]) -> Scored:
        return cls(*(np.concatenate([getattr(part, item.name) for part in parts]) for item in fields(cls)))

    def __getitem__(self, rows: Array) -> Scored:
        return Scored(self.mass[rows], self.weights[rows], self.tails[rows])


@dataclass(frozen=True)
class MassBins:
    """The ``b`` mass bins around a signal region.

    Attributes:
        edges: ``(b + 1,)``.
        lows: ``(b,)`` each bin's lower edge, from the middle of the SR and in units of its width.
        highs: ``(b,)`` the upper.
        basis: ``(b, p)`` the background's terms: Legendre polynomials of the mass.
    """

    edges: Array
    lows: Array
    highs: Array
    basis: Array

    @classmethod
    def across(cls, window: Window, span: Band, priors: Sequence[float]) -> MassBins:
        """For a background that is interpolated from the rest of ``span``, with a term for each prior."""
        sr, step = window.sr, window.sideband / _BINS_PER_SIDEBAND
        below, above = (
            np.linspace(
                low, high, int(np.clip(round((high - low) / step), high > low, _MOST_BINS_A_SIDE)) + 1
            )
            for low, high in ((span.low, sr.low), (sr.high, span.high))
        )
        edges = np.concatenate([below[:-1], np.linspace(sr.low, sr.high, _SR_BINS + 1), above[1:]])
        return cls.with_edges(window, edges, priors)

    @classmethod
    def with_edges(cls, window: Window, edges: Array, priors: Sequence[float]) -> MassBins:
        offsets = (edges - window.sr.centre) / window.sr.width
        basis = legvander((offsets[1:] + offsets[:-1]) * window.sr.width / window.span.width, len(priors))
        return cls(edges, offsets[:-1], offsets[1:], basis)

    @classmethod
    def against(cls, sr: Band) -> MassBins:
        """For true background of the SR itself. It is counted in one more bin, at any higher mass."""
        offsets = np.linspace(-0.5, 0.5, _SR_BINS + 1)
        edges = np.r_[sr.centre + sr.width * offsets, sr.high + sr.width]
        lows, highs = np.r_[offsets[:-1], _ELSEWHERE], np.r_[offsets[1:], _ELSEWHERE + 1]
        return cls(edges, lows, highs, np.ones((_SR_BINS + 1, 1)))

    @property
    def span(self) -> Band:
        return Band(float(self.edges[0]), float(self.edges[-1]))

    @property
    def interpolates(self) -> bool:
        """Whether the background comes from other masses."""
        return self.basis.shape[1] > 1

    @property
    def offsets(self) -> Array:
        return (self.lows + self.highs) / 2

    @property
    def inside(self) -> Array:
        """A mask of the SR's bins."""
        return np.abs(self.offsets) < 0.5

    def peak(self, width: float) -> Array:
        """A Gaussian of height 1 in the middle of the SR, averaged over each bin."""
        area = ndtr(self.highs / width) - ndtr(self.lows / width)
        return area * width * np.sqrt(2 * np.pi) / (self.highs - self.lows)

    def number(self, mass: Array) -> Array:
        """Each event's bin."""
        return places(self.edges[1:-1], mass, "right")


@dataclass(frozen=True)
class Counts:
    """``k`` selections in ``b`` mass bins, in units of one event's weight, which makes them nearly binomial.

    Attributes:
        passed: ``(k, b)`` the effective number of events that each keeps.
        total: ``(k, b)`` the number that it was offered.
        unit: ``(k, b)`` the weight that one effective event stands for.
    """

    bins: MassBins
    passed: Array
    total: Array
    unit: Array

    @classmethod
    def of_cuts(
        cls, bins: MassBins, events: Scored, cuts: Sequence[float], exclusive: bool = False
    ) -> Counts:
        """The events that pass each of ``cuts``, which run from loose to tight.

        With ``exclusive``, a selection is offered only the events that fail the next tighter cut. The
        selections then share no event, and their likelihoods multiply.
        """
        level = np.zeros(len(events.tails), np.intp)
        near = np.flatnonzero(events.tails < cuts[0])
        level[near] = len(cuts) - places(np.array(cuts[::-1]), events.tails[near], "right")
        shape = len(cuts) + 1, len(bins.lows)
        cell = level * shape[1] + bins.number(events.mass)
        sums = np.stack([np.bincount(cell, events.weights**power, np.prod(shape)) for power in (1, 2)])
        sums = sums.reshape(2, *shape)
        if exclusive:
            (passed, squares), total = sums[:, 1:], sums[0].cumsum(0)[1:]
        else:
            (passed, squares), total = sums[:, :0:-1].cumsum(1)[:, ::-1], sums[0].sum(0)
        unit = _unit(*sums.sum(1))
        # The events that pass may be heavier, or lighter, than the others of their bin.
        usual = passed.clip(0) @ unit
        unit = np.divide(squares.sum(1), usual, out=np.ones(len(cuts)), where=usual > 0)[:, None] * unit
        # Negative weights can leave a sum that no count could be.
        total = total.clip(0) / unit
        return cls(bins, np.clip(passed / unit, 0, total), total, unit)

    @classmethod
    def of_spectrum(cls, bins: MassBins, sums: Array, squares: Array, hidden: Bands) -> Counts:
        """All events, from Σw and Σw² in each bin. Bins that touch a ``hidden`` range are left out."""
        unit = _unit(*(uniform_filter1d(values, 5) for values in (sums, squares)))
        visible = np.array(
            [not hidden.overlaps(Band(*pair)) for pair in zip(bins.edges, bins.edges[1:], strict=False)]
        )
        sums, widths = sums.clip(0) * visible, bins.highs - bins.lows
        total = _POISSON * (sums / widths).max() * widths * visible
        return cls(bins, (sums / unit)[None], (total / unit)[None], unit[None])

    @classmethod
    def stack(cls, parts: Sequence[Counts]) -> Counts:
        """The selections of all ``parts``, which have the same bins."""
        columns = zip(*((part.passed, part.total, part.unit) for part in parts), strict=True)
        return cls(parts[0].bins, *map(np.concatenate, columns))

    def __getitem__(self, rows: Array | list[int]) -> Counts:
        return Counts(self.bins, self.passed[rows], self.total[rows], self.unit[rows])

    def scaled(self, factors: Array) -> Counts:
        """The same fractions from ``factors`` times the events. A factor of 0 leaves a bin out."""
        return replace(self, passed=self.passed * factors, total=self.total * factors)


def bin_sums(edges: Array, mass: Array, weights: Array) -> tuple[Array, Array]:
    """Σw and Σw² in each bin."""
    number = places(edges, mass, "right")
    sums, squares = (np.bincount(number, weights**power, len(edges) + 1)[1:-1] for power in (1, 2))
    return sums, squares


def _unit(sums: Array, squares: Array) -> Array:
    """Σw²/Σw in each bin, and that of all bins where a bin's own is undefined."""
    known = sums > 1e-9 * np.abs(sums).max()
    overall = squares[known].sum() / sums[known].sum() if known.any() else 1.0
    return np.divide(squares, sums, out=np.full(len(sums), overall), where=known)
