"""The settings of ``limits``."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, model_validator

from curtains_hep.config.base import Listed, Options

__all__ = ["LimitsOptions"]


class LimitsOptions(Options):
    """The signal strengths and normalisation of `limits`. It uses the window with most of the signal."""

    strengths: Listed[Annotated[int, Field(ge=1)]] = ()
    """The mean numbers of signal events that are tested. By default eight, at S/√B from 0.3 to 5."""
    draws: Annotated[int, Field(ge=3, le=100)] = 6
    """The pseudo-experiments, each retrained, that measure the excess at each strength."""
    cut: Annotated[float, Field(gt=0, le=0.5)] | None = None
    """The cut that is counted. By default, the tightest of `cuts` that leaves 50 background events."""
    luminosity: Annotated[float, Field(gt=0)] | None = None
    """The integrated luminosity in fb⁻¹. With `acceptance`, it turns the limits into σ×B."""
    acceptance: Annotated[float, Field(gt=0, le=1)] | None = None
    """The fraction of produced signal events that are in the signal sample once it is read."""
    systematics: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    """Relative uncertainties on the signal's yield, by name, such as `{luminosity: 0.017}`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.luminosity is None) != (self.acceptance is None):
            raise ValueError("σ×B needs both luminosity and acceptance")
        if len(self.strengths) == 1:
            raise ValueError("a limit lies between two strengths, so list at least two")
        return self
