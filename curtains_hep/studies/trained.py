"""A finished scan's classifiers, applied to any events."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from curtains_hep.analysis.crossfit import CrossFit, Folded, FoldSelector
from curtains_hep.analysis.preparation import Preparation
from curtains_hep.analysis.smoothing import Smoothing
from curtains_hep.analysis.views import View, classifier_view
from curtains_hep.analysis.window import Models
from curtains_hep.config import Config
from curtains_hep.errors import RunError
from curtains_hep.events import Array, Arrays, Events
from curtains_hep.models.contract import Classifier, Context
from curtains_hep.models.contract.state import unnest
from curtains_hep.runs.folder import PathName, RunFolder
from curtains_hep.seeds import event_draws
from curtains_hep.stats.morph import Morph
from curtains_hep.studies.scan import Scan
from curtains_hep.windows import Band

__all__ = ["TrainedScan"]


@dataclass(frozen=True)
class _Preparer:
    """Turns events into what a window's classifiers were shown."""

    config: Config
    view: View
    smoothing: Smoothing
    preparation: Preparation | None

    def __call__(self, events: Events) -> Folded:
        events = self.smoothing.apply(events)
        features = self.view.prepared(events, self.preparation, self.config.decorrelate)
        return Folded.of(events, features, self.config.folds, self.config.seed)


@dataclass(frozen=True)
class _FirstReleasePreparer:
    """The same as release 0.1.0 stored it: a morph of every feature, and a blur."""

    config: Config
    state: Arrays

    def __call__(self, events: Events) -> Folded:
        features, seed = events.features, self.config.seed
        if self.state:
            features = Morph.from_state(unnest("morph", self.state)).to_normal(features, events.mass)
            for column, blur in enumerate(self.state["blur"]):
                noise = blur * ndtri(event_draws(events, seed, "blur", column))
                features[:, column] = (features[:, column] + noise) / np.hypot(1, blur)
        return Folded.of(events, features, self.config.folds, seed)


class TrainedScan:
    """The classifiers of a scan's searched windows. It holds no file, so it can be sent to workers.

    Args:
        path: the scan's run folder.
        regions: the signal regions to load. By default, all that were searched.

    Attributes:
        config: the scan's configuration.
        regions: the signal regions that have classifiers.
        names: the features that they need.
    """

    def __init__(self, path: PathName, regions: Sequence[Band] | None = None) -> None:
        folder = RunFolder(path)
        if folder.kind != "scan" or not folder.planned:
            raise RunError(f"{folder.path} does not hold a scan.")
        self.config = config = folder.config
        scan, models, context = Scan(folder), Models.of(config), Context()
        self.names = scan.samples["events"].names
        self._fits: dict[Band, tuple[CrossFit, Callable[[Events], Folded]]] = {}
        for window in scan.windows:
            keys = scan.keys(window)
            if not (keys.template and keys.search) or (regions is not None and window.sr not in regions):
                continue
            if not folder.has(keys.search):
                raise RunError(f"The window {window} of {folder.path} is not finished. Resume the run first.")
            arrays = folder.load(keys.search).arrays
            selectors = [
                FoldSelector.from_state(
                    config.classifier,
                    models.new_classifier(config, window, context, fold),
                    unnest(f"fold{fold}", arrays),
                )
                for fold in range(config.folds)
            ]
            prepare: Callable[[Events], Folded]
            if smoothing := unnest("smoothing", arrays):
                state = unnest("preparation", arrays)
                view = classifier_view(models, folder.load(keys.template), context)
                preparation = Preparation.from_state(state) if state else None
                prepare = _Preparer(config, view, Smoothing.from_state(smoothing), preparation)
            else:
                prepare = _FirstReleasePreparer(config, unnest("decorrelation", arrays))
            self._fits[window.sr] = CrossFit(selectors), prepare
        self.regions = list(self._fits)

    def classifiers(self, region: Band) -> list[Classifier]:
        """The trained classifier of each of a signal region's folds.

        Args:
            region: one of ``regions``.
        """
        return [selector.classifier for selector in self._fits[region][0].selectors]

    def tails(self, events: Events) -> dict[Band, Array]:
        """For each signal region, the fraction of its template that scores higher than each event.

        An event passes the cut ε if that is below ε. It is NaN outside the region. Each event is scored by
        the fold that did not train on it, which a hash of its mass and features picks.

        Args:
            events: any that have the features in ``names``, as they were read.
        """
        events, tails = events.with_features(self.names), {}
        for region, (fit, prepare) in self._fits.items():
            rows = region.contains(events.mass)
            tails[region] = np.full(len(events), np.nan)
            if rows.any():
                tails[region][rows] = fit.score(prepare(events[rows])).tails
        return tails
