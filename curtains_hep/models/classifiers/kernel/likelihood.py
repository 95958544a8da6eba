"""How well a kernel explains which events are data and which are template.

The model is ``data density = template density × (1 + r)``, where ``r`` is the kernel times a height. The gain
is its log-likelihood less that of no signal.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from curtains_hep.events import Array
from curtains_hep.lookup import blocks
from curtains_hep.models.classifiers.kernel.family import log_coefficients, log_values, powers
from curtains_hep.models.classifiers.kernel.points import Points

__all__ = ["Derivatives", "Kernel", "Neighbourhood", "neighbourhoods"]

# A neighbourhood has at least the first of these numbers of rows, and may always have the second. The third
# bounds the memory.
_FEWEST_ROWS, _ALLOWED_ROWS, _MOST_ROWS = 1500, 6000, 200_000
# Quantiles of a kernel are estimated from this many rows, and its information matrix from this many.
_PROBE_ROWS, _INFORMATION_ROWS = 8000, 1000
_INFORMATION_SHARES = (np.arange(_INFORMATION_ROWS) + 0.5) / _INFORMATION_ROWS
# So many rows are gathered at a time, and so many values of kernels stay in the processor's cache.
_GATHERED, _EVALUATED = 32_768, 100_000
# Beyond these limits on log r nothing changes, except that float32 overflows or gets slow.
_LOG_RATIOS = (-25, 15)
# A step in the height is damped by this information, and is at most this long.
_DAMPING, _LONGEST_STEP = 0.3, 1.5
# The template has noise, and holds the signal's tails. So it may show this many standard deviations too few.
_TEMPLATE_NOISE = 1.3
# The relative error of a template's density in a corner of many features. It only sets which excess is first.
_TEMPLATE_ERROR = 0.05


@dataclass(frozen=True)
class Kernel:
    """A member of the family, as fitted to some points.

    Attributes:
        profiles: ``(axes,)`` the number of the profile on each axis.
        height: what is added to the kernel's logarithm to give log r.
        level: log r at a typical event of its excess.
        gain: in its neighbourhood.
        cost: that of the choice of its profiles.
    """

    profiles: Array
    height: float
    level: float
    gain: float = 0.0
    cost: float = 0.0

    @property
    def evidence(self) -> float:
        return self.gain - self.cost

    @property
    def promise(self) -> float:
        """The evidence that a test against real events might well find. It sets where the search goes on."""
        return self._promise(0.0)

    @property
    def priority(self) -> float:
        """The same if the template may be a little wrong, which explains a faint excess of many events."""
        return self._promise(_TEMPLATE_ERROR)

    def _promise(self, error: float) -> float:
        squared = 2 * max(self.gain, 0)
        squared /= 1 + squared * (error * np.exp(-self.level)) ** 2
        return float((np.sqrt(squared) + _TEMPLATE_NOISE) ** 2 / 2 - self.cost)


class Derivatives(NamedTuple):
    """How the gain depends on each event's log r.

    Attributes:
        slopes: ``(n,)``.
        typical: the rows that stand for all in the Fisher information.
        information: that of each of them.
        level: their mean log r.
    """

    slopes: Array
    typical: Array
    information: float
    level: float


class Neighbourhood:
    """The events near a kernel. Those farther away hardly change its gain.

    Attributes:
        powers: those of their coordinates.
    """

    def __init__(self, points: Points, rows: Array) -> None:
        self.axes = points.axes
        self.powers = powers(points.at(rows))
        self._weights = points.weights[rows].astype(np.float32)
        self._sizes = np.abs(self._weights)
        self._data = int(rows.searchsorted(points.data_rows))
        self._all_per_data = 1 + points.ratio

    def log_values(self, profiles: Array) -> Array:
        """``(k, n)`` the logarithms of ``(k, axes)`` kernels."""
        return np.asarray(log_coefficients(profiles) @ self.powers)

    def fit_heights(self, values: Array, heights: Array, steps: int) -> tuple[Array, Array, Array]:
        """Improve the ``(k,)`` heights of ``(k, n)`` logarithms of kernels. Returns them, the gains and r."""
        ratios = np.exp((values + heights[:, None].astype(np.float32)).clip(*_LOG_RATIOS))
        data, weights = self._data, self._weights
        for _ in range(steps):
            purity, expected = self._purities(ratios)
            slope = purity[:, :data] @ weights[:data] - expected @ weights
            step = slope / ((expected * (purity - expected)) @ self._sizes + _DAMPING)
            step = step.clip(-_LONGEST_STEP, _LONGEST_STEP)
            heights = heights + step
            ratios *= np.exp(step)[:, None]
        gains = np.log1p(ratios[:, :data]) @ weights[:data] - np.log1p(ratios / self._all_per_data) @ weights
        return heights, gains, ratios

    def derivatives(self, ratios: Array) -> Derivatives:
        purity, expected = self._purities(ratios)
        slopes = -expected * self._weights
        slopes[: self._data] += purity[: self._data] * self._weights[: self._data]
        cumulative = np.cumsum(self._sizes * expected * (purity - expected), dtype=float)
        typical = cumulative.searchsorted(_INFORMATION_SHARES * cumulative[-1])
        level = float(np.log(ratios.take(typical)).sum()) / len(typical)
        return Derivatives(slopes, typical, float(cumulative[-1]) / len(typical), level)

    def _purities(self, ratios: Array) -> tuple[Array, Array]:
        """The chance that a data event is signal, and the same for an event of either class."""
        return ratios / (1 + ratios), ratios / (self._all_per_data + ratios)


def neighbourhoods(
    kernels: Sequence[Kernel], points: Points, reach: float, share: float
) -> Iterator[tuple[Kernel, Neighbourhood]]:
    """Each kernel with the events in which log r is within ``reach`` of its level.

    A broad kernel gets only the ``share`` of all events in which it is highest.
    """
    if not kernels:
        return
    profiles = np.stack([kernel.profiles for kernel in kernels])
    used = np.flatnonzero(profiles.any(axis=0))
    profiles = profiles[:, used]
    probe = log_values(profiles, points.along(used, slice(None, None, 1 + len(points) // _PROBE_ROWS)))
    probe.sort(axis=1)
    sizes = np.array([np.clip(share * len(points), _ALLOWED_ROWS, _MOST_ROWS), _FEWEST_ROWS])
    lowest, highest = probe[:, (probe.shape[1] * (1 - sizes / len(points)).clip(0)).astype(int)].T
    wanted = np.array([kernel.level - kernel.height - reach for kernel in kernels], np.float32)
    # The margin keeps the row that set a limit inside, however the sums are rounded.
    floors = wanted.clip(lowest, highest) - 1e-2 - 1e-5 * np.abs(highest)

    found: list[list[Array]] = [[] for _ in kernels]
    coefficients, floors = log_coefficients(profiles), floors.astype(np.float32)[:, None]
    for block in blocks(len(points), _GATHERED):
        table = powers(points.along(used, block))
        inside = np.empty((len(kernels), table.shape[1]), bool)
        for part in blocks(table.shape[1], _EVALUATED // len(kernels)):
            np.greater_equal(coefficients @ table[:, part], floors, out=inside[:, part])
        for parts, mask in zip(found, inside, strict=True):
            parts.append(block.start + mask.nonzero()[0])
    for kernel, parts in zip(kernels, found, strict=True):
        rows = np.concatenate(parts)
        # Tied values can put far more rows on the limit.
        yield kernel, Neighbourhood(points, rows[:: 1 + len(rows) // (4 * _MOST_ROWS)])
