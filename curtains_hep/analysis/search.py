"""The step that opens a signal region: classify, cut, count, and validate."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from curtains_hep.analysis.crossfit import CrossFit, Folded
from curtains_hep.analysis.decorrelation import Decorrelation
from curtains_hep.analysis.templates import shown, stored_template
from curtains_hep.analysis.window import WindowData
from curtains_hep.events import FEWEST_EVENTS, Array, Arrays, Events, Template
from curtains_hep.models.contract import Context
from curtains_hep.models.contract.state import nest
from curtains_hep.results.scan import WindowResult
from curtains_hep.runs.tasks import Record
from curtains_hep.stats.binning import Binning, Scored
from curtains_hep.stats.closure import closure_auc, surely_above
from curtains_hep.stats.cuts import count_cuts
from curtains_hep.stats.excess import describe_excess
from curtains_hep.stats.roc import roc_curve, signal_efficiency

__all__ = ["search_windows"]

_WORST_AUC, _WORST_BULK_AUC = 0.55, 0.53
_BULK = 0.2
_RISING = 1.5
_SWAMPED = 0.1


def search_windows(inputs: Sequence[tuple[WindowData, Record]], context: Context) -> list[Record]:
    """Search each window, given its template's record. A record's values are a ``WindowResult``."""
    return [_Search(job, template, context).record() for job, template in inputs]


class _Search:
    """One window, trained and scored."""

    def __init__(self, job: WindowData, template_record: Record, context: Context) -> None:
        self.start = time.perf_counter()
        self.job, self.config = job, job.config
        self.template_seconds = template_record.values["seconds"]
        self.template = stored_template(template_record)
        control = job.outside[job.span.contains(job.outside.mass)]
        self.decorrelation = (
            None
            if job.idealised
            else Decorrelation.fit(Events.concatenate([control, job.data]), job.window, job.span)
        )

        data, template = self._folded(job.data), self._folded(self.template, template_record.arrays["folds"])
        training = data
        if "truth" in job.models.classifier.needs and job.spare_signal:
            training = self._folded(Events.concatenate([job.data, job.spare_signal]))
        classifiers = job.models.fold_classifiers(self.config, job.window, context)
        self.fit, self.scored_template = CrossFit.train(
            self.config.classifier, classifiers, training, template
        )
        self.agreements = self.fit.agreements(template, self.scored_template, self.config.cuts)
        self.scored = self.fit.score(data)

        if job.idealised:
            self.binning = Binning.against(self.scored, self.scored_template, job.window.sr)
        else:
            everything = Scored.concatenate([self.scored, self.fit.score(self._control(control))])
            self.binning = Binning.across(everything, job.window, job.span)

    def record(self) -> Record:
        job = self.job
        cuts, fractions = count_cuts(self.binning, job.window.sr, self.config.cuts, self.agreements)
        auc = closure_auc(job.data, self.template, job.seed("closure", "SR"))
        problem = self._turn_on_problem() or self._closure_problem(auc)
        result = WindowResult(
            low=job.window.sr.low,
            high=job.window.sr.high,
            events=len(job.data),
            valid=not problem,
            problems=(problem,) if problem else (),
            closure_auc=auc,
            closure={"SR": auc},
            cuts=tuple(cut.model_copy(update={"z": None}) if problem else cut for cut in cuts),
            mass_fit=job.mass_fit,
            template_events=len(self.template),
        )
        arrays = shown("SR", job.data, self.template) | nest("pass_fractions", asdict(fractions))
        for fold, selector in enumerate(self.fit.selectors):
            arrays |= nest(f"fold{fold}", selector.state())
        if self.decorrelation and self.config.decorrelate:
            arrays |= nest("decorrelation", self.decorrelation.state())
        result = self._with_truth(self._with_excess(result, arrays), arrays)
        seconds = {"template": self.template_seconds, "search": time.perf_counter() - self.start}
        return Record(result.model_copy(update={"seconds": seconds}).model_dump(mode="json"), arrays)

    def _folded(self, events: Events, folds: Array | None = None) -> Folded:
        features = events.features
        if self.decorrelation and self.config.decorrelate:
            features = self.decorrelation.scores(events, self.config.seed)
        return Folded.of(events, features, self.config.folds if folds is None else folds, self.config.seed)

    def _control(self, events: Events) -> Folded:
        """Events from outside the SR. A classifier of raw features meets them morphed to masses inside it."""
        folded = self._folded(events)
        if self.config.decorrelate or not self.decorrelation:
            return folded
        morph = self.decorrelation.morph
        targets = np.random.default_rng(self.job.seed("control")).choice(self.job.data.mass, len(events))
        return replace(
            folded, features=morph.from_normal(morph.to_normal(events.features, events.mass), targets)
        )

    def _turn_on_problem(self) -> str | None:
        """On a trigger's turn-on, features that follow the mass change too abruptly to be interpolated."""
        if not (self.decorrelation and self.decorrelation.blur.any()):
            return None
        outside, window = self.job.outside, self.job.window
        below, above = (
            outside.weights[band.contains(outside.mass)].sum() for band in (window.sb1, window.sb2)
        )
        partly_hidden = self.config.blind and self.config.hidden.overlaps(window.sb1)
        if partly_hidden or above < _RISING * below:
            return None
        return (
            f"It lies on a turn-on: the spectrum rises {above / below:.1f}-fold from SB1 to SB2, and a "
            "feature changes fast with the mass there. Start --windows above the spectrum's peak."
        )

    def _closure_problem(self, auc: float) -> str | None:
        """A poor closure is judged again without the most anomalous events, where a signal would be."""
        if not surely_above(auc, _WORST_AUC, self.job.data, self.template):
            return None
        data = self.job.data[self.scored.tails > _BULK]
        template: Template = self.template[self.scored_template.tails > _BULK]
        if len(data) < FEWEST_EVENTS:
            return "The template does not close: it has next to nothing in common with the data."
        bulk = closure_auc(data, template, self.job.seed("closure", "bulk"))
        if not surely_above(bulk, _WORST_BULK_AUC, data, template):
            return None
        return (
            f"The template does not close: its AUC is {auc:.3f}, and {bulk:.3f} without the most anomalous "
            f"events. The limits are {_WORST_AUC} and {_WORST_BULK_AUC}."
        )

    def _with_excess(self, result: WindowResult, arrays: Arrays) -> WindowResult:
        cut = result.best
        if not cut or not cut.observed:
            return result
        selected = self.job.data[self.scored.tails < cut.efficiency]
        arrays |= shown("selected", selected, self.template[self.scored_template.tails < cut.efficiency])
        return result.model_copy(update={"excess": describe_excess(selected, self.job.data, cut)})

    def _with_truth(self, result: WindowResult, arrays: Arrays) -> WindowResult:
        labels = self.job.data.labels
        if labels is None:
            return result
        signal, background = self.scored[labels == 1], self.scored[labels == 0]
        problems, share = result.problems, labels.mean()
        if problems and share > _SWAMPED:
            problems += (f"{share:.0%} of its events are labelled as signal; --inject keeps fewer of them.",)
        result = result.model_copy(update={"signal_events": len(signal.mass), "problems": problems})
        if self.job.spare_signal:
            signal = Scored.concatenate([signal, self.fit.score(self._folded(self.job.spare_signal))])
        if not (len(signal.mass) and len(background.mass)):
            return result
        efficiencies = np.array(self.config.cuts)
        sics = signal_efficiency(signal, background, efficiencies) / np.sqrt(efficiencies)
        curve = roc_curve(signal, background)
        arrays |= nest("roc", asdict(curve))
        cuts = tuple(
            cut.model_copy(update={"sic": float(sic)}) if cut.efficiency * len(background.mass) >= 1 else cut
            for cut, sic in zip(result.cuts, sics, strict=True)
        )
        max_sic = float((curve.signal / np.sqrt(curve.background)).max())
        return result.model_copy(update={"cuts": cuts, "max_sic": max_sic})
