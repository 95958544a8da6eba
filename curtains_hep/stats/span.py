"""How far from a window the spectrum is regular enough to inform its background."""

from __future__ import annotations

import numpy as np

from curtains_hep.events import Array
from curtains_hep.windows import Band, Window

__all__ = ["usable_span"]

# Where the spectrum falls below this share of its trend, a trigger or a selection is shaping the events.
_TURNED_OFF = 0.7
# A spectrum is cut off if this many events lie within a quarter of a window of its end.
_CUT_OFF = 4


def usable_span(mass: Array, weights: Array, window: Window) -> Band:
    """The window's span, less what lies beyond a turn-on or a cut. It depends on the masses alone.

    A turn-on never takes the side-bands away.
    """
    sr, step = window.sr, window.sideband / 2
    steps = np.arange(round(window.reach / step) + 1) * step
    sides = sr.low - steps[::-1], sr.high + steps
    counts = [np.histogram(mass, len(steps) - 1, (side[0], side[-1]), weights=weights)[0] for side in sides]
    unit = weights @ weights / max(weights.sum(), 1e-300)
    sizes = np.stack([counts[0][::-1], counts[1]]).clip(0) / (unit or 1.0)
    places = np.outer([-1, 1], sr.width / 2 + steps[1:] - step / 2)

    # The median slope between the nearest slices (Theil and Sen) ignores a peak among them.
    x, y = places[:, :4].ravel(), np.log(sizes[:, :4].ravel() + 0.5)
    first, second = np.triu_indices(len(x), 1)
    slope = np.median((y[second] - y[first]) / (x[second] - x[first]))
    trend = np.exp(np.minimum(np.median(y - slope * x) + slope * places, 700))
    low = sizes + 3 * np.sqrt(sizes) + 3 < _TURNED_OFF * trend
    reaches = [steps[2 + np.argmax(side[2:])] if side[2:].any() else window.reach for side in low]

    start, stop = sr.low - reaches[0], sr.high + reaches[1]
    lightest, heaviest = mass.min(initial=stop), mass.max(initial=start)
    if lightest > start and _is_cut_off((mass - lightest) / sr.width):
        start = min(lightest, sr.low)
    if heaviest < stop and _is_cut_off((heaviest - mass) / sr.width):
        stop = max(np.nextafter(heaviest, np.inf), sr.high)
    return Band(float(start), float(stop))


def _is_cut_off(depth: Array) -> bool:
    """``depth`` is in window widths from the last event. A lone peak at the end has nothing before it."""
    edge, last, before = (
        np.count_nonzero((depth >= a) & (depth < b)) for a, b in ((0, 0.25), (0, 1), (1, 2))
    )
    return bool(edge >= _CUT_OFF and before >= last / 3)
