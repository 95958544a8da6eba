"""The mass, width and yield of an excess: a Gaussian on a smooth background, fitted with zfit."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.optimize import least_squares
from scipy.special import chdtrc, ndtr, xlogy

from curtains_hep.events import Array
from curtains_hep.results.scan import PeakFit, Spectrum
from curtains_hep.stats.binning import bin_sums
from curtains_hep.stats.comb import between_steps
from curtains_hep.windows import Band, Bands

__all__ = ["MassHistogram", "fit_peak"]

_MOST_BINS = 160
_BINS_PER_WINDOW, _BINS_PER_WIDTH = 8, 2
_HIGHEST_DEGREE = 5
# A further term of the background must lower χ² by this much, which chance does one time in twenty.
_WORTH_A_TERM = 4.0
_MISFIT_P = 0.003


@dataclass(frozen=True)
class MassHistogram:
    """The masses of an excess's events.

    Attributes:
        used: ``(b,)`` a mask of the bins to fit.
    """

    edges: Array
    sums: Array
    squares: Array
    used: Array

    @classmethod
    def of(
        cls, mass: Array, weights: Array, span: Band, gaps: Bands, window: float, width: float
    ) -> MassHistogram:
        """Bins over ``span`` that resolve both the ``window`` and a peak of σ = ``width``."""
        step = min(window / _BINS_PER_WINDOW, width / _BINS_PER_WIDTH)
        even = np.linspace(span.low, span.high, min(round(span.width / step), _MOST_BINS) + 1)
        edges = between_steps(even, mass[span.contains(mass)])
        sums, squares = bin_sums(edges, mass, weights)
        used = np.array([not gaps.overlaps(Band(*pair)) for pair in pairwise(edges)])
        return cls(edges, sums, squares, used)


def fit_peak(histogram: MassHistogram, mass: float, width: float) -> PeakFit | None:
    """The binned maximum-likelihood fit, started from ``mass`` and ``width``, if it converges.

    The background is the exponential of a polynomial, of the lowest degree that describes it. Where the
    shape still misfits, as a line with tails will, the errors are widened by the root of χ² per degree.
    """
    edges, used = histogram.edges, histogram.used
    unit = histogram.squares[used].sum() / histogram.sums[used].sum()
    counts = histogram.sums.clip(0)[used] / unit
    # The fit's own unit of mass is the first width, and its origin the first mass.
    offsets, sizes = (edges - mass) / width, np.diff(edges) / np.diff(edges).mean()
    basis = legvander((edges[1:] + edges[:-1] - edges[0] - edges[-1]) / np.ptp(edges), _HIGHEST_DEGREE)

    def parts(values: Array) -> tuple[Array, Array]:
        (events, place, sigma), terms = values[:3], values[3:]
        background = sizes * np.exp((basis[:, : len(terms)] @ terms).clip(-50, 50))
        return background, events * np.diff(ndtr((offsets - place) / sigma))

    def residuals(values: Array) -> Array:
        """Signed roots of the Poisson deviance."""
        expected = np.add(*parts(values))[used]
        return np.sign(counts - expected) * np.sqrt(
            2 * (expected - counts + xlogy(counts, counts / expected)).clip(0)
        )

    def cost(values: Array) -> float:
        return float((residuals(np.asarray(values, float)) ** 2).sum() / 2)

    def roughly(start: Array) -> Array:
        """Choosing the degree takes several fits, and needs neither errors nor precision."""
        limits = np.array(bounds + [(-np.inf, np.inf)] * (len(start) - len(bounds))).T
        return least_squares(residuals, start.clip(*limits), bounds=limits, x_scale="jac").x

    away = np.abs(offsets[1:] + offsets[:-1])[used] > 4
    rows = away if away.sum() > 3 else np.ones(len(counts), bool)
    line = np.linalg.lstsq(basis[used][rows, :2], np.log((counts + 0.5) / sizes[used])[rows])[0]
    events = max((counts - sizes[used] * np.exp(basis[used][:, :2] @ line))[~away].sum(), 1.0)
    narrowest = np.diff(offsets).min() / 4
    bounds = [(0, 2 * counts.sum() + 1), (-3, 3), (narrowest, np.ptp(offsets) / 4)]
    best = roughly(np.r_[events, 0, 1, line])
    for _ in range(2, _HIGHEST_DEGREE + 1):
        richer = roughly(np.r_[best, 0])
        if 2 * (cost(best) - cost(richer)) < _WORTH_A_TERM and not _misfit(cost(best), len(counts)):
            break
        best = richer

    values, errors = _minimise(cost, best, bounds)
    if not np.isfinite(errors).all():
        return None
    freedom = max(len(counts) - len(values), 1)
    if _misfit(cost(values), freedom):
        errors = errors * np.sqrt(2 * cost(values) / freedom)
    background, peak = parts(values)
    shown = slice(*np.flatnonzero(used)[[0, -1]] + [0, 1])
    return PeakFit(
        mass=mass + values[1] * width,
        mass_error=errors[1] * width,
        width=values[2] * width,
        width_error=errors[2] * width,
        events=values[0] * unit,
        events_error=errors[0] * unit,
        spectrum=Spectrum(
            edges=edges[shown.start : shown.stop + 1].tolist(),
            observed=histogram.sums[shown].tolist(),
            errors=np.sqrt(histogram.squares[shown]).tolist(),
            background=(background[shown] * unit).tolist(),
            peak=(peak[shown] * unit).tolist(),
        ),
    )


def _misfit(cost: float, freedom: int) -> bool:
    return bool(chdtrc(freedom, 2 * cost) < _MISFIT_P)


def _minimise(
    cost: Callable[[Array], float], start: Array, bounds: list[tuple[float, float]]
) -> tuple[Array, Array]:
    """The best values, and the errors of the bounded ones."""
    zfit = _zfit()
    limits = bounds + [(None, None)] * (len(start) - len(bounds))
    steps = np.r_[np.sqrt(start[0]) + 1, np.full(len(start) - 1, 0.05)]
    parameters = [
        zfit.Parameter(f"p{number}", np.clip(value, *limit), *limit, stepsize=step)
        for number, (value, limit, step) in enumerate(zip(start, limits, steps, strict=True))
    ]
    loss = zfit.loss.SimpleLoss(cost, parameters, errordef=0.5, jit=False)
    with warnings.catch_warnings(action="ignore"):
        result = zfit.minimize.Minuit(gradient=True, verbosity=0).minimize(loss)
        found = result.hesse(method="minuit_hesse")
    errors = np.array([found[parameter].get("error") for parameter in parameters[: len(bounds)]], float)
    return np.array([result.params[parameter]["value"] for parameter in parameters]), errors


@cache
def _zfit() -> Any:
    """zfit, with TensorFlow quiet and off the GPU. It takes seconds to load, so only a fit does that."""
    os.environ.setdefault("ZFIT_DISABLE_TF_WARNINGS", "1")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    with warnings.catch_warnings(action="ignore"):
        # TensorFlow would take all of a GPU's memory from the models. A user who has loaded it decides.
        if "tensorflow" not in sys.modules:
            import_module("tensorflow").config.set_visible_devices([], "GPU")
        import zfit
    zfit.run.set_graph_mode(False)
    zfit.run.set_autograd_mode(False)
    return zfit
