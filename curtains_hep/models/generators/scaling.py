"""How features are scaled before a flow sees them, and scaled back afterwards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from curtains_hep.errors import InputError
from curtains_hep.events import Array, Arrays, Events
from curtains_hep.models.contract import TrainingData
from curtains_hep.models.contract.state import nest, unnest
from curtains_hep.stats.morph import Morph

__all__ = ["Scaling", "ScalingKind", "check_training_events", "reach_pieces", "sideband_degree"]

ScalingKind = Literal["morph", "range", "logit"]

_MOST_STEPS = 512
_EVENTS_PER_STEP = 20
_LOGIT_MARGIN = 1e-4
_FEWEST_EVENTS = 20


def check_training_events(data: TrainingData) -> None:
    """Refuse a window with too few events around it for any scaling to be fitted."""
    if (events := np.count_nonzero(data.events.weights)) < _FEWEST_EVENTS:
        raise InputError(
            f"Only {events} events lie beside {data.window} GeV; a template needs {_FEWEST_EVENTS}."
        )


def sideband_degree(events: Events) -> int:
    """The degree of a morph across the side-bands. With few events, a curvature would be mostly noise."""
    return 2 if len(events) > 40_000 else 1


def reach_pieces(events: Events, most: int = 5) -> int:
    """The pieces of a morph across a window's reach: as many as remove more bias than they add noise."""
    return min(most, 1 + len(events) // 125_000)


@dataclass(frozen=True, eq=False)
class Scaling:
    """An invertible map from features to a flow's inputs.

    ``morph`` gives normal marginals at every mass, ``range`` maps the training events to [-1, 1], and
    ``logit`` standardises the logit of that range. A feature that takes few values, such as a
    multiplicity, is spread between them on the way in and rounded on the way out: otherwise any value
    in between would give the template away.

    Attributes:
        steps: the sorted values of each such feature, by column.
        mapping: the quantile morph; or the ``(2, d)`` centres and half-widths of the ranges, with two more
            rows for ``logit``: the means and standard deviations of the logits.
    """

    steps: dict[int, Array]
    mapping: Morph | Array

    @classmethod
    def fit(cls, events: Events, kind: ScalingKind, seed: int, degree: int = 2, pieces: int = 1) -> Scaling:
        """Fit the training events. ``degree`` and ``pieces`` shape the morph's spline in the mass."""
        steps = _find_steps(events.features)
        features = _spread(events.features, steps, seed)
        if kind == "morph":
            return cls(steps, Morph.fit(features, events.mass, events.weights, degree, pieces))
        low, high = features.min(axis=0), features.max(axis=0)
        bounds = [(low + high) / 2, np.where(high > low, (high - low) / 2, 1)]
        if kind == "logit":
            logits = _logit((features - bounds[0]) / bounds[1])
            bounds += [logits.mean(axis=0), logits.std(axis=0).clip(1e-6)]
        return cls(steps, np.array(bounds, np.float32))

    @classmethod
    def from_state(cls, state: Arrays) -> Scaling:
        steps = {int(column): values for column, values in unnest("steps", state).items()}
        if "bounds" in state:
            return cls(steps, state["bounds"])
        return cls(steps, Morph.from_state(unnest("morph", state)))

    def state(self) -> Arrays:
        steps = nest("steps", {str(column): values for column, values in self.steps.items()})
        if isinstance(self.mapping, Morph):
            return steps | nest("morph", self.mapping.state())
        return steps | {"bounds": self.mapping}

    def encode(self, events: Events, seed: int) -> Array:
        """``(n, d)`` float32 inputs, finite even for events outside the training range."""
        features = _spread(events.features, self.steps, seed)
        if isinstance(self.mapping, Morph):
            return self.mapping.to_normal(features, events.mass)
        centre, half_width, *moments = self.mapping
        unit = (features - centre) / half_width
        return (_logit(unit) - moments[0]) / moments[1] if moments else unit

    def decode(self, inputs: Array, mass: Array) -> Array:
        """The features that these inputs stand for at these masses."""
        if isinstance(self.mapping, Morph):
            features = self.mapping.from_normal(inputs, mass)
        else:
            centre, half_width, *moments = self.mapping
            unit = 2 * expit(inputs * moments[1] + moments[0]) - 1 if moments else inputs
            features = centre + half_width * unit
        for column, values in self.steps.items():
            features[:, column] = values.take(np.floor(features[:, column]).astype(int), mode="clip")
        return features


def _logit(unit: Array) -> Array:
    return logit(np.clip((unit + 1) / 2, _LOGIT_MARGIN, 1 - _LOGIT_MARGIN))


def _find_steps(features: Array) -> dict[int, Array]:
    most = max(1, min(_MOST_STEPS, len(features) // _EVENTS_PER_STEP))
    # A glance at the first rows rules out continuous features without sorting them whole.
    suspects = (column for column, head in enumerate(features[: 4 * most].T) if len(np.unique(head)) <= most)
    values = {column: np.unique(features[:, column]) for column in suspects}
    return {column: found for column, found in values.items() if len(found) <= most}


def _spread(features: Array, steps: dict[int, Array], seed: int) -> Array:
    """Replace each stepped feature by its step's number plus a uniform draw from [0, 1)."""
    if not steps:
        return features
    rng = np.random.default_rng(seed)
    spread = features.copy()
    for column, values in steps.items():
        spread[:, column] = np.searchsorted(values, features[:, column]) + rng.random(len(features))
    return spread
