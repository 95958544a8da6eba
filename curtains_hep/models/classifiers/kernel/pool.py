"""Data and template as one weighted cloud of points with normal marginals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from curtains_hep.events import Array
from curtains_hep.models.classifiers.kernel.forms import lift
from curtains_hep.models.contract import Sample

__all__ = ["EDGE", "Pool", "marginal_quantiles", "normal_scores"]

EDGE = 3.2
_LEVELS = np.linspace(-EDGE, EDGE, 33)
_QUANTILE_ROWS = 50_000


def marginal_quantiles(features: Array) -> Array:
    """``(d, q)`` the quantiles that :func:`normal_scores` needs."""
    thinned = features[:: max(1, len(features) // _QUANTILE_ROWS)]
    ordered = np.sort(thinned.T, axis=1)
    return ordered[:, (ndtr(_LEVELS) * len(thinned)).astype(int)]


def normal_scores(features: Array, quantiles: Array) -> Array:
    """``(n, d)`` float32 scores within ``±EDGE``."""
    scores = np.empty(features.shape, np.float32)
    for column, points in enumerate(quantiles):
        scores[:, column] = np.interp(features[:, column], points, _LEVELS)
    return scores


@dataclass(frozen=True)
class Pool:
    """The data's rows, then the template's.

    Attributes:
        points: ``(d + 1, n)``, lifted. The mass, where it is used, is the last axis.
        weights: ``(n,)``, scaled so that each class sums to its number of independent events.
        data_rows: where the template starts.
        ratio: template over data, in those sums.
    """

    points: Tensor
    weights: Tensor
    data_rows: int
    ratio: float

    @classmethod
    def build(cls, data: Sample, template: Sample, quantiles: Array, use_mass: bool, device: str) -> Pool:
        points, weights = [], []
        for sample in (data, template):
            scores = normal_scores(sample.features, quantiles)
            if use_mass and sample.mass is not None:
                # Ranked within its own class, so that a poor mass fit is not taken for an excess.
                mass = sample.mass[:, None]
                scores = np.hstack([scores, normal_scores(mass, marginal_quantiles(mass))])
            points.append(scores)
            weights.append(sample.counting_weights())
        return cls(
            lift(torch.as_tensor(np.concatenate(points), device=device)),
            torch.as_tensor(np.concatenate(weights), dtype=torch.float32, device=device),
            len(data),
            float(weights[1].sum() / weights[0].sum()),
        )
