"""SALAD (arXiv:2212.10579) as a curtains-hep generator."""

from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

import curtains_hep as ch

__all__ = ["Salad", "SaladOptions"]

_LARGEST_SCORE = 5.0
"""An event far outside the simulation's range is weighted as one at its edge."""


class SaladOptions(
    ch.TrainingOptions.with_defaults(epochs=100, max_steps=1500, batch_size=1024, learning_rate=0.005)
):
    layers: Annotated[int, Field(ge=1, le=16)] = 2
    """The hidden layers of the network that tells data from simulation."""
    hidden: Annotated[int, Field(ge=1, le=4096)] = 32
    """The nodes of each hidden layer."""
    largest_weight: Annotated[float, Field(ge=1)] = 20.0
    """The most that an event's weight is multiplied by, so that no single one rules the template."""


class Salad(ch.Generator):
    """Weights a simulation to match the data in the side-bands, and uses it in the signal region."""

    Options = SaladOptions
    presets: ClassVar = {
        "paper": {"layers": 3, "hidden": 100, "epochs": 50, "max_steps": 0, "learning_rate": 1e-3},
    }
    extra_samples = ("simulation",)
    references = ("arXiv:2212.10579",)
    on_gpu = True

    def describe(self) -> str:
        return (
            "SALAD: the template is a simulation, weighted by the odds of a network of "
            f"{self.options.layers} hidden layers that tells data from simulation in the side-bands."
        )

    def fit(self, data: ch.TrainingData) -> None:
        classes = [data.events, _background(data.extra_samples["simulation"], data.window.in_sidebands)]
        if classes[1].weights.sum() <= 0:
            raise ch.InputError(f"The sample 'simulation' has no events in the side-bands of {data.window}.")
        self.features, self.scaling = len(data.events.names), ch.Scaling.fit(classes[1])
        self.network = ch.train_network(
            self,
            self._build,
            _loss,
            np.concatenate([self._inputs(events) for events in classes]),
            np.repeat([1, 0], [len(events) for events in classes]),
            weights=np.concatenate([events.weights / events.weights.sum() for events in classes]),
        )

    def sample(self, request: ch.Request) -> ch.Template:
        events = _background(request.extra_samples["simulation"], request.band.contains)
        log_odds = ch.apply_network(self, self.network, self._inputs(events))[:, 0]
        factors = np.exp(np.minimum(log_odds, np.log(self.options.largest_weight)))
        return request.weighted(events.features, events.mass, events.weights * factors)

    def state(self) -> dict[str, np.ndarray]:
        return {"features": np.array(self.features)} | self.scaling.state() | ch.network_state(self.network)

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self.features, self.scaling = int(state["features"]), ch.Scaling.from_state(state)
        self.network = ch.load_network(self, self._build, state)

    def _inputs(self, events: ch.Events) -> np.ndarray:
        scores = self.scaling.encode(events).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        return np.column_stack([scores, self.scaling.position(events.mass)])

    def _build(self) -> nn.Module:
        sizes = [self.features + 1, *[self.options.hidden] * self.options.layers]
        hidden = (part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU()))
        return nn.Sequential(*hidden, nn.Linear(sizes[-1], 1))


def _background(simulation: ch.Events, inside: Callable[[np.ndarray], np.ndarray]) -> ch.Events:
    """The simulated events at some masses, without any that are labelled as signal."""
    events = simulation[inside(simulation.mass)]
    return events if events.labels is None else events[events.labels == 0]


def _loss(network: nn.Module, inputs: Tensor, is_data: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(network(inputs)[:, 0], is_data)
