"""Trains, applies, saves and loads any torch module for a plugin. Events are rows, as usual in torch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from curtains_hep.errors import PluginError
from curtains_hep.events import Array, Arrays
from curtains_hep.models.contract import Plugin
from curtains_hep.models.nn.batches import Training, draw_batches
from curtains_hep.models.nn.options import TrainingOptions
from curtains_hep.models.nn.stack import chunk_size, seeded
from curtains_hep.models.nn.training import differentiate, optimise
from curtains_hep.models.weights import positive_weights
from curtains_hep.seeds import derive_seed

__all__ = ["apply_network", "load_network", "network_state", "train_network"]


def train_network(
    model: Plugin,
    build: Callable[[], nn.Module],
    loss: Callable[..., Tensor],
    *columns: Array,
    weights: Array | None = None,
    name: str = "network",
) -> Any:
    """Train a new network with Adam, and return it ready to be applied.

    The initial weights, the batches and torch's random numbers follow from the model's seed. An interrupted
    training goes on from its last checkpoint. The loss curve is left in ``model.loss_curves[name]``.

    Args:
        model: the plugin. It gives the seed, the device and, as ``TrainingOptions``, the schedule.
        build: makes the untrained network.
        loss: called as ``loss(network, *batches)``, with one batch of each of ``columns``. It returns each
            event's loss, or their mean.
        *columns: ``(n,)`` or ``(n, k)`` arrays, which arrive as float32 tensors.
        weights: ``(n,)``. Events are drawn in proportion to them. Some may be negative.
        name: tells a model's several trainings apart.

    Examples:
        >>> from curtains_hep.models.classifiers.mlp import Mlp
        >>> model = Mlp(TrainingOptions(epochs=300, learning_rate=0.1))
        >>> x = np.linspace(-1, 1, 50)[:, None]
        >>> def loss(network, x, y):
        ...     return (network(x) - y) ** 2
        >>> line = train_network(model, lambda: nn.Linear(1, 1), loss, x, 3 * x)
        >>> round(apply_network(model, line, np.array([[2.0]])).item(), 2)
        6.0
    """
    if not isinstance(model.options, TrainingOptions):
        raise PluginError(f"To train a network, {type(model).__name__}.Options must extend TrainingOptions.")
    table = np.column_stack(columns).astype(np.float32)
    shapes = [np.shape(column)[1:] for column in columns]
    widths = [shape[0] if shape else 1 for shape in shapes]
    odds = np.ones(len(table)) if weights is None else positive_weights(table, weights)
    training = Training(
        table, partial(draw_batches, odds, model.options.batch_size), derive_seed(model.seed, name)
    )

    def mean_loss(network: nn.Module, batch: Tensor) -> Tensor:
        parts = zip(batch[0].T.split(widths, dim=1), shapes, strict=True)
        return loss(network, *(part.reshape(-1, *shape) for part, shape in parts)).mean()[None]

    network = seeded(build, training.seed).to(model.context.device)
    _, (model.loss_curves[name],) = optimise(
        network, [differentiate(mean_loss)], [training], model.options, model.context, name, stacked=False
    )
    # A copy with parameters of its own computes exactly as one that is loaded later will.
    return load_network(model, build, network_state(network))


def apply_network(model: Plugin, function: Callable[..., Tensor], *columns: Array) -> Array:
    """Apply a network to arrays of any length, in chunks and without gradients.

    Args:
        model: the plugin, which gives the device.
        function: a network, one of its methods, or any function of tensors with one row for each event.
        *columns: its arguments, as ``(n,)`` or ``(n, k)`` arrays.
    """
    device, parts = model.context.device, []
    size = chunk_size(device)
    with torch.no_grad():
        for start in range(0, max(len(columns[0]), 1), size):
            chunks = (np.array(column[start : start + size], np.float32) for column in columns)
            parts.append(function(*(torch.from_numpy(chunk).to(device) for chunk in chunks)).cpu().numpy())
    return np.concatenate(parts)


def network_state(network: nn.Module) -> Arrays:
    """A network's parameters and buffers as plain arrays, for a plugin's ``state``.

    Args:
        network: on any device.
    """
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_network(model: Plugin, build: Callable[[], nn.Module], state: Arrays) -> Any:
    """The trained network again, ready to be applied.

    Args:
        model: the plugin, which gives the device.
        build: makes the untrained network.
        state: holds what :func:`network_state` gave. Other keys are ignored.
    """
    network = seeded(build, 0)
    network.load_state_dict({name: torch.tensor(state[name]) for name in network.state_dict()})
    return network.to(model.context.device).eval().requires_grad_(False)
