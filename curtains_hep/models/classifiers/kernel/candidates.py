"""Which members of the family go to the test that uses all events."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from curtains_hep.events import Array
from curtains_hep.models.classifiers.kernel.family import MOST_SUMMED, Axes, sum_cost
from curtains_hep.models.classifiers.kernel.forms import log_ratio
from curtains_hep.models.classifiers.kernel.likelihood import Kernel
from curtains_hep.models.classifiers.kernel.points import Points
from curtains_hep.models.classifiers.kernel.search import DIFFERENT, excesses, overlaps, polish, varied
from curtains_hep.models.contract import Candidate

__all__ = ["put_forward"]

# 3σ takes an evidence of about 4.5, and the test may find a few more than a kernel promises.
_HOPEFUL = 2.5
# One that promises this much may be a discovery. Its variants are tested too: the test
# ranks them a little differently, and the best of several depends less on the template's noise.
_SERIOUS = 8.0
# How many kernels are polished, and how many different excesses are put forward.
_POLISHED, _EXCESSES = 3, 6
# A variant that is this much less promising than the best of its excess is seldom the test's choice.
_CLOSE = 5.0
# Each excess's variants wait this much longer for their turn than those of the one before.
_DELAY = 2.0
_MOST_CANDIDATES = 16


def put_forward(found: Sequence[Kernel], points: Points, quantiles: Array) -> list[Candidate]:
    """The best kernel of each excess and their sums, then their variants."""
    polished = varied([kernel for kernel in found if kernel.promise > _HOPEFUL], points)[:_POLISHED]
    others = [kernel for kernel in found if all(kernel is not chosen for chosen in polished)]
    kernels = [kernel for kernel in polish(points, polished) + others if kernel.promise > _HOPEFUL]
    best = excesses(kernels, points)[:_EXCESSES]
    summed = [excess for excess in best if excess.evidence > 0][:MOST_SUMMED]
    members = [[excess] for excess in best] + [summed[:count] for count in range(2, len(summed) + 1)]

    waiting = []
    shared = overlaps(best + kernels, points)[: len(best), len(best) :] > DIFFERENT
    for (turn, excess), (number, kernel) in product(enumerate(best), enumerate(kernels)):
        behind = excess.promise - kernel.promise
        if excess.promise > _SERIOUS and shared[turn, number] and 0 < behind < _CLOSE:
            waiting.append((behind + _DELAY * turn, number))
    members += [[kernels[number]] for number in dict.fromkeys(number for _, number in sorted(waiting))]
    return [_candidate(parts, points.axes, quantiles) for parts in members[:_MOST_CANDIDATES]]


def _candidate(kernels: Sequence[Kernel], axes: Axes, quantiles: Array) -> Candidate:
    """The member of the family that is the sum of these kernels. Nothing but what is paid for enters it."""
    steps = np.rint([kernel.height - kernels[0].height for kernel in kernels])
    forms = [axes.form(kernel.profiles, step) for kernel, step in zip(kernels, steps, strict=True)]
    cost = sum(float(axes.cost(kernel.profiles)) for kernel in kernels) + sum_cost(steps[1:])
    return Candidate(partial(log_ratio, np.stack(forms), quantiles), cost)
