"""CATHODE (arXiv:2109.00546): the template is drawn from a density that is conditional on the mass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from curtains_hep.events import Array, Events, Template
from curtains_hep.models.contract import Region, Request, TrainingData
from curtains_hep.models.generators.network import NetworkGenerator
from curtains_hep.models.generators.scaling import Scaling, reach_pieces, sideband_degree
from curtains_hep.models.nn import options as types
from curtains_hep.models.nn.batches import Training, draw_batches

if TYPE_CHECKING:
    from torch import Tensor

    from curtains_hep.models.nn.flows import Flow

__all__ = ["CathodeFull", "CathodeLocal", "CathodeOptions"]

_SPECTRUM_PIECES = 12


class CathodeOptions(types.TrainingOptions):
    morph: bool = True
    """Scale the features with the quantile morph, and not with a logit."""
    layers: types.Count = 8
    """The affine blocks of the masked autoregressive flow."""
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
            "hidden": 128,
            "epochs": 100,
            "max_steps": 0,
            "batch_size": 256,
            "learning_rate": 1e-4,
            "anneal": False,
        }
    }

    def sample(self, request: Request) -> Template:
        from curtains_hep.models.nn.stack import evaluate

        shape = (len(request.masses), len(request.sources.names))
        latent = np.random.default_rng(request.seed).standard_normal(shape, np.float32)
        flow = self._trained(shape[1])
        inputs = evaluate(
            lambda values, mass: flow.inverse(values, mass)[0],
            self.context.device,
            latent,
            self._framed(request.masses),
        )
        return request.drawn(self._decode(inputs, request.masses))

    def _fit_scaling(self, events: Events) -> Scaling:
        return Scaling.fit(
            events, "morph" if self.options.morph else "logit", self.seed, sideband_degree(events)
        )

    def _epoch(self, data: TrainingData) -> Callable[[np.random.Generator], Array]:
        return partial(draw_batches, data.events.weights, self.options.batch_size)

    def _build(self, features: int) -> Flow:
        from curtains_hep.models.nn.flows import AffineAutoregression, Flow

        layer = partial(AffineAutoregression, conditions=1, hidden=self.options.hidden)
        return Flow.of_autoregressions(features, self.options.layers, layer)

    def _train(self, jobs: Sequence[Training], features: int) -> list[Array]:
        from curtains_hep.models.nn.training import differentiate, train

        def loss(flow: Any, batch: Tensor) -> Tensor:
            return -flow.log_density(*batch.split([features, 1], 1)).mean(1)

        return train(
            partial(self._build, features), [differentiate(loss)], jobs, self.options, self.context, "cathode"
        )


class CathodeFull(CathodeLocal):
    """Draws from a masked autoregressive flow that is fitted to all events outside the signal region."""

    @property
    def region(self) -> Region:
        return "all"

    def _fit_scaling(self, events: Events) -> Scaling:
        return Scaling.fit(
            events, "morph" if self.options.morph else "logit", self.seed, pieces=_SPECTRUM_PIECES
        )

    def _job(self, data: TrainingData) -> Training:
        job = super()._job(data)
        if self.options.morph:
            # The flow deals in normal scores, so a morph that is finer near the window can turn them back.
            near = data.events[data.window.span.contains(data.events.mass)]
            self.scaling = Scaling.fit(self._in_frame(near), "morph", self.seed, pieces=reach_pieces(near))
        return job

    def _framed(self, mass: Array) -> Array:
        """Squeeze the far masses together, which keeps the fit's detail for those near the window."""
        return np.arcsinh(super()._framed(mass))
