"""The fixed boosted trees that judge a template or a set of features."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from curtains_hep.deferred import Deferred
from curtains_hep.events import Array
from curtains_hep.stats.forest import Forest

lightgbm = Deferred("lightgbm")

__all__ = ["held_out"]

_TREES = {
    "objective": "binary",
    "learning_rate": 0.2,
    "num_leaves": 16,
    "min_data_in_leaf": 100,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


def held_out(
    features: Array, targets: Array, weights: Array, first: Array, rounds: int, **settings: Any
) -> Callable[[Array], Array]:
    """Train trees on the events of the mask ``first``, and on the rest.

    The result scores the same events, with any features, each by the other half's trees.
    """
    forests = []
    halves = [np.flatnonzero(half) for half in (first, ~first)]
    for rows in reversed(halves):
        training = lightgbm.Dataset(features.take(rows, axis=0), targets[rows], weight=weights[rows].clip(0))
        forests.append(
            Forest.from_lightgbm(lightgbm.train(_TREES | settings, training, rounds).model_to_string())
        )

    def judge(features: Array) -> Array:
        verdicts = np.empty(len(features))
        for forest, rows in zip(forests, halves, strict=True):
            verdicts[rows] = forest(features.take(rows, axis=0))
        return verdicts

    return judge
