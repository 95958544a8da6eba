"""The steps that need nothing of the signal region's features: fitting a generator, and validating it.

A record keeps the trained generator, not its template. The template is a hundred times larger, and
sampling it again takes about as long as reading it would.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curtains_hep.analysis.crossfit import MOST_TRAINED
from curtains_hep.analysis.window import Models, WindowData
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError, InputError, PluginError, suggest
from curtains_hep.events import FEWEST_EVENTS, Array, Arrays, Events, Template
from curtains_hep.models.contract import Context, Generator, Request, TrainingData
from curtains_hep.models.contract.checks import check_template, checked_state
from curtains_hep.models.contract.state import nest, unnest
from curtains_hep.models.weights import with_positive_weights
from curtains_hep.runs.previews import pack_preview
from curtains_hep.runs.tasks import Record
from curtains_hep.seeds import assign_folds
from curtains_hep.stats import wasserstein
from curtains_hep.stats.closure import closure_auc

__all__ = [
    "TrainedGenerator",
    "build_and_measure_templates",
    "build_templates",
    "shown",
    "stored_generator",
    "template_size",
    "validate_templates",
    "window_template",
]

_MOST_EVENTS = 4_000_000
"""The most that a generator learns from. By then a template's statistical error is far below its bias, and
4,000,000 events with their copies fit in about a gigabyte."""
_MOST_JUDGED = 5000
"""Of each class, in a validation band. The AUC is then known to 0.006, and 0.55 is a failure."""
_MOST_SHOWN = {"SR": 4000, "selected": 4000}
_SHOWN_ELSEWHERE = 2000
_PROBE = 200
"""The size of the template that a stored generator must reproduce."""
_ORIGINS = {"OB1": "SB1", "SB1": "SB2", "SB2": "SB1", "OB2": "SB2"}
"""For each validation band, the side-band whose events are moved there."""


@dataclass(frozen=True)
class TrainedGenerator:
    """A generator that was fitted to one window, with the events that its templates are made from.

    Attributes:
        subset: the window's events and settings.
        model: the plugin itself, with its ``loss_curves``.
    """

    subset: WindowData
    model: Generator

    @classmethod
    def fit(cls, subsets: Sequence[WindowData], context: Context) -> list[TrainedGenerator]:
        """Fit one for each window."""
        trained = [cls(subset, subset.generator(context)) for subset in subsets]
        subsets[0].models.generator.fit_many(
            [one.model for one in trained], [one._training_data() for one in trained]
        )
        return trained

    @classmethod
    def from_record(cls, subset: WindowData, record: Record, context: Context) -> TrainedGenerator:
        """The one that a template step stored."""
        return cls(subset, stored_generator(subset.models, record, context))

    def sample(self, band: str = "SR", size: int | None = None) -> Template:
        """A template.

        Args:
            band: ``SR``, or for validation ``SB1``, ``SB2``, ``OB1`` or ``OB2``.
            size: the events to ask for. By default, :meth:`default_size`.
        """
        return self.subset.smoothing.undo(self.smoothed_template(band, size))

    def data(self, band: str = "SR") -> Events:
        """The real events of a band. Of very many, those outside the SR are a random share.

        Args:
            band: as for :meth:`sample`.
        """
        return self.subset.smoothing.undo(self.smoothed_data(band))

    def closure(self, band: str = "SR") -> float:
        """The AUC of a classifier between a band's data and its template. 0.5 is perfect.

        Args:
            band: as for :meth:`sample`.
        """
        return closure_auc(
            self.smoothed_data(band), self.smoothed_template(band), self.subset.seed("closure", band)
        )

    def smoothed_template(self, band: str = "SR", size: int | None = None) -> Template:
        """The template as the generator made it, with normal scores for features that have ties or spikes."""
        request = self._request(band, size)
        template = self.model.sample(request)
        check_template(template, request, self.subset.config.generator)
        return template

    def smoothed_data(self, band: str = "SR") -> Events:
        """The data in the same form."""
        bands = self.subset.window.bands
        if band not in bands:
            raise ConfigError(f"There is no band {band!r}. {suggest(band, bands)}")
        outside = self.subset.outside
        return self.subset.data if band == "SR" else self._share(outside, bands[band].contains(outside.mass))

    def default_size(self, band: str = "SR") -> int:
        """``oversampling`` times a band's data, up to 2,000,000 events, or twice that of true background."""
        return template_size(self.subset.config, len(self.smoothed_data(band)), self.subset.idealised)

    def folds(self, template: Template) -> Array:
        """The fold of each template event.

        A moved event shares its source's, so no classifier scores an event that it has seen in any form.
        """
        count, seed = self.subset.config.folds, self.subset.config.seed
        if template.source_ids is None:
            return assign_folds(template, count, seed)
        if template.source_ids[0] < 0:
            groups, rows = np.unique(template.source_ids, return_inverse=True)
            return np.random.default_rng(self.subset.seed("groups")).permutation(len(groups))[rows] % count
        order = np.argsort(self._sources.ids, kind="stable")
        rows = order[np.searchsorted(self._sources.ids[order], template.source_ids)]
        return assign_folds(self._sources, count, seed)[rows]

    def record(self) -> Record:
        """What a run folder keeps, once it is known to give the same templates again."""
        name = self.subset.config.generator
        arrays = nest("generator", checked_state(self.model, f"generator {name!r}"))
        record = Record({"seed": self.model.seed}, arrays | nest("losses", self.model.loss_curves))
        request = self._request("SR", _PROBE)
        fitted = self.model.sample(request)
        check_template(fitted, request, name)
        restored = stored_generator(self.subset.models, record, self.model.context).sample(request)
        if len(fitted) != len(restored) or not all(
            np.allclose(ours, theirs, rtol=1e-5, atol=1e-4 * ours.std(axis=0))
            for ours, theirs in ((fitted.features, restored.features), (fitted.weights, restored.weights))
        ):
            raise PluginError(
                f"The generator {name!r} gives another template after saving and loading. state() must hold "
                "all that fit() learnt, and sample() must draw from request.seed alone."
            )
        return record

    @cached_property
    def _sources(self) -> Events:
        """The events that may be moved."""
        subset = self.subset
        if subset.idealised:
            assert subset.background is not None
            return subset.background.without_labels()
        within = subset.window.in_sidebands if subset.models.region == "sidebands" else subset.span.contains
        return self._share(subset.outside, within(subset.outside.mass))

    @cached_property
    def _extra_samples(self) -> dict[str, Events]:
        return {name: self._share(self.subset.samples[name]) for name in self.model.extra_samples}

    def _share(self, events: Events, wanted: Array | None = None) -> Events:
        """The events of a mask, or a random share of them if they are too many."""
        share = _MOST_EVENTS / max(len(events) if wanted is None else np.count_nonzero(wanted), 1)
        if share >= 1:
            return events if wanted is None else events[wanted]
        # Random gaps pick each event with the same chance, and need no array as long as all of them.
        gaps = np.random.default_rng(self.subset.template_seed("share")).geometric(
            share, int(1.01 * share * len(events))
        )
        rows = gaps.cumsum() - 1
        rows = rows[rows < len(events)]
        return events[rows if wanted is None else rows[wanted[rows]]]

    def _training_data(self) -> TrainingData:
        subset = self.subset
        events = self._share(subset.outside) if subset.models.region in ("all", "none") else self._sources
        return TrainingData(
            subset.window,
            events,
            subset.background and subset.background.without_labels(),
            self._extra_samples,
        )

    def _request(self, band: str, size: int | None) -> Request:
        """No source is used again before every one has been."""
        subset, data, sources = self.subset, self.smoothed_data(band), self._sources
        rng = np.random.default_rng(subset.template_seed("template", band))
        size = size or self.default_size(band)
        if band != "SR":
            usable = np.flatnonzero(subset.window.bands[_ORIGINS[band]].contains(sources.mass))
            odds = data.weights.clip(0)
            if not (len(usable) and odds.any()):
                raise InputError(f"{band} of the window {subset.window} has no events to compare or to move.")
            masses = rng.choice(data.mass, size, p=odds / odds.sum())
        else:
            usable = np.arange(len(sources))
            masses = rng.choice(sources.mass, size) if subset.idealised else subset.target_masses(size, rng)
        whole, rest = divmod(size, len(usable))
        copies = np.full(len(usable), whole)
        copies[rng.choice(len(usable), rest, replace=False, shuffle=False)] += 1
        return Request(
            sources[usable.repeat(copies)],
            masses,
            subset.template_seed("sample", band),
            subset.window.bands[band],
            self._extra_samples,
        )


