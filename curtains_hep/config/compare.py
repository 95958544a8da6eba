"""The settings of ``compare``."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, JsonValue, field_validator
from ruamel.yaml import YAML, YAMLError

from curtains_hep.config.base import REVISABLE, Listed, Options

__all__ = ["CompareOptions"]

_MOST_VARIANTS = 100
"""Of one model. More could not be read in one table, and are most likely a slip."""


class CompareOptions(Options):
    """What `compare` ranks. For each signal it uses one of `windows`: the one that holds most of it."""

    generators: Annotated[Listed[str], REVISABLE] = ()
    """The generators. By default, `generator` alone."""
    classifiers: Annotated[Listed[str], REVISABLE] = ()
    """The classifiers. By default, `classifier` alone."""
    variants: Annotated[dict[str, dict[str, list[JsonValue]]], REVISABLE] = Field(default_factory=dict)
    """Values of a model's options to rank, as in `{bdt: {trees: [10, 40]}}`. Every combination is run."""
    injections: Annotated[Listed[Annotated[int, Field(ge=0)]], REVISABLE] = ()
    """The numbers of signal events to inject. By default, `inject` alone."""
    seeds: Annotated[int, Field(ge=1, le=100), REVISABLE] = 3
    """How often each combination is repeated, with another draw of the signal and other seeds."""

    @field_validator("variants", mode="before")
    @classmethod
    def _nest(cls, given: Any) -> Any:
        """Also accept ``{"bdt.trees": [10, 40]}``, and ``bdt.trees=10,40`` as it is typed in a command."""
        if isinstance(given, str | list | tuple):
            pairs = [_typed(str(text)) for text in ([given] if isinstance(given, str) else given)]
        elif isinstance(given, Mapping):
            pairs = list(given.items())
        else:
            return given
        nested: dict[str, dict[str, list[Any]]] = {}
        for key, content in pairs:
            model, _, option = str(key).rpartition(".")
            if not (model or isinstance(content, Mapping)):
                raise ValueError(f"name the model and the option, as in bdt.trees, where {key!r} is")
            model, options = (key, content) if isinstance(content, Mapping) else (model, {option: content})
            for name, values in options.items():
                known = nested.setdefault(model, {}).setdefault(name, [])
                for value in values if isinstance(values, list | tuple | range) else [values]:
                    known += [] if value in known else [value]
        return nested

    @field_validator("variants")
    @classmethod
    def _countable(cls, variants: dict[str, dict[str, list[Any]]]) -> dict[str, dict[str, list[Any]]]:
        for model, options in variants.items():
            if not 0 < (count := math.prod(map(len, options.values()))) <= _MOST_VARIANTS:
                raise ValueError(f"{model} has {count} variants, where 1 to {_MOST_VARIANTS} are allowed")
        return variants


def _typed(text: str) -> tuple[str, Any]:
    key, equals, values = text.partition("=")
    try:
        if equals:
            return key.strip(), YAML(typ="safe", pure=True).load(f"[{values}]")
    except (YAMLError, RecursionError):
        pass
    raise ValueError("write each as MODEL.OPTION=VALUE,VALUE,...")
