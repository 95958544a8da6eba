"""CLs limits, on pyhf, for a search whose efficiency depends on the signal's strength.

The excess that a signal leaves is not proportional to its strength, so each strength has a counting model
of its own, and is tested at μ = 1 alone.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from curtains_hep.events import Array
from curtains_hep.results.limits import Limit

__all__ = [
    "ALPHA",
    "BAND",
    "Background",
    "Response",
    "cls",
    "cls_between",
    "upper_limit",
    "workspace",
]

ALPHA = 0.05
BAND = (-2, -1, 0, 1, 2)
"""The background's fluctuations, in standard deviations, at which expected limits are given."""

_TINY = 1e-6
# In standard deviations. Without any signal CLs is 0/0, and this little is never excluded.
_LEAST_EXCESS = 0.02
# As a share of the expectation. The fit is unstable near zero, and raising a count only weakens a limit.
_LEAST_COUNT = 0.25


@dataclass(frozen=True)
class Background:
    """The count that is expected without signal, and the whole standard deviation of observed − expected."""

    expected: float
    deviation: float

    @classmethod
    def after_folds(cls, expected: float, error: float) -> Background:
        """From the expectation's own error. Folds that train on one another at most double the variance."""
        return cls(expected, float(np.sqrt(2 * (expected + error**2))))

    def quantiles(self) -> list[float]:
        """The counts at :data:`BAND`."""
        return [self.expected + sigma * self.deviation for sigma in BAND]


@dataclass(frozen=True)
class Response:
    """What each strength adds to observed − expected, measured by retraining on pseudo-experiments.

    Attributes:
        strengths: ``(k,)`` rising mean numbers of signal events.
        excess: ``(k,)`` the mean excess.
        deviation: ``(k,)`` how far one more experiment may fall from that mean.
    """

    strengths: Array
    excess: Array
    deviation: Array

    @classmethod
    def measure(cls, draws: Mapping[int, Sequence[float]], background: Background, sample: float) -> Response:
        """From each strength's excesses, whose signal was drawn from ``sample`` events.

        A few draws can understate their spread. It is therefore widened to Student's 95% prediction
        bound, and never taken below that of counting alone.
        """
        strengths = np.array(sorted(draws))
        excess, spread, repeats = (
            np.array([summary(draws[strength]) for strength in strengths])
            for summary in (np.mean, lambda values: np.std(values, ddof=1), len)
        )
        excess = np.maximum(excess, _LEAST_EXCESS * background.deviation)
        widened = spread * stdtrit(repeats - 1, ALPHA) / ndtri(ALPHA)
        variance = np.maximum(widened**2, background.deviation**2 + excess) * (1 + 1 / repeats)
        return cls(strengths, excess, np.sqrt(variance + excess * strengths / sample))

    def factor(self, index: int, change: float) -> float:
        """What the excess at one strength is multiplied by if the yield is, by ``1 + change``.

        The classifier learns more from more signal, so it is at least as far from 1 as ``1 + change``.
        """
        shifted = np.interp(self.strengths[index] * (1 + change), [0, *self.strengths], [0, *self.excess])
        measured = np.clip(shifted / self.excess[index], (1 - abs(change)) ** 4, (1 + abs(change)) ** 4)
        return float(max(measured, 1 + change) if change > 0 else min(measured, 1 + change))


def workspace(
    response: Response, index: int, background: Background, observed: float, systematics: Mapping[str, float]
) -> dict[str, Any]:
    """The pyhf workspace of one strength. ``systematics`` are relative uncertainties on the yield."""
    excess = float(response.excess[index])
    variances = {
        "background": background.deviation**2 - background.expected,
        "retraining": response.deviation[index] ** 2 - background.deviation**2 - excess,
    }
    # Retraining's spread is added to the count. As a factor on the signal it could never reach
    # zero, which is what a classifier that misses the signal leaves.
    shifts = [
        {
            "name": name,
            "type": "histosys",
            "data": {
                side: [background.expected + sign * float(np.sqrt(max(variance, _TINY)))]
                for side, sign in (("hi_data", 1), ("lo_data", -1))
            },
        }
        for name, variance in variances.items()
    ]
    factors = [
        {
            "name": f"signal_{name}",
            "type": "normsys",
            "data": {"hi": response.factor(index, size), "lo": response.factor(index, -size)},
        }
        for name, size in systematics.items()
    ]
    samples = [
        {
            "name": "signal",
            "data": [excess],
            "modifiers": [{"name": "mu", "type": "normfactor", "data": None}, *factors],
        },
        {"name": "background", "data": [background.expected], "modifiers": shifts},
    ]
    return {
        "channels": [{"name": "selected", "samples": samples}],
        "observations": [{"name": "selected", "data": [observed]}],
        "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def cls(spec: Mapping[str, Any], counts: Sequence[float]) -> list[float]:
    """The asymptotic CLs of a workspace at μ = 1, had each of ``counts`` been observed."""
    import pyhf

    model = pyhf.Workspace(spec).model()
    least = _LEAST_COUNT * spec["channels"][0]["samples"][1]["data"][0]
    return [
        float(pyhf.infer.hypotest(1.0, [max(count, least), *model.config.auxdata], model)) for count in counts
    ]


def upper_limit(strengths: Sequence[float], values: Sequence[float]) -> Limit:
    """The strength above which every CLs is under :data:`ALPHA`. It is interpolated in normal quantiles."""
    allowed = np.flatnonzero(np.asarray(values) >= ALPHA)
    if not len(allowed):
        return Limit(position="below", events=None)
    if (last := allowed[-1]) == len(strengths) - 1:
        return Limit(position="above", events=None)
    events = np.interp(-ndtri(ALPHA), _quantiles(values[last : last + 2]), strengths[last : last + 2])
    return Limit(position="within", events=events)


def cls_between(strengths: Sequence[float], values: Sequence[float], points: Array) -> Array:
    """CLs at ``points`` among the strengths, as :func:`upper_limit` interpolates it."""
    return ndtr(-np.interp(points, strengths, _quantiles(values)))


def _quantiles(values: Sequence[float]) -> Array:
    return -ndtri(np.clip(values, 1e-15, 1 - 1e-3))
