"""Many networks of one architecture as one module, with the models on a leading axis.

Features lie on axis 1, where nflows' networks expect them, so those run unchanged once their linear layers
are replaced. Events lie on the last axis, along which every elementwise operation is vectorised.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from curtains_hep.events import Array

__all__ = ["StackedLinear", "evaluate", "flatten", "restore", "seeded", "stack"]

_global_generator = threading.Lock()


class StackedLinear(nn.Module):
    """Maps ``(models, inputs, events)`` to ``(models, outputs, events)``, each model by its own layer."""

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([layer.weight.detach() for layer in layers]))
        self.bias = nn.Parameter(torch.stack([layer.bias.detach()[:, None] for layer in layers]))
        self.mask: Tensor | None
        self.register_buffer("mask", getattr(layers[0], "mask", None), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        weight = self.weight if self.mask is None else self.weight * self.mask
        return torch.baddbmm(self.bias, weight, inputs)


def seeded(build: Callable[[], nn.Module], seed: int) -> nn.Module:
    """A network whose initial weights depend on ``seed`` alone. The caller's random state is kept."""
    with _global_generator, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def stack(networks: Sequence[nn.Module]) -> nn.Module:
    """One module that holds copies of them all. Only their linear layers may have parameters."""
    stacked = copy.deepcopy(networks[0])
    for name, module in networks[0].named_modules():
        if isinstance(module, nn.Linear):
            stacked.set_submodule(name, StackedLinear([network.get_submodule(name) for network in networks]))  # type: ignore[misc]
    return stacked


def flatten(network: nn.Module) -> Tensor:
    """Gather a stack's parameters in one ``(models, parameters)`` tensor, of which they become views."""
    parameters = list(network.parameters())
    flat = torch.cat([parameter.detach().flatten(1) for parameter in parameters], dim=1)
    for parameter, view in zip(
        parameters, flat.split([p[0].numel() for p in parameters], dim=1), strict=True
    ):
        parameter.data = view.view(parameter.shape)
    return flat


def restore(build: Callable[[], nn.Module], parameters: Sequence[Array], device: str) -> Any:
    """A frozen stack of trained models, from one vector of parameters each."""
    network = stack([seeded(build, 0)] * len(parameters)).to(device).requires_grad_(False)
    flatten(network).copy_(torch.from_numpy(np.stack(parameters)))
    return network


def evaluate(function: Callable[..., Tensor], device: str, *tables: Array) -> Array:
    """Apply a function of one model's ``(1, columns, events)`` tensors to ``(n, columns)`` arrays."""
    # On a CPU, chunks that stay in the cache are several times faster than large ones.
    size = 4096 if device == "cpu" else 262_144
    parts = []
    with torch.inference_mode():
        for start in range(0, max(len(tables[0]), 1), size):
            chunks = (np.array(table[start : start + size].T, np.float32, order="C") for table in tables)
            outputs = function(*(torch.from_numpy(chunk)[None].to(device) for chunk in chunks))
            parts.append(outputs[0].T.cpu().numpy())
    return np.concatenate(parts)
