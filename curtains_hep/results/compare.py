"""The records in the ``results.json`` of ``compare``."""

from __future__ import annotations

from typing import Any

from pydantic import Field, model_validator

from curtains_hep.results.base import Result, Spread, StudyResult

__all__ = ["CompareResult", "CutComparison", "Method"]


class CutComparison(Result):
    """One method at one cut."""

    efficiency: float
    sic: Spread | None
    z: Spread | None


class Method(Result):
    """One generator with one classifier on one set of events, over its repeats."""

    generator: str | None
    """Null for a classifier that learns from truth labels, whatever the template."""
    generator_options: dict[str, Any] = Field(default_factory=dict)
    """The values of the generator's options that `variants` sets."""
    classifier: str
    classifier_options: dict[str, Any] = Field(default_factory=dict)
    signal: str | None = None
    """The name of the injected signal, if it has one."""
    injected: int | None
    low: float
    high: float
    """With `low`, the signal region."""
    pseudo_data: bool = False
    """Whether the window is blinded, so that its background was made from the visible events."""
    records: tuple[str, ...]
    """The keys, in the run folder, of the repeats that finished."""
    valid: int
    """How many of them passed validation. Only these have a z."""
    signal_events: Spread | None
    """True signal among the events analysed."""
    closure_auc: Spread | None
    wasserstein: Spread | None = None
    """The sliced Wasserstein distance from the template to the background, in standard deviations."""
    wasserstein_floor: Spread | None = None
    """About what chance alone gives for it."""
    max_sic: Spread | None
    z: Spread | None
    """The window's local significance. In release 0.1.0, that of its best cut."""
    inclusive_z: Spread | None = None
    """That of a plain bump hunt in the same events."""
    cuts: tuple[CutComparison, ...]
    template_ratio: Spread | None
    """Template events for each event of data."""
    template_seconds: Spread | None
    seconds: Spread | None
    """The time of the template and the search together."""

    @property
    def label(self) -> str:
        """For example ``curtains + bdt (trees=40)``."""
        models = ((self.generator, self.generator_options), (self.classifier, self.classifier_options))
        return " + ".join(_label(name, options) for name, options in models if name)


class CompareResult(StudyResult):
    """Methods side by side."""

    low: float
    high: float
    """With `low`, the signal region of the first signal."""
    half_data: bool
    """Whether every method analysed the same half of the signal region."""
    methods: tuple[Method, ...]

    @model_validator(mode="before")
    @classmethod
    def _share_window(cls, values: Any) -> Any:
        """Release 0.1.0 stored one window for all methods, and none with each."""
        if not isinstance(values, dict) or not {"low", "high", "methods"} <= values.keys():
            return values
        window = {"low": values["low"], "high": values["high"]}
        return values | {
            "methods": [window | one if isinstance(one, dict) else one for one in values["methods"]]
        }


def _label(name: str, options: dict[str, Any]) -> str:
    values = ", ".join(f"{option}={value}" for option, value in options.items())
    return f"{name} ({values})" if values else name
