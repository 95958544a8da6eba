"""Generators and classifiers side by side, over their variants, signals, injections and seeds."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any
from urllib.parse import quote

from curtains_hep.analysis.samples import check_sample, extra_background, hide, inject, split_signal
from curtains_hep.analysis.shuffle import Shuffler
from curtains_hep.analysis.steps import search_without_plots
from curtains_hep.analysis.templates import build_and_measure_templates
from curtains_hep.analysis.window import WindowData, stack_label
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError, suggest
from curtains_hep.events import Events
from curtains_hep.models import registry
from curtains_hep.pages import compare as pages
from curtains_hep.results.base import Spread
from curtains_hep.results.compare import CompareResult, CutComparison, Method
from curtains_hep.runs.plan import StoredPlan, pack_plan
from curtains_hep.runs.tasks import InputEvents, Record, Task
from curtains_hep.seeds import derive_seed
from curtains_hep.studies.trials import TrialStudy, signal_window
from curtains_hep.windows import Window

__all__ = ["Compare"]


@dataclass(frozen=True)
class _Variant:
    """A model, with one value for each of the options that are varied."""

    kind: registry.Kind
    name: str
    options: Mapping[str, Any]

    @property
    def key(self) -> str:
        values = f"-{derive_seed(json.dumps(self.options, sort_keys=True)):08x}" if self.options else ""
        return quote(self.name, safe="") + values

    @property
    def needs(self) -> frozenset[str]:
        return frozenset(registry.load(self.kind, self.name).needs)

    def applied(self, config: Config) -> Config:
        options = {self.name: {**config.options.get(self.name, {}), **self.options}}
        return config.model_copy(update={self.kind: self.name, "options": config.options | options})


@dataclass(frozen=True)
class _Case:
    """The events that a set of methods is ranked on.

    Attributes:
        signal: the name of the one that is injected, if it has one.
        injected: ``None`` for the input as it is.
        window: its number among the plan's.
    """

    signal: str | None
    injected: int | None
    window: int

    @property
    def signal_key(self) -> str:
        """That of the plan's record. The hash tells apart names that differ only in case or length."""
        return "signal" if self.signal is None else f"signal-{derive_seed(self.signal):08x}"


@dataclass(frozen=True)
class _Entry:
    """One line of the ranking."""

    case: _Case
    generator: _Variant
    classifier: _Variant


