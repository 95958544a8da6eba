"""What the generators that train a network share: scaling, stacking of windows, and their state."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from curtains_hep.events import Array, Arrays, Events, Template
from curtains_hep.models import nn
from curtains_hep.models.contract import Generator, Request, TrainingData
from curtains_hep.models.nn.batches import Training
from curtains_hep.models.scaling import Scaling
from curtains_hep.models.weights import with_positive_weights

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["RANGE_BOUND", "SCORE_BOUND", "NetworkGenerator", "mass_step"]

# Where the splines' linear tails begin, for inputs in [-1, 1] and for normal scores.
RANGE_BOUND = 1.2
SCORE_BOUND = 4.0


def mass_step(low: Tensor, high: Tensor) -> Tensor:
    """The condition of a transport: 1 for a step from the start of SB1 to the end of SB2."""
    return (high - low) / 2


class NetworkGenerator(Generator):
    """A generator with one flow per window. torch is imported only once it is fitted or sampled.

    Attributes:
        scaling: maps features to the flow's inputs.
        frame: the centre and half-width of the side-bands, in which the scaling and flow are given masses.
        parameters: the trained flow's.
    """

    on_gpu = True

    scaling: Scaling
    frame: Array
    parameters: Array

    def fit(self, data: TrainingData) -> None:
        self.fit_many([self], [data])

    @classmethod
    def fit_many(cls, generators: Sequence[Self], data: Sequence[TrainingData]) -> None:
        trainings = [
            generator._training(window_data) for generator, window_data in zip(generators, data, strict=True)
        ]
        trained = generators[0]._train(generators, trainings, len(data[0].events.names))
        for generator, parameters in zip(generators, trained, strict=True):
            generator.parameters = parameters

    def state(self) -> Arrays:
        return self.scaling.state() | {"frame": self.frame, "parameters": self.parameters}

    def load_state(self, state: Arrays) -> None:
        self.scaling = Scaling.from_state(state)
        self.frame, self.parameters = state["frame"], state["parameters"]

    @abstractmethod
    def _fit_scaling(self, events: Events) -> Scaling: ...

    @abstractmethod
    def _epoch(self, data: TrainingData) -> Callable[[np.random.Generator], Array]:
        """What draws one epoch's batches."""

    @abstractmethod
    def _build(self, features: int) -> nn.Flow:
        """One window's untrained flow."""

    @abstractmethod
    def _train(self, models: Sequence[Self], trainings: Sequence[Training], features: int) -> list[Array]:
        """The trained parameters of each. A row of a table is an event's inputs and then its mass."""

    def _training(self, data: TrainingData) -> Training:
        data = replace(data, events=with_positive_weights(data.events))
        centre = data.window.sr.centre
        self.frame = np.array([centre, data.window.sb2.high - centre])
        events = self._in_frame(data.events)
        self.scaling = self._fit_scaling(events)
        table = np.column_stack([self.scaling.encode(events), self._framed(data.events.mass)])
        return Training(table, self._epoch(data), self.seed)

    def _schedule(self) -> str:
        """For a description."""
        steps = self.options.max_steps
        return f"{self.options.epochs} epochs" + (f" or {steps} steps, whichever is less" if steps else "")

    def _framed(self, mass: Array) -> Array:
        """``(n, 1)`` masses, with the side-bands' outer edges at -1 and 1."""
        return ((mass[:, None] - self.frame[0]) / self.frame[1]).astype(np.float32)

    def _in_frame(self, events: Events) -> Events:
        return replace(events, mass=self._framed(events.mass)[:, 0])

    def _decode(self, inputs: Array, mass: Array) -> Array:
        return self.scaling.decode(inputs, self._framed(mass)[:, 0].astype(np.float64))

    def _trained(self, features: int) -> Any:
        return nn.restore(lambda: self._build(features), [self.parameters], self.context.device)

    def _transport(self, request: Request, condition: Callable[[Tensor, Tensor], Tensor]) -> Template:
        """Move events up in mass with the flow and down with its inverse, given the lower and higher mass."""
        inputs = self.scaling.encode(self._in_frame(request.sources))
        flow = self._trained(inputs.shape[1])
        here, there = self._framed(request.sources.mass), self._framed(request.masses)
        low, high = np.minimum(here, there), np.maximum(here, there)
        for down in (False, True):
            rows = np.flatnonzero((there < here) == down)
            if len(rows):
                inputs[rows] = nn.evaluate(
                    lambda values, *ends, down=down: flow.move(values, condition(*ends), down),
                    self.context.device,
                    *(table[rows] for table in (inputs, low, high)),
                )
        return request.moved(self._decode(inputs, request.masses))
