"""Bins for a feature of any range and kind."""

from collections.abc import Sequence

import numpy as np

from curtains_hep.events import Array

__all__ = ["feature_edges"]


def feature_edges(samples: Sequence[Array], bins: int) -> Array:
    """About ``bins`` equal bins over the bulk of every sample. Whole numbers get bins of whole width."""
    ranges = np.array([np.quantile(sample.astype(float), [0.002, 0.995]) for sample in samples])
    low, high = ranges.min(), ranges.max()
    if all(np.array_equal(sample, np.round(sample)) for sample in samples) and max(-low, high) < 1e6:
        low, high = np.floor(low), np.ceil(high)
        step = np.ceil((high - low + 1) / bins)
        return np.arange(low - 0.5, high + step, step)
    margin = 0.02 * (high - low) or 0.1 * abs(high) or 0.5
    return np.linspace(low - margin, high + margin, bins + 1)
