"""A `paper` training step of `curtains` against the stock recipe, which has the same maths.

python -m tests.benchmarks.training_step [--device cuda]
"""

import argparse

import numpy as np
import torch

from curtains_hep.events import Events
from curtains_hep.models.contract import Checkpoint, Context, TrainingData
from curtains_hep.models.generators.curtains import Curtains
from curtains_hep.windows import Band, Window
from tests.benchmarks import stock

STEPS_PER_BLOCK = 128


class Stopwatch(Checkpoint):
    """Reads the clock whenever the loop offers a checkpoint, which leaves set-up and compilation out."""

    def __init__(self, device):
        self.device, self.times = device, []

    def due(self):
        self.times.append(stock.clock(self.device))
        return False


def seconds_per_window_step(device, windows, blocks):
    rng = np.random.default_rng(0)
    window = Window(Band(3400, 3600), 200, 200, 600)
    mass = rng.uniform(3200, 3400, 100_000) + 400 * rng.integers(2, size=100_000)
    events = Events.from_columns(mass, {name: rng.normal(size=len(mass)) for name in "abcde"})
    options = Curtains.Options(**Curtains.presets["paper"] | {"max_steps": (blocks + 1) * STEPS_PER_BLOCK})
    stopwatch = Stopwatch(device)
    generators = [Curtains(options, seed=seed, context=Context(device, stopwatch)) for seed in range(windows)]
    Curtains.fit_many(generators, [TrainingData(window, events)] * windows)
    return (stopwatch.times[-1] - stopwatch.times[0]) / (blocks * STEPS_PER_BLOCK * windows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    torch.set_num_threads(1)
    windows, blocks, target = (1, 2, 3) if device == "cpu" else (8, 16, 250)
    baseline, ours = stock.seconds_per_step(device), seconds_per_window_step(device, windows, blocks)
    print(f"stock: {baseline * 1e3:.2f} ms a step on {device}")
    print(f"ours:  {ours * 1e3:.2f} ms a step and window, {windows} stacked")
    print(f"ratio: {baseline / ours:.1f} (target {target})")


if __name__ == "__main__":
    main()
