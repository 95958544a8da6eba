"""Many networks of one architecture as one module, with the models on a leading axis.

Features lie on axis 1, where nflows' networks expect them, so those run unchanged once their linear layers
are replaced. Events lie on the last axis, along which every elementwise operation is vectorised.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from curtains_hep.events import Array

__all__ = [
    "FlatParameters",
    "StackedLinear",
    "chunk_size",
    "evaluate",
    "random_state",
    "restore",
    "seeded",
    "stack",
    "trainable",
]

_global_generator = threading.RLock()
_ALIGNMENT = 4
"""In float32 values. torch.compile's kernels assume that a parameter starts on a multiple of 16 bytes."""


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


@contextmanager
def random_state(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch's global random numbers for a while. The caller's are put back afterwards."""
    gpus = [torch.device(device).index or 0] if device.startswith("cuda") else []
    with _global_generator, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


def seeded(build: Callable[[], nn.Module], seed: int) -> nn.Module:
    """A network whose initial weights depend on ``seed`` alone."""
    with random_state(seed):
        return build()


def stack(networks: Sequence[nn.Module]) -> nn.Module:
    """One module that holds copies of them all. Only their linear layers may have parameters."""
    stacked = copy.deepcopy(networks[0])
    for name, module in networks[0].named_modules():
        if isinstance(module, nn.Linear):
            stacked.set_submodule(name, StackedLinear([network.get_submodule(name) for network in networks]))  # type: ignore[misc]
    return stacked


def trainable(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


class FlatParameters:
    """Gathers a network's trainable parameters in one tensor, of which they become views.

    Attributes:
        values: ``(models, width)``, with zeros between the parameters that keep each of them aligned.
    """

    def __init__(self, network: nn.Module, models: int) -> None:
        parameters = trainable(network)
        sizes = [parameter.numel() // models for parameter in parameters]
        self._models = models
        self._padding = [parameters[0].new_zeros(models, -size % _ALIGNMENT) for size in sizes]
        self._padded = [number for number, size in enumerate(sizes) if size % _ALIGNMENT]
        self.values = self.join([parameter.detach() for parameter in parameters])
        self._used = self.join([torch.ones_like(parameter) for parameter in parameters])[0] > 0
        start = 0
        for parameter, size, padding in zip(parameters, sizes, self._padding, strict=True):
            parameter.data = self.values[:, start : start + size].view(parameter.shape)
            start += size + padding.shape[1]

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        """One tensor for each parameter, such as its gradient, laid out as ``values``."""
        pieces = [part.reshape(self._models, -1) for part in parts]
        for number in reversed(self._padded):
            pieces.insert(number + 1, self._padding[number])
        return torch.cat(pieces, dim=1)

    def read(self) -> Array:
        """``(models, parameters)``, without the padding."""
        return self.values[:, self._used].cpu().numpy()

    def write(self, parameters: Array) -> None:
        self.values[:, self._used] = torch.from_numpy(parameters).to(self.values)


def restore(build: Callable[[], nn.Module], parameters: Sequence[Array], device: str) -> Any:
    """A frozen stack of trained models, from one vector of parameters each."""
    network = stack([seeded(build, 0)] * len(parameters)).to(device)
    FlatParameters(network, len(parameters)).write(np.stack(parameters))
    return network.requires_grad_(False)


def chunk_size(device: str) -> int:
    """The events to evaluate at once. On a CPU, chunks that stay in the cache are several times faster."""
    return 4096 if device == "cpu" else 262_144


def evaluate(function: Callable[..., Tensor], device: str, *tables: Array) -> Array:
    """Apply a function of one model's ``(1, columns, events)`` tensors to ``(n, columns)`` arrays."""
    size, parts = chunk_size(device), []
    with torch.inference_mode():
        for start in range(0, max(len(tables[0]), 1), size):
            chunks = (np.array(table[start : start + size].T, np.float32, order="C") for table in tables)
            outputs = function(*(torch.from_numpy(chunk)[None].to(device) for chunk in chunks))
            parts.append(outputs[0].T.cpu().numpy())
    return np.concatenate(parts)
