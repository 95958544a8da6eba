"""95% CLs limits on a signal sample, with the template and the classifier retrained at each strength.

The observed count comes from the data as they are. What a strength would have added to it is measured on
shuffled data, not on the data themselves: if those held the signal already, the classifier would meet twice
as much, learn it better, and promise an excess that excludes the true strength.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from statistics import median

import numpy as np

from curtains_hep.analysis.samples import check_sample, hide, inject, split_signal
from curtains_hep.analysis.shuffle import Shuffler
from curtains_hep.analysis.window import WindowData
from curtains_hep.atomic import write_text
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.events import Events
from curtains_hep.pages import limits as pages
from curtains_hep.results.limits import Limit, LimitsResult, Strength
from curtains_hep.results.scan import CutResult
from curtains_hep.runs.plan import pack_plan
from curtains_hep.runs.tasks import InputEvents, Record, Task
from curtains_hep.seeds import derive_seed
from curtains_hep.stats.limits import BAND, Background, Response, cls, upper_limit, workspace
from curtains_hep.studies.trials import TrialStudy, refuse_needs, signal_window

__all__ = ["Limits", "inject_mean"]

_SIGNAL_OVER_ROOT_BACKGROUND = (0.3, 0.45, 0.65, 0.9, 1.3, 2, 3, 5)
_AMPLE_BACKGROUND = 50
_LEAST_BACKGROUND = 10
_FEWEST_DRAWS = 3
_DATA = "data"


class Limits(TrialStudy):
    """Upper limits on one signal sample."""

    result_type = LimitsResult
    summarise = staticmethod(pages.summarise)
    sections = staticmethod(pages.sections)

    @classmethod
    def plan(cls, config: Config, inputs: InputEvents) -> dict[str, Record]:
        """Choose the window, the cut and the strengths, from the signal and the masses alone."""
        refuse_needs(config, "limits", generator=["truth", "background"], classifier=["truth"])
        events, signal = _data_and_signal(config, inputs)
        window = signal_window(config, events, signal)
        if not (share := window.sr.contains(signal.mass).mean()):
            raise InputError(
                f"No signal event is in any window: their median mass is {np.median(signal.mass):.4g} GeV."
            )
        check_sample(config, events, [window], None)
        count = int(window.sr.contains(events.mass).sum())
        cut = _choose_cut(config, count // 2 if config.half_data else count)
        strengths = _choose_strengths(config, np.sqrt(count) / share, len(signal))

        samples = {"events": hide(events, config.hidden) if config.blind else events, "signal": signal}
        choices = {"window": str(window), "cut": cut, "strengths": strengths, "signal_sample": len(signal)}
        return pack_plan(samples, [window], cutflow=dict(events.cutflow), **choices)

    def tasks(self) -> list[Task]:
        draws = _draws(self.config, self.summary["strengths"])
        return [
            *([] if self.blinded else [self.trial(_DATA, _DATA, self.data_job)]),
            *(
                self.trial(name, f"{strength} events", partial(self.job, strength, name))
                for strength, name in draws
            ),
        ]

    def finish(self, failures: Mapping[str, str]) -> LimitsResult:
        data, options = self.result(_DATA), self.config.limits
        counted = data.cuts[0] if data and data.valid else None
        strengths = list(self.test_strengths(counted))
        events = [strength.events for strength in strengths]
        observed, expected = None, []
        if strengths:
            expected = [
                upper_limit(events, [item.cls_expected[i] for item in strengths]) for i in range(len(BAND))
            ]
            observed = (
                upper_limit(events, [item.cls_observed or 0 for item in strengths]) if counted else None
            )
        scale = (
            1 / (options.luminosity * options.acceptance)
            if options.luminosity and options.acceptance
            else None
        )

        def in_fb(limit: Limit | None) -> float | None:
            return limit.events * scale if limit and limit.events and scale else None

        return self.conclude(
            LimitsResult,
            failures,
            low=self.window.sr.low,
            high=self.window.sr.high,
            efficiency=self.summary["cut"],
            signal_sample=self.summary["signal_sample"],
            blinded=self.blinded,
            data=data,
            observed=observed,
            expected=expected,
            fb_per_event=scale,
            observed_fb=in_fb(observed),
            expected_fb=list(map(in_fb, expected)),
            strengths=strengths,
        )

    @property
    def blinded(self) -> bool:
        return bool(self.config.blind and self.config.hidden.overlaps(self.window.sr))

    def data_job(self) -> WindowData:
        config = self.config.model_copy(update={"cuts": (self.summary["cut"],)})
        return WindowData.build(config, self.window, self.samples["events"])

    def job(self, strength: int, name: str) -> WindowData:
        seed = derive_seed(self.config.seed, name)
        config = self.config.model_copy(update={"cuts": (self.summary["cut"],), "seed": seed, "blind": None})
        events = inject_mean(self._shuffler.draw(seed), self.samples["signal"], strength, seed)
        return WindowData.build(config, self.window, events)

    def test_strengths(self, counted: CutResult | None) -> Iterator[Strength]:
        """Test each strength that has enough finished draws, and write its workspace."""
        draws: dict[int, list[CutResult]] = {}
        for strength, name in _draws(self.config, self.summary["strengths"]):
            if result := self.result(name):
                draws.setdefault(strength, []).append(result.cuts[0])
        draws = {strength: cuts for strength, cuts in draws.items() if len(cuts) >= _FEWEST_DRAWS}
        if not draws:
            return
        # Without the data's own count, the weakest injections stand in for the background.
        reference = [counted] if counted else draws[min(draws)]
        background = Background.after_folds(
            median(cut.expected for cut in reference), median(cut.expected_error for cut in reference)
        )
        excesses = {
            strength: [cut.observed - cut.expected for cut in cuts] for strength, cuts in draws.items()
        }
        response = Response.measure(excesses, background, self.summary["signal_sample"])
        count = counted.observed if counted else background.expected
        for index, strength in enumerate(excesses):
            spec = workspace(response, index, background, count, self.config.limits.systematics)
            path = f"workspaces/{strength}.json"
            write_text(self.folder.path / path, json.dumps(spec, indent=2) + "\n")
            observed, *expected = cls(spec, [count, *background.quantiles()])
            yield Strength(
                events=strength,
                excesses=tuple(excesses[strength]),
                excess=response.excess[index],
                deviation=response.deviation[index],
                cls_observed=observed if counted else None,
                cls_expected=tuple(expected),
                workspace=path,
            )

    @cached_property
    def _shuffler(self) -> Shuffler:
        return Shuffler(self.samples["events"], [self.window])


def _data_and_signal(config: Config, inputs: InputEvents) -> tuple[Events, Events]:
    """The data without their labels, and the unweighted signal sample, which shares no event with them."""
    if inputs.signal is None and config.inject is None:
        raise ConfigError("limits needs --signal, the sample to set limits on.")
    if np.any(inputs.events.weights != 1):
        raise InputError("limits counts events, so the data cannot be weighted. The signal sample may be.")
    background, signal = split_signal(inputs)
    if not len(signal):
        raise InputError("There is no signal to set limits on: give a sample with --signal.")
    rng = np.random.default_rng(derive_seed(config.seed, "unweight"))
    signal = signal[rng.random(len(signal)) * signal.weights.max() < signal.weights]
    signal = replace(signal, weights=np.ones(len(signal)))
    events = inputs.events
    if config.inject is not None:
        events, signal = inject(background, signal, config.inject, config.seed)
    return events.without_labels(), signal


def _choose_cut(config: Config, count: int) -> float:
    ample = [cut for cut in config.cuts if cut * count >= _AMPLE_BACKGROUND]
    cut = config.limits.cut or min(ample, default=config.cuts[0])
    if cut * count < _LEAST_BACKGROUND:
        raise InputError(
            f"The cut at {cut:g} leaves {cut * count:.2g} of the window's {count:,} events, and asymptotic "
            f"limits need {_LEAST_BACKGROUND}. Set a looser limits.cut."
        )
    return cut


def _choose_strengths(config: Config, unit: float, sample: int) -> list[int]:
    """``unit`` is the strength that gives S/√B = 1. Draws from too small a sample would all be alike."""
    usual = {round(float(f"{ratio * unit:.2g}")) for ratio in _SIGNAL_OVER_ROOT_BACKGROUND}
    wanted = sorted(config.limits.strengths or usual)
    possible = [strength for strength in wanted if 2 * strength <= sample]
    if len(possible) < (len(wanted) if config.limits.strengths else 2):
        raise InputError(
            f"A strength of {wanted[len(possible)]:,} needs a signal sample twice as large, and it has "
            f"{sample:,} unweighted events."
        )
    return possible


def _draws(config: Config, strengths: Sequence[int]) -> list[tuple[int, str]]:
    """Each pseudo-experiment's strength and name."""
    return [
        (strength, f"signal-{strength}/draw-{draw}")
        for strength in strengths
        for draw in range(config.limits.draws)
    ]


def inject_mean(events: Events, signal: Events, strength: int, seed: int) -> Events:
    """The events, without labels, and a Poisson number of signal events whose mean is ``strength``."""
    count = min(int(np.random.default_rng(derive_seed(seed, "count")).poisson(strength)), len(signal))
    return inject(events, signal, count, seed)[0].without_labels()