class Compare(TrialStudy):
    """Every suitable pair of models, in the window of each signal."""

    result_type = CompareResult
    summarise = staticmethod(pages.summarise)
    sections = staticmethod(pages.sections)
    tables = staticmethod(pages.tables)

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
        """Choose each signal's window, check every pair against the events, and hide what is blinded."""
        injections: Sequence[int | None] = sorted(config.compare.injections) or [config.inject]
        as_it_is = injections[0] is None
        if as_it_is and inputs.signal is not None:
            raise ConfigError("--signal needs --injections, the numbers of its events to add to the data.")
        background, pooled = split_signal(inputs)
        named = {name: split_signal(InputEvents(background, one))[1] for name, one in inputs.signals.items()}
        events = inputs.events if as_it_is else background

        windows: list[Window] = []
        cases: list[_Case] = []
        samples: dict[str, Events | None] = {
            "events": hide(events, config.hidden) if config.blind else events
        }
        for name, signal in named.items() or [(None, pooled)]:
            if (window := signal_window(config, background, signal)) not in windows:
                windows.append(window)
            # Signals that share a window share its case without any signal.
            found = [_Case(name if count else None, count, windows.index(window)) for count in injections]
            cases += [case for case in found if case not in cases]
            if most := injections[-1]:
                inject(background[:1], signal, most, config.seed)  # refuses more than the sample holds
                samples[found[-1].signal_key] = signal

        entries = list(_entries(config, cases))
        if not entries:
            raise ConfigError("There is nothing to compare: a supervised classifier needs injected signal.")
        samples["background"] = extra = extra_background(inputs, windows)
        for generator, classifier in {(e.generator.name, e.classifier.name) for e in entries}:
            pair = config.model_copy(update={"generator": generator, "classifier": classifier})
            registry.check_extra_samples(pair, inputs.samples)
            samples |= {f"extra/{name}": inputs.samples[name] for name in registry.extra_samples(pair)}
            for window in windows:
                check_sample(pair, events, [window], extra)

        cutflow = dict(inputs.events.cutflow) | ({} if as_it_is else {"background kept": len(background)})
        return pack_plan(samples, windows, cases=[asdict(case) for case in cases], cutflow=cutflow)

    @classmethod
    def upgrade_plan(cls, old: StoredPlan) -> dict[str, Record]:
        """Release 0.1.0 stored the same samples, with one window and no cases."""
        events = replace(old.samples["events"], cutflow=old.summary["cutflow"])
        inputs = InputEvents(events, old.samples.get("signal"), old.samples.get("background"))
        return cls.plan(old.config, inputs)

    def tasks(self) -> list[Task]:
        """One template for each generator, case and seed, and a search with it for each classifier."""
        found: dict[str, Task] = {}
        for entry in self._entries:
            config, group = self._config(entry, 0), entry.generator.name
            stacks = [stack_label(config, "generator"), stack_label(config, "classifier")]
            # Only models with equal options can train as one stack.
            generator, classifier = (
                stack and f"{stack} {variant.key}"
                for stack, variant in zip(stacks, (entry.generator, entry.classifier), strict=True)
            )
            for repeat in range(self.config.compare.seeds):
                template, search = map(self.key, self._names(entry, repeat))
                subset = partial(self._subset, entry, repeat)
                if template not in found:
                    step, models = build_and_measure_templates, (config.generator,)
                    found[template] = Task(
                        template, group, "template", step, subset, (), generator, models=models
                    )
                found[search] = Task(
                    search,
                    group,
                    "search",
                    search_without_plots,
                    partial(self._with_template, subset, template),
                    (template,),
                    classifier,
                    models=(config.generator, config.classifier),
                )
        return list(found.values())

    def finish(self, failures: Mapping[str, str]) -> CompareResult:
        first = self.windows[0].sr
        methods = [self._method(entry) for entry in self._entries]
        return self.conclude(
            CompareResult,
            failures,
            low=first.low,
            high=first.high,
            half_data=self._half_data,
            methods=methods,
        )

    @cached_property
    def _entries(self) -> list[_Entry]:
        return list(_entries(self.config, [_Case(**case) for case in self.summary["cases"]]))

    @cached_property
    def _half_data(self) -> bool:
        """A generator that takes half of the SR for its template leaves the other half for every method."""
        return self.config.half_data or any("truth" in entry.generator.needs for entry in self._entries)

    @cached_property
    def _shufflers(self) -> dict[Window, Shuffler]:
        """For each window whose signal region or side-bands are blinded, what makes its pseudo-data."""
        return {
            window: Shuffler(self.samples["events"], [window])
            for window in self.windows
            if self.is_blinded(window)
        }

    def _names(self, entry: _Entry, repeat: int) -> tuple[str, str]:
        """Those of the template and of the search. They hold all that extending the folder may change."""
        case = entry.case
        events = "input" if case.injected is None else f"{case.signal_key}-inject-{case.injected}"
        region = f"{self.windows[case.window]}{'-half' * self._half_data}"
        template = f"{region}/{events}/seed-{repeat}/{entry.generator.key}/template"
        return template, f"{template}-{entry.classifier.key}"

    def _config(self, entry: _Entry, repeat: int) -> Config:
        """That of the scan which gives the same numbers."""
        draw = {
            "inject": entry.case.injected,
            "seed": self.config.seed + repeat,
            "half_data": self._half_data,
        }
        return entry.classifier.applied(entry.generator.applied(self.config)).model_copy(update=draw)

    def _subset(self, entry: _Entry, repeat: int) -> WindowData:
        config, window = self._config(entry, repeat), self.windows[entry.case.window]
        events, spare = self.samples["events"], None
        if self.is_blinded(window):
            events = self._shufflers[window].draw(config.seed)
            config = config.model_copy(update={"blind": None})
        if config.inject:
            events, spare = inject(events, self.samples[entry.case.signal_key], config.inject, config.seed)
        extra = {name: self.samples[f"extra/{name}"] for name in registry.extra_samples(config)}
        background = self.samples.get("background")
        return WindowData.build(
            config, window, events, background=background, spare_signal=spare, samples=extra
        )

    def _with_template(self, subset: partial[WindowData], key: str) -> tuple[WindowData, Record]:
        return subset(), self.folder.load(key)

    def _method(self, entry: _Entry) -> Method:
        names = [self._names(entry, repeat) for repeat in range(self.config.compare.seeds)]
        finished = {pair: result for pair in names if (result := self.result(pair[1]))}
        results, window = list(finished.values()), self.windows[entry.case.window]
        supervised = "truth" in entry.classifier.needs
        with_template = [] if supervised else results
        templates = [] if supervised else [self.folder.values(self.key(name)) for name, _ in finished]
        cuts = [
            CutComparison(
                efficiency=efficiency,
                sic=Spread.of(result.cuts[index].sic for result in results if result.cuts),
                z=Spread.of(result.cuts[index].z for result in results if result.cuts),
            )
            for index, efficiency in enumerate(self.config.cuts)
        ]
        steps = ("search",) if supervised else ("template", "search")
        return Method(
            generator=None if supervised else entry.generator.name,
            generator_options={} if supervised else dict(entry.generator.options),
            classifier=entry.classifier.name,
            classifier_options=dict(entry.classifier.options),
            signal=entry.case.signal,
            injected=entry.case.injected,
            low=window.sr.low,
            high=window.sr.high,
            pseudo_data=self.is_blinded(window),
            records=tuple(self.key(name) for _, name in finished),
            valid=sum(result.valid for result in results),
            signal_events=Spread.of(result.signal_events for result in results),
            closure_auc=Spread.of(result.closure_auc for result in with_template),
            wasserstein=Spread.of(values["wasserstein"] for values in templates),
            wasserstein_floor=Spread.of(values["wasserstein_floor"] for values in templates),
            max_sic=Spread.of(result.max_sic for result in results),
            z=Spread.of(result.z for result in results),
            inclusive_z=Spread.of(result.inclusive_z for result in results),
            cuts=tuple(cuts),
            template_ratio=Spread.of(result.template_events / result.events for result in with_template),
            template_seconds=Spread.of(result.seconds["template"] for result in with_template),
            seconds=Spread.of(sum(result.seconds[step] for step in steps) for result in results),
        )


