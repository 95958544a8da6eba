"""A finished scan's classifiers, applied to any events."""

from __future__ import annotations

import numpy as np

from curtains_hep.analysis.crossfit import CrossFit, Folded
from curtains_hep.analysis.decorrelation import Decorrelation
from curtains_hep.analysis.selector import FoldSelector
from curtains_hep.analysis.window import Models
from curtains_hep.errors import RunError
from curtains_hep.events import Array, Events
from curtains_hep.models.contract import Context
from curtains_hep.models.contract.state import unnest
from curtains_hep.runs.folder import PathName, RunFolder
from curtains_hep.studies.scan import Scan
from curtains_hep.windows import Band

__all__ = ["TrainedScan"]


class TrainedScan:
    """The classifiers of a scan's searched windows. It holds no file, so it can be sent to workers.

    Attributes:
        config: the scan's configuration.
        regions: the signal regions that have classifiers.
    """

    def __init__(self, path: PathName) -> None:
        folder = RunFolder(path)
        if folder.kind != "scan" or not folder.planned:
            raise RunError(f"{folder.path} does not hold a scan.")
        self.config = folder.config
        scan, models = Scan(folder), Models.of(folder.config)
        self._fits: dict[Band, tuple[CrossFit, Decorrelation | None]] = {}
        for window in scan.windows:
            if not (key := scan.keys(window).search):
                continue
            if not folder.has(key):
                raise RunError(
                    f"The window {window} GeV of {folder.path} is not finished. Resume the run first."
                )
            arrays = folder.load(key).arrays
            selectors = [
                FoldSelector.from_state(self.config.classifier, classifier, unnest(f"fold{fold}", arrays))
                for fold, classifier in enumerate(models.fold_classifiers(self.config, window, Context()))
            ]
            state = unnest("decorrelation", arrays)
            self._fits[window.sr] = CrossFit(selectors), Decorrelation.from_state(state) if state else None
        self.regions = list(self._fits)

    def tails(self, events: Events) -> dict[Band, Array]:
        """For each signal region, the fraction of its template that scores higher than each event.

        An event passes the cut ε if that is below ε. It is NaN outside the region. Each event is scored by
        the fold that did not train on it, which a hash of its mass and features picks.
        """
        events, seed = events.with_features(self.config.features), self.config.seed
        tails = {}
        for region, (fit, decorrelation) in self._fits.items():
            rows = region.contains(events.mass)
            inside = events[rows]
            features = decorrelation.scores(inside, seed) if decorrelation else inside.features
            tails[region] = np.full(len(events), np.nan)
            tails[region][rows] = fit.score(Folded.of(inside, features, self.config.folds, seed)).tails
        return tails
