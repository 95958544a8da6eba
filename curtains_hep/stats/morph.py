"""Each feature's quantiles as smooth functions of the mass, which map it to a normal score."""

from __future__ import annotations

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.interpolate import BSpline
from scipy.special import ndtr, ndtri

from curtains_hep.events import Array, Arrays
from curtains_hep.lookup import interpolate_each
from curtains_hep.stats.ranks import weighted_quantiles

__all__ = ["Morph"]

_SLICES, _MOST_FOLLOWED = 48, 120
_BULK_LEVELS = np.linspace(-1.3, 1.3, 5)
_SMALLEST_SLICE = 400
_LARGEST_SLICE = 100_000
_CELLS = 256
_LEVELS = 25
_SMOOTH = 4
_FEW_VALUES = 50
_FAR = 1000.0


@dataclass(frozen=True, eq=False)
class Morph:
    """An invertible map, at each mass, between features and standard normal scores.

    It is linear between the fitted quantiles and beyond them, so no value is ever out of range.

    Attributes:
        levels: ``(q,)`` the normal scores of the quantiles.
        knots: of the spline in the mass.
        coefficients: ``(basis, d, q)`` of that spline.
        gap: ``(d,)`` the least distance between neighbouring quantiles, which keeps the map invertible.
    """

    levels: Array
    knots: Array
    coefficients: Array
    gap: Array

    @classmethod
    def fit(cls, features: Array, mass: Array, weights: Array, degree: int = 2, pieces: int = 1) -> Morph:
        """Fit ``(n, d)`` features with a spline of equal ``pieces`` in the mass; one piece is a polynomial.

        A small sample gets fewer pieces and a lower degree. A feature that takes only a few values is
        treated as the same at every mass, since moving its steps would reveal the mass.
        """
        counted = np.flatnonzero(weights > 0)
        slices = [counted[rows] for rows in _mass_slices(mass[counted])]
        outermost = min(3.0, -ndtri(min(0.25, 2 / min(map(len, slices)))))
        levels = np.linspace(-outermost, outermost, _LEVELS)
        quantiles = np.stack(
            [weighted_quantiles(features[rows], weights[rows], ndtr(levels)) for rows in slices]
        )
        centres = np.array([mass[rows].mean() for rows in slices])

        degree = min(degree, (len(slices) - 1) // 2)
        pieces = max(1, min(pieces, len(slices) // 3))
        edges = np.linspace(mass.min(), np.nextafter(mass.max(), np.inf), pieces + 1)
        if pieces > 1:
            # Where events are sparse the slices are wide, and the pieces must be too.
            edges[1:-1] = np.quantile(centres, np.arange(1, pieces) / pieces)
        knots = np.pad(edges, degree, mode="edge")
        basis = BSpline.design_matrix(centres, knots, degree).toarray()
        sizes = np.array([weights[rows].sum() ** 2 / (weights[rows] ** 2).sum() for rows in slices])
        coefficients = _regress(quantiles, levels, centres, basis, sizes)

        pooled = np.median(quantiles, axis=0)
        for column, values in enumerate(features[:: max(1, len(mass) // 2000)].T):
            if len(np.unique(values)) < min(_FEW_VALUES, len(values) // 2):
                coefficients[:, column] = pooled[column]
        spread = np.ptp(pooled, axis=1)
        return cls(levels, knots, coefficients, 1e-6 * np.where(spread > 0, spread, 1.0))

    @classmethod
    def follow(cls, features: Array, mass: Array, weights: Array, step: float) -> Morph:
        """Join the quantiles of slices ``step`` wide by straight lines, which follows any drift.

        It follows the bulk of each feature alone, so a signal that is narrow or in a tail still stands out.
        """
        counted = np.flatnonzero(weights > 0)
        count = int(np.clip(np.ptp(mass) / step, 1, _MOST_FOLLOWED))
        slices = [counted[rows] for rows in _mass_slices(mass[counted], count)]
        quantiles = np.stack(
            [weighted_quantiles(features[rows], weights[rows], ndtr(_BULK_LEVELS)) for rows in slices]
        )
        centres = np.r_[mass.min() - step, [mass[rows].mean() for rows in slices], mass.max() + step]
        coefficients = np.pad(quantiles, ((1, 1), (0, 0), (0, 0)), "edge")
        return cls(_BULK_LEVELS, np.pad(centres, 1, "edge"), coefficients, np.full(features.shape[1], 1e-6))

    @classmethod
    def from_state(cls, state: Arrays) -> Morph:
        return cls(*(state[item.name] for item in fields(cls)))

    def state(self) -> Arrays:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def to_normal(self, features: Array, mass: Array) -> Array:
        """``(n, d)`` float32 scores, each standard normal at every mass."""
        return self._map(features, mass, inverse=False)

    def from_normal(self, scores: Array, mass: Array) -> Array:
        """The features that have these scores at these masses."""
        return self._map(scores, mass, inverse=True)

    def _map(self, values: Array, mass: Array, inverse: bool) -> Array:
        mapped = np.empty(values.shape, np.float32)
        cells, quantiles = self._cells(mass)
        for column, points in enumerate(quantiles.swapaxes(0, 1)):
            levels = np.broadcast_to(_extend(self.levels), points.shape)
            inputs, outputs = (levels, points) if inverse else (points, levels)
            mapped[:, column] = interpolate_each(values[:, column], cells, inputs, outputs)
        return mapped

    def _cells(self, mass: Array) -> tuple[Array, Array]:
        """The number of each event's narrow mass cell, and the ``(cells, d, q + 2)`` quantiles in them."""
        start, step = self.knots[0], (self.knots[-1] - self.knots[0]) / _CELLS
        cell = np.clip(np.floor((mass - start) / step), -8 * _CELLS, 9 * _CELLS).astype(np.intp)
        lowest, highest = (cell.min(), cell.max()) if len(cell) else (0, 0)
        spline = BSpline(self.knots, self.coefficients, len(self.knots) - len(self.coefficients) - 1)
        ramp = self.gap[:, None] * (np.arange(len(self.levels)) - len(self.levels) // 2)
        quantiles = np.sort(spline(start + (np.arange(lowest, highest + 1) + 0.5) * step), axis=-1) + ramp
        return cell - lowest, _extend(quantiles)


def _regress(quantiles: Array, levels: Array, centres: Array, basis: Array, sizes: Array) -> Array:
    """The spline's coefficients, with the noise in their dependence on the mass shrunk away.

    A classifier learns a template's noise as if it were a signal. So each mode of the drift, from the slope
    up, is split into a part that is smooth across the quantiles and the rest, and each part is scaled by the
    share of it that is not noise (James and Stein).
    """
    precision = np.sqrt(sizes)[:, None]
    powers = legvander(np.interp(centres, centres[[0, -1]], [-1, 1]), basis.shape[1] - 1)
    to_basis = np.linalg.lstsq(basis * precision, powers * precision)[0]
    modes, scales = np.linalg.qr(basis @ to_basis * precision)
    drift = np.tensordot((modes * precision).T, quantiles, 1)

    # In units of the quantiles' spacing, every feature's quantiles have the same noise.
    spacing = np.gradient(np.average(quantiles, axis=0, weights=sizes), levels, axis=1)
    spacing = np.maximum(spacing, 1e-6 * spacing.max(axis=1, keepdims=True) + 1e-30)
    below, density = ndtr(levels), np.exp(-(levels**2) / 2) / np.sqrt(2 * np.pi)
    noise = np.linalg.cholesky(
        (np.minimum.outer(below, below) - np.outer(below, below)) / np.outer(density, density)
    )
    shapes = np.linalg.qr(
        np.linalg.solve(noise, np.vander(levels, _SMOOTH, increasing=True)), mode="complete"
    )[0]
    parts = drift[1:] / spacing @ np.linalg.inv(noise).T @ shapes
    for part in (parts[..., :_SMOOTH], parts[..., _SMOOTH:]):
        part *= np.clip(1 - part.shape[-1] / ((part**2).sum(axis=-1, keepdims=True) + 1e-30), 0, 1)
    drift[1:] = parts @ shapes.T @ noise.T * spacing
    return np.tensordot(to_basis @ np.linalg.pinv(scales), drift, 1)


def _extend(points: Array) -> Array:
    """Add a far point at each end of the last axis, along the slope of the outer three steps."""
    low = points[..., :1] - _FAR * (points[..., 3:4] - points[..., :1])
    high = points[..., -1:] + _FAR * (points[..., -1:] - points[..., -4:-3])
    return np.concatenate([low, points, high], axis=-1)


def _mass_slices(mass: Array, count: int = _SLICES) -> list[Array]:
    """The rows of narrow mass slices: widened where events are sparse, thinned where they are plenty."""
    width = max(np.ptp(mass), 1e-12) / count
    cell = np.minimum((mass - mass.min()) / width, count - 1).astype(np.int8)
    order = np.argsort(cell, kind="stable")
    smallest = min(_SMALLEST_SLICE, max(len(mass) // 10, 1))
    bounds = [0]
    for end in np.cumsum(np.bincount(cell)):
        if end - bounds[-1] >= smallest and len(mass) - end >= smallest:
            bounds.append(end)
    return [order[a : b : -((a - b) // _LARGEST_SLICE)] for a, b in pairwise([*bounds, len(mass)])]
