"""One window's steps, as the scan and the studies that repeat it put them together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from curtains_hep.analysis.classification import Classification
from curtains_hep.analysis.crossfit import Folded
from curtains_hep.analysis.search import Search, search_windows
from curtains_hep.analysis.templates import build_templates, validate_templates
from curtains_hep.analysis.window import Models, WindowData
from curtains_hep.config import Config
from curtains_hep.events import Events
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import WindowResult
from curtains_hep.runs.tasks import Record
from curtains_hep.stats.binning import MassBins
from curtains_hep.windows import Window

__all__ = [
    "analyse_windows",
    "build_templates",
    "count_windows",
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


def analyse_windows(subsets: Sequence[WindowData], context: Context) -> list[Record]:
    """Build each template and search with it, for when the template is of no further use."""
    return search_without_plots(list(zip(subsets, build_templates(subsets, context), strict=True)), context)


def count_windows(subsets: Sequence[WindowData], context: Context) -> list[Record]:
    """The same without closure or cross-examination, for pseudo-data that are sound by construction."""
    return [
        Record(Search(subset, template, context).counts().model_dump(mode="json"))
        for subset, template in zip(subsets, build_templates(subsets, context), strict=True)
    ]


def exact_trial(
    config: Config, models: Models, window: Window, data: Events, template: Events, context: Context
) -> WindowResult:
    """Search ``data`` against true background of the same signal region."""
    sr = window.sr
    folded, background = (
        Folded.of(side, side.features, config.folds, config.seed) for side in (data, template)
    )
    new_classifier = partial(models.new_classifier, config, window, context)
    found = Classification(
        config, sr, MassBins.against(sr), new_classifier, folded, folded, background, background
    )
    cuts = found.cuts(found.z)[0]
    return WindowResult(low=sr.low, high=sr.high, events=len(data), valid=True, z=found.z, cuts=cuts)
