"""Transports that are trained by likelihood: a polynomial flow, and Flows for Flows (arXiv:2305.04646)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from curtains_hep.events import Array, Arrays, Events, Template
from curtains_hep.models import nn
from curtains_hep.models.contract import Generator, Region, Request, TrainingData
from curtains_hep.models.contract.state import nest, unnest
from curtains_hep.models.generators.drift import DriftFlow
from curtains_hep.models.generators.network import RANGE_BOUND, SCORE_BOUND, NetworkGenerator, mass_step
from curtains_hep.models.nn import options as types
from curtains_hep.models.nn.batches import Training, draw_batches
from curtains_hep.models.scaling import Scaling, reach_pieces
from curtains_hep.models.weights import with_positive_weights

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["FlowsForFlows", "FlowsForFlowsOptions"]

_STRETCH = SCORE_BOUND / RANGE_BOUND
"""A spline keeps its interval, so the base density's inputs must span that of its normal latent."""
_SLICES = 16
_EVENTS_PER_SLICE = 12_000
"""The polynomial flow is fitted to at most this many events in each slice of the mass: thousands for each
of a feature's parameters. The sparse end of a spectrum sets its error, so more add only time."""


class FlowsForFlowsOptions(types.TrainingOptions):
    flow: Literal["polynomial", "spline"] = "polynomial"
    """`polynomial` reads only `degree` and `pieces`; `spline`, the published networks, reads the rest."""
    degree: Annotated[int, Field(ge=1, le=4)] = 2
    """The degree in the mass of the morph and of the polynomial flow."""
    pieces: Annotated[int, Field(ge=1, le=16)] = 5
    """The most polynomial pieces of the morph across the window's reach; small samples get fewer."""
    base_layers: types.Count = 10
    """The autoregressive splines of the base density."""
    couplings: types.Couplings = 8
    bins: types.Bins = 4
    blocks: types.Blocks = 2
    hidden: types.Width = 32
    epochs: types.Epochs = 100
    learning_rate: types.LearningRate = 1e-4


class FlowsForFlows(Generator):
    """Moves events with a flow that is trained by likelihood: polynomial, or in `paper` Flows for Flows."""

    Options = FlowsForFlowsOptions
    presets: ClassVar = {"paper": {"flow": "spline", "compile": True}}
    references = ("arXiv:2203.09470", "arXiv:2305.04646")

    @cached_property
    def _model(self) -> Generator:
        kind = _Polynomial if self.options.flow == "polynomial" else _Splines
        model = kind(self.options, seed=self.seed, context=self.context)
        model.loss_curves = self.loss_curves
        return model

    @property
    def region(self) -> Region:
        return self._model.region

    @property
    def on_gpu(self) -> bool:
        return self._model.on_gpu

    def describe(self) -> str:
        return self._model.describe()

    def offers(self) -> frozenset[str]:
        return self._model.offers()

    def fit(self, data: TrainingData) -> None:
        self._model.fit(data)

    @classmethod
    def fit_many(cls, generators: Sequence[Self], data: Sequence[TrainingData]) -> None:
        generators[0]._model.fit_many([generator._model for generator in generators], data)

    def sample(self, request: Request) -> Template:
        return self._model.sample(request)

    def latent(self, events: Events) -> Array:
        return self._model.latent(events)

    def log_density(self, events: Events) -> Array:
        return self._model.log_density(events)

    def state(self) -> Arrays:
        return self._model.state()

    def load_state(self, state: Arrays) -> None:
        self._model.load_state(state)


