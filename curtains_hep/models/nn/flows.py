"""nflows' conditional flows, for a stack of models.

Each class keeps the layers, parameter names and maths of its nflows parent. Build one per model, then
:func:`~curtains_hep.models.nn.stack.stack` them. Inputs are ``(models, features, events)``, a context is
``(models, conditions, events)``, and log determinants are ``(models, events)``.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

import torch
from nflows import transforms
from nflows.nn.nets import ResidualNet
from nflows.transforms.made import MADE
from torch import Tensor, nn
from torch.nn import functional

from curtains_hep.models.nn.gpu import fusable
from curtains_hep.models.nn.spline import Spline

__all__ = ["AffineAutoregression", "Flow", "SplineAutoregression", "SplineCoupling", "coupling_mask"]

Mapped = tuple[Tensor, Tensor]


def coupling_mask(features: int, layer: int) -> list[int]:
    """The half of the features that a layer transforms. Any two are parted within log₂(features) layers."""
    cycle, bit = divmod(layer, max(1, (features - 1).bit_length()))
    first = sorted(range(features), key=lambda index: index >> bit & 1)[: (features + 1) // 2]
    return [int(features == 1 or (index in first) != (cycle + bit) % 2) for index in range(features)]


def _start_at(layer: nn.Linear, parameters: Tensor) -> None:
    """Make a conditioner's last layer give every feature these parameters, whatever its input."""
    with torch.no_grad():
        layer.weight.zero_()
        layer.bias.copy_(parameters.repeat(len(layer.bias) // len(parameters)))


class SplineCoupling(transforms.PiecewiseRationalQuadraticCouplingTransform):
    """A spline coupling whose conditioner is a residual network with leaky ReLUs.

    If ``gated``, the spline departs from the identity in proportion to the first condition. A step of zero
    then moves nothing, however the network is trained, and training starts from the identity.
    """

    def __init__(
        self,
        mask: list[int],
        conditions: int,
        hidden: int,
        blocks: int,
        bins: int,
        bound: float,
        gated: bool = False,
    ) -> None:
        super().__init__(
            mask,
            lambda inputs, outputs: ResidualNet(
                inputs, outputs, hidden, conditions, blocks, functional.leaky_relu
            ),
            num_bins=bins,
            tails="linear",
            tail_bound=bound,
        )
        self.spline = Spline(bins, bound, 1.0 if gated else math.sqrt(hidden))
        order = torch.cat([self.identity_features, self.transform_features])
        self.register_buffer("order", order, persistent=False)
        self.register_buffer("original_order", order.argsort(), persistent=False)
        identity = self.spline.identity().repeat(self.num_transform_features)[:, None]
        self.register_buffer("identity", identity if gated else None, persistent=False)
        if gated:
            _start_at(self.transform_net.final_layer, torch.zeros(1))

    def forward(self, inputs: Tensor, context: Tensor) -> Mapped:
        return self.couple(inputs, context, False, True)

    def inverse(self, inputs: Tensor, context: Tensor) -> Mapped:
        return self.couple(inputs, context, True, True)

    @fusable
    def couple(self, inputs: Tensor, context: Tensor, inverse: bool, volume: bool) -> Mapped:
        """Either direction. The log determinant is computed only if ``volume``."""
        sizes = [self.num_identity_features, self.num_transform_features]
        kept, changed = inputs.index_select(1, self.order).split(sizes, 1)
        parameters = self.transform_net(kept, context)
        if self.identity is not None:
            parameters = torch.addcmul(self.identity, parameters, context[:, :1])
        changed, log_determinant = self.spline(changed, parameters, inverse, volume)
        return torch.cat([kept, changed], 1).index_select(1, self.original_order), log_determinant


class _Autoregression:
    """Replaces the inverse of nflows' autoregressive transforms, which counts events as features here."""

    autoregressive_net: MADE
    _elementwise_inverse: Callable[[Tensor, Tensor], Mapped]

    def inverse(self, inputs: Tensor, context: Tensor) -> Mapped:
        outputs = torch.zeros_like(inputs)
        for _ in range(inputs.shape[1]):
            outputs, log_determinant = self._elementwise_inverse(
                inputs, self.autoregressive_net(outputs, context)
            )
        return outputs, log_determinant


class AffineAutoregression(_Autoregression, transforms.MaskedAffineAutoregressiveTransform):
    """One block of a masked autoregressive flow, with ``depth`` hidden layers. It starts at the identity."""

    def __init__(self, features: int, conditions: int, hidden: int, depth: int = 1) -> None:
        # With fewer nodes than features, the masks would cut the last features off from the others.
        super().__init__(
            features, max(hidden, features), conditions, num_blocks=depth - 1, use_residual_blocks=False
        )
        unit_scale = math.log(math.expm1(1 - self._epsilon))
        _start_at(self.autoregressive_net.final_layer, torch.tensor([unit_scale, 0.0]))

    def _elementwise_forward(self, inputs: Tensor, parameters: Tensor) -> Mapped:
        scale, shift = self._scale_and_shift(parameters)
        return torch.addcmul(shift, scale, inputs), scale.log().sum(1)

    def _elementwise_inverse(self, inputs: Tensor, parameters: Tensor) -> Mapped:
        scale, shift = self._scale_and_shift(parameters)
        return (inputs - shift) / scale, -scale.log().sum(1)

    def _scale_and_shift(self, parameters: Tensor) -> Mapped:
        scale, shift = parameters.unflatten(1, (-1, 2)).unbind(2)
        return functional.softplus(scale) + self._epsilon, shift


class SplineAutoregression(
    _Autoregression, transforms.MaskedPiecewiseRationalQuadraticAutoregressiveTransform
):
    """An autoregressive spline whose conditioner is a masked residual network."""

    def __init__(
        self, features: int, conditions: int, hidden: int, blocks: int, bins: int, bound: float
    ) -> None:
        super().__init__(features, hidden, conditions, bins, "linear", bound, blocks)
        self.spline = Spline(bins, bound, 1.0)

    @fusable
    def _elementwise(self, inputs: Tensor, parameters: Tensor, inverse: bool = False) -> Mapped:
        return self.spline(inputs, parameters, inverse)


class _Reversal(transforms.ReversePermutation):
    def forward(self, inputs: Tensor, context: Tensor) -> Mapped:
        return inputs.flip(1), torch.zeros_like(inputs[:, 0])

    inverse = forward


class Flow(transforms.CompositeTransform):
    """Layers in order: couplings as a transport, or autoregressions onto a standard normal as a density."""

    @classmethod
    def of_couplings(cls, features: int, layers: int, build: Callable[[list[int]], SplineCoupling]) -> Flow:
        """``build`` makes a layer from its mask."""
        return cls(build(coupling_mask(features, layer)) for layer in range(layers))

    @classmethod
    def of_autoregressions(cls, features: int, layers: int, build: Callable[[int], nn.Module]) -> Flow:
        """``build`` makes a layer from the number of features, whose order is reversed after each."""
        return cls(part for _ in range(layers) for part in (build(features), _Reversal(features)))

    @staticmethod
    def _cascade(inputs: Tensor, steps: Iterable[Callable[..., Mapped]], context: Tensor) -> Mapped:
        log_determinants = []
        for step in steps:
            inputs, log_determinant = step(inputs, context)
            log_determinants.append(log_determinant)
        return inputs, torch.stack(log_determinants).sum(0)

    def move(self, inputs: Tensor, context: Tensor, inverse: bool) -> Tensor:
        """A transport's outputs, without the cost of its log determinant."""
        for coupling in reversed(self._transforms) if inverse else self._transforms:
            inputs, _ = coupling.couple(inputs, context, inverse, False)
        return inputs

    def log_density(self, inputs: Tensor, context: Tensor) -> Tensor:
        """``(models, events)`` log densities."""
        latent, log_determinant = self(inputs, context)
        return log_determinant - (latent.square().sum(1) + inputs.shape[1] * math.log(2 * math.pi)) / 2
