"""The checks of a plugin's answers that every run makes."""

from __future__ import annotations

import numpy as np

from curtains_hep.errors import PluginError
from curtains_hep.events import Array, Arrays, Events, Template
from curtains_hep.models.contract.base import Plugin
from curtains_hep.models.contract.generator import Generator, Request

__all__ = ["check_template", "checked_offer", "checked_state"]


def check_template(template: Template, request: Request, name: str) -> None:
    """Raise a :class:`PluginError` that names the generator unless ``template`` answers ``request``."""
    if problem := _template_problem(template, request):
        raise PluginError(f"The generator {name!r} returned {problem}.")


def checked_offer(generator: Generator, offer: str, events: Events) -> Array:
    """The events' ``"latent"`` coordinates or log ``"density"``. The generator sees no labels."""
    method, shape = (
        ("latent", events.features.shape) if offer == "latent" else ("log_density", (len(events),))
    )
    if not len(events):
        return np.empty(shape)
    values = np.asarray(getattr(generator, method)(events.without_labels()))
    culprit = f"{method}() of the generator {type(generator).__name__!r}"
    if values.shape != shape:
        raise PluginError(f"{culprit} returned the shape {values.shape}, where {shape} is needed.")
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise PluginError(f"{culprit} returned {bad:,} NaN or infinite values.")
    return values


def checked_state(model: Plugin, title: str) -> Arrays:
    """The model's state as it will be read back from a file. ``title`` names the model in an error."""
    state = model.state()
    try:
        arrays = {name: np.asarray(values) for name, values in state.items()}
        if all(isinstance(name, str) and not values.dtype.hasobject for name, values in arrays.items()):
            return arrays
    except (AttributeError, RuntimeError, TypeError, ValueError):
        pass
    raise PluginError(f"The {title} has a state that is not a mapping of names to arrays of numbers or text.")


def _template_problem(template: Template, request: Request) -> str | None:
    if not isinstance(template, Template):
        return f"a {type(template).__name__}, where a Template is needed"
    if template.names != request.sources.names:
        return f"the features {template.names}, where {request.sources.names} are needed"
    if not len(template):
        return f"no events in {request.band}"
    for column in ("features", "weights"):
        if bad := np.count_nonzero(~np.isfinite(getattr(template, column))):
            return f"{column} with {bad:,} NaN or infinite values"
    if outside := np.count_nonzero(~request.band.contains(template.mass)):
        return f"{outside:,} events with a mass outside {request.band}"
    # A few moved events may happen to cancel, which is the data's doing and not the generator's.
    if template.weights.sum() <= 0 and not np.array_equal(template.weights, request.sources.weights):
        return "weights whose sum is not above zero"
    ids = template.source_ids
    # Negative ids are the template's own groups. Real events of the band itself are their own sources.
    if ids is None or (ids < 0).all() or np.array_equal(ids, request.sources.ids):
        return None
    real = template.source_mass is not None and np.array_equal(template.source_mass, template.mass)
    if not (real or np.isin(ids, request.sources.ids).all()):
        return "source ids that belong to none of the events it was asked to move"
    return None
