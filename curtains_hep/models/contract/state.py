"""Keeps the states of a model's parts side by side in one flat mapping of arrays."""

from curtains_hep.events import Arrays

__all__ = ["nest", "unnest"]


def nest(part: str, state: Arrays) -> Arrays:
    """The state with ``part.`` in front of each key."""
    return {f"{part}.{key}": values for key, values in state.items()}


def unnest(part: str, state: Arrays) -> Arrays:
    """What :func:`nest` put under ``part``."""
    prefix = f"{part}."
    return {key.removeprefix(prefix): values for key, values in state.items() if key.startswith(prefix)}
