"""Whether an excess is a peak: a contest between peaks and the other shapes that a background can take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit

from curtains_hep.events import Array
from curtains_hep.stats.background import WIDENING_COSTS, Background, prior_ladder
from curtains_hep.stats.regression import FREE, regress

__all__ = ["Contest", "contest", "survives_step"]

# Positions and widths are in window widths, from the middle of the signal region.
_PEAK_PLACES = np.linspace(-0.625, 0.625, 11)
_PEAK_WIDTHS = (0.07, 0.13, 0.21, 0.32, 0.46, 0.63, 0.85)
_NEIGHBOUR_PLACES = np.r_[-2:-0.74:0.125, 0.75:2.01:0.125]
_SWELL_PLACES, _SWELL_WIDTHS = np.linspace(-1, 1, 9), (1.3, 1.8)
_EDGE_PLACES, _EDGE_WIDTHS = np.linspace(-1.5, 1.5, 25), (0.03, 0.12, 0.3)
# A line's shape: the degrees of freedom of Student's t below and above its mode. Radiation and lost energy
# give a tail below, and a natural width gives both.
_TAILS = ((100, 100), (2, 100), (2, 2))
# Each bin is averaged over this many points, so that a narrow line is not missed between two.
_POINTS = 5
_FINALISTS = 6
# The stretch on each side that shows its level and its trend.
_FLANK = (1.0, 3.0)
# A side is surely more level than the line across if its slope is less by so many errors, and by this much
# more for the bend that any smooth curve has.
_SLOPE_ERRORS, _SLOPE_SLACK = 1.5, 0.05
# True peaks keep over nine tenths of their excess above such a step, and turn-ons under half.
_SURVIVING = 0.6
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
    """

    place: float
    width: float
    leads: dict[str, float]


def contest(background: Background, usual: Sequence[float]) -> Contest:
    """Fit the one selection of ``background`` with a smooth curve and each shape in turn.

    The rivals are an edge (a step, a kink or both, as a turn-on or a threshold makes), a swell that is wider
    than the window, and a peak outside it.
    """
    counts = background.counts
    bins = counts.bins
    points = bins.lows[:, None] + np.outer(bins.highs - bins.lows, (np.arange(_POINTS) + 0.5) / _POINTS)
    ladder = prior_ladder(usual, bins.basis.shape[1])

    def evidence(rungs: Array, terms: Array | None, lines: Array | None) -> Array:
        design, priors = bins.basis, ladder[rungs]
        if terms is not None:
            design = np.concatenate([np.broadcast_to(design, (len(terms), *design.shape)), terms], axis=2)
            priors = np.c_[priors, np.full((len(terms), terms.shape[2]), _SIZE)]
        fit = regress(counts.passed, counts.total, design, priors, lines)
        return fit.evidence - WIDENING_COSTS[rungs] + (lines is not None) * np.log(FREE / _SIZE)

    def best(terms: Array | None = None, lines: Array | None = None) -> tuple[int, float]:
        """Every shape meets the stiffest and a loose background, and the best of them meet all."""
        count = len(lines if terms is None else terms)  # type: ignore[arg-type]
        first = [evidence(np.full(count, rung), terms, lines) for rung in (0, len(ladder) - 2)]
        finalists = np.unique(np.argsort(first)[:, -_FINALISTS:])
        shape, rung = (grid.ravel() for grid in np.meshgrid(finalists, np.arange(len(ladder))))
        final = evidence(rung, *(None if item is None else item[shape] for item in (terms, lines)))
        return int(shape[final.argmax()]), float(final.max())

    def line_shapes(*choices: Sequence) -> Array:
        return np.stack([_line(points, *choice).mean(1) for choice in product(*choices)])

    peaks = list(product(_PEAK_PLACES, _PEAK_WIDTHS, _TAILS))
    winner, merit = best(lines=line_shapes(list(_PEAK_PLACES), _PEAK_WIDTHS, _TAILS))
    scaled = [((points - place) / width, width) for place, width in product(_EDGE_PLACES, _EDGE_WIDTHS)]
    steps = np.stack([expit(x).mean(1) for x, _ in scaled])[..., None]
    kinks = np.stack([width * np.logaddexp(0, -x).mean(1) for x, width in scaled])[..., None]
    rivals = {
        "edge": max(best(terms)[1] for terms in (steps, kinks, np.concatenate([steps, kinks], axis=2))),
        "swell": best(lines=line_shapes(list(_SWELL_PLACES), _SWELL_WIDTHS, _TAILS[:1]))[1],
        "neighbour": best(lines=line_shapes(list(_NEIGHBOUR_PLACES), _PEAK_WIDTHS[1::2], _TAILS[::2]))[1],
    }
    place, width, _ = peaks[winner]
    scatter = float(background.scatter[0])
    return Contest(
        float(place), width, {kind: 2 * (merit - rival) / scatter for kind, rival in rivals.items()}
    )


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
    is steep and the other level, and the window may already have the level side's height.
    """
    counts = background.widened
    offsets = counts.bins.offsets
    sides = np.stack([(sign * offsets > _FLANK[0]) & (sign * offsets < _FLANK[1]) for sign in (-1, 1)])
    total = counts.total * sides
    if np.count_nonzero(total, axis=1).min() < 2:
        return 1.0
    middles = (total > 0) @ offsets / np.count_nonzero(total, axis=1)
    design = np.stack([np.ones(sides.shape), offsets - middles[:, None]], axis=-1)
    fit = regress(counts.passed * sides, total, design, np.array([FREE, _SIZE]))
    (levels, slopes), errors = fit.values.T, np.sqrt(np.linalg.inv(fit.information)[:, 1, 1])
    across = np.diff(levels)[0] / np.diff(middles)[0]
    steady = max((np.sign(across) * slopes + _SLOPE_ERRORS * errors).min() + _SLOPE_SLACK, 0)
    return float(np.exp(max(abs(across) - steady, 0) * abs(middles[int(across > 0)])))
