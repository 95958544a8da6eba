"""One window's classifiers, and the three ways from their scores to a significance.

The folds give a significance for any classifier, and lose no events, but they depend on each other in a way
that only pseudo-experiments can measure. The two other tests have a proof: the folds taken in sequence, and a
classifier's candidates.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from curtains_hep.analysis.crossfit import CrossFit, Folded, checked_scores
from curtains_hep.config import Config
from curtains_hep.errors import PluginError
from curtains_hep.events import Array
from curtains_hep.lookup import places
from curtains_hep.models.contract import Candidate, Classifier
from curtains_hep.results.display import PassFractions
from curtains_hep.results.scan import CutResult
from curtains_hep.stats.binning import MassBins, Scored
from curtains_hep.stats.cuts import count_cuts
from curtains_hep.stats.significance import TRUSTED, after_trials, best_of, calibrate_folds, median_of
from curtains_hep.stats.weighting import ScoreTest, ranked_tails
from curtains_hep.windows import Band

__all__ = ["Classification", "Selection"]

_MOST_CANDIDATES = 16
# Where a classifier offers candidates, they get this share of the chance of a false excess. The sequence of
# folds gets the rest.
_CANDIDATES_SHARE = 0.75
_MOST_STAGES, _ORDERS = 5, 3
# The sequence tests at most four fifths of the events, so it keeps less than this of the folds' z.
_SEQUENCE_SHARE = 0.9
# A discovery that is this far beyond doubt is not worth more training.
_SETTLED = 7.0


@dataclass(frozen=True)
class Selection:
    """One way of ranking a window's events.

    Its functions do not refer to the classification, since such a cycle would keep a window in memory.

    Attributes:
        rank: gives ``scored``. Only the selections that are examined keep it, which bounds the memory.
        hint: its significance; for the folds, as far as that is known without the costly sequence.
        tails_of: gives the tails of some of these events, by number, if they had other features.
    """

    rank: Callable[[], Scored]
    hint: float
    tails_of: Callable[[Array, Array], Array]

    @cached_property
    def scored(self) -> Scored:
        """The data, then the control events."""
        return self.rank()


@dataclass(frozen=True)
class Classification:
    """A window's prepared events, and all that its classifiers make of them.

    Attributes:
        new_classifier: makes one, seeded by the labels that it is called with.
        training: the data, with spare signal for a classifier that needs truth.
        control: the events that measure the background: those at other masses, or else a template of true
            background.
    """

    config: Config
    sr: Band
    bins: MassBins
    new_classifier: Callable[..., Classifier]
    data: Folded
    training: Folded
    template: Folded
    control: Folded

    @cached_property
    def test(self) -> ScoreTest:
        weights = self.data.events.weights
        return ScoreTest(self.bins, float(weights.sum() ** 2 / (weights @ weights)), self.config.statistics)

    @cached_property
    def trained(self) -> tuple[CrossFit, Scored]:
        """The folds' classifiers, and the template with their scores."""
        classifiers = [self.new_classifier(fold) for fold in range(self.config.folds)]
        return CrossFit.train(self.config.classifier, classifiers, self.training, self.template)

    @cached_property
    def features(self) -> Array:
        """Those of the data, then of the control events."""
        return np.concatenate([self.data.features, self.control.features])

    @cached_property
    def by_folds(self) -> Selection:
        fit, folds, draws = self.trained[0], np.r_[self.data.folds, self.control.folds], self._draws

        def tails_of(rows: Array, features: Array) -> Array:
            return fit.tails(features, folds[rows], draws[rows])

        # Half of a weighting's information lies at tails below its scale.
        each = list(map(calibrate_folds, self._naive, self._agreements(self.test.scales)))
        return Selection(
            partial(self._scored, self._fold_tails), best_of(np.array(each), self.test.correlations), tails_of
        )

    @property
    def leading(self) -> Selection | None:
        """The first of ``promising``. A candidate is known to be that before any fold is trained."""
        best = max(self._candidates, key=lambda item: item.hint, default=None)
        return best if best and best.hint > TRUSTED else next(iter(self.promising), None)

    @cached_property
    def promising(self) -> list[Selection]:
        """The selections that are worth examining, the most significant first."""
        examined = [item for item in self._candidates if item.hint > TRUSTED]
        examined += [self.by_folds] * (self.by_folds.hint > self.config.statistics.examine_above)
        # The folds come last: beyond the trusted level, their hint proves nothing.
        return sorted(examined, key=lambda item: (item is self.by_folds, -item.hint))

    @property
    def z(self) -> float:
        """The window's local significance, if no selection fails a check."""
        return self.proved(max((item.hint for item in self._candidates), default=0.0))

    def proved(self, candidate_z: float) -> float:
        """The local significance, given that of the best candidate that counts."""
        proved = candidate_z
        promise = after_trials(_SEQUENCE_SHARE * self._naive.max(), self._log_sequence_trials)
        # Only folds that are examined may be proved.
        examined = self.by_folds.hint > self.config.statistics.examine_above
        if examined and proved < _SETTLED and promise > max(proved, TRUSTED):
            proved = max(proved, self._sequence_z)
        return proved if proved > TRUSTED else min(self.by_folds.hint, TRUSTED)

    def cuts(self, window_z: float, rejected: bool = False) -> tuple[tuple[CutResult, ...], PassFractions]:
        """The counts after each cut. A cut's z passes the examined level only along with the window's."""
        scored = self.by_folds.scored
        cuts, fractions = count_cuts(self.test, scored, self.sr, self.config.cuts)
        examined = 0.0 if rejected else self.config.statistics.examine_above
        for row, agreement in enumerate(self._agreements(self.config.cuts)):
            if (naive := cuts[row].z) is not None:
                z = min(calibrate_folds(naive, agreement), max(window_z, examined))
                z = max(z, min(naive, window_z)) if window_z > TRUSTED else z
                cuts[row] = cuts[row].model_copy(update={"z": z})
        return tuple(cuts), fractions

    @cached_property
    def _naive(self) -> Array:
        return self.test.by_rank(self._scored(self._fold_tails))

    @cached_property
    def _fold_tails(self) -> Array:
        return self.trained[0].tails(self.features, np.r_[self.data.folds, self.control.folds], self._draws)

    @property
    def _log_sequence_trials(self) -> float:
        offers = type(self.trained[0].selectors[0].classifier).candidates is not Classifier.candidates
        return -np.log(1 - _CANDIDATES_SHARE) if offers else 0.0

    @cached_property
    def _draws(self) -> Array:
        return np.r_[self.data.draws, self.control.draws]

    @cached_property
    def _scored(self) -> Callable[[Array], Scored]:
        """From the tails of the data and the control events."""
        data, control = self.data.events, self.control.events
        # True background of the signal region itself is counted in a bin of its own, above it.
        mass = control.mass if self.bins.interpolates else np.full(len(control), self.bins.edges[-1])
        return partial(Scored, np.r_[data.mass, mass], np.r_[data.weights, control.weights])

    def _agreements(self, efficiencies: Array | tuple[float, ...]) -> list[float]:
        fit, scored = self.trained
        return fit.agreements(self.template, scored, list(efficiencies))

    @cached_property
    def _candidates(self) -> list[Selection]:
        classifier = self.new_classifier("candidates")
        offered = classifier.candidates(
            *(side.sample(classifier.needs) for side in (self.data, self.template))
        )
        return [self._test_candidate(candidate) for candidate in offered[:_MOST_CANDIDATES]]

    def _test_candidate(self, candidate: Candidate) -> Selection:
        name = self.config.classifier
        if not candidate.log_trials >= 0:
            raise PluginError(f"A candidate of {name!r} has log_trials = {candidate.log_trials}, below 0.")
        score = partial(checked_scores, name, candidate.log_ratio)
        everything, draws, scored = self.features, self._draws, self._scored
        ordered = cache(lambda: np.sort(score(everything)))

        def tails_of(rows: Array, features: Array) -> Array:
            return 1 - places(ordered(), score(features), "right") / len(everything)

        log_ratios = score(everything)
        naive = self.test.by_ratio(scored(ranked_tails(log_ratios, draws)), log_ratios)
        z = after_trials(naive, candidate.log_trials - np.log(_CANDIDATES_SHARE))
        return Selection(lambda: scored(ranked_tails(score(everything), draws)), z, tails_of)

    @cached_property
    def _sequence_z(self) -> float:
        """Score each stage by a classifier that learnt from the later stages alone.

        No event then helps to choose the cut of one that helped to choose its own, so the counts are those of
        cuts that were fixed in advance. Several orders are tried, so that no single one decides.
        """
        stages = min(self.config.folds, _MOST_STAGES)
        lessons = np.triu(np.ones((stages - 1, stages), bool), 1)
        # A classifier that saw fewer events has learnt less, so its choices count as looser ones.
        looseness = np.r_[(stages - 1) / lessons.sum(1), np.inf] ** 1.5
        significances = []
        for shift in np.unique(np.arange(_ORDERS) * stages // _ORDERS):
            training, template, data, control = (
                replace(side, folds=(side.folds.astype(int) * stages // self.config.folds + shift) % stages)
                for side in (self.training, self.template, self.data, self.control)
            )
            classifiers = [self.new_classifier("sequence", shift, stage) for stage in range(stages - 1)]
            fit = CrossFit.train(self.config.classifier, classifiers, training, template, lessons)[0]
            folds = np.r_[data.folds, control.folds]
            tails = np.minimum(fit.tails(self.features, folds, self._draws) * looseness[folds], 1)
            significances.append(
                after_trials(self.test.by_rank(self._scored(tails)).max(), np.log(len(self._naive)))
            )
        return after_trials(median_of(significances), self._log_sequence_trials)
