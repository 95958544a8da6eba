"""CURTAINs (arXiv:2203.09470): an invertible network that moves events between masses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from curtains_hep.deferred import Deferred
from curtains_hep.errors import InputError
from curtains_hep.events import Array, Events, Template
from curtains_hep.models import nn
from curtains_hep.models.contract import Request, TrainingData
from curtains_hep.models.generators.network import RANGE_BOUND, SCORE_BOUND, NetworkGenerator, mass_step
from curtains_hep.models.nn import options as types
from curtains_hep.models.nn.batches import Training, draw_batches
from curtains_hep.models.scaling import Scaling

if TYPE_CHECKING:
    from torch import Tensor

torch = Deferred("torch")

__all__ = ["Curtains", "CurtainsOptions"]


class CurtainsOptions(types.TrainingOptions):
    morph: bool = True
    """Let the quantile morph move each feature, and the network only their correlations."""
    couplings: types.Couplings = 4
    bins: types.Bins = 4
    blocks: types.Blocks = 1
    hidden: types.Width = 32
    blur: Annotated[float, Field(ge=0.001, le=2)] = 0.7
    """The Sinkhorn divergence's finest length, in the network's inputs."""
    scaling: Annotated[float, Field(gt=0, le=0.99)] = 0.6
    """The factor by which that length shrinks in each Sinkhorn iteration."""
    epochs: types.Epochs = 1000
    max_steps: types.MaxSteps = 1800
    learning_rate: types.LearningRate = 3e-3


class Curtains(NetworkGenerator):
    """CURTAINs: a spline network, trained both ways between the side-bands with the Sinkhorn divergence."""

    Options = CurtainsOptions
    presets: ClassVar = {
        "paper": {
            "morph": False,
            "couplings": 8,
            "blocks": 3,
            "blur": 0.01,
            "scaling": 0.7,
            "max_steps": 0,
            "learning_rate": 1e-4,
            "compile": True,
        }
    }
    references = ("arXiv:2203.09470",)

    def describe(self) -> str:
        morph = ", after a quantile morph that is not part of the published method" * self.options.morph
        return (
            f"CURTAINs: side-band events were moved into the signal region by {self.options.couplings} "
            f"spline couplings, trained with the Sinkhorn divergence for {self._schedule()}{morph}."
        )

    def sample(self, request: Request) -> Template:
        return self._transport(request, self._condition)

    def _fit_scaling(self, events: Events) -> Scaling:
        return Scaling.fit(events, "morph" if self.options.morph else "range")

    def _epoch(self, data: TrainingData) -> Callable[[np.random.Generator], Array]:
        """Batches of SB1 against SB2, then of the lower against the upper half of each side-band."""
        window, events, size = data.window, data.events, self.options.batch_size
        bands = [(window.sb1, window.sb2), window.sb1.halves(), window.sb2.halves()]
        pairs = [
            [np.flatnonzero(band.contains(events.mass) & (events.weights > 0)) for band in pair]
            for pair in bands
        ]
        if not all(map(len, pairs[0])):
            raise InputError(f"CURTAINs needs events in both side-bands, {window.sb1} and {window.sb2}.")

        def epoch(rng: np.random.Generator) -> Array:
            parts = []
            for pair in pairs:
                # The smaller band sets the length. The larger is redrawn each time, so all of it is used.
                if steps := math.ceil(min(map(len, pair)) / size):
                    parts.append(
                        np.stack(
                            [rows[draw_batches(events.weights[rows], size, rng, steps)] for rows in pair], 1
                        )
                    )
            return np.concatenate(
                [parts[0], *([rng.permutation(np.concatenate(parts[1:]))] if parts[1:] else [])]
            )

        return epoch

    def _condition(self, low: Tensor, high: Tensor) -> Tensor:
        """The step in mass and, after a morph, also where it is taken: correlations need not drift evenly."""
        step = mass_step(low, high)
        return torch.cat([step, (high + low) / 2], dim=1) if self.options.morph else step

    def _build(self, features: int) -> nn.Flow:
        options = self.options
        layer = partial(
            nn.SplineCoupling,
            conditions=2 if options.morph else 1,
            hidden=options.hidden,
            blocks=options.blocks,
            bins=options.bins,
            bound=SCORE_BOUND if options.morph else RANGE_BOUND,
            gated=options.morph,
        )
        return nn.Flow.of_couplings(features, options.couplings, layer)

    def _train(self, models: Sequence[Self], trainings: Sequence[Training], features: int) -> list[Array]:
        diameter = 2 * math.sqrt(features)
        schedule = nn.temperatures(diameter, self.options.blur, self.options.scaling).to(self.context.device)

        def loss(flow: Any, batch: Tensor, down: bool) -> Tensor:
            (low, low_mass), (high, high_mass) = (side.split([features, 1], 1) for side in batch.unbind(1))
            source, target = (high, low) if down else (low, high)
            return nn.sinkhorn_loss(
                flow.move(source, self._condition(low_mass, high_mass), down), target, schedule
            )

        gradients = [nn.differentiate(partial(loss, down=down)) for down in (False, True)]
        return nn.train_stack(models, partial(self._build, features), gradients, trainings, "transport")
