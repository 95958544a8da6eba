"""Whether an excess is a peak: a contest between peaks and the other shapes that a background can take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit

from curtains_hep.events import Array
from curtains_hep.stats.background import WIDENING_COSTS, Background, misfit, prior_ladder
from curtains_hep.stats.regression import FREE, regress

__all__ = ["Contest", "contest", "survives_step"]

# Positions and widths are in window widths, from the middle of the signal region.
_PEAK_PLACES = np.linspace(-0.625, 0.625, 11)
_PEAK_WIDTHS = np.array([0.07, 0.13, 0.21, 0.32, 0.46, 0.63, 0.85])
_NEIGHBOUR_PLACES = np.r_[-2:-0.74:0.125, 0.75:2.01:0.125]
_SWELL_PLACES, _SWELL_WIDTHS = np.linspace(-1, 1, 9), (1.3, 1.8)
_EDGE_PLACES, _EDGE_WIDTHS = np.linspace(-1.5, 1.5, 25), (0.03, 0.1, 0.22, 0.45)
# A line's shape: the degrees of freedom of Student's t below and above its mode. Radiation and lost energy
# give a tail below, and a natural width gives both.
_TAILS = ((100, 100), (2, 100), (2, 2))
# Each bin is averaged over this many points, so that a narrow line is not missed between two.
_POINTS = 5
_FINALISTS = 6
# A background that needs wider priors may have other shapes than these. Each widening costs this lead.
_MARGIN = 3.0
_REFINEMENTS = 2
# The stretch on each side that shows its level and its trend.
_FLANK = (1.0, 3.0)
# A side is surely more level than the line across if its slope is less by so many errors, and by this much
# more for the bend that any smooth curve has.
_SLOPE_ERRORS, _SLOPE_SLACK = 1.5, 0.05
_SURELY_STEEPER = 5.0
# True peaks keep over nine tenths of their excess above such a step, and turn-ons under half.
_SURVIVING = 0.6
_TOWERING = 2.0
_NO_TREND = 0.8
# The prior width of every shape's size, in the logit. It is the same for all, so that none is favoured.
_SIZE = 4.0


@dataclass(frozen=True)
class Contest:
    """The best peak in the window against each kind of rival.

    Attributes:
        place: the peak's position, in window widths from the middle of the SR.
        width: its σ, in window widths.
        leads: for each of ``edge``, ``swell`` and ``neighbour``, twice the logarithm of the peak's Bayes
            factor over that rival. It reads like a difference of χ², and is positive if the peak is better.
        margin: the lead that it needs.
        towers: whether it is so high that neither side's trend comes near it. No turn-on or swell is, and
            the exact shape of so strong a line matters more than any of the shapes here can follow.
        steep: whether the background changes more than threefold from one side to the other.
        dip: whether the best line points downwards, so that the excess is only its shoulder.
    """

    place: float
    width: float
    leads: dict[str, float]
    margin: float
    towers: bool
    steep: bool
    dip: bool


def contest(background: Background, usual: Sequence[float]) -> Contest:
    """Fit the one selection of ``background`` with a smooth curve and each shape in turn.

    The rivals are an edge (a step, a kink or both, as a turn-on or a threshold makes), a swell that is wider
    than the window, and a peak outside it.
    """
    counts = background.counts
    bins = counts.bins
    points = bins.lows[:, None] + np.outer(bins.highs - bins.lows, (np.arange(_POINTS) + 0.5) / _POINTS)
    ladder = prior_ladder(usual, bins.basis.shape[1])

    def evidence(shapes: Array, rungs: Array, as_line: bool) -> Array:
        """A line adds to the background. Other shapes are ``(b, t)`` terms of its logit."""
        if as_line:
            fit = regress(counts.passed, counts.total, bins.basis, ladder[rungs], shapes)
            return fit.evidence + np.log(FREE / _SIZE) - WIDENING_COSTS[rungs]
        design = np.concatenate(
            [np.broadcast_to(bins.basis, (len(shapes), *bins.basis.shape)), shapes], axis=2
        )
        priors = np.c_[ladder[rungs], np.full((len(shapes), shapes.shape[2]), _SIZE)]
        return regress(counts.passed, counts.total, design, priors).evidence - WIDENING_COSTS[rungs]

    def best(shapes: Array, as_line: bool = True) -> tuple[int, int, float]:
        """The number, widening and evidence of the best shape. Only the finalists meet every widening."""
        first = [evidence(shapes, np.full(len(shapes), rung), as_line) for rung in (0, len(ladder) - 2)]
        finalists = np.unique(np.argsort(first)[:, -_FINALISTS:])
        shape, rung = (grid.ravel() for grid in np.meshgrid(finalists, np.arange(len(ladder))))
        final = evidence(shapes[shape], rung, as_line)
        return int(shape[final.argmax()]), int(rung[final.argmax()]), float(final.max())

    def best_line(
        places: Array, widths: Array, tails: Sequence[tuple[int, int]]
    ) -> tuple[float, float, Array, int, float]:
        """The place, width, shape, widening and evidence. A strong line needs a finer grid than the first."""
        choices = list(product(places, widths, tails))
        for step in range(_REFINEMENTS + 1):
            lines = np.stack([_line(points, *choice).mean(1) for choice in choices])
            winner, rung, merit = best(lines)
            place, width, tail = choices[winner]
            near = np.array([-1, 0, 1]) / 2**step
            choices = list(product(place + near / 20, np.minimum(width * 1.25**near, widths.max()), [tail]))
        return float(place), float(width), lines[winner], rung, merit

    place, width, line, rung, merit = best_line(_PEAK_PLACES, _PEAK_WIDTHS, _TAILS)
    # If the peak does not describe the counts either, its lead only says which of two wrong shapes is nearer.
    fit = regress(counts.passed, counts.total, bins.basis, ladder[rung], line)
    scatter = float(max(background.scatter[0], misfit(fit.deviance, counts.total > 0)[0]))
    scaled = [((points - place) / width, width) for place, width in product(_EDGE_PLACES, _EDGE_WIDTHS)]
    steps = np.stack([expit(x).mean(1) for x, _ in scaled])[..., None]
    kinks = np.stack([width * np.logaddexp(0, -x).mean(1) for x, width in scaled])[..., None]
    swells = [_line(points, *choice, _TAILS[0]).mean(1) for choice in product(_SWELL_PLACES, _SWELL_WIDTHS)]
    rivals = {
        "edge": max(
            best(terms, False)[-1] for terms in (steps, kinks, np.concatenate([steps, kinks], axis=2))
        ),
        "swell": best(np.stack(swells))[-1],
        "neighbour": best_line(_NEIGHBOUR_PLACES, _PEAK_WIDTHS[1::2], _TAILS[::2])[-1],
    }
    leads = {kind: 2 * (merit - rival) / scatter for kind, rival in rivals.items()}
    flanks = _Flanks.fit(background)
    # An empty side says little, so the change must be beyond its error too.
    steep = bool(flanks and abs(np.diff(flanks.levels)[0]) > np.log(3) + np.hypot(*flanks.slope_errors) / 2)
    towers = bool(flanks and _towers(background, flanks, place, width))
    return Contest(place, width, leads, _MARGIN * rung, towers, steep, dip=bool(fit.values[0, -1] < 0))


def _line(points: Array, place: float, width: float, tails: tuple[int, int]) -> Array:
    freedom = np.where(points < place, *tails)
    return (1 + ((points - place) / width) ** 2 / (freedom + 1)) ** (-(freedom + 1) / 2)


def survives_step(background: Background) -> tuple[bool, float]:
    """Whether one selection's excess stands above a turn-on, and the share of it that does."""
    counts = background.counts
    observed = counts.passed[0, counts.bins.inside].sum()
    expected = (counts.total * background.expectation().fractions)[0, counts.bins.inside].sum()
    if observed <= expected:
        return False, 0.0
    share = max((observed - expected * _step(background)) / (observed - expected), 0.0)
    return bool(share > _SURVIVING), float(share)


