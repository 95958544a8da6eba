"""The scan as a study: its plan, its tasks, and its results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from curtains_hep import __version__
from curtains_hep.analysis.excesses import Lead, distinct, fit_peaks
from curtains_hep.analysis.findings import Finding, plain_hunt, spectrum_counts
from curtains_hep.analysis.samples import (
    check_sample,
    extra_background,
    hide,
    inject,
    sorted_masses,
    split_signal,
    thin_band,
)
from curtains_hep.analysis.steps import build_templates, search_windows, validate_templates
from curtains_hep.analysis.window import Models, WindowData, stack_label
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError
from curtains_hep.events import FEWEST_EVENTS, Array, Events
from curtains_hep.models import registry
from curtains_hep.models.contract.state import unnest
from curtains_hep.pages import scan as pages
from curtains_hep.pages import scan_data, verdict
from curtains_hep.results.scan import PeakFit, Resonance, ScanResult, WindowResult, joined
from curtains_hep.runs.plan import pack_plan
from curtains_hep.runs.tasks import InputEvents, Record, Task
from curtains_hep.stats.peakfit import MassHistogram
from curtains_hep.stats.significance import global_significance
from curtains_hep.studies.base import Study
from curtains_hep.studies.validation_region import ValidationRegion
from curtains_hep.windows import Band, Window

__all__ = ["Scan"]

# The plan's samples that models asked for are told from its own by this.
_EXTRA = "extra-"


@dataclass(frozen=True)
class WindowKeys:
    """Where a window's records are. A step that blinding or a thin band rules out has none."""

    template: str | None = None
    validation: str | None = None
    search: str | None = None


@dataclass(frozen=True)
class _Outcome:
    """A window's result, its findings, and what the result would be had its template closed."""

    result: WindowResult
    findings: tuple[Finding, ...] = ()
    if_valid: WindowResult | None = None

    @classmethod
    def stored(cls, values: Mapping) -> _Outcome:
        if_valid = WindowResult(**values["if_valid"]) if "if_valid" in values else None
        return cls(WindowResult(**values), tuple(Finding(**item) for item in values["findings"]), if_valid)


