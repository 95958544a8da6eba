"""The one training loop: Adam on a stack of independent models, on a CPU or a GPU, resumable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from curtains_hep.events import Array
from curtains_hep.models.contract import Context, Plugin
from curtains_hep.models.nn.batches import Feed, Training
from curtains_hep.models.nn.gpu import capture
from curtains_hep.models.nn.options import TrainingOptions
from curtains_hep.models.nn.stack import FlatParameters, random_state, seeded, stack, trainable
from curtains_hep.seeds import derive_seed

__all__ = ["Gradient", "Loss", "differentiate", "optimise", "train_stack"]

Loss = Callable[[Any, Tensor], Tensor]
"""From the stacked network and a ``(models, [k,] columns, batch)`` batch to the ``(models,)`` losses."""
Gradient = Callable[[Any, Tensor], tuple[Tensor, Sequence[Tensor]]]
"""From the same to the losses, and the gradient of each of the network's parameters."""

_BLOCK = 128
"""Batches are gathered, and checkpoints considered, this many steps at a time."""
_CURVE_POINTS = 100
_BETAS = (0.9, 0.999)
_EPSILON = 1e-8


def differentiate(loss: Loss) -> Gradient:
    """A loss's gradient, by autograd. Models share no parameter, so each gets that of its own loss."""
    parameters: dict[nn.Module, list[nn.Parameter]] = {}

    def gradient(network: nn.Module, batch: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        if network not in parameters:
            parameters[network] = trainable(network)
        with torch.enable_grad():
            losses = loss(network, batch)
            parts = torch.autograd.grad(losses.sum(), parameters[network], materialize_grads=True)
        return losses.detach(), parts

    return gradient


def train_stack(
    models: Sequence[Plugin],
    build: Callable[[], nn.Module],
    gradients: Sequence[Gradient],
    trainings: Sequence[Training],
    name: str,
) -> list[Array]:
    """Train one network for each model, all at once, and return each one's parameters.

    Each has its own initial weights, batches, schedule and clipping, as if it were trained alone.

    Args:
        models: with equal options and context. Each gets its loss curve.
        build: makes one network out of ``nn.Linear`` layers.
        gradients: used in turn, one per step.
        trainings: each model's training set.
        name: that of the loss curves and the checkpoints.
    """
    options, context = models[0].options, models[0].context
    network = stack([seeded(build, training.seed) for training in trainings]).to(context.device)
    parameters, curves = optimise(network, gradients, trainings, options, context, name, stacked=True)
    for model, curve in zip(models, curves, strict=True):
        model.loss_curves[name] = curve
    return list(parameters.read())


def optimise(
    network: nn.Module,
    gradients: Sequence[Gradient],
    trainings: Sequence[Training],
    options: TrainingOptions,
    context: Context,
    name: str,
    stacked: bool,
) -> tuple[FlatParameters, list[Array]]:
    """Train ``network`` in place, and return its parameters and each training's loss curve.

    A step of a ``stacked`` network is a pure function of its batch, so a GPU replays it as a CUDA graph. Any
    other network may draw random numbers, which are seeded, and may update buffers, which are saved.
    """
    feeds = [Feed(training, options) for training in trainings]
    tables = [torch.as_tensor(training.table, device=context.device) for training in trainings]
    parameters = FlatParameters(network, len(trainings))
    optimiser, last = _Adam(parameters, options), max(feed.steps for feed in feeds)
    losses = parameters.values.new_zeros(last, len(trainings))
    progress = [*optimiser.state, losses, *(() if stacked else network.buffers())]
    name = f"{name}-{derive_seed(last, *(training.seed for training in trainings))}"
    saved = context.checkpoint.load(name)
    for number, tensor in enumerate(progress if saved else ()):
        tensor.copy_(torch.tensor(saved[str(number)]))  # type: ignore[index]

    batch = _gather(tables, feeds, 0, 1)[0]
    steps = [partial(optimiser.step, gradient, network, batch) for gradient in gradients]
    runs = capture(steps, optimiser.state, options.compile) if stacked and batch.is_cuda else steps
    in_use = saved is not None
    for start in range(int(saved["steps"]) if saved else 0, last, _BLOCK):
        stop = min(start + _BLOCK, last)
        batches = _gather(tables, feeds, start, stop)
        factors = optimiser.schedule(np.column_stack([feed.rates(start, stop) for feed in feeds]), start)
        draws = nullcontext() if stacked else random_state(derive_seed(name, start), context.device)
        with _denormals_flushed(), torch.no_grad(), draws:
            for number, step_batch, step_factors in zip(range(start, stop), batches, factors, strict=True):
                batch.copy_(step_batch)
                optimiser.factors.copy_(step_factors)
                runs[number % len(runs)]()
                losses[number] = optimiser.losses
        # The end is saved too, so that a step with several trainings repeats none that it finished.
        if context.checkpoint.due() or (in_use and stop == last):
            state = {str(number): tensor.cpu().numpy().copy() for number, tensor in enumerate(progress)}
            context.checkpoint.save(name, state | {"steps": np.array(stop)})
            in_use = True
    columns = losses.cpu().numpy().T
    return parameters, [_curve(column[: feed.steps]) for column, feed in zip(columns, feeds, strict=True)]


def _curve(losses: Array) -> Array:
    """``(points, 2)`` the steps done, and the mean loss since the point before."""
    parts = np.array_split(losses, min(_CURVE_POINTS, len(losses)))
    return np.column_stack([np.cumsum([len(part) for part in parts]), [part.mean() for part in parts]])


def _gather(tables: Sequence[Tensor], feeds: Sequence[Feed], start: int, stop: int) -> Tensor:
    """``(steps, models, [k,] columns, batch)``."""
    parts = []
    for table, feed in zip(tables, feeds, strict=True):
        rows = torch.from_numpy(feed.rows(start, stop)).to(table.device)
        parts.append(table.index_select(0, rows.flatten()).unflatten(0, rows.shape).mT)
    return torch.stack(parts, dim=1)


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """The moments of idle nodes decay into denormal numbers, which would slow a CPU severalfold."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class _Adam:
    """Adam on one ``(models, parameters)`` tensor. Unlike torch's, it has a rate and a clip per model."""

    def __init__(self, parameters: FlatParameters, options: TrainingOptions) -> None:
        self.join, self.values, self.options = parameters.join, parameters.values, options
        self.mean, self.square = torch.zeros_like(self.values), torch.zeros_like(self.values)
        self.state = (self.values, self.mean, self.square)
        self.losses = self.values.new_zeros(len(self.values))
        self.factors = self.values.new_ones(2, len(self.values), 1)
        self._rate, self._epsilon = self.factors

    def schedule(self, rates: Array, start: int) -> Tensor:
        """Each step's ``factors``: its ``(steps, models)`` rates and ε, with Adam's bias corrections."""
        number = start + 1 + np.arange(len(rates))[:, None]
        root = np.sqrt(1 - _BETAS[1] ** number)
        pair = np.broadcast_arrays(rates * root / (1 - _BETAS[0] ** number), _EPSILON * root)
        return torch.from_numpy(np.stack(pair, axis=1)[..., None]).to(self.values)

    def step(self, gradient: Gradient, network: nn.Module, batch: Tensor) -> None:
        losses, parts = gradient(network, batch)
        self.losses.copy_(losses)
        flat = self.join(parts)
        if clip := self.options.clip:
            # One overflowing batch must not turn the whole model into NaN.
            flat.mul_((clip / (flat.norm(dim=1, keepdim=True) + 1e-6)).clamp_max_(1)).nan_to_num_(0)
        if self.options.weight_decay:
            flat.add_(self.values, alpha=self.options.weight_decay)
        self.mean.lerp_(flat, 1 - _BETAS[0])
        self.square.lerp_(flat.square_(), 1 - _BETAS[1])
        self.values.addcdiv_(self.mean * self._rate, self.square.sqrt().add_(self._epsilon), value=-1)
