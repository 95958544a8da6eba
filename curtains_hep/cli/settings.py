"""A configuration from a file, ``--set KEY=VALUE`` over it, and the other flags over both."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from curtains_hep.config import Config, load_config
from curtains_hep.config.loading import merge, parse_yaml, read_yaml
from curtains_hep.errors import ConfigError
from curtains_hep.models import registry

__all__ = ["configure", "parse_assignments", "style_settings"]

# Lists that may be typed without their brackets. Elsewhere a comma may belong to an expression.
_LISTS = ("cuts", "features", "input.keep")
# Lists to which a second --set adds: dropping a selection without a word would change the physics.
_ADDED = ("input.select", "input.validation", "input.keep")


def configure(file: Path | None, assignments: Sequence[str] | None, **flags: Any) -> Config:
    """The configuration of a command. ``flags`` are keys of it, and ``None`` where they were not given."""
    return load_config(_settings(file, assignments), **flags)


def style_settings(file: Path | None, assignments: Sequence[str] | None) -> dict[str, Any] | None:
    """The ``style`` section, which is all that may change once a run is finished."""
    for key, _ in _pairs(assignments, "--set"):
        if key.partition(".")[0] != "style":
            raise ConfigError(f"Only style can be set here. {key!r} needs the run's own command.")
    return configure(file, assignments).style.model_dump(exclude_unset=True) or None


def parse_assignments(assignments: Sequence[str] | None, flag: str) -> dict[str, Any]:
    """``KEY=VALUE`` texts, whose values are YAML. A key that is given two values is refused."""
    parsed: dict[str, Any] = {}
    for key, value in _pairs(assignments, flag):
        if parsed.setdefault(key, value) != value:
            raise ConfigError(f"{flag} gives {key!r} two values.")
    return parsed


def _settings(file: Path | None, assignments: Sequence[str] | None) -> dict[str, Any]:
    values, seen = read_yaml(file) if file else {}, set()
    for key, value in _pairs(assignments, "--set"):
        *sections, name = _parts(key)
        section = values
        for part in sections:
            if not isinstance(section.get(part), dict):
                section[part] = {}
            section = section[part]
        earlier = section.get(name)
        if earlier is not None and value is not None:
            if key == "blind":
                value = [earlier, value]
            elif key in seen and key in _ADDED:
                value = [*_listed(earlier), *_listed(value)]
            elif key in seen and isinstance(earlier, dict) and isinstance(value, dict):
                value = merge(earlier, value)
        section[name] = value
        seen.add(key)
    # A null gives a key its default back.
    return merge({}, values)


def _pairs(assignments: Sequence[str] | None, flag: str) -> Iterator[tuple[str, Any]]:
    for assignment in assignments or ():
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise ConfigError(f"Write {flag} as KEY=VALUE, not {assignment!r}.")
        if key in _LISTS and text not in ("", "null") and not text.startswith("["):
            text = f"[{text}]"
        yield key, parse_yaml(text, f"The value of {flag} {key} (put text in quotes)")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _parts(key: str) -> list[str]:
    parts = key.split(".")
    if parts[0] == "options" and len(parts) > 3:
        registered = registry.names("generator") + registry.names("classifier")
        if parts[1] not in registered:
            # A model that is named by its import path has dots in its name.
            return ["options", ".".join(parts[1:-1]), parts[-1]]
    return parts
