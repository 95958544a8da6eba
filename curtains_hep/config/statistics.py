"""The settings of the statistical model. Each run stores them; docs/statistics.md gives their reasons."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from curtains_hep.config.base import Options, Positive

__all__ = ["StatisticsOptions"]

Priors = Annotated[tuple[Positive, ...], Field(min_length=1, max_length=12)]


class StatisticsOptions(Options):
    """The statistical model. The documented validation holds for its defaults alone."""

    peak_width: Annotated[float, Field(ge=0.1, le=0.7)] = 0.4
    """The σ of the Gaussian peak that is tested for, as a fraction of the window's width."""
    fraction_priors: Priors = (1.0, 0.1, 0.03, 0.015, 0.008)
    """The usual size of the Legendre terms of degree 1, 2 and so on in the logit of a cut's pass fraction."""
    spectrum_priors: Priors = (10.0, 0.3, 0.03, 0.012, 0.005, 0.002, 0.0008, 0.0003, 0.0001)
    """The same in the logarithm of the mass spectrum, for the plain bump hunt."""
    fast_drift: Positive = 0.12
    """A feature that moves by more standard deviations than this in one window is ranked at each mass."""
    blur_per_drift: Annotated[float, Field(ge=0, le=10)] = 2.0
    """Such a feature gets this multiple of its drift as noise, up to half a standard deviation."""
    joint_drift: Positive = 0.21
    """Features that together move by more than this in one window are blurred until they do not."""
    least_blur: dict[str, Annotated[float, Field(ge=0, le=20)]] = Field(default_factory=dict)
    """The least noise that a feature gets, by name, in standard deviations."""
    examine_above: Annotated[float, Field(le=3)] = 2.5
    """A local significance above this is cross-examined."""
    placebo_limit: Positive = 3.0
    """The significance from which the features are taken to resolve the mass, and are blurred further."""
    closure_limit: Positive = 0.55
    """The worst closure AUC of a valid window, also without the most anomalous fifth of its events."""
