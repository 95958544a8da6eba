"""The one training loop: Adam on a stack of independent models, on a CPU or a GPU, resumable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from curtains_hep.events import Array
from curtains_hep.models.contract import Context
from curtains_hep.models.nn.batches import Feed, Training
from curtains_hep.models.nn.gpu import capture
from curtains_hep.models.nn.options import TrainingOptions
from curtains_hep.models.nn.stack import flatten, seeded, stack
from curtains_hep.seeds import derive_seed

__all__ = ["Gradient", "Loss", "differentiate", "train"]

Loss = Callable[[Any, Tensor], Tensor]
"""From the stacked network and a ``(models, [k,] columns, batch)`` batch to the ``(models,)`` losses."""
Gradient = Callable[[Any, Tensor], Sequence[Tensor]]
"""From the same to the gradient of each of the network's parameters."""

_BLOCK = 128
"""Batches are gathered, and checkpoints considered, this many steps at a time."""
_BETAS = (0.9, 0.999)
_EPSILON = 1e-8


def differentiate(loss: Loss) -> Gradient:
    """A loss's gradient, by autograd. Models share no parameter, so each gets that of its own loss."""
    parameters: dict[nn.Module, list[nn.Parameter]] = {}

    def gradient(network: nn.Module, batch: Tensor) -> Sequence[Tensor]:
        if network not in parameters:
            parameters[network] = list(network.parameters())
        with torch.enable_grad():
            return torch.autograd.grad(loss(network, batch).sum(), parameters[network])

    return gradient


def train(
    build: Callable[[], nn.Module],
    gradients: Sequence[Gradient],
    jobs: Sequence[Training],
    options: TrainingOptions,
    context: Context,
    name: str,
) -> list[Array]:
    """Train one network per job, all at once, and return each one's parameters.

    Each model has its own initial weights, batches, schedule and clipping, as if it were trained alone.

    Args:
        build: makes one network out of ``nn.Linear`` layers.
        gradients: used in turn, one per step.
        jobs: the training sets.
        options: the schedule.
        context: the device, and the checkpoints that an interrupted training continues from.
        name: tells this training from the step's others among those checkpoints.
    """
    network = stack([seeded(build, job.seed) for job in jobs]).to(context.device)
    feeds = [Feed(job, options) for job in jobs]
    tables = [torch.as_tensor(job.table, device=context.device) for job in jobs]
    optimiser = _Adam(flatten(network), options.clip)
    name = f"{name}-{derive_seed(*(job.seed for job in jobs))}"
    saved = context.checkpoint.load(name)
    first, last = optimiser.load(saved) if saved else 0, max(feed.steps for feed in feeds)

    batch = _gather(tables, feeds, 0, 1)[0]
    steps = [partial(optimiser.step, gradient, network, batch) for gradient in gradients]
    runs = capture(steps, optimiser.state, options.compile) if batch.is_cuda else steps
    in_use = saved is not None
    with _denormals_flushed(), torch.no_grad():
        for start in range(first, last, _BLOCK):
            stop = min(start + _BLOCK, last)
            batches = _gather(tables, feeds, start, stop)
            factors = optimiser.schedule(np.column_stack([feed.rates(start, stop) for feed in feeds]), start)
            for number, step_batch, step_factors in zip(range(start, stop), batches, factors, strict=True):
                batch.copy_(step_batch)
                optimiser.factors.copy_(step_factors)
                runs[number % len(runs)]()
            # The end is saved too, so that a step with several trainings repeats none that it finished.
            if context.checkpoint.due() or (in_use and stop == last):
                context.checkpoint.save(name, optimiser.save(stop))
                in_use = True
    return list(optimiser.parameters.cpu().numpy())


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

    def __init__(self, parameters: Tensor, clip: float) -> None:
        self.parameters, self.clip = parameters, clip
        self.mean, self.square = torch.zeros_like(parameters), torch.zeros_like(parameters)
        self.state = (self.parameters, self.mean, self.square)
        self.factors = parameters.new_ones(2, len(parameters), 1)
        self._rate, self._epsilon = self.factors

    def schedule(self, rates: Array, start: int) -> Tensor:
        """Each step's ``factors``: its ``(steps, models)`` rates and ε, with Adam's bias corrections."""
        number = start + 1 + np.arange(len(rates))[:, None]
        root = np.sqrt(1 - _BETAS[1] ** number)
        pair = np.broadcast_arrays(rates * root / (1 - _BETAS[0] ** number), _EPSILON * root)
        return torch.from_numpy(np.stack(pair, axis=1)[..., None]).to(self.parameters)

    def step(self, gradient: Gradient, network: nn.Module, batch: Tensor) -> None:
        flat = torch.cat([part.flatten(1) for part in gradient(network, batch)], dim=1)
        if self.clip:
            # One overflowing batch must not turn the whole model into NaN.
            flat.mul_((self.clip / (flat.norm(dim=1, keepdim=True) + 1e-6)).clamp_max_(1)).nan_to_num_(0)
        self.mean.lerp_(flat, 1 - _BETAS[0])
        self.square.lerp_(flat.square_(), 1 - _BETAS[1])
        self.parameters.addcdiv_(self.mean * self._rate, self.square.sqrt().add_(self._epsilon), value=-1)

    def save(self, steps: int) -> dict[str, Array]:
        return {"steps": np.array(steps), "state": torch.stack(self.state).cpu().numpy()}

    def load(self, saved: dict[str, Array]) -> int:
        """Restore what :meth:`save` gave, and return the number of steps that were done."""
        for tensor, values in zip(self.state, saved["state"], strict=True):
            tensor.copy_(torch.tensor(values))
        return int(saved["steps"])