class Scan(Study):
    """The search of every window."""

    result_type = ScanResult
    summarise = staticmethod(verdict.summarise)
    sections = staticmethod(pages.sections)
    tables = staticmethod(scan_data.tables)

    @classmethod
    def plan(cls, config: Config, inputs: InputEvents) -> dict[str, Record]:
        """Inject, choose the windows, check their bands and hide what is blinded."""
        registry.check_extra_samples(config, inputs.samples)
        events, spare_signal = inputs.events, None
        if config.inject is not None:
            events, spare_signal = inject(*split_signal(inputs), config.inject, config.seed)
        elif inputs.signal is not None:
            raise ConfigError("--signal needs --inject, the number of its events to add to the data.")
        windows, models = config.scan_windows(events.mass), Models.of(config)
        background = extra_background(inputs, windows) if windows else None
        check_sample(config, events, windows, background)
        if config.blind:
            events = hide(events, config.hidden)

        samples = {
            "events": events,
            "background": background,
            "spare_signal": spare_signal if config.inject else None,
            "validation": inputs.validation,
        } | {_EXTRA + name: inputs.samples[name] for name in registry.extra_samples(config)}
        needs = sorted(models.classifier.needs)
        return pack_plan(samples, windows, cutflow=dict(events.cutflow), region=models.region, needs=needs)

    @property
    def samples(self) -> dict[str, Events]:
        """A scan's may be huge, and it needs them once a window. So they leave the memory in between."""
        return self.map_samples()

    def tasks(self) -> list[Task]:
        """The windows' steps and, once those have found excesses, the fits of their peaks."""
        fits = map(self._fit_task, self._leads(self._outcomes({}))[0])
        return [*self._window_tasks(), *self._validation_region.tasks(), *fits]

    def early_tasks(self) -> list[Task]:
        """The fit of an excess whose neighbours are searched. zfit then loads while other windows run."""
        # Networks take far longer than that, and torch's compiler is not safe in a process with TensorFlow.
        if stack_label(self.config, "generator") or stack_label(self.config, "classifier"):
            return []
        outcomes = self._outcomes({})
        pending = [window.sr for window, outcome in outcomes.items() if outcome.result.status == "failed"]
        # No window has more than two tests, so these excesses stay whatever the others bring.
        leads = distinct(_findings(outcomes), 2 * len(outcomes))[0]
        return [
            self._fit_task(lead)
            for lead in leads
            if not any(band.overlaps(lead.neighbourhood) for band in pending)
        ]

    def finish(self, failures: Mapping[str, str]) -> ScanResult:
        """Gather the windows into ``results.json``."""
        outcomes = self._outcomes(failures)
        accepted, rejected = self._leads(outcomes)
        windows = []
        for window, outcome in outcomes.items():
            # A resonance in the side-bands spoils the template. That costs sensitivity, but fakes nothing.
            explained = any(window.span.contains(np.array(lead.finding.mass)) for lead in accepted)
            found = outcome.if_valid if outcome.if_valid and explained else outcome.result
            windows.append(self._with_validation(window, found))
        overall = global_significance(windows)
        result = ScanResult(
            release=__version__,
            global_=overall,
            excesses=tuple(self._resonance(lead, overall.trials) for lead in accepted),
            rejected=tuple(self._resonance(lead, overall.trials) for lead in rejected),
            covered=tuple(joined(window for window in windows if window.valid)),
            windows=tuple(windows),
            validation=tuple(self._validation_region.results(failures)),
            cutflow=self.summary["cutflow"],
            unblindings=self.folder.unblindings,
            classifier_needs=self.summary.get("needs", ()),
            config=self.folder.config.model_dump(mode="json"),
        )
        self.folder.write_results(result)
        return result

    def keys(self, window: Window) -> WindowKeys:
        """A step that did without hidden events has a key of its own, so unblinding repeats just those."""
        hidden, sr, region = self.config.hidden, window.sr, self.summary["region"]
        if self._thin(window):
            return WindowKeys()
        if hidden.overlaps(sr) if region == "none" else self._sideband_is_hidden(window):
            return WindowKeys()
        beyond = np.inf if region == "all" else max(window.reach, window.sideband + window.outer)
        flanks = (Band(sr.low - beyond, sr.low), Band(sr.high, sr.high + beyond))
        mark = "-blinded" if any(map(hidden.overlaps, flanks)) else ""
        template, validation, search = (
            f"{window}/{step}{mark}" for step in ("template", "validation", "search")
        )
        return WindowKeys(template, validation, None if hidden.overlaps(sr) else search)

    def subset(self, window: Window, sample: str = "events") -> WindowData:
        """A window's events, or with ``sample="validation"`` those of the validation region."""
        samples, is_search = self.samples, sample == "events"
        return WindowData.build(
            self.config if is_search else self.config.model_copy(update={"blind": None}),
            window,
            samples[sample],
            background=samples.get("background"),
            spare_signal=samples.get("spare_signal") if is_search else None,
            samples={name.removeprefix(_EXTRA): samples[name] for name in samples if name.startswith(_EXTRA)},
        )

    def excess_events(self, excess: Resonance) -> tuple[Array, Array]:
        """The ids and tails of the events in its window that a classifier's excess selects."""
        found = self._finding_arrays(self.config.window(Band(excess.low, excess.high)))
        return found["ids"], found["tails"]

    def _window_tasks(self) -> Iterator[Task]:
        generator, classifier = stack_label(self.config, "generator"), stack_label(self.config, "classifier")
        for window in self.windows:
            keys, size = self.keys(window), _count(self._masses, window.sr)
            if keys.template is None or keys.validation is None:
                continue
            group, after = str(window), (keys.template,)
            subset, with_template = (
                partial(self.subset, window),
                partial(self._with_template, window, keys.template),
            )
            yield Task(keys.template, group, "template", build_templates, subset, (), generator, 2 * size)
            later = partial(Task, group=group, inputs=with_template, after=after, reuses_inputs=True)
            yield later(key=keys.validation, name="validation", step=validate_templates)
            if keys.search:
                yield later(key=keys.search, name="search", step=search_windows, stack=classifier, cost=size)

    @cached_property
    def _validation_region(self) -> ValidationRegion:
        return ValidationRegion(self, partial(self.subset, sample="validation"))

    @cached_property
    def _masses(self) -> Array:
        return sorted_masses(self.samples["events"])

    def _thin(self, window: Window) -> str | None:
        return thin_band(window, self._masses, sidebands=self.summary["region"] != "none")

    def _sideband_is_hidden(self, window: Window) -> bool:
        hidden = self.config.hidden
        bands = (
            self._masses[slice(*np.searchsorted(self._masses, [band.low, band.high]))]
            for band in (window.sb1, window.sb2)
        )
        return bool(hidden) and any(
            np.count_nonzero(~hidden.contains(mass)) < FEWEST_EVENTS for mass in bands
        )

    def _with_template(self, window: Window, key: str) -> tuple[WindowData, Record]:
        return self.subset(window), self.folder.load(key)

    def _outcomes(self, failures: Mapping[str, str]) -> dict[Window, _Outcome]:
        outcomes = {}
        for window in self.windows:
            keys, size = self.keys(window), _count(self._masses, window.sr)
            if keys.search and self.folder.has(keys.search):
                outcomes[window] = _Outcome.stored(self.folder.values(keys.search))
                continue
            errors = [failures[key] for key in (keys.template, keys.search) if key and key in failures]
            if errors or keys.search:
                result = WindowResult.silent(window.sr, size, "failed", errors[0] if errors else None)
            elif self.config.hidden.overlaps(window.sr):
                result = WindowResult.silent(window.sr, size, "blinded", "Its signal region is blinded.")
            elif thin := self._thin(window):
                # A peak far out in the tail leaves its side-bands empty, and must be seen all the same.
                z, finding = self._plain_hunt(window) if size >= FEWEST_EVENTS else (None, None)
                update = {"inclusive_z": z, "checks": finding.checks if finding else ()}
                result = WindowResult.silent(window.sr, size, "skipped", thin).model_copy(update=update)
                outcomes[window] = _Outcome(result, (finding,) if finding else ())
                continue
            else:
                result = WindowResult.silent(window.sr, size, "blinded", "A band that it needs is blinded.")
            outcomes[window] = _Outcome(result)
        return outcomes

    @cached_property
    def _plain_hunt(self) -> Callable[[Window], tuple[float | None, Finding | None]]:
        config = self.config
        return cache(
            lambda window: plain_hunt(spectrum_counts(self.samples["events"], window, config), window, config)
        )

    def _leads(self, outcomes: Mapping[Window, _Outcome]) -> tuple[list[Lead], list[Lead]]:
        trials = global_significance([item.result for item in outcomes.values()]).trials
        return distinct(_findings(outcomes), trials)

    def _fit_task(self, lead: Lead) -> Task:
        inputs = partial(self._fit_inputs, lead)
        return Task(self._fit_key(lead), str(lead.window), "peak fit", fit_peaks, inputs, cost=np.inf)

    def _fit_key(self, lead: Lead) -> str:
        return f"{lead.name}-blinded" if self.config.blind else lead.name

    def _finding_arrays(self, window: Window) -> dict[str, Array]:
        return unnest("finding", self.folder.load(str(self.keys(window).search)).arrays)

    def _fit_inputs(self, lead: Lead) -> tuple[MassHistogram, float, float]:
        if lead.finding.efficiency is None:
            events = self.samples["events"]
            return lead.fit_inputs(events.mass, events.weights)
        found = self._finding_arrays(lead.window)
        return lead.fit_inputs(found["mass"], found["weights"])

    def _resonance(self, lead: Lead, trials: int) -> Resonance:
        key = self._fit_key(lead)
        fit = self.folder.values(key)["fit"] if lead.finding.passed and self.folder.has(key) else None
        return lead.resonance(fit and PeakFit(**fit), trials)

    def _with_validation(self, window: Window, result: WindowResult) -> WindowResult:
        key = self.keys(window).validation
        if not (key and self.folder.has(key)):
            return result
        validation = self.folder.values(key)
        closure = validation["closure"] | result.closure
        return result.model_copy(
            update={
                "closure": {name: closure[name] for name in window.bands if name in closure},
                "seconds": result.seconds | {"validation": validation["seconds"]},
            }
        )


def _findings(outcomes: Mapping[Window, _Outcome]) -> list[tuple[Window, Finding]]:
    return [(window, finding) for window, outcome in outcomes.items() for finding in outcome.findings]


def _count(masses: Array, band: Band) -> int:
    return int(np.diff(np.searchsorted(masses, [band.low, band.high]))[0])
