"""The base of every group of settings."""

from collections.abc import Collection
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

__all__ = ["REVISABLE", "ColonSeparated", "Listed", "Options", "Positive", "fixed_settings"]

Item = TypeVar("Item")
Positive = Annotated[float, Field(gt=0)]


REVISABLE = "revisable"
"""Marks a setting, as in ``Annotated[int, REVISABLE]``, that may change without making another run.

The run is then planned again and keeps its steps, so a step's key must name whatever the setting changes.
"""


class Options(BaseModel):
    """Typed, immutable settings that refuse unknown keys. A docstring under a field describes it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


def fixed_settings(options: BaseModel, ignored: Collection[str] = ()) -> dict[str, Any]:
    """The values that are not :data:`REVISABLE`, as JSON."""
    values = options.model_dump(mode="json")
    return {
        key: fixed_settings(section)
        if isinstance(section := getattr(options, key), BaseModel)
        else values[key]
        for key, field in type(options).model_fields.items()
        if key not in ignored and REVISABLE not in field.metadata
    }


class ColonSeparated(Options):
    """Numbers that may also be typed as one string, in the order of the fields."""

    form: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        if isinstance(value, dict | cls):
            return value
        parts = list(value) if isinstance(value, list | tuple) else str(value).split(":")
        required = sum(item.is_required() for item in cls.model_fields.values())
        if not required <= len(parts) <= len(cls.model_fields):
            raise ValueError(f"write it as {cls.form}")
        return dict(zip(cls.model_fields, parts, strict=False))


def _as_list(value: Any) -> Any:
    """Accept one item, or items separated by commas, where a list is wanted."""
    items = value if isinstance(value, list | tuple) else [value]
    parts = [item.split(",") if isinstance(item, str) else [item] for item in items]
    return [item.strip() if isinstance(item, str) else item for part in parts for item in part]


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


Listed = Annotated[
    tuple[Item, ...], Field(max_length=50), BeforeValidator(_as_list), AfterValidator(_distinct)
]
