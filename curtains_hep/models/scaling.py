"""How features are scaled before a generator's network sees them, and scaled back afterwards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from curtains_hep.errors import InputError
from curtains_hep.events import FEWEST_EVENTS, Array, Arrays, Events
from curtains_hep.models.contract.state import nest, unnest
from curtains_hep.models.weights import with_positive_weights
from curtains_hep.seeds import event_draws
from curtains_hep.stats.morph import Morph

__all__ = ["Scaling", "ScalingKind", "reach_pieces"]

ScalingKind = Literal["morph", "range", "logit"]

# A feature counts as stepped if it has at most this many values, each shared by this many events on average.
_MOST_STEPS = 512
_EVENTS_PER_STEP = 20
_LOGIT_MARGIN = 1e-4
_CURVED_FROM = 40_000
"""With fewer events, the curvature of a morph across the side-bands would be mostly noise."""
_EVENTS_PER_PIECE = 125_000
"""With fewer, another piece of a morph adds more noise than it removes bias."""
_NUDGE = 0.01
"""The step of a numerical derivative: well above float32's rounding, and below the morph's knot spacing."""


def reach_pieces(events: Events, most: int = 5) -> int:
    """The number of pieces for a morph across a window's reach."""
    return min(most, 1 + len(events) // _EVENTS_PER_PIECE)


@dataclass(frozen=True, eq=False)
class Scaling:
    """An invertible map from features in any units to a network's inputs.

    A feature that takes few values, such as a multiplicity, is spread between them on the way in and rounded
    on the way out: otherwise any value in between would give the template away.

    Attributes:
        steps: the sorted values of each such feature, by column.
        mapping: the quantile morph; or the ``(2, d)`` centres and half-widths of the ranges, with two more
            rows for ``logit``: the means and standard deviations of the logits.
        masses: the lowest and the highest of the training events.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> events = Events.from_columns(rng.uniform(3200, 3800, 5000), {"mj": rng.exponential(100, 5000)})
        >>> scaling = Scaling.fit(events)
        >>> inputs = scaling.encode(events)
        >>> round(float(inputs.std()), 1)
        1.0
        >>> np.allclose(scaling.decode(inputs, events.mass), events.features, atol=0.01)
        True
    """

    steps: dict[int, Array]
    mapping: Morph | Array
    masses: Array

    @classmethod
    def fit(
        cls, events: Events, kind: ScalingKind = "morph", degree: int | None = None, pieces: int = 1
    ) -> Scaling:
        """Fit the training events.

        Args:
            events: with their weights, of which some may be negative.
            kind: ``morph`` makes each feature standard normal at every mass, which leaves a network only the
                correlations to learn. ``range`` maps the events to [-1, 1], and ``logit`` standardises the
                logit of that range.
            degree: that of the morph's spline in the mass. By default 2, or 1 for a small sample.
            pieces: the number of its pieces.
        """
        if (count := np.count_nonzero(events.weights)) < FEWEST_EVENTS:
            raise InputError(f"Only {count} events lie beside the window; a template needs {FEWEST_EVENTS}.")
        steps, masses = _find_steps(events.features), np.array([events.mass.min(), events.mass.max()])
        features = _spread(events, steps)
        if kind == "morph":
            degree = degree or (2 if len(events) > _CURVED_FROM else 1)
            weights = with_positive_weights(events).weights
            return cls(steps, Morph.fit(features, events.mass, weights, degree, pieces), masses)
        low, high = features.min(axis=0), features.max(axis=0)
        bounds = [(low + high) / 2, np.where(high > low, (high - low) / 2, 1)]
        if kind == "logit":
            logits = _logit((features - bounds[0]) / bounds[1])
            bounds += [logits.mean(axis=0), logits.std(axis=0).clip(1e-6)]
        return cls(steps, np.array(bounds, np.float32), masses)

    @classmethod
    def from_state(cls, state: Arrays) -> Scaling:
        """The scaling again.

        Args:
            state: holds what :meth:`state` gave. Other keys are ignored.
        """
        own = unnest("scaling", state)
        steps = {int(column): values for column, values in unnest("steps", own).items()}
        mapping = own["bounds"] if "bounds" in own else Morph.from_state(unnest("morph", own))
        return cls(steps, mapping, own["masses"])

    def state(self) -> Arrays:
        """Plain arrays, whose names all start with ``scaling.``, to be merged into a plugin's state."""
        own = nest("steps", {str(column): values for column, values in self.steps.items()})
        own |= (
            nest("morph", self.mapping.state())
            if isinstance(self.mapping, Morph)
            else {"bounds": self.mapping}
        )
        return nest("scaling", own | {"masses": self.masses})

    def position(self, mass: Array) -> Array:
        """``(n, 1)`` masses as a network's condition: -1 for the lowest in training, and 1 for the highest.

        Args:
            mass: ``(n,)``, in any unit and of either sign.
        """
        return ((2 * mass[:, None] - self.masses.sum()) / (np.ptp(self.masses) or 1)).astype(np.float32)

    def encode(self, events: Events) -> Array:
        """``(n, d)`` float32 inputs, which are finite even outside the training range.

        Args:
            events: at any masses.
        """
        features = _spread(events, self.steps)
        if isinstance(self.mapping, Morph):
            return self.mapping.to_normal(features, events.mass)
        centre, half_width, *moments = self.mapping
        unit = (features - centre) / half_width
        return (_logit(unit) - moments[0]) / moments[1] if moments else unit

    def decode(self, inputs: Array, mass: Array) -> Array:
        """The ``(n, d)`` features that inputs stand for.

        Args:
            inputs: ``(n, d)``, as :meth:`encode` gives them.
            mass: ``(n,)`` the masses to decode them at.
        """
        features = self._unscale(inputs, mass)
        for column, values in self.steps.items():
            step = np.floor(features[:, column]).clip(0, len(values) - 1)
            features[:, column] = values[step.astype(int)]
        return features

    def log_jacobian(self, inputs: Array, mass: Array) -> Array:
        """``(n,)`` what turns a log density of the inputs into one of the features, when it is added.

        Args:
            inputs: ``(n, d)``, as :meth:`encode` gives them.
            mass: ``(n,)``.
        """
        rise = self._unscale(inputs + _NUDGE, mass) - self._unscale(inputs - _NUDGE, mass)
        return -np.log(rise.clip(np.finfo(np.float32).tiny) / (2 * _NUDGE)).sum(axis=1)

    def _unscale(self, inputs: Array, mass: Array) -> Array:
        if isinstance(self.mapping, Morph):
            return self.mapping.from_normal(inputs, mass)
        centre, half_width, *moments = self.mapping
        return centre + half_width * (2 * expit(inputs * moments[1] + moments[0]) - 1 if moments else inputs)


def _logit(unit: Array) -> Array:
    return logit(np.clip((unit + 1) / 2, _LOGIT_MARGIN, 1 - _LOGIT_MARGIN))


def _find_steps(features: Array) -> dict[int, Array]:
    most = max(1, min(_MOST_STEPS, len(features) // _EVENTS_PER_STEP))
    # A glance at the first rows rules out continuous features without sorting them whole.
    suspects = (column for column, head in enumerate(features[: 4 * most].T) if len(np.unique(head)) <= most)
    values = {column: np.unique(features[:, column]) for column in suspects}
    return {column: found for column, found in values.items() if len(found) <= most}


def _spread(events: Events, steps: dict[int, Array]) -> Array:
    """Replace each stepped feature by its step's number plus a uniform draw, which is the event's own."""
    if not steps:
        return events.features
    spread = events.features.copy()
    for column, values in steps.items():
        spread[:, column] = np.searchsorted(values, spread[:, column]) + event_draws(events, "step", column)
    return spread
