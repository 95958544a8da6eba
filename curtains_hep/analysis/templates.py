"""The steps that need nothing of the signal region's features: building a template, and validating it."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

from curtains_hep.analysis.window import WindowData
from curtains_hep.events import FEWEST_EVENTS, Array, Arrays, Events, Template
from curtains_hep.models.contract import Context, Generator, Request, TrainingData
from curtains_hep.models.contract.conformance import check_template
from curtains_hep.models.contract.state import nest, unnest
from curtains_hep.runs.tasks import Record
from curtains_hep.seeds import assign_folds
from curtains_hep.stats.closure import closure_auc
from curtains_hep.windows import Band

__all__ = ["build_templates", "shown", "stored_template", "validate_templates"]

_MOST_JUDGED = 15_000
_MOST_SHOWN = 10_000


def build_templates(jobs: Sequence[WindowData], context: Context, validation: bool = True) -> list[Record]:
    """Fit each window's generator; make its template and, for ``validation``, those of the other bands."""
    start = time.perf_counter()
    generators = [job.generator(context) for job in jobs]
    jobs[0].models.generator.fit_many(generators, [_training_data(job) for job in jobs])
    samples = [
        _sample_bands(job, generator, validation) for job, generator in zip(jobs, generators, strict=True)
    ]
    seconds = (time.perf_counter() - start) / len(jobs)
    return [Record({"seconds": seconds}, arrays) for arrays in samples]


def stored_template(record: Record, band: str = "SR") -> Template:
    return Template.from_arrays(unnest(band, record.arrays))


def validate_templates(inputs: Sequence[tuple[WindowData, Record]], context: Context) -> list[Record]:
    """Judge the closure of the side-bands and outer bands."""
    return [_validate(job, record) for job, record in inputs]


def shown(band: str, data: Events, template: Events) -> Arrays:
    """The samples of one band that are kept for plots."""
    arrays: Arrays = {}
    for name, events in (("data", data), ("template", template)):
        rows = np.random.default_rng(0).permutation(len(events))[:_MOST_SHOWN]
        arrays |= nest(f"{name}/{band}", events[rows].to_arrays())
    return arrays


def _validate(job: WindowData, record: Record) -> Record:
    start = time.perf_counter()
    closure = {}
    arrays: Arrays = {}
    for name, band in job.window.bands.items():
        if name != "SR" and unnest(name, record.arrays):
            data, template = job.outside[band.contains(job.outside.mass)], stored_template(record, name)
            closure[name] = closure_auc(data, template, job.seed("closure", name), _MOST_JUDGED)
            arrays |= shown(name, data, template)
    return Record({"closure": closure, "seconds": time.perf_counter() - start}, arrays)


def _training_data(job: WindowData) -> TrainingData:
    events = job.outside if job.models.region == "all" else _sources(job)
    return TrainingData(job.window, events, job.background.without_labels() if job.background else None)


def _sources(job: WindowData) -> Events:
    """The events that may be moved into the SR."""
    within = job.window.in_sidebands if job.models.region == "sidebands" else job.span.contains
    return job.outside[within(job.outside.mass)]


def _sample_bands(job: WindowData, generator: Generator, validation: bool) -> Arrays:
    window, config = job.window, job.config
    rng = np.random.default_rng(job.seed("template"))
    count = max(round(config.oversampling * len(job.data)), FEWEST_EVENTS)
    if not job.idealised:
        sources, masses = _sources(job), job.target_masses(count, rng)
    else:
        assert job.background is not None
        sources, masses = job.background.without_labels(), rng.choice(job.background.mass, count)
    template = _sample(job, generator, sources, masses, window.sr, rng)

    # A moved event shares its source's fold, so no classifier scores an event that it has seen in any form.
    if template.source_ids is None:
        folds = assign_folds(template, config.folds, config.seed)
    else:
        order = np.argsort(sources.ids)
        rows = order[np.searchsorted(sources.ids, template.source_ids, sorter=order)]
        folds = assign_folds(sources, config.folds, config.seed)[rows]
    arrays = nest("SR", template.to_arrays()) | {"folds": folds}

    origins = {"OB1": window.sb1, "SB1": window.sb2, "SB2": window.sb1, "OB2": window.sb2}
    for name, origin in origins.items() if validation else ():
        band = window.bands[name]
        targets = job.outside[band.contains(job.outside.mass)]
        if len(targets) >= FEWEST_EVENTS:
            masses = rng.choice(
                targets.mass, min(_MOST_JUDGED, 2 * len(targets)), p=targets.weights / targets.weights.sum()
            )
            moved = _sample(job, generator, job.outside[origin.contains(job.outside.mass)], masses, band, rng)
            arrays |= nest(name, moved.to_arrays())
    return arrays


def _sample(
    job: WindowData,
    generator: Generator,
    sources: Events,
    masses: Array,
    band: Band,
    rng: np.random.Generator,
) -> Template:
    """One template event per mass. No source is used again before every one has been."""
    rows = np.resize(rng.permutation(len(sources)), len(masses))
    request = Request(sources[np.sort(rows)], masses, job.seed("sample", band))
    template = generator.sample(request)
    check_template(template, request, band, job.config.generator)
    return template
