"""Which events each training step sees. It follows from the seed and the step's number alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from curtains_hep.events import Array
from curtains_hep.models.nn.options import TrainingOptions

__all__ = ["Feed", "Training", "draw_batches"]


@dataclass(frozen=True)
class Training:
    """One model's training set.

    Attributes:
        table: ``(n, columns)`` float32.
        epoch: draws one epoch's row numbers, as ``(steps, batch)``, or as ``(steps, k, batch)`` if a step
            needs ``k`` batches. Every epoch has the same number of steps.
        seed: for the initial weights and the order of the events.
    """

    table: Array
    epoch: Callable[[np.random.Generator], Array]
    seed: int


def draw_batches(weights: Array, size: int, rng: np.random.Generator, steps: int | None = None) -> Array:
    """``(steps, size)`` shuffled row numbers, by default enough for one pass.

    Each row appears in proportion to its weight, give or take one: equal weights give a plain shuffle.
    """
    count = size * (steps or -(-len(weights) // size))
    order = rng.permutation(len(weights))
    total = np.cumsum(weights[order], dtype=np.float64)
    copies = np.diff(np.floor(total / total[-1] * count + rng.random()).astype(np.int64), prepend=0)
    rows = order.repeat(copies)[:count]
    return (rng.permutation(rows) if copies.max() > 1 else rows).reshape(-1, size)


class Feed:
    """Hands out a training's batches and learning rates for any range of steps."""

    def __init__(self, training: Training, options: TrainingOptions) -> None:
        self.training, self.options = training, options
        self._number, self._rows = 0, self._draw(0)
        whole = options.epochs * len(self._rows)
        self.steps = min(whole, options.max_steps or whole)

    def rows(self, start: int, stop: int) -> Array:
        """The row numbers of the steps from ``start`` to ``stop``."""
        length = len(self._rows)
        parts = []
        for number in range(start // length, (stop - 1) // length + 1):
            if number != self._number:
                self._number, self._rows = number, self._draw(number)
            parts.append(self._rows[max(start - number * length, 0) : stop - number * length])
        return np.concatenate(parts)

    def rates(self, start: int, stop: int) -> Array:
        """Their learning rates. After its last step a model rests, while others in its stack go on."""
        progress = np.arange(start, stop) / self.steps
        shape = (1 + np.cos(np.pi * progress)) / 2 if self.options.anneal else 1.0
        return np.where(progress < 1, self.options.learning_rate * shape, 0.0)

    def _draw(self, number: int) -> Array:
        return self.training.epoch(np.random.default_rng([self.training.seed, number]))