def template_size(config: Config, events: float, idealised: bool) -> int:
    """No classifier would learn from a larger one. True background also serves the test, which uses all."""
    most = _MOST_EVENTS if idealised else MOST_TRAINED
    return int(np.clip(round(config.oversampling * events), FEWEST_EVENTS, most))


def build_templates(subsets: Sequence[WindowData], context: Context) -> list[Record]:
    """Fit each window's generator. A record holds it under ``generator``, and its curves under ``losses``."""
    start = time.perf_counter()
    records = [trained.record() for trained in TrainedGenerator.fit(subsets, context)]
    seconds = (time.perf_counter() - start) / len(subsets)
    return [Record(record.values | {"seconds": seconds}, record.arrays) for record in records]


def build_and_measure_templates(subsets: Sequence[WindowData], context: Context) -> list[Record]:
    """Also open the signal region, and measure each template's distance from the background there."""
    records = build_templates(subsets, context)
    for subset, record in zip(subsets, records, strict=True):
        trained = TrainedGenerator.from_record(subset, record, context)
        template = trained.smoothed_template(size=min(wasserstein.MOST_EVENTS, trained.default_size()))
        data = subset.data if subset.data.labels is None else subset.data[subset.data.labels == 0]
        data, weighted = with_positive_weights(data), with_positive_weights(template)
        distance, floor = wasserstein.sliced_wasserstein(data, weighted, subset.seed("distance"))
        record.values.update(wasserstein=distance, wasserstein_floor=floor)
    return records


