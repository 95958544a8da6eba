"""The settings of a scan."""

from __future__ import annotations

from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, field_validator, model_validator

from curtains_hep.config.base import ColonSeparated
from curtains_hep.config.calibrate import CalibrateOptions
from curtains_hep.config.compare import CompareOptions
from curtains_hep.config.features import FEATURE_SETS
from curtains_hep.config.inputs import DIJET_FEATURES, InputOptions
from curtains_hep.config.limits import LimitsOptions
from curtains_hep.config.search import SearchOptions
from curtains_hep.config.style import StyleOptions
from curtains_hep.windows import Band, Bands

__all__ = ["Config", "Device", "MassRange", "Preset", "blinded_ranges"]

Preset = Literal["fast", "paper"]
Device = Literal["auto", "cpu", "cuda"]

_MOST_RANGES = 100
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


def blinded_ranges(blind: Any) -> list[MassRange]:
    """The distinct ranges of a ``blind`` setting in any form, such as a stored one, in rising mass."""
    items = blind.split(",") if isinstance(blind, str) else blind
    if not isinstance(items, list | tuple):
        return [] if blind is None else [MassRange.model_validate(blind)]
    if items and all(isinstance(item, Real) for item in items):
        return [MassRange.model_validate(items)]
    if len(items) > _MOST_RANGES:
        raise ValueError(f"the limit is {_MOST_RANGES} ranges")
    ranges = [MassRange.model_validate(items[0])] if isinstance(blind, str) and len(items) == 1 else []
    ranges = ranges or [found for item in items for found in blinded_ranges(item)]
    return sorted(set(ranges), key=lambda item: (item.low, item.high))


class Config(SearchOptions):
    """Everything that decides a run's numbers, and the device that computes them.

    Each attribute is a keyword argument. :func:`load_config` also reads files, and explains its errors.

    Example:
        >>> config = Config(windows="3000:3600:200", blind="3400:3600")
        >>> [str(window) for window in config.scan_windows() if not config.hidden.overlaps(window.sr)]
        ['3000-3200', '3200-3400']
    """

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
    blind: MassRange | tuple[MassRange, ...] | None = None
    """Hide the features of the events in `LOW:HIGH`, or in a list of such ranges, from every step."""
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
        return Bands(item.band for item in blinded_ranges(self.blind))

    @model_validator(mode="wrap")
    @classmethod
    def _apply_preset(cls, values: Any, build: ModelWrapValidatorHandler[Self]) -> Self:
        if not (isinstance(values, dict) and values.get("preset") == "paper"):
            return build(values)
        config = build(_PAPER | values)
        # They are defaults, which another preset replaces, and not the user's choices.
        config.model_fields_set.difference_update(_PAPER.keys() - values.keys())
        return config

    @field_validator("blind", mode="before")
    @classmethod
    def _one_or_several(cls, blind: Any) -> Any:
        ranges = blinded_ranges(blind)
        return tuple(ranges) if len(ranges) > 1 else next(iter(ranges), None)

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
