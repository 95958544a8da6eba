"""From boxes to the best few kernels, with most of the time spent on the most promising."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from curtains_hep.events import Array
from curtains_hep.models.classifiers.kernel.boxes import Box
from curtains_hep.models.classifiers.kernel.family import MEANS, WIDTHS, log_values
from curtains_hep.models.classifiers.kernel.fitting import climb, free_form, variants
from curtains_hep.models.classifiers.kernel.likelihood import Kernel, neighbourhoods
from curtains_hep.models.classifiers.kernel.points import Points

__all__ = ["DIFFERENT", "excesses", "fit_boxes", "free_forms", "overlaps", "polish", "varied"]

DIFFERENT = 0.5
"""Kernels that overlap less than this describe different excesses."""

# The reach in log r, and the largest share of all events, of the neighbourhoods of the first, second and
# later fits.
_FIRST, _SECOND, _LATER = (3.5, 0.03), (4.5, 0.06), (6.0, 0.15)
# Early fits count only this much of the cost: an axis may repay its own only once others have joined it.
_EARLY_THRIFT = 0.65
# A polish starts from each of these shares of the cost, to get out of local maxima on either side.
_POLISH_THRIFTS = (1.0, 0.4, 1.8)
_POLISH_ROUNDS = 2
# Kernels that overlap more than this after the first fit would end up the same.
_CONVERGING = 0.85
# A box that fits a peak well ends at 1.4σ, so the peak is this much wider than the events inside.
_BEYOND_BOX = 1.25
# Overlaps are measured on this many data rows.
_OVERLAP_ROWS = 30_000


def fit_boxes(points: Points, boxes: Sequence[Box], count: int) -> list[Kernel]:
    """At most ``count`` kernels from these boxes, best first."""
    seeds = [_from_box(box, points) for box in boxes]
    rough = [climb(*pair, 2, _EARLY_THRIFT) for pair in neighbourhoods(seeds, points, *_FIRST)]
    rough = varied(_distinct(rough, points, _CONVERGING), points)[:count]
    return _ranked([climb(*pair, 4, _EARLY_THRIFT) for pair in neighbourhoods(rough, points, *_SECOND)])


def polish(points: Points, kernels: Sequence[Kernel]) -> list[Kernel]:
    """The local maxima of the evidence near these kernels, and their variants, best first."""
    kernels = [
        climb(kernel, near, 4, thrift)
        for kernel, near in neighbourhoods(kernels, points, *_LATER)
        for thrift in _POLISH_THRIFTS
    ]
    for _ in range(_POLISH_ROUNDS):
        pairs = neighbourhoods(_unique(kernels), points, *_LATER)
        kernels = [climb(kernel, near, 4, 1.0, thorough=True) for kernel, near in pairs]
    pairs = neighbourhoods(_unique(kernels), points, *_LATER)
    return _unique([variant for pair in pairs for variant in variants(*pair)])


def free_forms(points: Points, kernels: Sequence[Kernel]) -> list[Array]:
    """Each kernel's :func:`free_form`."""
    return [free_form(*pair) for pair in neighbourhoods(kernels, points, *_LATER)]


def overlaps(kernels: Sequence[Kernel], points: Points) -> Array:
    """``(k, k)`` from 0 to 1: how far two kernels take the same data events for signal."""
    if len(kernels) < 2:
        return np.ones((len(kernels),) * 2)
    profiles = np.stack([kernel.profiles for kernel in kernels])
    used = np.flatnonzero(profiles.any(axis=0))
    rows = slice(0, points.data_rows, 1 + points.data_rows // _OVERLAP_ROWS)
    heights = np.array([[kernel.height] for kernel in kernels], np.float32)
    ratios = np.exp((log_values(profiles[:, used], points.along(used, rows)) + heights).clip(-15, 15))
    purities = ratios / (1 + ratios)
    products = purities @ purities.T
    return np.asarray(products / np.sqrt(np.outer(products.diagonal(), products.diagonal())))


def _distinct(kernels: Sequence[Kernel], points: Points, limit: float) -> list[Kernel]:
    """Best first, without those whose overlap with a better one is above ``limit``."""
    kernels = _ranked(kernels)
    alike = overlaps(kernels, points) > limit
    kept: list[int] = []
    for number in range(len(kernels)):
        if not alike[number, kept].any():
            kept.append(number)
    return [kernels[number] for number in kept]


def excesses(kernels: Sequence[Kernel], points: Points) -> list[Kernel]:
    """The best kernel of each excess, in the order of their priority."""
    return sorted(_distinct(kernels, points, DIFFERENT), key=lambda kernel: -kernel.priority)


def varied(kernels: Sequence[Kernel], points: Points) -> list[Kernel]:
    """The best kernel of each excess, then the others, so that no excess takes every place."""
    return list({id(kernel): kernel for kernel in excesses(kernels, points) + _ranked(kernels)}.values())


def _ranked(kernels: Sequence[Kernel]) -> list[Kernel]:
    return sorted(kernels, key=lambda kernel: -kernel.promise)


def _unique(kernels: Sequence[Kernel]) -> list[Kernel]:
    """Best first, with each choice of profiles once."""
    return _ranked(list({kernel.profiles.tobytes(): kernel for kernel in kernels}.values()))


def _from_box(box: Box, points: Points) -> Kernel:
    """The kernel that looks most like a box, as high as the excess in it."""
    profiles = np.zeros(len(points.codes), int)
    for axis, limits in box.limits().items():
        profiles[axis] = _profile_like(*limits)
    data, template = (
        max(part.sum(), 0)
        for part in np.split(points.weights[box.rows], [box.rows.searchsorted(points.data_rows)])
    )
    level = float(np.log(max((data + 1) / (template / points.ratio + 1) - 1, 0.01)))
    inside = log_values(profiles[None], points.at(box.rows[:: 1 + len(box.rows) // 200]))
    return Kernel(profiles, level - float(np.median(inside)), level)


@cache
def _profile_like(low: float, high: float) -> int:
    """The profile that is nearest to the normal distribution between these limits."""
    grid = np.linspace(low, high, 20)
    density = np.exp(-(grid**2) / 2)
    density /= density.sum()
    mean = density @ grid
    variance = _BEYOND_BOX**2 * (density @ (grid - mean) ** 2)
    divergence = np.log(WIDTHS) + (variance + (MEANS - mean) ** 2) / (2 * WIDTHS**2)
    return 1 + int(divergence[1:].argmin())
