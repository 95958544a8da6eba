"""A few events, kept in a record for plots, in a quarter of their usual bytes."""

from __future__ import annotations

import numpy as np

from curtains_hep.events import Arrays, Events

__all__ = ["pack_preview", "unpack_preview"]

_LARGEST = 60_000.0
"""Just below the largest 16-bit float."""


def pack_preview(events: Events, most: int) -> Arrays:
    """At most ``most`` random events. Each value keeps three digits of its distance from the median."""
    events = events[np.random.default_rng(0).choice(len(events), min(most, len(events)), replace=False)]
    table = np.column_stack([events.mass, events.weights, events.features])
    centre = np.median(table, axis=0) if len(table) else np.zeros(table.shape[1])
    unit = np.abs(table - centre).max(axis=0, initial=1e-30) / _LARGEST
    packed = ((table - centre) / unit).astype(np.float16)
    return {"table": packed, "scale": np.stack([centre, unit]), "names": np.array(events.names)}


def unpack_preview(arrays: Arrays) -> Events:
    """The events that :func:`pack_preview` kept, or that format 1 stored whole."""
    if "table" not in arrays:
        return Events.from_arrays(arrays)
    centre, unit = arrays["scale"]
    mass, weights, *features = (centre + unit * arrays["table"]).T
    return Events.from_columns(
        mass, dict(zip(arrays["names"].tolist(), features, strict=True)), weights=weights
    )
