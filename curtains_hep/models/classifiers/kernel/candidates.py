"""Which members of the family go to the test that uses all events."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from curtains_hep.events import Array
from curtains_hep.models.classifiers.kernel.family import MOST_SUMMED, Axes, sum_cost
from curtains_hep.models.classifiers.kernel.forms import log_ratio
from curtains_hep.models.classifiers.kernel.likelihood import Kernel
from curtains_hep.models.classifiers.kernel.points import Points
from curtains_hep.models.classifiers.kernel.search import DIFFERENT, distinct, overlaps, polish, varied
from curtains_hep.models.contract import Candidate

__all__ = ["put_forward"]

# 3σ takes about this much evidence. A kernel that does not promise it is not worth the test's time.
_HOPEFUL = 4.5
# One that promises this much may be a discovery. It is polished, and its variants are tested too: the test
# ranks them a little differently, and the best of several depends less on the template's noise.
_SERIOUS = 8.0
# How many kernels of one search are polished, and how many different excesses it puts forward.
_POLISHED, _EXCESSES = 4, 4
# A variant that is this much less promising than the best of its excess is seldom the test's choice.
_CLOSE = 5.0
_MOST_CANDIDATES = 16


def put_forward(searches: Sequence[tuple[Points, Sequence[Kernel]]], quantiles: Array) -> list[Candidate]:
    """The best kernel of each excess and their sums, then their variants."""
    ranked: list[tuple[float, list[Kernel], Axes]] = []
    for points, found in searches:
        serious = varied([kernel for kernel in found if kernel.promise > _SERIOUS], points)[:_POLISHED]
        others = [kernel for kernel in found if _HOPEFUL < kernel.promise <= _SERIOUS]
        kernels = [kernel for kernel in polish(points, serious) + others if kernel.promise > _HOPEFUL]
        excesses = distinct(kernels, points, DIFFERENT)[:_EXCESSES]
        members = [[excess] for excess in excesses]
        summed = [excess for excess in excesses if excess.evidence > 0][:MOST_SUMMED]
        members += [summed[:count] for count in range(2, len(summed) + 1)]
        ranked += [(-np.inf, parts, points.axes) for parts in members]
        for excess, overlap in zip(excesses, overlaps(excesses + kernels, points), strict=False):
            for kernel, shared in zip(kernels, overlap[len(excesses) :], strict=True):
                behind = excess.promise - kernel.promise
                if (
                    kernel is not excess
                    and shared > DIFFERENT
                    and behind < _CLOSE
                    and excess.promise > _SERIOUS
                ):
                    ranked.append((behind, [kernel], points.axes))
    ranked.sort(key=lambda entry: entry[0])
    return [_candidate(parts, axes, quantiles) for _, parts, axes in ranked[:_MOST_CANDIDATES]]


def _candidate(kernels: Sequence[Kernel], axes: Axes, quantiles: Array) -> Candidate:
    """The member of the family that is the sum of these kernels. Nothing but what is paid for enters it."""
    steps = np.rint([kernel.height - kernels[0].height for kernel in kernels])
    forms = [axes.form(kernel.profiles, step) for kernel, step in zip(kernels, steps, strict=True)]
    cost = sum(float(axes.cost(kernel.profiles)) for kernel in kernels) + sum_cost(steps[1:])
    return Candidate(partial(log_ratio, np.stack(forms), quantiles), cost)
