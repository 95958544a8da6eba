"""Conditional flow matching, as in SIGMA (arXiv:2410.20537), as a curtains-hep generator."""

from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

import curtains_hep as ch

__all__ = ["FlowMatching", "FlowMatchingOptions"]


class FlowMatchingOptions(
    ch.TrainingOptions.with_defaults(epochs=200, max_steps=2000, batch_size=512, learning_rate=0.005)
):
    morph: bool = True
    """Scale the features with the quantile morph, and not with a logit."""
    blocks: Annotated[int, Field(ge=1, le=16)] = 2
    """The residual blocks of the velocity's network."""
    hidden: Annotated[int, Field(ge=1, le=4096)] = 48
    """The nodes of each hidden layer."""
    solver_steps: Annotated[int, Field(ge=1, le=1000)] = 6
    """The midpoint steps from the noise to an event."""


class Velocity(nn.Module):
    """v(x, t, m): that which leaves a standard normal as it is, plus a learnt correction."""

    def __init__(self, features: int, hidden: int, blocks: int) -> None:
        super().__init__()
        # Slow waves only: the template must not follow the side-bands' noise in the mass.
        self.register_buffer("frequencies", torch.tensor([[1.0, 2.0, 4.0, 8.0], [0.25, 0.5, 1.0, 1.5]]))
        self.first, self.last = nn.Linear(features + 16, hidden), nn.Linear(hidden, features)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU(), nn.Linear(hidden, hidden))
            for _ in range(blocks)
        )
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, x: Tensor, time: Tensor, mass: Tensor) -> Tensor:
        phases = torch.cat([time * self.frequencies[0], mass * self.frequencies[1]], 1)
        values = self.first(torch.cat([x, phases.sin(), phases.cos()], 1))
        for block in self.blocks:
            values = values + block(values)
        return x * (2 * time - 1) / (time**2 + (1 - time) ** 2) + self.last(values)


def _loss(velocity: Velocity, event: Tensor, mass: Tensor) -> Tensor:
    noise, time = torch.randn_like(event), torch.rand_like(mass)
    return (velocity(torch.lerp(noise, event, time), time, mass) - (event - noise)).square().mean(1)


class FlowMatching(ch.Generator):
    """Draws events by following a learnt velocity from noise, given the mass."""

    Options = FlowMatchingOptions
    presets: ClassVar = {
        "paper": {
            "morph": False,
            "blocks": 4,
            "hidden": 256,
            "solver_steps": 50,
            "epochs": 1000,
            "max_steps": 0,
            "batch_size": 4096,
            "learning_rate": 3e-4,
        },
    }
    references = ("arXiv:2410.20537", "arXiv:2210.02747")
    on_gpu = True
    region = "reach"

    def describe(self) -> str:
        morph = ", after a quantile morph" * self.options.morph
        return (
            f"The template was drawn by conditional flow matching, with {self.options.blocks} residual "
            f"blocks of {self.options.hidden} nodes fitted within each window's reach{morph}; SIGMA's reuse "
            "of one model for all windows was not used."
        )

    def fit(self, data: ch.TrainingData) -> None:
        events = data.events
        self.features = len(events.names)
        self.scaling = ch.Scaling.fit(events, "morph" if self.options.morph else "logit")
        columns = self.scaling.encode(events), self.scaling.position(events.mass)
        self.velocity = ch.train_network(self, self._build, _loss, *columns, weights=events.weights)

    def sample(self, request: ch.Request) -> ch.Template:
        noise = np.random.default_rng(request.seed).standard_normal((len(request.masses), self.features))
        inputs = ch.apply_network(self, self._integrate, noise, self.scaling.position(request.masses))
        return request.drawn(self.scaling.decode(inputs, request.masses))

    def state(self) -> dict[str, np.ndarray]:
        return {"features": np.array(self.features)} | self.scaling.state() | ch.network_state(self.velocity)

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self.features, self.scaling = int(state["features"]), ch.Scaling.from_state(state)
        self.velocity = ch.load_network(self, self._build, state)

    def _build(self) -> Velocity:
        return Velocity(self.features, self.options.hidden, self.options.blocks)

    def _integrate(self, x: Tensor, mass: Tensor) -> Tensor:
        step = 1 / self.options.solver_steps
        for number in range(self.options.solver_steps):
            time = torch.full_like(mass, number * step)
            middle = x + step / 2 * self.velocity(x, time, mass)
            x = x + step * self.velocity(middle, time + step / 2, mass)
        return x
