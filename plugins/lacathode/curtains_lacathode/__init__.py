"""LaCATHODE (arXiv:2210.14924) as a curtains-hep generator."""

from functools import partial
from typing import Annotated, ClassVar

import numpy as np
import torch
from nflows import distributions, flows, transforms
from pydantic import Field

import curtains_hep as ch

__all__ = ["LaCathode", "LaCathodeOptions"]


class LaCathodeOptions(
    ch.TrainingOptions.with_defaults(epochs=100, max_steps=1000, batch_size=512, learning_rate=0.005)
):
    morph: bool = True
    """Scale the features with the quantile morph, and not with a logit."""
    layers: Annotated[int, Field(ge=1, le=64)] = 4
    """The affine blocks of the masked autoregressive flow, each with two hidden layers."""
    hidden: Annotated[int, Field(ge=1, le=4096)] = 32
    """The nodes of each hidden layer."""


class LaCathode(ch.Generator):
    """Fits CATHODE's conditional flow, and has the classifier work in its latent space."""

    Options = LaCathodeOptions
    presets: ClassVar = {
        "paper": {
            "morph": False,
            "layers": 15,
            "hidden": 128,
            "max_steps": 0,
            "batch_size": 256,
            "learning_rate": 1e-4,
            "anneal": False,
            "weight_decay": 1e-6,
        },
    }
    references = ("arXiv:2210.14924", "arXiv:2109.00546")
    classify_latent = True
    on_gpu = True
    # Every event of the window's span is mapped to the latent space, so the flow must know all of it.
    region = "reach"

    def describe(self) -> str:
        morph = ", after a quantile morph that is not part of the published method" * self.options.morph
        return (
            f"LaCATHODE: a masked autoregressive flow of {self.options.layers} blocks was fitted within the "
            f"window's reach{morph}, and the classifier worked in its latent space."
        )

    def fit(self, data: ch.TrainingData) -> None:
        events = data.events
        self.features = len(events.names)
        self.scaling = ch.Scaling.fit(events, "morph" if self.options.morph else "logit")
        self.flow = ch.train_network(
            self,
            self._build,
            lambda flow, inputs, mass: -flow.log_prob(inputs, mass),
            self.scaling.encode(events),
            self.scaling.position(events.mass),
            weights=events.weights,
        )

    def latent(self, events: ch.Events) -> np.ndarray:
        inputs, mass = self.scaling.encode(events), self.scaling.position(events.mass)
        return ch.apply_network(self, self.flow.transform_to_noise, inputs, mass)

    def sample(self, request: ch.Request) -> ch.Template:
        """In the latent space this is normal noise. In the features it can be plotted and validated."""
        noise = np.random.default_rng(request.seed).standard_normal((len(request.masses), self.features))
        inputs = ch.apply_network(
            self, partial(_inverse, self.flow), noise, self.scaling.position(request.masses)
        )
        return request.drawn(self.scaling.decode(inputs, request.masses))

    def state(self) -> dict[str, np.ndarray]:
        return {"features": np.array(self.features)} | self.scaling.state() | ch.network_state(self.flow)

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self.features, self.scaling = int(state["features"]), ch.Scaling.from_state(state)
        self.flow = ch.load_network(self, self._build, state)

    def _build(self) -> flows.Flow:
        layers = []
        for _ in range(self.options.layers):
            block = transforms.MaskedAffineAutoregressiveTransform(
                self.features, max(self.options.hidden, self.features), 1, 1, use_residual_blocks=False
            )
            # Start at the identity: a scale of softplus(0.54) = 1, and no shift.
            last = block.autoregressive_net.final_layer
            last.weight.data.zero_()
            last.bias.data = torch.tensor([0.54, 0.0]).repeat(self.features)
            layers += [block, transforms.ReversePermutation(self.features)]
        return flows.Flow(
            transforms.CompositeTransform(layers), distributions.StandardNormal([self.features])
        )


def _inverse(flow: flows.Flow, noise: torch.Tensor, mass: torch.Tensor) -> torch.Tensor:
    return flow._transform.inverse(noise, mass)[0]