def _step(background: Background) -> float:
    """By what factor a turn-on could raise the background above the smooth curve.

    On a steady slope, each side's own trend leads to the other side. Beside a turn-on it does not: one side
    is steep and the other level, and the window may already have the higher side's height.
    """
    if not (flanks := _Flanks.fit(background)):
        return 1.0
    across, higher = abs(flanks.across), int(flanks.across > 0)
    slopes, errors = np.sign(flanks.across) * flanks.slopes, flanks.slope_errors
    # A power law, like any curve that bends up, is steepest on its higher side and stays below the line.
    if slopes[higher] - _SURELY_STEEPER * errors[higher] > across:
        return 1.0
    steady = (slopes + _SLOPE_ERRORS * errors).min() + _SLOPE_SLACK
    return float(np.exp(max(across - max(steady, 0), 0) * abs(flanks.middles[higher])))


def _towers(background: Background, flanks: _Flanks, place: float, width: float) -> bool:
    """A background that bends down stays below each side's trend; one that bends up, below the chord."""
    counts, distances = background.widened, place - flanks.middles
    top = (counts.bins.lows < place + width / 2) & (counts.bins.highs > place - width / 2)
    passed, total = counts.passed[0, top].sum(), counts.total[0, top].sum()
    trends = flanks.levels + flanks.slopes * distances + 2 * flanks.slope_errors * np.abs(distances)
    # A side with next to no events has no trend to speak of.
    trends = np.where(flanks.slope_errors < _NO_TREND, trends, flanks.levels + 1)
    highest = max(*trends, flanks.levels[0] + flanks.across * distances[0])
    return bool(passed - 3 * np.sqrt(passed) > _TOWERING * total * expit(highest))


@dataclass(frozen=True)
class _Flanks:
    """A straight line through the logits on each side of the window, with its level at its own middle."""

    middles: Array
    levels: Array
    slopes: Array
    slope_errors: Array

    @classmethod
    def fit(cls, background: Background) -> _Flanks | None:
        counts = background.widened
        offsets = counts.bins.offsets
        sides = np.stack([(sign * offsets > _FLANK[0]) & (sign * offsets < _FLANK[1]) for sign in (-1, 1)])
        total = counts.total * sides
        if np.count_nonzero(total, axis=1).min() < 2:
            return None
        middles = (total > 0) @ offsets / np.count_nonzero(total, axis=1)
        design = np.stack([np.ones(sides.shape), offsets - middles[:, None]], axis=-1)
        # Half an event more on each side keeps an empty one from lying infinitely low.
        extra = total / total.sum(1, keepdims=True) / 2
        fit = regress(counts.passed * sides + extra, total + extra, design, np.array([FREE, _SIZE]))
        return cls(
            middles, fit.values[:, 0], fit.values[:, 1], np.sqrt(np.linalg.inv(fit.information)[:, 1, 1])
        )

    @property
    def across(self) -> float:
        """The slope of the line from one side to the other."""
        return float(np.diff(self.levels)[0] / np.diff(self.middles)[0])
