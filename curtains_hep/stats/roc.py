"""How well the scores separate true signal from true background."""

import numpy as np

from curtains_hep.events import Array
from curtains_hep.results.display import RocCurve
from curtains_hep.stats.binning import Scored

__all__ = ["roc_curve", "signal_efficiency"]

_POINTS = 200
_FEWEST_BACKGROUND = 25


def signal_efficiency(signal: Scored, background: Scored, efficiencies: Array) -> Array:
    """The fraction of the signal that passes the cuts which keep these fractions of the background."""
    order = np.argsort(background.tails)
    below = np.maximum.accumulate(np.cumsum(background.weights[order]))
    thresholds = background.tails[order][np.searchsorted(below, efficiencies * below[-1])]
    order = np.argsort(signal.tails)
    kept = np.r_[0.0, np.cumsum(signal.weights[order])] / signal.weights.sum()
    return kept[np.searchsorted(signal.tails[order], thresholds, side="right")]


def roc_curve(signal: Scored, background: Scored) -> RocCurve:
    """The curve down to the cut where the background's efficiency has a statistical error of 20%."""
    efficiencies = np.geomspace(1, min(0.5, _FEWEST_BACKGROUND / len(background.tails)), _POINTS)
    return RocCurve(signal=signal_efficiency(signal, background, efficiencies), background=efficiencies)
