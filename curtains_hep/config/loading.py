"""Files and flags to validated settings, with errors that name the key and the nearest valid one."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import SafeConstructor

from curtains_hep.config.schema import Config
from curtains_hep.errors import ConfigError, suggest

__all__ = ["ConfigSource", "load_config", "merge", "parse_yaml", "read_yaml", "validate"]

ConfigSource = Config | Mapping[str, Any] | str | PathLike[str] | None
Model = TypeVar("Model", bound=BaseModel)

# Far beyond any analysis. YAML's aliases let a small file stand for billions of values.
_MOST_BYTES, _MOST_VALUES, _MOST_DEPTH = 1_000_000, 100_000, 20


class _TextConstructor(SafeConstructor):
    """Reads numbers and dates as they were typed, so that a version such as 3.10 does not become 3.1."""


for _tag in ("int", "float", "bool", "timestamp"):
    _TextConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def load_config(source: ConfigSource = None, **overrides: Any) -> Config:
    """Build and check a configuration.

    Args:
        source: a YAML file, a mapping or another :class:`Config`. By default, the defaults.
        overrides: settings over those of ``source``. One that is ``None`` is left out, a mapping is merged
            into its section, and ``blind`` adds to the ranges that are already hidden.

    Raises:
        ConfigError: naming each key that is unknown or has a bad value.

    Example:
        >>> config = load_config({"seed": 3, "input": {"mass": "m"}}, folds=4, input={"unit": "TeV"})
        >>> config.seed, config.folds, config.input.mass, config.input.unit
        (3, 4, 'm', 'TeV')
    """
    if isinstance(source, Config):
        values = source.model_dump(exclude_unset=True)
    elif isinstance(source, str | PathLike):
        values = read_yaml(source)
    else:
        values = dict(source or {})
    if values.get("blind") and overrides.get("blind") is not None:
        overrides["blind"] = [values["blind"], overrides["blind"]]
    return validate(Config, merge(values, overrides))


def read_yaml(path: str | PathLike[str], *, as_text: bool = False) -> dict[str, Any]:
    """The ``key: value`` pairs of a settings file. A key left without a value keeps its default."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > _MOST_BYTES:
        raise ConfigError(f"{path} is over {_MOST_BYTES:,} bytes, too large for a settings file.")
    values = parse_yaml(content, str(path), as_text=as_text)
    if not isinstance(values, dict | None):
        raise ConfigError(f"{path} must hold YAML 'key: value' lines.")
    return merge({}, values or {})


def parse_yaml(content: str | bytes, name: str, *, as_text: bool = False) -> Any:
    """The value of a YAML text, which errors call ``name``. With ``as_text``, each scalar is a string."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = _MOST_DEPTH
    if as_text:
        yaml.Constructor = _TextConstructor
    too_much = ConfigError(f"{name} is nested too deeply, or repeats too much, to be settings.")
    try:
        value = yaml.load(content)
    except MaxDepthExceededError:
        raise too_much from None
    except (YAMLError, TypeError, ValueError) as error:
        problem = str(error).replace('"<byte string>", ', "").replace('"<unicode string>", ', "")
        if isinstance(content, bytes) and "\N{NO-BREAK SPACE}".encode() in content:
            problem += "\nIt holds a no-break space, as text copied from a page may. Type a plain one."
        raise ConfigError(f"{name} is not valid YAML: {problem}") from error
    level = [value]
    for _ in range(_MOST_DEPTH):
        groups = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        level = list(islice(chain.from_iterable(groups), _MOST_VALUES + 1))
        if len(level) > _MOST_VALUES:
            break
    if level:
        raise too_much
    return value


def validate(model: type[Model], values: Mapping[str, Any], section: str = "") -> Model:
    """Build ``model``, or raise one :class:`ConfigError` that lists each bad key under ``section``."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
        # A list whose only item is bad is also reported as too short, which would mislead.
        parents = {problem["loc"][:-1] for problem in problems if problem["loc"]}
        causes = [item for item in problems if not (item["type"] == "too_short" and item["loc"] in parents)]
        raise ConfigError("\n".join(_describe(model, cause, section) for cause in causes)) from None


def merge(
    values: Mapping[str, Any], overrides: Mapping[str, Any], path: tuple[str, ...] = ()
) -> dict[str, Any]:
    """``values`` with the overrides that are not ``None``. To a model's option, ``None`` is a value."""
    merged = dict(values)
    for key, value in overrides.items():
        if isinstance(value, Mapping):
            section = merged.get(key)
            merged[key] = merge(section if isinstance(section, Mapping) else {}, value, (*path, key))
        elif value is not None or (path[:1] == ("options",) and len(path) > 1):
            merged[key] = value
    return merged


def _describe(model: type[BaseModel], problem: ErrorDetails, section: str) -> str:
    location = problem["loc"]
    key = ".".join(filter(None, [section, *(part for part in location if isinstance(part, str))]))
    if problem["type"] == "extra_forbidden":
        known = _choices(model, location[:-1])
        return f"Unknown setting {key!r}. {suggest(str(location[-1]), known) if known else 'It takes none.'}"
    if problem["type"] == "missing":
        return f"The setting {key!r} is required."
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "literal_error":
        nearest = suggest(str(problem["input"]), _choices(model, location))
        return f"Bad value {problem['input']!r} for {key!r}. {nearest}"
    if not location:
        return f"Bad settings{f' for {section!r}' if section else ''}: {reason}."
    return f"Bad value {problem['input']!r} for {key!r}: {reason[0].lower()}{reason[1:]}."


def _choices(annotation: Any, location: tuple[int | str, ...]) -> list[str]:
    """The keys, or the literal values, that are allowed at ``location``."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        keys = [part for part in location if part in annotation.model_fields]
        if not keys:
            return list(annotation.model_fields)
        return _choices(
            annotation.model_fields[str(keys[0])].annotation, location[location.index(keys[0]) + 1 :]
        )
    if get_origin(annotation) is Literal:
        return [str(value) for value in get_args(annotation)]
    return [choice for inner in get_args(annotation) for choice in _choices(inner, location)]
