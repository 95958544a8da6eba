"""A pyhf workspace that stands for the test of one strength.

The limit itself comes from the fitted response, which is not Gaussian and not proportional to the strength.
A workspace can be neither, so its signal is the one that gives the same CLs in pyhf's asymptotic formulae.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import ndtri

from curtains_hep.deferred import Deferred

pyhf = Deferred("pyhf")

__all__ = ["workspace"]

# pyhf's fits are unstable for a signal of nearly nothing, and its tail probabilities for a huge one.
_CLS_RANGE = (1e-12, 0.95)
# In standard deviations.
_LEAST_SIGNAL = 0.02
# As a share of the background. Under it, the fit would push the expectation below zero.
_LEAST_COUNT = 0.25
# In normal quantiles of CLs. It is about what pyhf's minimiser can resolve.
_TOLERANCE = 1e-4
_MOST_STEPS = 12


def workspace(
    observed: float,
    expected: float,
    deviations: tuple[float, float],
    systematics: Mapping[str, tuple[float, float]],
    cls: float,
) -> dict[str, Any]:
    """A counting experiment whose CLs at μ = 1 is ``cls``.

    Args:
        observed: the count.
        expected: the background.
        deviations: the standard deviation that comes on top of the Poisson one from the background, and that
            from retraining.
        systematics: by name, the factors on the signal when each source goes up and down.
        cls: the value to reproduce.
    """
    observed = max(observed, _LEAST_COUNT * expected)
    spec = _specification(observed, expected, deviations, systematics)
    signal = spec["channels"][0]["samples"][0]["data"]
    wanted = np.clip(cls, *_CLS_RANGE)

    def miss(log_signal: float) -> float:
        signal[0] = float(np.exp(log_signal))
        model = pyhf.Model({"channels": spec["channels"]}, poi_name="mu", validate=False)
        found = pyhf.infer.hypotest(1.0, [observed, *model.config.auxdata], model)
        # Halved, CLs is the two-sided p of the signal's size when the count is the expected one.
        return float(np.log(ndtri(np.clip(found, 1e-300, 1 - 1e-9) / 2) / ndtri(wanted / 2)))

    # The first guess is the Gaussian answer. Secant steps follow, none by more than a factor e.
    deviation = np.sqrt(expected + np.square(deviations).sum())
    pull = np.clip((observed - expected) / deviation, -5, None)
    place = np.log(deviation * (max(pull, 0) * (wanted < 0.5) - ndtri(wanted / 2)))
    # A fit that fails leaves the last guess, which must not cost the run its results.
    with suppress(pyhf.exceptions.FailedMinimization):
        error, slope = miss(place), 1.0
        for _ in range(_MOST_STEPS):
            step = max(np.clip(-error / slope, -1, 1), np.log(_LEAST_SIGNAL * deviation) - place)
            if min(abs(error), abs(step)) < _TOLERANCE:
                break
            place += step
            error, before = miss(place), error
            slope = max((error - before) / step, 0.05)
    return spec


def _specification(
    observed: float,
    expected: float,
    deviations: tuple[float, float],
    systematics: Mapping[str, tuple[float, float]],
) -> dict[str, Any]:
    # Retraining's spread is added to the count. As a factor on the signal it could never reach zero, which
    # is what a classifier that misses the signal leaves.
    shifts = [
        {
            "name": name,
            "type": "histosys",
            "data": {"hi_data": [expected + size], "lo_data": [expected - size]},
        }
        for name, size in zip(("background", "retraining"), deviations, strict=True)
    ]
    factors = [
        {"name": f"signal_{name}", "type": "normsys", "data": {"hi": up, "lo": down}}
        for name, (up, down) in systematics.items()
    ]
    strength = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": [1.0], "modifiers": [strength, *factors]},
        {"name": "background", "data": [expected], "modifiers": shifts},
    ]
    return {
        "channels": [{"name": "selected", "samples": samples}],
        "observations": [{"name": "selected", "data": [observed]}],
        "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
