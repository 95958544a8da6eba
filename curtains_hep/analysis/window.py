"""Everything that one window's steps are given: its events, its models and its seeds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from curtains_hep.analysis.findings import spectrum_counts
from curtains_hep.analysis.smoothing import Smoothing
from curtains_hep.config import Config
from curtains_hep.events import Array, Events
from curtains_hep.models import registry
from curtains_hep.models.contract import Classifier, Context, Generator, Region
from curtains_hep.results.scan import MassFit
from curtains_hep.seeds import derive_seed
from curtains_hep.stats.binning import Counts
from curtains_hep.stats.massfit import draw_masses, fit_sidebands
from curtains_hep.windows import Band, Window

__all__ = ["Models", "WindowData", "most_outside", "stack_label"]

_MOST_OUTSIDE = 2_000_000
# Enough to measure an efficiency of 10% to 2% of itself.
_MOST_SPARE_SIGNAL = 30_000


@dataclass(frozen=True)
class Models:
    """The chosen classes and their options. They travel as objects, so a notebook's plugin works too."""

    generator: type[Generator]
    generator_options: Any
    classifier: type[Classifier]
    classifier_options: Any

    @classmethod
    def of(cls, config: Config) -> Models:
        return cls(
            registry.load("generator", config.generator),
            registry.resolve_options("generator", config.generator, config),
            registry.load("classifier", config.classifier),
            registry.resolve_options("classifier", config.classifier, config),
        )

    @property
    def region(self) -> Region:
        """Where the generator learns."""
        return self.generator(self.generator_options).region

    def new_classifier(self, config: Config, window: Window, context: Context, *labels: object) -> Classifier:
        """One that is seeded alike for training and for loading. A fold's label is its number."""
        seed = derive_seed(config.seed, window, "classifier", *labels)
        return self.classifier(self.classifier_options, seed=seed, context=context)


@dataclass(frozen=True)
class WindowData:
    """One window's *subset*: only the events that it needs. ``smoothing`` has been applied to all of them.

    Attributes:
        span: the masses that inform its background.
        spectrum: all events in that span, for the plain bump hunt.
        outside: the visible events outside the SR, without labels.
        data: the events to analyse in the SR. Under blinding their features may be NaN.
        background: true background in the SR, for an idealised generator.
        spare_signal: signal in the SR that is not in the data, to measure efficiencies with.
        samples: the extra samples that the models ask for, by name, over the whole span.
    """

    config: Config
    models: Models
    window: Window
    span: Band
    spectrum: Counts
    mass_fit: MassFit | None
    smoothing: Smoothing
    outside: Events
    data: Events
    background: Events | None = None
    spare_signal: Events | None = None
    samples: Mapping[str, Events] = field(default_factory=dict)

    @classmethod
    def build(
        cls,
        config: Config,
        window: Window,
        events: Events,
        *,
        background: Events | None = None,
        spare_signal: Events | None = None,
        samples: Mapping[str, Events] | None = None,
    ) -> WindowData:
        """Cut the window out of a whole sample."""
        models, events = Models.of(config), events.without_kept()
        spectrum = spectrum_counts(events, window, config)
        span, in_sr = spectrum.bins.span, window.sr.contains(events.mass)
        needed = Band(min(span.low, window.ob1.low), max(span.high, window.ob2.high)).contains(events.mass)
        wanted = {"all": True, "none": False}.get(models.region, needed) & ~in_sr
        rows = np.flatnonzero(wanted & ~config.hidden.contains(events.mass))
        if len(rows) > (most := most_outside(int(in_sr.sum()))):
            rng = np.random.default_rng(derive_seed(window, "outside"))
            rows = rows[rng.random(len(rows), np.float32) < most / len(rows)]
        outside, data = events[rows].without_labels(), events[in_sr]

        if background and "background" in models.generator.needs:
            background = background[window.sr.contains(background.mass)].without_kept()
        else:
            background = None
        if config.half_data or "truth" in models.generator.needs:
            analysed = np.random.default_rng(derive_seed(config.seed, window, "half")).random(len(data)) < 0.5
            if "truth" in models.generator.needs:
                background = data[~analysed & (data.labels == 0)]
            data = data[analysed]

        smoothing = Smoothing.fit(outside)

        def within(band: Band, sample: Events) -> Events:
            return smoothing.apply(sample[band.contains(sample.mass)].without_kept())

        return cls(
            config,
            models,
            window,
            span,
            spectrum,
            None if models.region == "none" else fit_sidebands(events, window, config.sqrt_s),
            smoothing,
            smoothing.apply(outside),
            smoothing.apply(data),
            background and smoothing.apply(background),
            (spare_signal and within(window.sr, spare_signal)[:_MOST_SPARE_SIGNAL]) or None,
            {name: within(window.span, sample) for name, sample in (samples or {}).items()},
        )

    @property
    def idealised(self) -> bool:
        """Whether the template is true background, so that no side-band is used."""
        return self.models.region == "none"

    def target_masses(self, count: int, rng: np.random.Generator) -> Array:
        """The masses of the SR's template. The data's serve any spectrum; the paper fits a function."""
        if self.config.preset == "paper" and self.mass_fit:
            return draw_masses(self.mass_fit, self.window.sr, count, rng)
        odds = self.data.weights.clip(0)
        if np.ptp(odds) == 0:
            return rng.choice(self.data.mass, count)
        return rng.choice(self.data.mass, count, p=odds / odds.sum())

    def seed(self, *step: object) -> int:
        return derive_seed(self.config.seed, self.window, *step)

    def template_seed(self, *step: object) -> int:
        """A template is drawn alike for every seed of the run, so that no seed can decide a discovery."""
        return derive_seed(0, self.window, *step)

    def generator(self, context: Context) -> Generator:
        return self.models.generator(
            self.models.generator_options, seed=self.seed("generator"), context=context
        )


def most_outside(inside: int) -> int:
    """The events outside a signal region are thinned at random to this many, which bounds the memory."""
    return max(_MOST_OUTSIDE, inside // 2)


def stack_label(config: Config, kind: registry.Kind) -> str | None:
    """The label that sends the steps of the chosen generator or classifier to a GPU, if it uses one."""
    name = getattr(config, kind)
    model = registry.load(kind, name)(registry.resolve_options(kind, name, config))
    return f"{kind} {name}" if model.on_gpu else None
