"""One window's steps, as the scan and the studies that repeat it put them together."""

from __future__ import annotations

from collections.abc import Sequence

from curtains_hep.analysis.crossfit import CrossFit, Folded
from curtains_hep.analysis.search import search_windows
from curtains_hep.analysis.templates import build_templates, validate_templates
from curtains_hep.analysis.window import Models, WindowData
from curtains_hep.config import Config
from curtains_hep.events import Events
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import CutResult
from curtains_hep.runs.tasks import Record
from curtains_hep.seeds import derive_seed
from curtains_hep.stats.binning import Binning
from curtains_hep.stats.cuts import count_cuts
from curtains_hep.windows import Band

__all__ = [
    "analyse_windows",
    "build_templates",
    "exact_trial",
    "search_windows",
    "search_without_plots",
    "validate_templates",
]


def search_without_plots(inputs: Sequence[tuple[WindowData, Record]], context: Context) -> list[Record]:
    """Like ``search_windows``, but of the arrays only the ROC curve is kept, under ``roc``."""
    return [
        Record(
            record.values, {key: values for key, values in record.arrays.items() if key.startswith("roc.")}
        )
        for record in search_windows(inputs, context)
    ]


def analyse_windows(jobs: Sequence[WindowData], context: Context) -> list[Record]:
    """Build each template and search with it, for when the template is of no further use."""
    return search_without_plots(
        list(zip(jobs, build_templates(jobs, context, validation=False), strict=True)), context
    )


def exact_trial(
    config: Config, models: Models, sr: Band, data: Events, template: Events, context: Context
) -> list[CutResult]:
    """Train the folds on ``data`` against true background of the same SR, and count."""
    folded_data, folded_template = (
        Folded.of(events, events.features, config.folds, config.seed) for events in (data, template)
    )
    classifiers = [
        models.classifier(models.classifier_options, seed=derive_seed(config.seed, fold), context=context)
        for fold in range(config.folds)
    ]
    fit, scored = CrossFit.train(config.classifier, classifiers, folded_data, folded_template)
    binning = Binning.against(fit.score(folded_data), scored, sr)
    return count_cuts(binning, sr, config.cuts, fit.agreements(folded_template, scored, config.cuts))[0]
