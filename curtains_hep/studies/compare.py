"""Generators and classifiers side by side, over injections and seeds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from urllib.parse import quote

from curtains_hep.analysis.samples import check_sample, extra_background, inject, split_signal
from curtains_hep.analysis.steps import build_templates, search_without_plots
from curtains_hep.analysis.window import WindowData, stack_label
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError
from curtains_hep.events import Events
from curtains_hep.models import registry
from curtains_hep.pages import compare as pages
from curtains_hep.results.base import Spread
from curtains_hep.results.compare import CompareResult, CutComparison, Method
from curtains_hep.runs.plan import pack_plan
from curtains_hep.runs.tasks import InputEvents, Record, Task
from curtains_hep.studies.trials import TrialStudy, signal_window

__all__ = ["Compare"]


@dataclass(frozen=True)
class _Entry:
    """One line of the ranking."""

    injected: int | None
    generator: str
    classifier: str

    @property
    def supervised(self) -> bool:
        return _needs_truth("classifier", self.classifier)

    def template(self, repeat: int) -> str:
        return f"{_sample_name(self.injected, repeat)}/{quote(self.generator, safe='')}/template"

    def search(self, repeat: int) -> str:
        return f"{self.template(repeat)}-{quote(self.classifier, safe='')}"

    def config(self, base: Config, repeat: int) -> Config:
        """That of the scan which gives the same numbers."""
        models = {"generator": self.generator, "classifier": self.classifier}
        draw = {"inject": self.injected, "seed": base.seed + repeat, "half_data": _half_data(base)}
        return base.model_copy(update=models | draw)


class Compare(TrialStudy):
    """Every pair of models in one window."""

    result_type = CompareResult
    summarise = staticmethod(pages.summarise)
    sections = staticmethod(pages.sections)

    @classmethod
    def model_names(cls, config: Config) -> list[tuple[registry.Kind, str]]:
        generators = config.compare.generators or (config.generator,)
        classifiers = config.compare.classifiers or (config.classifier,)
        return [
            *(("generator", name) for name in generators),
            *(("classifier", name) for name in classifiers),
        ]

    @classmethod
    def plan(cls, config: Config, inputs: InputEvents) -> dict[str, Record]:
        """Check every pair against the events."""
        if config.blind:
            raise ConfigError("compare opens its signal region, so it cannot be run with --blind.")
        entries = list(_entries(config))
        if not entries:
            raise ConfigError("There is nothing to compare: a supervised classifier needs injected signal.")
        background, signal = split_signal(inputs)
        as_it_is = entries[0].injected is None
        if as_it_is and inputs.signal is not None:
            raise ConfigError("--signal needs --injections, the numbers of its events to add to the data.")
        samples = {"events": inputs.events} if as_it_is else {"events": background, "signal": signal}
        window = signal_window(config, background, signal)
        extra = extra_background(inputs, [window])
        for entry in {(entry.generator, entry.classifier): entry for entry in entries}.values():
            check_sample(entry.config(config, 0), samples["events"], [window], extra)

        cutflow = dict(inputs.events.cutflow) | ({} if as_it_is else {"background kept": len(background)})
        return pack_plan(samples | {"background": extra}, [window], window=str(window), cutflow=cutflow)

    def tasks(self) -> list[Task]:
        """One template for each generator, injection and seed, and a search with it for each classifier."""
        found: dict[str, Task] = {}
        for repeat, entry in product(range(self.config.compare.seeds), _entries(self.config)):
            config, group = entry.config(self.config, repeat), entry.generator
            template, search = entry.template(repeat), entry.search(repeat)
            job, with_template = (
                partial(gather, self, entry, repeat) for gather in (_job, _job_and_template)
            )
            stack = stack_label(config, "generator")
            found.setdefault(template, Task(template, group, "template", build_templates, job, (), stack))
            stack = stack_label(config, "classifier")
            found[search] = Task(
                search, group, "search", search_without_plots, with_template, (template,), stack
            )
        return list(found.values())

    def finish(self, failures: Mapping[str, str]) -> CompareResult:
        return self.conclude(
            CompareResult,
            failures,
            low=self.window.sr.low,
            high=self.window.sr.high,
            half_data=_half_data(self.config),
            methods=[_method(self, entry) for entry in _entries(self.config)],
        )


def _entries(config: Config) -> Iterator[_Entry]:
    """The suitable combinations. A supervised classifier needs signal, and learns nothing from a template."""
    options = config.compare
    generators = options.generators or (config.generator,)
    injections: Sequence[int | None] = tuple(sorted(options.injections)) or (config.inject,)
    for combination in product(injections, generators, options.classifiers or (config.classifier,)):
        entry = _Entry(*combination)
        if not entry.supervised or (entry.generator == generators[0] and entry.injected != 0):
            yield entry


def _needs_truth(kind: registry.Kind, name: str) -> bool:
    return "truth" in registry.load(kind, name).needs


def _half_data(config: Config) -> bool:
    """A generator that takes half of the SR for its template leaves the other half for every method."""
    return config.half_data or any(
        _needs_truth("generator", name) for name in config.compare.generators or (config.generator,)
    )


def _sample_name(injected: int | None, repeat: int) -> str:
    return f"{'input' if injected is None else f'inject-{injected}'}/seed-{repeat}"


def _draw(config: Config, samples: Mapping[str, Events]) -> tuple[Events, Events | None]:
    """One repeat's events, and the signal that is left to measure efficiencies with."""
    if config.inject is None:
        return samples["events"], None
    events, spare = inject(samples["events"], samples["signal"], config.inject, config.seed)
    return events, spare if config.inject else None


def _job(study: TrialStudy, entry: _Entry, repeat: int) -> WindowData:
    config = entry.config(study.config, repeat)
    events, spare = _draw(config, study.samples)
    extra = study.samples.get("background")
    return WindowData.build(config, study.window, events, background=extra, spare_signal=spare)


def _job_and_template(study: TrialStudy, entry: _Entry, repeat: int) -> tuple[WindowData, Record]:
    return _job(study, entry, repeat), study.folder.load(entry.template(repeat))


def _method(study: TrialStudy, entry: _Entry) -> Method:
    keys = map(entry.search, range(study.config.compare.seeds))
    finished = {key: result for key in keys if (result := study.result(key))}
    results = list(finished.values())
    with_template = [] if entry.supervised else results
    cuts = [
        CutComparison(
            efficiency=efficiency,
            sic=Spread.of(result.cuts[index].sic for result in results),
            z=Spread.of(result.cuts[index].z for result in results),
        )
        for index, efficiency in enumerate(study.config.cuts)
    ]
    steps = ("search",) if entry.supervised else ("template", "search")
    return Method(
        generator=None if entry.supervised else entry.generator,
        classifier=entry.classifier,
        injected=entry.injected,
        records=tuple(finished),
        valid=sum(result.valid for result in results),
        signal_events=Spread.of(result.signal_events for result in results),
        closure_auc=Spread.of(result.closure_auc for result in with_template),
        max_sic=Spread.of(result.max_sic for result in results),
        z=Spread.of(result.best.z for result in results if result.best),
        cuts=tuple(cuts),
        template_ratio=Spread.of(result.template_events / result.events for result in with_template),
        template_seconds=Spread.of(result.seconds["template"] for result in with_template),
        seconds=Spread.of(sum(result.seconds[step] for step in steps) for result in results),
    )
