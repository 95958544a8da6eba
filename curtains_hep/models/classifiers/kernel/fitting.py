"""The fine search: from a kernel to a nearby one whose gain better repays its cost."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from curtains_hep.events import Array
from curtains_hep.models.classifiers.kernel.family import COEFFICIENTS, MEANS, PROFILE_COSTS, WIDTHS
from curtains_hep.models.classifiers.kernel.likelihood import Derivatives, Kernel, Neighbourhood

__all__ = ["climb", "free_form", "variants"]

# A neighbourhood cannot judge a profile that reaches far beyond it. So a profile may widen by one step or
# move by two of its widths, and only a wide one may be dropped, before the events are gathered again.
_BARRED = (MEANS - MEANS[:, None]) ** 2 + WIDTHS**2 > 5.3 * WIDTHS[:, None] ** 2
_BARRED[WIDTHS > 0.5, 0] = False
# Changes that gain less than this are rounding.
_LEAST_GAIN = 0.01
# How many changes follow each other on one parabola, and how many single ones a thorough step adds.
_PATH, _SINGLES = 6, 12
# The prior widths of a free fit's change to a slope or curvature, and to a correlation, in units of the
# kernel's own widths.
_FREE_STEP, _FREE_CORRELATION = 0.3, 0.15
_FREE_ROUNDS = 3

_TERMS = _LINEAR, _SQUARE = np.ascontiguousarray(COEFFICIENTS[:, :2].T)
_PRODUCTS = np.array([_LINEAR**2, _LINEAR * _SQUARE, _SQUARE**2])


def climb(kernel: Kernel, near: Neighbourhood, steps: int, thrift: float, thorough: bool = False) -> Kernel:
    """Change profiles while the gain, less ``thrift`` times the cost, rises.

    Each step proposes a few kernels from a parabola in place of the gain, and keeps the one that is truly
    best. A ``thorough`` step proposes many more.
    """
    barred = _BARRED[kernel.profiles]
    kernel, around = _judged(kernel, near)
    for _ in range(steps):
        offered = _offered(kernel, around, near, thrift, barred, thorough)
        merits = [offer.gain - thrift * offer.cost for offer, _ in offered]
        if max(merits, default=-np.inf) < kernel.gain - thrift * kernel.cost + _LEAST_GAIN:
            break
        kernel, ratio = offered[np.argmax(merits)]
        around = near.derivatives(ratio)
    return replace(kernel, level=around.level)


def variants(kernel: Kernel, near: Neighbourhood) -> list[Kernel]:
    """The kernel, and those that a thorough step would propose, all judged by the same events."""
    kernel, around = _judged(kernel, near)
    offered = _offered(kernel, around, near, 1.0, _BARRED[kernel.profiles], thorough=True)
    return [kernel, *(offer for offer, _ in offered)]


def _judged(kernel: Kernel, near: Neighbourhood) -> tuple[Kernel, Derivatives]:
    """The kernel with its best height and its gain in this neighbourhood."""
    values = near.log_values(kernel.profiles[None])
    (height,), (gain,), (ratio,) = near.fit_heights(values, np.array([kernel.height]), 4)
    cost = float(near.axes.cost(kernel.profiles))
    return Kernel(kernel.profiles, height, kernel.level, gain, cost), near.derivatives(ratio)


def _offered(
    kernel: Kernel, around: Derivatives, near: Neighbourhood, thrift: float, barred: Array, thorough: bool
) -> list[tuple[Kernel, Array]]:
    """Each kernel that the parabola around this one proposes, judged alike, and its r."""
    offers = _Parabola(near, kernel.profiles, around, thrift, barred).offers(thorough)
    if not len(offers):
        return []
    values, level = near.log_values(offers), around.level
    heights, gains, ratios = near.fit_heights(
        values, level - values.take(around.typical, axis=1).mean(axis=1), 2
    )
    fits = zip(offers, heights, gains, near.axes.cost(offers), ratios, strict=True)
    return [(Kernel(offer, height, level, gain, cost), ratio) for offer, height, gain, cost, ratio in fits]


class _Parabola:
    """The gain to second order in each axis's coefficients of x and x², with the height at its best."""

    def __init__(
        self, near: Neighbourhood, start: Array, around: Derivatives, thrift: float, barred: Array
    ) -> None:
        self._start, self._axes, self._thrift, self._barred = start, near.axes, thrift, barred
        design = near.powers[:-1].take(around.typical, axis=1).astype(float)
        middle = design.mean(axis=1)
        design -= middle[:, None]
        moments = near.powers @ around.slopes
        curvature = design @ design.T * around.information
        gradient = moments[:-1] - middle * moments[-1]
        self._slopes_at_zero = gradient + curvature @ _TERMS.take(start, axis=1).ravel()

        count = len(start)
        linear, square = curvature.diagonal().reshape(2, count)
        mixed = curvature.diagonal(count)
        self._couplings = curvature * _between_axes(count)
        bends = np.array([linear / 2, mixed, square / 2]).T @ _PRODUCTS
        self._fixed = np.where(barred, -np.inf, -bends - thrift * PROFILE_COSTS)

    def offers(self, thorough: bool) -> Array:
        """``(k, axes)`` kernels that may be better. Some are short steps, where the parabola holds best."""
        path = self._path(self._start, _PATH)
        offers = path[:1] + path[2:3] + path[-1:]
        if thorough:
            gains = self._gains(self._start)
            gains[np.arange(len(gains)), self._start] = -np.inf
            for move in np.argpartition(-gains, _SINGLES, axis=None)[:_SINGLES]:
                if gains.flat[move] > -np.inf:
                    offers.append(_changed(self._start, *divmod(int(move), len(MEANS))))
            # One axis is forced to change and the others make up for it, as correlated features can.
            for axis in np.flatnonzero(self._start).tolist():
                for profile in sorted({0, int(gains[axis].argmax())}):
                    if not self._barred[axis, profile]:
                        forced = _changed(self._start, axis, profile)
                        offers.append([forced, *self._path(forced, _PATH // 2, held=axis)][-1])
        return np.array(list({offer.tobytes(): offer for offer in offers}.values()))

    def _path(self, profiles: Array, length: int, held: int | None = None) -> list[Array]:
        """The kernels that the best single changes lead through."""
        path = []
        for _ in range(length):
            gains = self._gains(profiles)
            if held is not None:
                gains[held] = 0
            axis, profile = divmod(int(gains.argmax()), len(MEANS))
            if gains[axis, profile] < _LEAST_GAIN:
                break
            profiles = _changed(profiles, axis, profile)
            path.append(profiles)
        return path

    def _gains(self, profiles: Array) -> Array:
        """``(axes, profiles)`` what each change of one axis would bring."""
        slopes_if_flat = self._slopes_at_zero - self._couplings @ _TERMS.take(profiles, axis=1).ravel()
        merits: Array = slopes_if_flat.reshape(2, -1).T @ _TERMS + self._fixed
        merits[:, 0] += self._thrift * self._axes.naming_costs(profiles)
        return merits - merits[np.arange(len(profiles)), profiles][:, None]


@cache
def _between_axes(count: int) -> Array:
    """A mask of the entries of a curvature that join two different axes."""
    return np.tile(~np.eye(count, dtype=bool), (2, 2))


def _changed(profiles: Array, axis: int, profile: int) -> Array:
    changed = profiles.copy()
    changed[axis] = profile
    return changed


def free_form(kernel: Kernel, near: Neighbourhood) -> Array:
    """The quadratic form of log r, fitted again without the family's steps and with correlations.

    It suits a score, which is tested on other events and so pays no cost.
    """
    form = near.axes.form(kernel.profiles, kernel.height)
    used = np.flatnonzero(form[:-1].any(axis=1))
    values = near.log_values(kernel.profiles[None])[0] + kernel.height
    _, (best,), (ratio,) = near.fit_heights(values[None], np.zeros(1), 0)

    # The frame leads to coordinates in which the excess has a width of 1 around the origin.
    sample = near.powers[used][:, near.derivatives(ratio).typical]
    widths = np.maximum(sample.std(axis=1), WIDTHS.min())
    frame = np.eye(len(form))[[*used, -1]]
    frame[:-1, -1] = -sample.mean(axis=1)
    frame[:-1] /= widths[:, None]
    local = frame[:, [*used, -1]].astype(np.float32) @ near.powers[[*used, -1]]
    first, second = np.array(list(combinations_with_replacement(range(len(frame)), 2))).T
    stiffness = np.where((first < second) & (second < len(used)), _FREE_CORRELATION, _FREE_STEP) ** -2

    change, stride = np.zeros((len(frame), len(frame))), 1.0
    for _ in range(_FREE_ROUNDS):
        slopes, typical, information, _ = near.derivatives(ratio)
        design = (local[first][:, typical] * local[second][:, typical]).astype(float)
        gradient = (local * slopes) @ local.T - change * _matrix(stiffness, first, second)
        curvature = design @ design.T * information + np.diag(stiffness)
        trial = change + stride * _matrix(np.linalg.solve(curvature, gradient[first, second]), first, second)
        moved = values + (trial.astype(np.float32) @ local * local).sum(axis=0)
        _, (gain,), (reached,) = near.fit_heights(moved[None], np.zeros(1), 0)
        gain -= stiffness @ trial[first, second] ** 2 / 2
        if gain > best:
            change, best, ratio = trial, gain, reached
        else:
            stride /= 3

    # A form that curved upwards would rise again far from the events that it was fitted to.
    change = (change + change.T) / 2
    total = form[np.ix_(used, used)] * np.outer(widths, widths) + change[:-1, :-1]
    curvatures, directions = np.linalg.eigh(total)
    change[:-1, :-1] -= directions * curvatures.clip(min=0) @ directions.T
    return np.asarray(form + frame.T @ change @ frame)


def _matrix(values: Array, first: Array, second: Array) -> Array:
    """The upper triangle that has these entries."""
    matrix = np.zeros((first.max() + 1,) * 2)
    matrix[first, second] = values
    return matrix
