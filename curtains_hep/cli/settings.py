"""A configuration from a file, ``--set KEY=VALUE`` over it, and the other flags over both."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from curtains_hep.config import Config, load_config
from curtains_hep.config.loading import read_yaml
from curtains_hep.errors import ConfigError
from curtains_hep.models import registry

__all__ = ["configure", "parse_assignments"]

# Lists that may be typed without their brackets. Elsewhere a comma may belong to an expression.
_LISTS = ("cuts", "features")


def configure(file: Path | None, assignments: Sequence[str] | None, **flags: Any) -> Config:
    values = read_yaml(file) if file else {}
    for key, value in parse_assignments(assignments, "--set").items():
        *sections, name = _parts(key)
        section = values
        for part in sections:
            if not isinstance(section.get(part), dict):
                section[part] = {}
            section = section[part]
        section[name] = value
    return load_config(_without_nulls(values), **flags)


def parse_assignments(assignments: Sequence[str] | None, flag: str) -> dict[str, Any]:
    """``KEY=VALUE`` texts, whose values are YAML."""
    parsed = {}
    for assignment in assignments or ():
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise ConfigError(f"Write {flag} as KEY=VALUE, not {assignment!r}.")
        if key in _LISTS and text not in ("", "null") and not text.startswith("["):
            text = f"[{text}]"
        try:
            parsed[key] = YAML(typ="safe", pure=True).load(text)
        except YAMLError as error:
            raise ConfigError(
                f"The value in {flag} {assignment!r} is not valid YAML. Put text in quotes."
            ) from error
    return parsed


def _parts(key: str) -> list[str]:
    parts = key.split(".")
    if parts[0] == "options" and len(parts) > 3:
        registered = registry.names("generator") + registry.names("classifier")
        if parts[1] not in registered:
            # A model that is named by its import path has dots in its name.
            return ["options", ".".join(parts[1:-1]), parts[-1]]
    return parts


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    """A null gives a key its default back."""
    kept = {key: value for key, value in values.items() if value is not None}
    return {key: _without_nulls(value) if isinstance(value, dict) else value for key, value in kept.items()}
