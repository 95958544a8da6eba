"""CURTAINs Flows for Flows (arXiv:2305.04646): the transport, trained by likelihood."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from curtains_hep.events import Array, Arrays, Events, Template
from curtains_hep.models.contract import Generator, Region, Request, TrainingData
from curtains_hep.models.contract.state import nest, unnest
from curtains_hep.models.generators.drift import DriftFlow
from curtains_hep.models.generators.network import RANGE_BOUND, SCORE_BOUND, NetworkGenerator, mass_step
from curtains_hep.models.generators.scaling import Scaling, check_training_events, reach_pieces
from curtains_hep.models.nn import options as types
from curtains_hep.models.nn.batches import Training, draw_batches

if TYPE_CHECKING:
    from torch import Tensor

    from curtains_hep.models.nn.flows import Flow

__all__ = ["FlowsForFlows", "FlowsForFlowsOptions"]

_STRETCH = SCORE_BOUND / RANGE_BOUND
"""A spline keeps its interval, so the base density's inputs must span that of its normal latent."""
_MOST_VALUES = 2_000_000
"""The polynomial flow is fitted to an even sample of about this many numbers, events times features."""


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
    """CURTAINs trained by likelihood: moves events through a density that is conditional on the mass."""

    Options = FlowsForFlowsOptions
    presets: ClassVar = {"paper": {"flow": "spline", "compile": True}}

    @cached_property
    def _model(self) -> Generator:
        model = _Polynomial if self.options.flow == "polynomial" else _Splines
        return model(self.options, seed=self.seed, context=self.context)

    @property
    def region(self) -> Region:
        return self._model.region

    @property
    def on_gpu(self) -> bool:
        return isinstance(self._model, _Splines)

    def fit(self, data: TrainingData) -> None:
        self._model.fit(data)

    @classmethod
    def fit_many(cls, generators: Sequence[Self], data: Sequence[TrainingData]) -> None:
        generators[0]._model.fit_many([generator._model for generator in generators], data)

    def sample(self, request: Request) -> Template:
        return self._model.sample(request)

    def state(self) -> Arrays:
        return self._model.state()

    def load_state(self, state: Arrays) -> None:
        self._model.load_state(state)


class _Polynomial(Generator):
    """The quantile morph moves each feature, and a flow that is polynomial in the mass their correlations."""

    @property
    def region(self) -> Region:
        return "reach"

    def fit(self, data: TrainingData) -> None:
        check_training_events(data)
        pieces = reach_pieces(data.events, self.options.pieces)
        self.scaling = Scaling.fit(data.events, "morph", self.seed, self.options.degree, pieces)
        events = data.events[:: 1 + data.events.features.size // _MOST_VALUES]
        scores = self.scaling.encode(events, self.seed)
        self.flow = DriftFlow.fit(scores, events.mass, events.weights, self.options.degree)

    def sample(self, request: Request) -> Template:
        scores = self.scaling.encode(request.sources, request.seed)
        moved = self.flow.move(scores, request.sources.mass, request.masses)
        return request.moved(self.scaling.decode(moved, request.masses))

    def state(self) -> Arrays:
        return nest("scaling", self.scaling.state()) | nest("flow", self.flow.state())

    def load_state(self, state: Arrays) -> None:
        self.scaling = Scaling.from_state(unnest("scaling", state))
        self.flow = DriftFlow.from_state(unnest("flow", state))


class _Splines(NetworkGenerator):
    """First a conditional base density, then a transport whose moved events are most likely under it."""

    def sample(self, request: Request) -> Template:
        return self._transport(request, mass_step)

    def _fit_scaling(self, events: Events) -> Scaling:
        return Scaling.fit(events, "range", self.seed)

    def _epoch(self, data: TrainingData) -> Callable[[np.random.Generator], Array]:
        """Random pairs of side-band events, the lighter first. Each lends the other its mass as a target."""

        def epoch(rng: np.random.Generator) -> Array:
            pairs = np.stack(
                [draw_batches(data.events.weights, self.options.batch_size, rng) for _ in "ab"], 1
            )
            return np.take_along_axis(pairs, data.events.mass[pairs].argsort(axis=1), axis=1)

        return epoch

    def _build(self, features: int) -> Flow:
        from curtains_hep.models.nn.flows import Flow, SplineCoupling

        return Flow.of_couplings(
            features, self.options.couplings, partial(SplineCoupling, **self._shape(RANGE_BOUND))
        )

    def _build_base(self, features: int) -> Flow:
        from curtains_hep.models.nn.flows import Flow, SplineAutoregression

        layer = partial(SplineAutoregression, **self._shape(SCORE_BOUND))
        return Flow.of_autoregressions(features, self.options.base_layers, layer)

    def _shape(self, bound: float) -> dict[str, Any]:
        return self.options.model_dump(include={"hidden", "blocks", "bins"}) | {
            "conditions": 1,
            "bound": bound,
        }

    def _train(self, jobs: Sequence[Training], features: int) -> list[Array]:
        from curtains_hep.models.nn.stack import restore
        from curtains_hep.models.nn.training import differentiate, train

        def base_loss(density: Any, batch: Tensor, side: int) -> Tensor:
            inputs, mass = batch[:, side].split([features, 1], 1)
            return -density.log_density(inputs * _STRETCH, mass).mean(1)

        def loss(flow: Any, batch: Tensor, side: int) -> Tensor:
            inputs, mass = batch.split([features, 1], 2)
            moved, log_determinant = (flow.inverse if side else flow)(
                inputs[:, side], mass_step(*mass.unbind(1))
            )
            return -(base.log_density(moved * _STRETCH, mass[:, 1 - side]) + log_determinant).mean(1)

        def run(build: Callable[[], Flow], objective: Callable[..., Tensor], name: str) -> list[Array]:
            gradients = [differentiate(partial(objective, side=side)) for side in (0, 1)]
            return train(build, gradients, jobs, self.options, self.context, name)

        build_base = partial(self._build_base, features)
        base = restore(build_base, run(build_base, base_loss, "base"), self.context.device)
        return run(partial(self._build, features), loss, "transport")
