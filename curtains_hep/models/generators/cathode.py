"""CATHODE (arXiv:2109.00546): the template is drawn from a density that is conditional on the mass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from curtains_hep.events import Array, Events, Template
from curtains_hep.models import nn
from curtains_hep.models.contract import Region, Request, TrainingData
from curtains_hep.models.generators.network import NetworkGenerator
from curtains_hep.models.nn import options as types
from curtains_hep.models.nn.batches import Training, draw_batches
from curtains_hep.models.scaling import Scaling, reach_pieces

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["CathodeFull", "CathodeLocal", "CathodeOptions"]

_SPECTRUM_PIECES = 12
"""Of the morph over a whole spectrum. Each holds about as many of its mass slices."""


class CathodeOptions(types.TrainingOptions):
    morph: bool = True
    """Scale the features with the quantile morph, and not with a logit."""
    layers: types.Count = 8
    """The affine blocks of the masked autoregressive flow."""
    depth: Annotated[int, Field(ge=1, le=8)] = 1
    """The hidden layers of each block."""
    hidden: types.Width = 32
    epochs: types.Epochs = 20
    max_steps: types.MaxSteps = 3000
    batch_size: types.BatchSize = 512
    learning_rate: types.LearningRate = 5e-3


class CathodeLocal(NetworkGenerator):
    """Draws from a masked autoregressive flow that is fitted to the two side-bands."""

    Options = CathodeOptions
    presets: ClassVar = {
        "paper": {
            "morph": False,
            "layers": 15,
            "depth": 2,
            "hidden": 128,
            "epochs": 100,
            "max_steps": 0,
            "batch_size": 256,
            "learning_rate": 1e-4,
            "anneal": False,
            "weight_decay": 1e-6,
        }
    }
    references = ("arXiv:2109.00546",)

    def describe(self) -> str:
        events = "the side-bands" if self.region == "sidebands" else "all events outside the signal region"
        morph = ", after a quantile morph that is not part of the published method" * self.options.morph
        return (
            f"CATHODE: the template was drawn from a masked autoregressive flow of {self.options.layers} "
            f"blocks, conditional on the mass and fitted to {events} for {self._schedule()}{morph}."
        )

    def sample(self, request: Request) -> Template:
        shape = (len(request.masses), len(request.sources.names))
        latent = np.random.default_rng(request.seed).standard_normal(shape, np.float32)
        flow = self._trained(shape[1])
        inputs = nn.evaluate(
            lambda values, mass: flow.inverse(values, mass)[0],
            self.context.device,
            latent,
            self._framed(request.masses),
        )
        return request.drawn(self._decode(inputs, request.masses))

    def latent(self, events: Events) -> Array:
        flow, inputs = self._trained(len(events.names)), self.scaling.encode(self._in_frame(events))
        return nn.evaluate(
            lambda *given: flow(*given)[0], self.context.device, inputs, self._framed(events.mass)
        )

    def log_density(self, events: Events) -> Array:
        flow, framed = self._trained(len(events.names)), self._in_frame(events)
        inputs = self.scaling.encode(framed)
        values = nn.evaluate(
            lambda *given: flow.log_density(*given)[:, None],
            self.context.device,
            inputs,
            framed.mass[:, None],
        )
        return values[:, 0] + self.scaling.log_jacobian(inputs, framed.mass)

    def _fit_scaling(self, events: Events) -> Scaling:
        return Scaling.fit(events, "morph" if self.options.morph else "logit")

    def _epoch(self, data: TrainingData) -> Callable[[np.random.Generator], Array]:
        return partial(draw_batches, data.events.weights, self.options.batch_size)

    def _build(self, features: int) -> nn.Flow:
        layer = partial(
            nn.AffineAutoregression, conditions=1, hidden=self.options.hidden, depth=self.options.depth
        )
        return nn.Flow.of_autoregressions(features, self.options.layers, layer)

    def _train(self, models: Sequence[Self], trainings: Sequence[Training], features: int) -> list[Array]:
        def loss(flow: Any, batch: Tensor) -> Tensor:
            return -flow.log_density(*batch.split([features, 1], 1)).mean(1)

        return nn.train_stack(
            models, partial(self._build, features), [nn.differentiate(loss)], trainings, "density"
        )


class CathodeFull(CathodeLocal):
    """Draws from a masked autoregressive flow that is fitted to all events outside the signal region."""

    @property
    def region(self) -> Region:
        return "all"

    def _fit_scaling(self, events: Events) -> Scaling:
        return Scaling.fit(events, "morph" if self.options.morph else "logit", 2, _SPECTRUM_PIECES)

    def _training(self, data: TrainingData) -> Training:
        training = super()._training(data)
        if self.options.morph:
            # The flow deals in normal scores, so a morph that is finer near the window can turn them back.
            near = data.events[data.window.span.contains(data.events.mass)]
            self.scaling = Scaling.fit(self._in_frame(near), "morph", 2, reach_pieces(near))
        return training

    def _framed(self, mass: Array) -> Array:
        """Squeeze the far masses together, which keeps the fit's detail for those near the window."""
        return np.arcsinh(super()._framed(mass))
