"""A chunk of columns to events, with a count of each one that is dropped."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from itertools import chain

import numpy as np

from curtains_hep.config import Config
from curtains_hep.config.expressions import is_true
from curtains_hep.config.inputs import InputOptions
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.events import Array, Events
from curtains_hep.io.columns import Columns
from curtains_hep.io.cutflow import Stage, Tally
from curtains_hep.io.stored import Stored

__all__ = ["label_column", "require_weight_choice", "select_events", "unnamed_weight"]

_WEIGHT = re.compile(r"((event|evt|mc|total)_?)?(weights?|wgt)", re.IGNORECASE)
# Those of NanoAOD, PHYSLITE and Delphes.
_GENERATOR_WEIGHTS = ("genWeight", "EventInfo.mcEventWeights[0]", "Event.Weight")
# float32 holds every whole number up to this one.
_EXACT_IN_FLOAT32 = 2**24


def label_column(stored: Stored, options: InputOptions) -> str | None:
    """The column of truth labels, if there is one to use."""
    if options.label is None:
        present = "label" in stored or stored.formula("label") or stored.default("label") is not None
        return "label" if present else None
    return options.label or None


def unnamed_weight(stored: Stored, options: InputOptions) -> str | None:
    """A column that is called like a weight, where the settings do not say whether it is one."""
    if options.weight is not None:
        return None
    named_so = filter(_WEIGHT.fullmatch, [*options.columns, *options.derive, *stored.names])
    return next(chain(named_so, filter(stored.__contains__, _GENERATOR_WEIGHTS)), None)


def require_weight_choice(name: str, columns: Columns, advice: str = "") -> None:
    """Refuse a chunk with such a column, unless that holds only 1 or nothing. ``advice`` ends the message."""
    with suppress(InputError):
        if (columns[name] == 1).all() or np.isnan(columns[name]).all():
            return
    raise InputError(
        f"There is a column {name!r}, and the settings do not say whether it counts. To weight the events, "
        f"add --set {shlex.quote(f'input.weight={name}')}. To count each as 1, add --set input.weight=false."
        + advice
    )


def select_events(
    columns: Columns,
    config: Config,
    *,
    validation: bool = False,
    among: Array | None = None,
    passing: Mapping[str, Array] | None = None,
    weights: Array | None = None,
) -> tuple[Events, Tally]:
    """The events that pass every selection and have every value. Their ids are their rows in the chunk.

    Args:
        columns: the chunk.
        config: names the features, and holds the ``input`` settings that are still to be applied.
        validation: select the validation region in place of the search's.
        among: a mask of the rows to consider. The others are not counted.
        passing: further selections, as a mask under each step's name.
        weights: weights that multiply those of the configuration.
    """
    options = config.input
    if shown := set(options.keep) & {options.mass, *config.features}:
        raise ConfigError(f"{shown.pop()!r} is searched, so it is stored anyway. Remove it from input.keep.")
    mass = columns[options.mass]
    features = {name: _feature(name, columns[name]) for name in config.features}
    weights = np.ones(columns.rows) if weights is None else weights
    if options.weight:
        weights = weights * columns.evaluate(options.weight)
    label = label_column(columns.stored, options)

    chosen = {**(passing or {}), **{text: is_true(columns.evaluate(text)) for text in options.select}}
    if validation:
        searched = reduce(np.logical_and, chosen.values(), np.ones(columns.rows, bool))
        own = {text: is_true(columns.evaluate(text)) for text in options.validation_steps()}
        chosen = {**(passing or {}), **own, "outside the search region": ~searched}
    steps = {(Stage.JETS, "two jets"): columns.jets.complete} if columns.jets else {}
    steps |= {(Stage.CHOSEN, step): mask for step, mask in chosen.items()}
    for name, column in {options.mass: mass, **features, "weight": weights}.items():
        steps[Stage.FINITE, f"finite {name}"] = np.isfinite(column)

    left = np.ones(columns.rows, bool) if among is None else among.copy()
    tally = Tally(int(np.count_nonzero(left)))
    for key, mask in steps.items():
        tally.dropped[key] = int(np.count_nonzero(left & ~mask))
        left &= mask
    tally.clipped = int(np.count_nonzero(columns.jets.clipped & left)) if columns.jets else 0

    labels = _labels(label, columns[label], left) if label else None
    kept = {name: columns.exact(name) for name in options.keep}
    events = Events.from_columns(mass, features, weights=weights, labels=labels, kept=kept)
    return events if left.all() else events[left], tally


def _feature(name: str, values: Array) -> Array:
    with np.errstate(over="ignore"):
        # Adding 0 turns -0 into 0, which would otherwise hash to another fold.
        single = values.astype(np.float32) + 0
    if _EXACT_IN_FLOAT32 < np.abs(single).max(initial=0) < 2.0**64 and np.all(values == np.round(values)):
        rounded = single != values
        # A flag or two, such as -99999999, may be rounded without harm.
        if rounded.all() or len(np.unique(values[rounded])) > 2:
            raise InputError(
                f"The feature {name!r} holds whole numbers such as {values[rounded][0]:.0f}, which would be "
                "rounded. To carry it along exactly, list it under input.keep and not under features."
            )
    return single


def _labels(name: str, values: Array, used: Array) -> Array:
    if (strange := values[used & (values != 0) & (values != 1)]).size:
        raise InputError(
            f"The column {name!r} holds {strange[0]:g}, but truth labels are 0 for background and 1 for "
            "signal. Derive such a column and name it in input.label, or set input.label to false."
        )
    return values == 1
