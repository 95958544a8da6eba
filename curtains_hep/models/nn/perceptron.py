"""A stack of ReLU networks with one output, and the gradient of its cross-entropy."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

__all__ = ["Perceptron"]


class Perceptron(nn.Sequential):
    """Maps ``(models, features, events)`` to ``(models, 1, events)`` logits."""

    def __init__(self, features: int, hidden: int, layers: int) -> None:
        super().__init__(*(nn.Linear(*sizes) for sizes in pairwise([features, *[hidden] * layers, 1])))
        self._views: list[tuple[Tensor, Tensor, Tensor]] = []

    def forward(self, inputs: Tensor) -> Tensor:
        *hidden, last = self
        for layer in hidden:
            inputs = layer(inputs).relu()
        return last(inputs)

    @torch.inference_mode()
    def gradient(self, batch: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The mean weighted cross-entropy and its gradient. The columns are features, target and weight.

        The gradient is written out, because autograd's bookkeeping would cost more than the arithmetic.
        """
        if not self._views:
            layers: list[Any] = list(self)
            self._views = [
                (layer.weight.detach(), layer.weight.detach().mT, layer.bias.detach()) for layer in layers
            ]
        values, targets, weights = batch.split_with_sizes([batch.shape[1] - 2, 1, 1], 1)
        inputs = []
        for depth, (weight, _, bias) in enumerate(self._views):
            inputs.append(values.relu_() if depth else values)
            values = torch.baddbmm(bias, weight, values)
        losses = binary_cross_entropy_with_logits(values, targets, weights, reduction="none").mean((1, 2))
        error = values.sigmoid_().sub_(targets).mul_(weights).div_(batch.shape[2])
        gradients: list[Tensor] = []
        for depth in reversed(range(len(inputs))):
            gradients += [error.sum(2), torch.bmm(error, inputs[depth].mT)]
            if depth:
                error = torch.bmm(self._views[depth][1], error).mul_(inputs[depth].sign_())
        return losses, gradients[::-1]
