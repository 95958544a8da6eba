"""The step that opens a signal region: classify, test, cross-examine, and validate."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial

import numpy as np

from curtains_hep.analysis.classification import Classification
from curtains_hep.analysis.crossfit import Folded
from curtains_hep.analysis.examination import Treatment, examine
from curtains_hep.analysis.findings import Finding, plain_hunt
from curtains_hep.analysis.placebo import Placebo
from curtains_hep.analysis.preparation import Preparation
from curtains_hep.analysis.templates import shown, window_template
from curtains_hep.analysis.views import classifier_view
from curtains_hep.analysis.window import WindowData
from curtains_hep.events import FEWEST_EVENTS, Array, Arrays, Events
from curtains_hep.models.contract import Context
from curtains_hep.models.contract.state import nest
from curtains_hep.results.scan import WindowResult
from curtains_hep.runs.tasks import Record
from curtains_hep.stats.binning import MassBins, Scored
from curtains_hep.stats.closure import closure_auc, surely_above
from curtains_hep.stats.excess import describe_excess
from curtains_hep.stats.roc import roc_curve, signal_efficiency

__all__ = ["Search", "search_windows"]

# The most anomalous share of the events, where a signal would be.
_ANOMALOUS = 0.2
# A sample with a larger share of labelled signal was probably meant to be injected from.
_SWAMPED = 0.1
# The placebo judges see at most this many events, which bounds the memory.
_MOST_JUDGED = 4_000_000


def search_windows(inputs: Sequence[tuple[WindowData, Record]], context: Context) -> list[Record]:
    """Search each window, given its template's record. A record's values are a ``WindowResult``."""
    return [Search(subset, template, context).record() for subset, template in inputs]


class Search:
    """The search of one window."""

    def __init__(self, subset: WindowData, template_record: Record, context: Context) -> None:
        self.start = time.perf_counter()
        self.subset, self.config, self.context = subset, subset.config, context
        self.template_seconds = template_record.values["seconds"]
        self.template, self.template_folds = window_template(subset, template_record, context)
        self.view = classifier_view(subset.models, template_record, context)
        within = subset.span.contains(subset.outside.mass)
        self.control = subset.outside if within.all() else subset.outside[within]
        self.preparation = (
            None
            if subset.idealised
            else Preparation.fit(self.view(self.control), subset.window, self.config.statistics)
        )
        self.classification = self._classify()

    def counts(self) -> WindowResult:
        """The significances and counts alone, for a trial that is known to hold nothing but a true signal."""
        return self._result(plain_hunt(self.subset.spectrum, self.subset.window, self.config)[0], None)[0]

    def record(self) -> Record:
        """The whole result. Its values also hold the ``findings``, and the result ``if_valid``."""
        subset = self.subset
        plain_z, plain = plain_hunt(subset.spectrum, subset.window, self.config)
        finding, arrays = self._examine()
        result, fractions = self._result(plain_z, finding)
        findings = [item for item in (finding, plain) if item]
        leading = max(findings, key=lambda item: (item.passed, item.z), default=None)
        auc = closure_auc(subset.data, self.template, subset.seed("closure", "SR"))
        result = result.model_copy(
            update={"closure_auc": auc, "closure": {"SR": auc}, "checks": leading.checks if leading else ()}
        )
        arrays |= fractions | self._shown("SR", subset.data, self.template) | self._state()
        result = self._with_truth(self._with_excess(result, arrays), arrays)
        seconds = {"template": self.template_seconds, "search": time.perf_counter() - self.start}
        result = result.model_copy(update={"seconds": seconds})

        extra: dict[str, object] = {"findings": [item.model_dump(mode="json") for item in findings]}
        # An excess that passed its checks is itself the reason why the data differ from the template.
        if not (leading and leading.passed) and (problems := self._closure_problems(auc)):
            extra["if_valid"] = result.model_dump(mode="json")
            cuts = tuple(cut.model_copy(update={"z": None}) for cut in result.cuts)
            silence = {"valid": False, "problems": problems, "z": None, "cuts": cuts, "excess": None}
            result = result.model_copy(update=silence)
        return Record(result.model_dump(mode="json") | extra, arrays)

    def _folded(self, events: Events, folds: Array | None = None) -> Folded:
        features = self.view.prepared(events, self.preparation, self.config.decorrelate)
        return Folded.of(events, features, self.config.folds if folds is None else folds, self.config.seed)

    def _classify(self) -> Classification:
        subset, kind = self.subset, self.subset.models.classifier
        extra = {
            name: self._folded(subset.samples[name]).sample(kind.needs | {"truth"})
            for name in kind.extra_samples
        }
        training = data = replace(self._folded(subset.data), extra_samples=extra)
        if "truth" in kind.needs and subset.spare_signal:
            training = replace(
                self._folded(Events.concatenate([subset.data, subset.spare_signal])), extra_samples=extra
            )
        template = self._folded(self.template, self.template_folds)
        return Classification(
            self.config,
            subset.window.sr,
            MassBins.against(subset.window.sr)
            if subset.idealised
            else MassBins.across(subset.window, subset.span, self.config.statistics.fraction_priors),
            partial(subset.models.new_classifier, self.config, subset.window, self.context),
            data,
            training,
            template,
            template if subset.idealised else self._folded(self.control),
        )

    def _treat(self) -> Treatment:
        """If there is an excess, let the placebo judge the features, and classify again if it must."""
        if not (self.preparation and (leading := self.classification.leading)):
            return Treatment(self._names)
        subset, model = self.subset, self.config.statistics
        sides = subset.data.without_labels(), self.control
        events = Events.concatenate([side[:: 1 + sum(map(len, sides)) // _MOST_JUDGED] for side in sides])
        placebo = Placebo(events, self.view(events).features, subset.window, subset.span, model)
        preparation, sculpted_z, check = placebo.enforce(self.preparation, leading.hint)
        if preparation is not self.preparation:
            self.preparation = preparation
            self.classification = self._classify()
        frozen = None
        if preparation.morph or preparation.blur.any():
            plain = [
                self.view.prepared(side, preparation, self.config.decorrelate, frozen=True) for side in sides
            ]
            frozen = np.concatenate(plain)
        return Treatment(self._names, frozen, preparation.sculpting, sculpted_z, (check,))

    def _examine(self) -> tuple[Finding | None, Arrays]:
        """The classifier's excess, if it has one, with the events that it consists of."""
        subset, treatment = self.subset, self._treat()
        if not self.classification.promising:
            return None, {}
        finding, examination = examine(self.classification, treatment)
        passing = subset.data[examination.passing[examination.passing < len(subset.data)]]
        description = (
            describe_excess(subset.smoothing.undo(passing), self._data_in_units).description
            if passing
            else ""
        )
        selected = examination.selection.scored[examination.passing]
        ids = {"ids": passing.ids, "tails": selected.tails[: len(passing)]}
        return finding.model_copy(update={"description": description}), nest(
            "finding", asdict(selected) | ids
        )

    @cached_property
    def _names(self) -> tuple[str, ...]:
        """Those of the columns that the classifier is shown."""
        return self.view(self.subset.data[:1]).names

    @cached_property
    def _data_in_units(self) -> Events:
        return self.subset.smoothing.undo(self.subset.data)

    @property
    def _data_tails(self) -> Array:
        return self.classification.by_folds.scored.tails[: len(self.subset.data)]

    def _result(self, plain_z: float | None, finding: Finding | None) -> tuple[WindowResult, Arrays]:
        subset, z = self.subset, finding.claim if finding else self.classification.z
        cuts, fractions = self.classification.cuts(z, rejected=bool(finding and not finding.passed))
        result = WindowResult(
            low=subset.window.sr.low,
            high=subset.window.sr.high,
            events=len(subset.data),
            valid=True,
            z=z,
            inclusive_z=plain_z,
            preparation=self.preparation.treatments(self._names, subset.smoothing.tied)
            if self.preparation
            else (),
            cuts=cuts,
            mass_fit=subset.mass_fit,
            template_events=len(self.template),
        )
        return result, nest("pass_fractions", asdict(fractions))

    def _shown(self, name: str, data: Events, template: Events) -> Arrays:
        return shown(name, self.subset.smoothing.undo(data), self.subset.smoothing.undo(template))

    def _state(self) -> Arrays:
        """All that it takes to score other events."""
        arrays = nest("smoothing", self.subset.smoothing.state())
        arrays |= nest("preparation", self.preparation.state() if self.preparation else {})
        for fold, selector in enumerate(self.classification.trained[0].selectors):
            arrays |= nest(f"fold{fold}", selector.state())
            arrays |= nest(f"losses/fold{fold}", selector.classifier.loss_curves)
        return arrays

    def _closure_problems(self, auc: float) -> tuple[str, ...]:
        """A poor closure is judged again on what the classifier saw, without the most anomalous events."""
        worst = self.config.statistics.closure_limit
        if not surely_above(auc, worst, self.subset.data, self.template):
            return ()
        found = self.classification
        data, template = (
            replace(side.events, features=side.features, names=self._names)[tails > _ANOMALOUS]
            for side, tails in ((found.data, self._data_tails), (found.template, found.trained[1].tails))
        )
        if len(data) < FEWEST_EVENTS:
            problem = "The template does not close: it has next to nothing in common with the data."
        elif surely_above(
            bulk := closure_auc(data, template, self.subset.seed("bulk")), worst, data, template
        ):
            problem = (
                f"The template does not close: its AUC is {auc:.3f}, and {bulk:.3f} without the most "
                f"anomalous events. The limit is {worst}."
            )
        else:
            return ()
        labels = self.subset.data.labels
        if labels is None or labels.mean() <= _SWAMPED:
            return (problem,)
        return (
            problem,
            f"{labels.mean():.0%} of its events are labelled as signal; --inject keeps fewer of them.",
        )

    def _with_excess(self, result: WindowResult, arrays: Arrays) -> WindowResult:
        cut = result.best
        if not cut or not (passing := self._data_tails < cut.efficiency).any():
            return result
        selected = self.subset.data[passing]
        template = self.template[self.classification.trained[1].tails < cut.efficiency]
        arrays |= self._shown("selected", selected, template)
        found = describe_excess(self.subset.smoothing.undo(selected), self._data_in_units)
        return result.model_copy(update={"excess": found.counted(cut, selected.weights)})

    def _with_truth(self, result: WindowResult, arrays: Arrays) -> WindowResult:
        data = self.subset.data
        if data.labels is None:
            return result
        scored = Scored(data.mass, data.weights, self._data_tails)
        signal, background = scored[data.labels == 1], scored[data.labels == 0]
        result = result.model_copy(update={"signal_events": len(signal.mass)})
        if self.subset.spare_signal:
            spare = self.classification.trained[0].score(self._folded(self.subset.spare_signal))
            signal = Scored.concatenate([signal, spare])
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
