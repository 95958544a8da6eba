"""Small seeded problems with known answers, on which plugins are checked."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from curtains_hep.events import Array, Events
from curtains_hep.models.contract.classifier import Sample
from curtains_hep.models.contract.generator import Generator, Request, TrainingData
from curtains_hep.windows import Band, Window

__all__ = [
    "WINDOW",
    "Draw",
    "classifier_case",
    "generator_case",
    "request_for",
    "steady",
    "steady_log_density",
    "turning",
]

Draw = Callable[[Array, np.random.Generator], Array]
"""Draws one row of features at each position: the mass, with the SR's centre at 0 and its reach at ±1."""

WINDOW = Window(Band(3400, 3600), sideband=200, outer=200, reach=400)

_MISMODELLING = 0.4
"""How far a stand-in simulation is off, in standard deviations: enough that it does not close as it is."""


def steady(position: Array, rng: np.random.Generator) -> Array:
    """Three correlated features of unlike scales, which do not change with the mass."""
    a, b, c = rng.standard_normal((3, len(position)))
    return np.column_stack([100 * np.exp(0.3 * a), 0.5 + 0.06 * (a + b), 3 + 0.2 * c])


def turning(position: Array, rng: np.random.Generator) -> Array:
    """Two features that are standard normal at every mass. Only their correlation changes."""
    correlation = 0.9 * np.sin(2 * position)
    a, b = rng.standard_normal((2, len(position)))
    return np.column_stack([a, correlation * a + np.sqrt(1 - correlation**2) * b])


def steady_log_density(features: Array) -> Array:
    """The ``(n,)`` exact log density of :func:`steady`."""
    jacobian = 0.3 * features[:, 0] * 0.06 * 0.2
    return -np.square(_steady_latent(features)).sum(axis=1) / 2 - np.log((2 * np.pi) ** 1.5 * jacobian)


def generator_case(
    generator: Generator, draw: Draw = steady, events: int = 30_000
) -> tuple[TrainingData, Events]:
    """What a scan would hand this generator, and the SR's data, which it does not see."""
    rng = np.random.default_rng(0)
    span = WINDOW.span

    def sample(band: Band, size: int, error: float = 0.0) -> Events:
        mass = rng.uniform(band.low, band.high, size)
        features = draw((mass - span.centre) / (span.width / 2), rng)
        if error:
            features[:, -1] += error * features[:, -1].std()
        return Events.from_columns(mass, {f"x{index}": column for index, column in enumerate(features.T)})

    everything = sample(span, events)
    in_sr = WINDOW.sr.contains(everything.mass)
    known = {"none": np.zeros(events, bool), "sidebands": WINDOW.in_sidebands(everything.mass)}
    idealised = {"truth", "background"}.intersection(generator.needs)
    background = sample(WINDOW.sr, int(in_sr.sum())) if idealised else None
    extra = {name: sample(span, events, _MISMODELLING) for name in sorted(generator.extra_samples)}
    data = TrainingData(WINDOW, everything[known.get(generator.region, ~in_sr)], background, extra)
    return data, everything[in_sr]


def request_for(data: TrainingData, band: Band, size: int) -> Request:
    """An order for ``size`` events in ``band``, with some sources repeated."""
    rng = np.random.default_rng(1)
    events = data.background if data.background and not data.events else data.events
    sources = events[rng.integers(len(events), size=size)]
    return Request(sources, rng.uniform(band.low, band.high, size), 2, band, data.extra_samples)


def classifier_case(
    needs: Collection[str], seed: int, events: int = 4000, extra_samples: Collection[str] = ()
) -> tuple[Sample, Sample, Array]:
    """Data of which a tenth is a compact signal, a template twice as large, and the data's truth."""
    rng = np.random.default_rng(seed)

    def signal(size: int) -> Array:
        return rng.normal([170, 0.42, 3.3], [8, 0.02, 0.05], (size, 3))

    def sample(features: Array, band: Band) -> Sample:
        shown = _steady_latent(features) if "latent" in needs else features
        if "density" in needs:
            shown = np.column_stack([shown, steady_log_density(features)])
        rows = len(features)
        mass = rng.uniform(band.low, band.high, rows) if "mass" in needs else None
        return Sample(shown.astype(np.float32), np.ones(rows), np.arange(rows), mass=mass)

    features = steady(np.zeros(3 * events), rng)
    truth = (np.arange(events) % 10 == 0).astype(np.int8)
    features[:events][truth == 1] = signal(int(truth.sum()))
    data, template = sample(features[:events], WINDOW.sr), sample(features[events:], WINDOW.sr)
    extra = {name: sample(signal(events), WINDOW.span) for name in sorted(extra_samples)}
    return replace(data, labels=truth if "truth" in needs else None, extra_samples=extra), template, truth


def _steady_latent(features: Array) -> Array:
    a = np.log(features[:, 0] / 100) / 0.3
    return np.column_stack([a, (features[:, 1] - 0.5) / 0.06 - a, (features[:, 2] - 3) / 0.2])