class _Polynomial(Generator):
    """The quantile morph moves each feature, and a flow that is polynomial in the mass their correlations."""

    @property
    def region(self) -> Region:
        return "reach"

    def describe(self) -> str:
        return (
            "Events within the window's reach were moved into the signal region by a quantile morph and a "
            f"triangular flow, both polynomial of degree {self.options.degree} in the mass; this takes the "
            "idea of CURTAINs and of Flows for Flows, but is neither's published network."
        )

    def fit(self, data: TrainingData) -> None:
        events = with_positive_weights(data.events)
        self.scaling = Scaling.fit(
            events, "morph", self.options.degree, reach_pieces(events, self.options.pieces)
        )
        events = _thinned(events)
        scores = self.scaling.encode(events)
        self.flow = DriftFlow.fit(
            scores, events.mass, events.weights, self.options.degree, self.context.device
        )

    def sample(self, request: Request) -> Template:
        moved = self.flow.move(self.scaling.encode(request.sources), request.sources.mass, request.masses)
        return request.moved(self.scaling.decode(moved, request.masses))

    def latent(self, events: Events) -> Array:
        return self.flow.to_latent(self.scaling.encode(events), events.mass)[0]

    def log_density(self, events: Events) -> Array:
        scores = self.scaling.encode(events)
        latent, log_determinant = self.flow.to_latent(scores, events.mass)
        normal = -(np.square(latent) + np.log(2 * np.pi)).sum(axis=1) / 2
        return normal + log_determinant + self.scaling.log_jacobian(scores, events.mass)

    def state(self) -> Arrays:
        return self.scaling.state() | nest("flow", self.flow.state())

    def load_state(self, state: Arrays) -> None:
        self.scaling = Scaling.from_state(state)
        self.flow = DriftFlow.from_state(unnest("flow", state), self.context.device)


def _thinned(events: Events) -> Events:
    """The same events whatever the seed, so that the default template depends on the data alone."""
    position = (events.mass - events.mass.min()) / (np.ptp(events.mass) or 1)
    slices = np.minimum(position * _SLICES, _SLICES - 1).astype(np.intp)
    return events[
        np.random.default_rng(0).random(len(events)) * np.bincount(slices)[slices] < _EVENTS_PER_SLICE
    ]


class _Splines(NetworkGenerator):
    """First a conditional base density, then a transport whose moved events are most likely under it."""

    def describe(self) -> str:
        return (
            "CURTAINs Flows for Flows: side-band events were moved into the signal region by "
            f"{self.options.couplings} spline couplings, trained by likelihood under a conditional base "
            f"density of {self.options.base_layers} autoregressive splines, each for {self._schedule()}."
        )

    def sample(self, request: Request) -> Template:
        return self._transport(request, mass_step)

    def _fit_scaling(self, events: Events) -> Scaling:
        return Scaling.fit(events, "range")

    def _epoch(self, data: TrainingData) -> Callable[[np.random.Generator], Array]:
        """Random pairs of side-band events, the lighter first. Each lends the other its mass as a target."""

        def epoch(rng: np.random.Generator) -> Array:
            pairs = np.stack(
                [draw_batches(data.events.weights, self.options.batch_size, rng) for _ in "ab"], 1
            )
            return np.take_along_axis(pairs, data.events.mass[pairs].argsort(axis=1), axis=1)

        return epoch

    def _build(self, features: int) -> nn.Flow:
        layer = partial(nn.SplineCoupling, **self._shape(RANGE_BOUND))
        return nn.Flow.of_couplings(features, self.options.couplings, layer)

    def _build_base(self, features: int) -> nn.Flow:
        layer = partial(nn.SplineAutoregression, **self._shape(SCORE_BOUND))
        return nn.Flow.of_autoregressions(features, self.options.base_layers, layer)

    def _shape(self, bound: float) -> dict[str, Any]:
        return self.options.model_dump(include={"hidden", "blocks", "bins"}) | {
            "conditions": 1,
            "bound": bound,
        }

    def _train(self, models: Sequence[Self], trainings: Sequence[Training], features: int) -> list[Array]:
        def base_loss(density: Any, batch: Tensor, side: int) -> Tensor:
            inputs, mass = batch[:, side].split([features, 1], 1)
            return -density.log_density(inputs * _STRETCH, mass).mean(1)

        def loss(flow: Any, batch: Tensor, side: int) -> Tensor:
            inputs, mass = batch.split([features, 1], 2)
            moved, log_determinant = (flow.inverse if side else flow)(
                inputs[:, side], mass_step(*mass.unbind(1))
            )
            return -(base.log_density(moved * _STRETCH, mass[:, 1 - side]) + log_determinant).mean(1)

        def run(build: Callable[[], nn.Flow], objective: Callable[..., Tensor], name: str) -> list[Array]:
            gradients = [nn.differentiate(partial(objective, side=side)) for side in (0, 1)]
            return nn.train_stack(models, build, gradients, trainings, name)

        build_base = partial(self._build_base, features)
        base = nn.restore(build_base, run(build_base, base_loss, "base"), self.context.device)
        return run(partial(self._build, features), loss, "transport")
