"""The test of a window: a peak in the mass, with each event weighted by its score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curtains_hep.config.statistics import StatisticsOptions
from curtains_hep.events import Array
from curtains_hep.lookup import places
from curtains_hep.stats.background import Background
from curtains_hep.stats.binning import Counts, MassBins, Scored

__all__ = ["LOOSEST", "ScoreTest", "ranked_tails"]

LOOSEST = 0.3
"""No test looks beyond this fraction of the events."""
# Each class of scores holds this much less background than the last. Finer classes gain under 2% in z.
_CLASS_RATIO = 3.0
# The background in the signal region that the tightest class, and the tightest weighting, are to keep.
_FEWEST_IN_CLASS, _FEWEST_WEIGHTED = 1.0, 3.0
# A signal whose best cut falls between two of these loses at most 9% of its significance.
_SCALES = (0.05, 0.0025, 0.000125)


def ranked_tails(scores: Array, draws: Array) -> Array:
    """The fraction of the same events that scores higher, or 1 where that is too loose to matter."""
    count = int(LOOSEST * len(scores)) + 1
    top = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    tails = np.ones(len(scores))
    # The draws order equal scores. Two plain sorts take a fraction of the time of a stable one.
    order = np.argsort(np.unique(-scores[top], return_inverse=True)[1] + draws[top])
    tails[top[order]] = (np.arange(len(top)) + 0.5) / len(scores)
    return tails


@dataclass(frozen=True)
class ScoreTest:
    """The tests of scored events in one window.

    Attributes:
        events: the effective number in the signal region, which sets how tight a selection may be.
    """

    bins: MassBins
    events: float
    model: StatisticsOptions

    @property
    def classes(self) -> Array:
        """The cuts that part the scores into classes, from loose to tight."""
        count = np.log(max(LOOSEST * self.events / _FEWEST_IN_CLASS, 1)) / np.log(_CLASS_RATIO)
        return LOOSEST / _CLASS_RATIO ** np.arange(min(int(count), 11) + 1)

    @property
    def scales(self) -> Array:
        """For each weighting that is tried, the efficiency below which the weights level off."""
        scales = np.maximum(_SCALES, min(_FEWEST_WEIGHTED / max(self.events, 1), _SCALES[0]))
        return scales[np.r_[True, scales[1:] < scales[:-1] / _CLASS_RATIO]]

    @property
    def correlations(self) -> Array:
        """Those of neighbouring weightings, in background."""
        ratios = self.scales[:-1] / self.scales[1:]
        return np.sqrt(ratios) * np.log(ratios) / (ratios - 1)

    @property
    def rank_purities(self) -> Array:
        """``(scales, classes)`` the weights 1 / (tail + scale), averaged over each class."""
        edges = np.r_[1.0, self.classes, 0.0]
        return _beyond_looser(np.diff(np.log(edges + self.scales[:, None])) / np.diff(edges), -np.diff(edges))

    def by_rank(self, scored: Scored) -> Array:
        """A significance for each of ``scales``. Only the scores' order matters, so any will serve."""
        return self._test(scored, self.rank_purities)

    def by_ratio(self, scored: Scored, log_ratios: Array) -> float:
        """The significance for a model that states each event's ratio of signal to background."""
        classes = self.classes
        level = len(classes) - places(classes[::-1], scored.tails, "right")
        sizes = np.bincount(level, minlength=len(classes) + 1)
        sums = np.bincount(level, np.exp(log_ratios - log_ratios.max()), len(sizes))
        return float(self._test(scored, _beyond_looser((sums / np.maximum(sizes, 1))[None], sizes))[0])

    def at_cuts(self, scored: Scored, cuts: Sequence[float]) -> tuple[Array, Background]:
        """The naive significance after each of ``cuts``, from loose to tight, and the background."""
        background = Background.choose(Counts.of_cuts(self.bins, scored, cuts), self.model.fraction_priors)
        return background.significances(self.model.peak_width), background

    def at_place(self, counts: Counts, place: float) -> Array:
        """Each selection's naive significance for a peak ``place`` window widths from the SR's middle."""
        bins = replace(self.bins, lows=self.bins.lows - place, highs=self.bins.highs - place)
        background = Background.choose(replace(counts, bins=bins), self.model.fraction_priors)
        return background.significances(self.model.peak_width)

    def best_cut(self, scored: Scored) -> tuple[float, float, Background]:
        """The one cut that shows the peak best, its naive significance, and its background."""
        cuts = np.sort(np.r_[self.classes, self.classes[:-1] / np.sqrt(_CLASS_RATIO)])[::-1]
        z, background = self.at_cuts(scored, list(cuts))
        row = [int(z.argmax())]
        chosen = Background(background.counts[row], background.priors[row], background.scatter[row])
        return float(cuts[row[0]]), float(z.max()), chosen

    def _test(self, scored: Scored, purities: Array) -> Array:
        counts = Counts.of_cuts(self.bins, scored, list(self.classes), exclusive=True)
        background = Background.choose(counts, self.model.fraction_priors)
        return background.joint_significances(purities, self.model.peak_width)


def _beyond_looser(purities: Array, sizes: Array) -> Array:
    """Each class is measured against the looser ones, so only its purity beyond theirs shows.

    ``purities`` and ``sizes`` start with the events that pass no cut.
    """
    looser = (purities * sizes).cumsum(1) / np.maximum(sizes.cumsum(), 1e-300)
    return (purities[:, 1:] - looser[:, :-1]).clip(0)
