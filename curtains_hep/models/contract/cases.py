"""Small seeded problems with known answers, on which plugins are checked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from curtains_hep.events import Array, Events
from curtains_hep.models.contract.classifier import Sample
from curtains_hep.models.contract.generator import Generator, Request, TrainingData
from curtains_hep.windows import Band, Window

__all__ = ["WINDOW", "Draw", "classifier_case", "generator_case", "request_for", "steady"]

Draw = Callable[[Array, np.random.Generator], Array]
"""Draws one row of features at each position: the mass, with the SR's centre at 0 and its reach at ±1."""

WINDOW = Window(Band(3400, 3600), sideband=200, outer=200, reach=400)


def steady(position: Array, rng: np.random.Generator) -> Array:
    """Three correlated features of unlike scales, which do not change with the mass."""
    a, b, c = rng.standard_normal((3, len(position)))
    return np.column_stack([100 * np.exp(0.3 * a), 0.5 + 0.06 * (a + b), 3 + 0.2 * c])


def generator_case(
    generator: Generator, draw: Draw = steady, events: int = 30_000
) -> tuple[TrainingData, Events]:
    """What a scan would hand this generator, and the SR's data, which it does not see."""
    rng = np.random.default_rng(0)
    span = WINDOW.span

    def sample(band: Band, size: int) -> Events:
        mass = rng.uniform(band.low, band.high, size)
        features = draw((mass - span.centre) / (span.width / 2), rng)
        return Events.from_columns(mass, {f"x{index}": column for index, column in enumerate(features.T)})

    everything = sample(span, events)
    in_sr = WINDOW.sr.contains(everything.mass)
    known = {"none": np.zeros(events, bool), "sidebands": WINDOW.in_sidebands(everything.mass)}
    background = sample(WINDOW.sr, int(in_sr.sum())) if generator.needs & {"truth", "background"} else None
    return TrainingData(WINDOW, everything[known.get(generator.region, ~in_sr)], background), everything[
        in_sr
    ]


def request_for(data: TrainingData, band: Band, size: int) -> Request:
    """An order for ``size`` events in ``band``, with some sources repeated."""
    rng = np.random.default_rng(1)
    pool = data.background if data.background and not data.events else data.events
    return Request(pool[rng.integers(len(pool), size=size)], rng.uniform(band.low, band.high, size), seed=2)


def classifier_case(needs: frozenset[str], seed: int, events: int = 4000) -> tuple[Sample, Sample, Array]:
    """Data of which a tenth is a compact signal, a template twice as large, and the data's truth."""
    rng = np.random.default_rng(seed)
    features = steady(np.zeros(3 * events), rng)
    truth = (np.arange(events) % 10 == 0).astype(np.int8)
    features[:events][truth == 1] = rng.normal([170, 0.42, 3.3], [8, 0.02, 0.05], (truth.sum(), 3))
    mass = rng.uniform(WINDOW.sr.low, WINDOW.sr.high, len(features)) if "mass" in needs else None
    both = Sample(features.astype(np.float32), np.ones(len(features)), np.arange(len(features)), mass=mass)
    template = replace(both[events:], groups=np.arange(2 * events))
    return replace(both[:events], labels=truth if "truth" in needs else None), template, truth
