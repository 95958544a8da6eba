"""The settings of ``limits``."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from curtains_hep.config.base import REVISABLE, Listed, Options, Positive

__all__ = ["Asymmetric", "LimitsOptions"]


class Asymmetric(Options):
    """How the signal's yield changes when a source of uncertainty goes up and down by one sigma."""

    up: Annotated[float, Field(gt=-1, le=10)]
    """The relative change, with its sign."""
    down: Annotated[float, Field(gt=-1, le=10)]
    """The relative change, with its sign."""

    @model_validator(mode="after")
    def _opposite(self) -> Self:
        # Some mean a size by `down: 0.03` and others a rise, so neither is guessed.
        if self.up > 0 and self.down > 0:
            raise ValueError(f"give each change its sign, as in +{self.up:g}/-{self.down:g}")
        return self


class LimitsOptions(Options):
    """The trials and normalisation of `limits`. Each signal is tested in the window that holds most of it."""

    strengths: Annotated[Listed[Annotated[int, Field(ge=1)]], REVISABLE] = ()
    """The numbers of signal events that are injected. By default they are placed where the limits lie."""
    draws: Annotated[int, Field(ge=3, le=100), REVISABLE] = 6
    """The trials, each retrained, at each of `strengths`, for each varied sample, and in each later round."""
    precision: Annotated[float, Field(ge=0.01, le=0.5), REVISABLE] = 0.05
    """Without `strengths`, trials are added until the relative Monte Carlo errors are this small."""
    max_trials: Annotated[int, Field(ge=10, le=5000), REVISABLE] = 100
    """The most trials that are placed for one signal. Its observed limit may add half as many again."""
    cut: Annotated[float, Field(gt=0, le=0.5)] | None = None
    """The cut that is counted. By default, the one of `cuts` with the lowest expected limit."""
    expected_only: bool = False
    """Never search the input itself, as for a simulation. A weighted input implies it."""
    luminosity: Annotated[Positive | None, REVISABLE] = None
    """The integrated luminosity in fb⁻¹. With `acceptance`, it turns events into σ×B."""
    acceptance: Annotated[float | dict[str, float] | None, REVISABLE] = None
    """The fraction of produced signal events that are in the sample once it is read: one, or one by name."""
    systematics: Annotated[dict[str, float | Asymmetric], REVISABLE] = Field(default_factory=dict)
    """Relative uncertainties on the signal's yield, by name: `{luminosity: 0.017, pdf: +0.05/-0.03}`."""
    masses: Annotated[dict[str, float], REVISABLE] = Field(default_factory=dict)
    """The mass at which each named signal is plotted. By default, the median of its events."""

    @field_validator("acceptance", mode="before")
    @classmethod
    def _split_acceptances(cls, value: Any) -> Any:
        """The command line gives a list of `FRACTION` or `NAME=FRACTION`."""
        if isinstance(value, list | tuple):
            pairs = [str(item).rpartition("=")[::2] for item in value]
            value = {name.strip(): fraction for name, fraction in pairs}
            if len(value) < len(pairs) or ("" in value and len(value) > 1):
                raise ValueError("give one fraction for all signals, or NAME=FRACTION once for each")
            value = value.get("", value)
        if isinstance(value, dict):
            return {str(name): _fraction(fraction) for name, fraction in value.items()} or None
        return None if value is None else _fraction(value)

    @field_validator("systematics", mode="before")
    @classmethod
    def _split_systematics(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {str(name): _systematic(size) for name, size in value.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.luminosity is None) != (self.acceptance is None):
            raise ValueError("σ×B needs both luminosity and acceptance")
        if len(self.strengths) == 1:
            raise ValueError("a limit lies between two strengths, so list at least two")
        return self

    def acceptance_of(self, name: str) -> float | None:
        """That of one signal, if it is given."""
        return self.acceptance.get(name) if isinstance(self.acceptance, dict) else self.acceptance

    def yield_factors(self) -> dict[str, tuple[float, float]]:
        """For each of `systematics`, the factors on the yield when its source goes up and down."""
        return {
            name: (1 + size.up, 1 + size.down) if isinstance(size, Asymmetric) else (1 + size, 1 - size)
            for name, size in self.systematics.items()
        }


def _number(value: Any) -> float:
    text = str(value).strip().replace("−", "-")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError(f"{value!r} is not a number, such as 0.05 or 5%") from None


def _fraction(value: Any) -> float:
    if not 0 < (fraction := _number(value)) <= 1:
        raise ValueError(f"an acceptance is a fraction above 0 and up to 1, which {value} is not")
    return fraction


def _systematic(size: Any) -> float | Asymmetric:
    if isinstance(size, Asymmetric):
        return size
    if isinstance(size, dict):
        if size.keys() != {"up", "down"}:
            raise ValueError("an asymmetric uncertainty has the keys up and down")
        size = [size["up"], size["down"]]
    parts = list(size) if isinstance(size, list | tuple) else str(size).split("/")
    if len(parts) == 2:
        return Asymmetric(up=_number(parts[0]), down=_number(parts[1]))
    if len(parts) != 1 or not 0 < (fraction := _number(parts[0])) < 1:
        raise ValueError("an uncertainty is a fraction between 0 and 1, or two changes such as +0.05/-0.03")
    return fraction
