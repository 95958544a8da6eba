"""Bins for a feature of any range and kind, and for the mass along a scan."""

from collections.abc import Sequence

import numpy as np

from curtains_hep.events import Array
from curtains_hep.results.scan import WindowResult

__all__ = ["feature_edges", "histogram", "scan_edges", "spans_decades"]

# A peak as wide as a window shows its shape in this many bins.
_BINS_PER_WINDOW = 4
_FEWEST_BINS, _MOST_BINS = 30, 300
# Events at a time, so that a sample that is mapped from disk is never copied whole.
_CHUNK = 1_000_000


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


def scan_edges(windows: Sequence[WindowResult]) -> Array:
    """Bins over all the windows, and a window's width beyond the first and the last."""
    first, last = windows[0], windows[-1]
    low, high = 2 * first.low - first.high, 2 * last.high - last.low
    if spans_decades(first.low, last.high):
        low, step = max(low, first.low / 2), np.median([np.log(item.high / item.low) for item in windows])
        bins = round(np.log(high / low) / step * _BINS_PER_WINDOW)
        return np.geomspace(low, high, np.clip(bins, _FEWEST_BINS, _MOST_BINS) + 1)
    wanted = np.median([item.high - item.low for item in windows]) / _BINS_PER_WINDOW
    wanted = np.clip(wanted, (high - low) / _MOST_BINS, (high - low) / _FEWEST_BINS)
    widths = 10 ** np.floor(np.log10(wanted)) * np.array([1, 2, 2.5, 5, 10])
    width = widths[np.argmin(np.abs(np.log(widths / wanted)))]
    return width * np.arange(np.floor(low / width), np.ceil(high / width) + 1)


def spans_decades(low: float, high: float) -> bool:
    """Whether a range needs a logarithmic axis."""
    return 0 < 8 * low < high


def histogram(values: Array, weights: Array, edges: Array) -> tuple[Array, Array]:
    """Sums of weights and their errors."""
    counts, variances = np.zeros((2, len(edges) - 1))
    for start in range(0, len(values), _CHUNK):
        part, weight = values[start : start + _CHUNK], weights[start : start + _CHUNK]
        if (weight == 1).all():
            # Without weights numpy only sorts, which is five times faster.
            plain = np.histogram(part, edges)[0]
            counts, variances = counts + plain, variances + plain
        else:
            counts += np.histogram(part, edges, weights=weight)[0]
            variances += np.histogram(part, edges, weights=weight**2)[0]
    return counts, np.sqrt(np.abs(variances))
