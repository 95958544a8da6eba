"""95% CLs limits and discovery thresholds for signal samples, with everything retrained in each trial.

The observed count comes from the data as they are. What a strength would have added to it is measured on
shuffled data, not on the data themselves: if those held the signal already, the classifier would meet twice
as much, learn it better, and promise an excess that excludes the true strength.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from curtains_hep.analysis.shuffle import Shuffler
from curtains_hep.analysis.window import WindowData
from curtains_hep.atomic import write_text
from curtains_hep.config import Config
from curtains_hep.events import Events
from curtains_hep.models import registry
from curtains_hep.pages import limit_tables
from curtains_hep.pages import limits as pages
from curtains_hep.results.limits import LimitsResult, SignalLimits
from curtains_hep.results.scan import WindowResult
from curtains_hep.runs.plan import StoredPlan
from curtains_hep.runs.tasks import InputEvents, Record, Task
from curtains_hep.seeds import derive_seed
from curtains_hep.stats.strengths import BELOW_LIMIT, Ladder, Trials, counted, cut_statistic
from curtains_hep.studies.limits.outcome import Outcome, fb_per_event
from curtains_hep.studies.limits.plan import UNNAMED, Signal, Variation, add_signal, make_plan, plain_z
from curtains_hep.studies.limits.rounds import Decision, Draw, Review, next_draws, review
from curtains_hep.studies.trials import TrialStudy
from curtains_hep.windows import Window

__all__ = ["Limits"]

# Fewer leave the response to its priors, and a varied sample's effect without an error.
_FEWEST_TRIALS, _FEWEST_PAIRS = 6, 3
# The observed limit may add this share of `max_trials`, since an excess moves it away from all the others.
_OBSERVED_SHARE = 0.5


@dataclass
class _Schedule:
    """One signal's tasks, as far as the stored rounds have decided them.

    Attributes:
        draws: the trials with the nominal sample.
        choice: the last review for the expected limit, which settles the cut, once there has been one.
        paired: the draws that are repeated with each varied sample.
    """

    tasks: list[Task] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)
    choice: Decision | None = None
    paired: list[Draw] = field(default_factory=list)


class Limits(TrialStudy):
    """Upper limits on each signal, and the strengths at which it would be found."""

    result_type = LimitsResult
    summarise = staticmethod(pages.summarise)
    sections = staticmethod(pages.sections)
    tables = staticmethod(limit_tables.tables)

    @classmethod
    def plan(cls, config: Config, inputs: InputEvents) -> dict[str, Record]:
        return make_plan(config, inputs)

    @classmethod
    def upgrade_plan(cls, old: StoredPlan) -> dict[str, Record]:
        """The events that release 0.1.0 stored are already injected and blinded."""
        events = replace(old.samples["events"], cutflow=old.summary["cutflow"])
        config = old.config.model_copy(update={"inject": None})
        return make_plan(config, InputEvents(events, old.samples["signal"]))

    def tasks(self) -> list[Task]:
        searches = {self._data_name(signal): signal for signal in self.signals if self._searched(signal)}
        return [
            *(
                self.trial(name, "data", partial(self._data_subset, signal))
                for name, signal in searches.items()
            ),
            *(task for signal in self.signals for task in self._schedule(signal).tasks),
        ]

    def finish(self, failures: Mapping[str, str]) -> LimitsResult:
        shutil.rmtree(self.folder.path / "workspaces", ignore_errors=True)
        signals = [self._conclude_signal(signal) for signal in self.signals]
        return self.conclude(
            LimitsResult, failures, input=self.summary["input"], signals=signals, **dict(signals[0])
        )

    @cached_property
    def signals(self) -> list[Signal]:
        return [Signal(**planned) for planned in self.summary["signals"]]

    def _schedule(self, signal: Signal) -> _Schedule:
        """First the rounds that never see the data, which settle the cut. Then those that follow from it."""
        options, schedule = self.config.limits, _Schedule()
        ladder = None if options.strengths else Ladder(signal.most, options.draws, options.precision)
        first = ladder.first(signal.unit) if ladder else sorted(options.strengths * options.draws)
        self._add_trials(signal, schedule, first)
        schedule.choice = self._add_rounds(signal, schedule, ladder, options.max_trials)
        if not schedule.choice:
            return schedule

        near = BELOW_LIMIT * schedule.choice.limit
        schedule.paired = sorted(schedule.draws, key=lambda draw: abs(np.log(draw.strength / near)))
        del schedule.paired[options.draws :]
        schedule.tasks += [
            self._trial(signal, sample, draw) for sample in signal.variations for draw in schedule.paired
        ]
        if ladder and self._valid_data(signal):
            most = len(schedule.draws) + round(_OBSERVED_SHARE * options.max_trials)
            self._add_rounds(signal, schedule, ladder, most)
        return schedule

    def _add_rounds(
        self, signal: Signal, schedule: _Schedule, ladder: Ladder | None, most: int
    ) -> Decision | None:
        """Follow the stored rounds, and return the last one's decision if no other is to come."""
        while True:
            draws, cut = tuple(schedule.draws), schedule.choice.cut if schedule.choice else None
            # The key names all that the decision depends on, since the settings may change in a folder.
            key = self.key(f"{signal.key}/review-{len(draws)}-{derive_seed(draws, ladder, cut):08x}")
            after = tuple(self.key(_trial_name(signal, draw)) for draw in draws)
            inputs = partial(self._review, signal, draws, ladder, cut)
            schedule.tasks.append(Task(key, signal.name, "review", review, inputs, after))
            if not (self.folder.has(key) and all(map(self.folder.has, after))):
                return None
            decision = Decision(**self.folder.values(key))
            if not decision.strengths or len(draws) >= most:
                return decision
            self._add_trials(signal, schedule, decision.strengths[: most - len(draws)])

    def _add_trials(self, signal: Signal, schedule: _Schedule, strengths: Sequence[int]) -> None:
        draws = next_draws(schedule.draws, strengths)
        schedule.draws += draws
        schedule.tasks += [self._trial(signal, signal, draw) for draw in draws]

    def _trial(self, signal: Signal, sample: Signal | Variation, draw: Draw) -> Task:
        subset = partial(self._trial_subset, signal, sample, draw)
        return self.trial(_trial_name(sample, draw), sample.name, subset, bare=True)

    def _review(
        self, signal: Signal, draws: Sequence[Draw], ladder: Ladder | None, cut: float | None
    ) -> Review:
        results = self._results(signal, draws)
        counts = [draw.strength for draw in results]
        trials = Trials.of(counts, list(results.values()), [cut] if cut else signal.cuts)
        data = self._valid_data(signal) if cut else None
        return Review(trials, ladder, cut_statistic(counted(data, cut)) if data and cut else None)

    def _data_subset(self, signal: Signal) -> WindowData:
        return self._subset(signal, self.samples["events"])

    def _trial_subset(self, signal: Signal, sample: Signal | Variation, draw: Draw) -> WindowData:
        """A varied sample meets the same pseudo-data and seeds as the nominal one, so their noise cancels."""
        seed = derive_seed(self.config.seed, draw)
        background = self._shuffler(self.windows[signal.window]).draw(seed)
        events = add_signal(background, self.samples[f"signals/{sample.key}"], draw.strength, seed)
        return self._subset(signal, events, seed=seed, blind=None)

    def _subset(self, signal: Signal, events: Events, **changes: Any) -> WindowData:
        cuts = tuple(sorted({*self.config.cuts, *signal.cuts}, reverse=True))
        config = self.config.model_copy(update={"cuts": cuts, **changes})
        samples = {name: self.samples[f"extra/{name}"] for name in registry.extra_samples(config)}
        return WindowData.build(config, self.windows[signal.window], events, samples=samples)

    @cached_property
    def _shuffler(self) -> Callable[[Window], Shuffler]:
        """Each holds a copy of the events, so only the latest few are kept."""
        return lru_cache(maxsize=3)(lambda window: Shuffler(self.samples["events"], [window]))

    def _searched(self, signal: Signal) -> bool:
        return self.summary["input"] == "data" and not self.is_blinded(self.windows[signal.window])

    def _data_name(self, signal: Signal) -> str:
        return f"data/{self.windows[signal.window]}"

    def _data(self, signal: Signal) -> WindowResult | None:
        """The window as a scan finds it, but not valid if the trials cannot stand for that search."""
        data = self.result(self._data_name(signal))
        if not (data and (blurs := {item.name: item.blur for item in data.preparation if item.sculpted})):
            return data
        problem = (
            f"In the data, {' and '.join(blurs)} sculpted peaks and had to be blurred. The trials' shuffled "
            "events needed no blur, and would overstate the efficiency. To blur both alike, run again in a "
            f"new folder with statistics.least_blur: {json.dumps(self.config.statistics.least_blur | blurs)}."
        )
        return data.model_copy(update={"valid": False, "problems": (*data.problems, problem)})

    def _valid_data(self, signal: Signal) -> WindowResult | None:
        data = self._data(signal)
        return data if data and data.valid else None

    def _results(self, sample: Signal | Variation, draws: Iterable[Draw]) -> dict[Draw, WindowResult]:
        """Those of the draws that have finished."""
        return {draw: result for draw in draws if (result := self.result(_trial_name(sample, draw)))}

    def _conclude_signal(self, signal: Signal) -> SignalLimits:
        options, schedule = self.config.limits, self._schedule(signal)
        results = self._results(signal, schedule.draws)
        varied = [self._results(sample, schedule.paired) for sample in signal.variations]
        cut = signal.cuts[0]
        measured: dict[str, Any] = {"observed": None, "observed_fb": None}
        data, window = self._data(signal), self.windows[signal.window]
        if len(results) >= _FEWEST_TRIALS and all(len(pairs) >= _FEWEST_PAIRS for pairs in varied):
            choice = schedule.choice or self._review(signal, schedule.draws, None, None).decide()
            cut = choice.cut
            plain = plain_z(self.config, self.samples["events"], window) if data else None
            outcome = Outcome(signal, options, cut, results, varied, self._valid_data(signal), plain)
            measured = outcome.fields() | {"expected_by_cut": choice.expected}
            for path, spec in outcome.workspaces():
                write_text(self.folder.path / path, json.dumps(spec, indent=2) + "\n")

        files = self.folder.manifest.sources.files.get(
            "signal" if signal.name == UNNAMED else f"signal {signal.name}", ()
        )
        return SignalLimits(
            name=signal.name,
            mass=options.masses.get(signal.name, signal.mass),
            pooled_files=len(files) if len(files) > 1 else 0,
            low=window.sr.low,
            high=window.sr.high,
            efficiency=cut,
            signal_sample=signal.size,
            blinded=self.is_blinded(window),
            data=data and data.model_copy(update={"cuts": (counted(data, cut),)}),
            fb_per_event=fb_per_event(options, signal.name),
            **measured,
        )


def _trial_name(sample: Signal | Variation, draw: Draw) -> str:
    return f"{sample.key}/{draw}"
