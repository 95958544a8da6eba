"""The sliced Wasserstein distance between a template and data. It trains nothing, and sees small shifts."""

from __future__ import annotations

import os

import numpy as np
from scipy.special import ndtri

from curtains_hep.deferred import Deferred
from curtains_hep.events import Array, Events, Template

stats = Deferred("scipy.stats")

__all__ = ["MOST_EVENTS", "sliced_wasserstein"]

_DIRECTIONS = 20
"""They are the same for every template, so their luck cancels in a comparison."""
MOST_EVENTS = 50_000
"""Of each sample. POT takes about a second for them, and the noise floor is then 0.008."""
_NOISE = 1.288
"""√(2/π) ∫√(Φ(1−Φ)) dx: the mean distance between two samples of one normal, over √(1/n + 1/m)."""


def sliced_wasserstein(data: Events, template: Events, seed: int) -> tuple[float, float]:
    """The distance, and about what chance alone gives for a perfect template of this size.

    Each feature is first ranked to a normal score among both samples, so the distance is in standard
    deviations and no unit or outlier sets it. It is the mean, over random directions, of the earth mover's
    distance between the two projections.

    Args:
        data: with weights that are not negative.
        template: the same.
        seed: for the directions, and the choice of events where there are too many.
    """
    # POT would otherwise import TensorFlow, which zfit installs: seconds of start-up and a gigabyte.
    os.environ.setdefault("POT_BACKEND_DISABLE_TENSORFLOW", "1")
    import ot

    rng = np.random.default_rng(seed)
    directions = rng.standard_normal((len(data.names), _DIRECTIONS))
    data, template = (events[rng.permutation(len(events))[:MOST_EVENTS]] for events in (data, template))
    ranks = stats.rankdata(np.concatenate([data.features, template.features]), axis=0)
    scores = np.split(ndtri((ranks - 0.5) / len(ranks)), [len(data)])
    shares = [events.weights / events.weights.sum() for events in (data, template)]
    projections = directions / np.linalg.norm(directions, axis=0)
    distance = ot.sliced_wasserstein_distance(*scores, *shares, p=1, projections=projections)
    return float(distance), float(_NOISE * np.sqrt(_variance(data) + _variance(template)))


def _variance(events: Events) -> float:
    """One over the number of independent events. Copies of one source count as one heavier event."""
    sources: Array | None = events.source_ids if isinstance(events, Template) else None
    weights = events.weights
    if sources is not None:
        weights = np.bincount(np.unique(sources, return_inverse=True)[1], weights)
    return float(weights @ weights / weights.sum() ** 2)
