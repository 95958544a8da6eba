"""The settings of a scan."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from curtains_hep.config.base import ColonSeparated
from curtains_hep.config.calibrate import CalibrateOptions
from curtains_hep.config.compare import CompareOptions
from curtains_hep.config.features import FEATURE_SETS
from curtains_hep.config.inputs import DIJET_FEATURES, InputOptions
from curtains_hep.config.limits import LimitsOptions
from curtains_hep.config.search import SearchOptions
from curtains_hep.config.style import StyleOptions
from curtains_hep.windows import Band, Bands

__all__ = ["Config", "Device", "MassRange", "Preset"]

Preset = Literal["fast", "paper"]
Device = Literal["auto", "cpu", "cuda"]

_PAPER = {
    "windows": "3000:4600:200",
    "generator": "curtains",
    "classifier": "mlp",
    "cuts": (0.2, 0.05, 0.01, 0.001),
    "oversampling": 9,
    "decorrelate": False,
}


class MassRange(ColonSeparated):
    """A range of masses."""

    form = "LOW:HIGH"

    low: float
    """Its lower edge."""
    high: float
    """Its upper edge."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("the lower edge must come first")
        return self

    @property
    def band(self) -> Band:
        return Band(self.low, self.high)


class Config(SearchOptions):
    """Everything that decides a run's numbers, and the device that computes them."""

    preset: Preset = "fast"
    """`paper` is the published recipe. It changes the defaults here and those of each model."""
    features: Annotated[tuple[str, ...], Field(min_length=1, max_length=64)] = DIJET_FEATURES
    """The features that are searched. `substructure` stands for a set of them."""
    generator: str = "curtains-f4f"
    """A name from `curtains-hep plugins`, or `module:Class`."""
    classifier: str = "hybrid"
    """A name from `curtains-hep plugins`, `module:Class`, or a scikit-learn classifier's import path."""
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each model's own options, under its name."""
    inject: Annotated[int, Field(ge=0)] | None = None
    """Keep all background and this many signal events. By default every row is analysed."""
    blind: MassRange | None = None
    """Hide the features of the events in `LOW:HIGH` from every step."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The seed that every random choice derives from."""
    device: Device = "auto"
    """Where torch computes. `auto` takes a GPU if there is one."""
    input: InputOptions = InputOptions()
    """How files become events."""
    compare: CompareOptions = CompareOptions()
    """What `compare` ranks."""
    calibrate: CalibrateOptions = CalibrateOptions()
    """The pseudo-experiments of `calibrate`."""
    limits: LimitsOptions = LimitsOptions()
    """The signal strengths and normalisation of `limits`."""
    style: StyleOptions = StyleOptions()
    """How figures look and are labelled. It changes no number."""

    @property
    def hidden(self) -> Bands:
        """The blinded masses."""
        return Bands([self.blind.band] if self.blind else [])

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        return _PAPER | values if isinstance(values, dict) and values.get("preset") == "paper" else values

    @field_validator("features", mode="before")
    @classmethod
    def _expand_sets(cls, features: Any) -> Any:
        names = [features] if isinstance(features, str) and features in FEATURE_SETS else features
        if not isinstance(names, list | tuple):
            return features
        return [member for name in names for member in FEATURE_SETS.get(str(name), [name])]

    @field_validator("features")
    @classmethod
    def _distinct(cls, features: tuple[str, ...]) -> tuple[str, ...]:
        if repeated := sorted({name for name in features if features.count(name) > 1}):
            raise ValueError(f"{repeated[0]!r} is listed twice")
        return features

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.input.mass in self.features:
            raise ValueError(f"{self.input.mass!r} is the resonant variable, so it cannot also be a feature")
        return self
