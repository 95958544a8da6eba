"""Lets a learner that needs positive weights train on events with negative ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from curtains_hep.deferred import Deferred
from curtains_hep.events import Array, Events

lightgbm = Deferred("lightgbm")

__all__ = ["positive_weights", "with_positive_weights"]

# Leaves of 50 events know their mean sign to about 0.1, and the sum of 40 trees to a few percent.
_TREES = {
    "objective": "regression",
    "learning_rate": 0.15,
    "num_leaves": 16,
    "min_data_in_leaf": 50,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
}
_ROUNDS = 40
_MOST_FITTED = 200_000
"""More events would not sharpen trees this small."""
_LEAST_SIGN = 1e-3
"""Where the weights cancel, a trace is left, so that no band or class ever vanishes altogether."""


def positive_weights(columns: Array, weights: Array) -> Array:
    """Weights that are not negative, and describe the same distribution (arXiv:2007.11586).

    Each becomes its size times the mean sign of the events near it, which boosted trees estimate. Use them
    for training alone: they hide the variance that negative weights add to a count.

    Args:
        columns: ``(n, d)`` all that the learner will see of the events.
        weights: ``(n,)``. If none is negative, they are returned as they are.

    Examples:
        >>> x = np.tile([[0.0], [0.0], [0.0], [1.0]], (100, 1))
        >>> positive_weights(x, np.tile([1.0, 1.0, -1.0, 1.0], 100))[:4].round(2).tolist()
        [0.33, 0.33, 0.33, 1.0]
    """
    if weights.min(initial=0) >= 0:
        return weights
    sizes = np.abs(weights)
    rows = np.random.default_rng(0).permutation(len(weights))[:_MOST_FITTED]
    signs = lightgbm.Dataset(columns[rows], np.sign(weights[rows]), weight=sizes[rows] / sizes.mean())
    mean_sign = lightgbm.train(_TREES, signs, _ROUNDS).predict(columns, num_threads=1)
    return sizes * np.clip(mean_sign, _LEAST_SIGN, 1)


def with_positive_weights(events: Events) -> Events:
    """The same events, with :func:`positive_weights` in their features and mass."""
    if events.weights.min(initial=0) >= 0:
        return events
    columns = np.column_stack([events.features, events.mass - events.mass.mean()])
    return replace(events, weights=positive_weights(columns, events.weights))