def stored_generator(models: Models, record: Record, context: Context) -> Generator:
    """The trained generator in the record of a template step."""
    generator = models.generator(models.generator_options, seed=record.values["seed"], context=context)
    generator.load_state(unnest("generator", record.arrays))
    generator.loss_curves.update(unnest("losses", record.arrays))
    return generator


def window_template(subset: WindowData, record: Record, context: Context) -> tuple[Template, Array]:
    """The signal region's template, and the fold of each of its events. Format 1 stored both."""
    if "folds" in record.arrays:
        return Template.from_arrays(unnest("SR", record.arrays)), record.arrays["folds"]
    trained = TrainedGenerator.from_record(subset, record, context)
    template = trained.smoothed_template()
    return template, trained.folds(template)


def validate_templates(inputs: Sequence[tuple[WindowData, Record]], context: Context) -> list[Record]:
    """Judge the closure of the side-bands and outer bands."""
    return [_validate(TrainedGenerator.from_record(subset, record, context)) for subset, record in inputs]


def shown(band: str, data: Events, template: Events) -> Arrays:
    """The events of one band that are kept for plots."""
    most = _MOST_SHOWN.get(band, _SHOWN_ELSEWHERE)
    return nest(f"data/{band}", pack_preview(data, most)) | nest(
        f"template/{band}", pack_preview(template, most)
    )


def _validate(trained: TrainedGenerator) -> Record:
    start = time.perf_counter()
    closure = {}
    arrays: Arrays = {}
    bands = {band: trained.smoothed_data(band) for band in _ORIGINS}
    for band, data in bands.items():
        if min(len(data), len(bands[_ORIGINS[band]])) >= FEWEST_EVENTS and data.weights.sum() > 0:
            template = trained.smoothed_template(band, min(_MOST_JUDGED, 2 * len(data)))
            closure[band] = closure_auc(data, template, trained.subset.seed("closure", band), _MOST_JUDGED)
            arrays |= shown(band, *map(trained.subset.smoothing.undo, (data, template)))
    return Record({"closure": closure, "seconds": time.perf_counter() - start}, arrays)
