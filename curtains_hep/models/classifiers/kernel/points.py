"""Data and template as one weighted cloud of points, along the axes that a kernel may use."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from curtains_hep.events import Array
from curtains_hep.lookup import blocks
from curtains_hep.models.classifiers.kernel.family import Axes
from curtains_hep.models.classifiers.kernel.forms import EDGE, marginal_quantiles, normal_scores
from curtains_hep.models.contract import Sample

__all__ = ["CODES", "Diagonal", "Points"]

CODES = 256
"""A coordinate is kept in one byte. Its steps are less than half of the narrowest profile's width."""

Diagonal = tuple[int, int, int]
"""Two features, and the sign with which the second is added to the first."""

_STEP = 2 * EDGE / CODES


@dataclass(frozen=True)
class Points:
    """The data's rows, then the template's. The axes are the features, any mass, and then any diagonals.

    Attributes:
        codes: ``(axes, n)`` uint8 coordinates, which divide ``±EDGE`` evenly.
        weights: ``(n,)``, scaled so that each class sums to its number of independent events.
        data_rows: where the template starts.
        ratio: template over data, in those sums.
    """

    codes: Array
    axes: Axes
    weights: Array
    data_rows: int
    ratio: float

    @classmethod
    def build(cls, data: Sample, template: Sample, quantiles: Array, use_mass: bool) -> Points:
        codes, weights = [], []
        for sample in (data, template):
            part = _encode(sample.features, quantiles)
            if use_mass and sample.mass is not None:
                # Ranked within its own class, so that a poor mass fit is not taken for an excess.
                mass = (sample.mass - sample.mass[0]).astype(np.float32)[:, None]
                part = np.vstack([part, _encode(mass, marginal_quantiles(mass))])
            codes.append(part)
            weights.append(sample.counting_weights())
        ratio = float(max(weights[1].sum(), 1) / max(weights[0].sum(), 1))
        axes = Axes(np.eye(len(codes[0]), len(quantiles)))
        return cls(np.hstack(codes), axes, np.concatenate(weights), len(weights[0]), ratio)

    def __len__(self) -> int:
        return len(self.weights)

    def with_diagonals(self, diagonals: list[Diagonal]) -> Points:
        """The same points, with these axes added."""
        codes, directions = [self.codes], [self.axes.directions]
        for first, second, sign in diagonals:
            codes.append(_round((_decode(self.codes[first]) + sign * _decode(self.codes[second])) * 0.5**0.5))
            directions.append((directions[0][first] + sign * directions[0][second]) * 0.5**0.5)
        return replace(self, codes=np.vstack(codes), axes=Axes(np.vstack(directions)))

    def at(self, rows: Array) -> Array:
        """``(axes, rows)`` float32 coordinates."""
        return _decode(self.codes.take(rows, axis=1))

    def along(self, axes: Array, rows: slice) -> Array:
        """The same for some of the axes."""
        return _decode(self.codes[axes, rows])


def _encode(features: Array, quantiles: Array) -> Array:
    return np.hstack([_round(normal_scores(features[rows], quantiles)) for rows in blocks(len(features))])


def _round(values: Array) -> Array:
    return ((values + EDGE) * (1 / _STEP)).clip(0, CODES - 1).astype(np.uint8)


def _decode(codes: Array) -> Array:
    values = codes.astype(np.float32)
    values *= _STEP
    values += _STEP / 2 - EDGE
    return values