def _variants(config: Config, kind: registry.Kind) -> Iterator[_Variant]:
    for name in (name for its_kind, name in Compare.model_names(config) if its_kind == kind):
        varied = config.compare.variants.get(name, {})
        for values in product(*varied.values()):
            variant = _Variant(kind, name, dict(zip(varied, values, strict=True)))
            registry.resolve_options(kind, name, variant.applied(config))
            yield variant


def _entries(config: Config, cases: Sequence[_Case]) -> Iterator[_Entry]:
    """Each classifier with every generator that offers what it needs.

    A supervised one needs signal, and learns nothing from a template, so the first generator will do.
    """
    compared = [name for _, name in Compare.model_names(config)]
    for name in config.compare.variants.keys() - compared:
        raise ConfigError(f"{name!r} has variants, but is not one of the models. {suggest(name, compared)}")
    generators = [
        (variant, registry.create("generator", variant.name, variant.applied(config)).offers())
        for variant in _variants(config, "generator")
    ]
    for classifier in _variants(config, "classifier"):
        wanted = classifier.needs & {"latent", "density"}
        if not (suitable := [generator for generator, offers in generators if wanted <= offers]):
            registry.check_models(classifier.applied(generators[0][0].applied(config)))
        supervised = "truth" in classifier.needs
        for case, generator in product(cases, suitable[:1] if supervised else suitable):
            if not (supervised and case.injected == 0):
                yield _Entry(case, generator, classifier)
