"""The scan as a study: its plan, its tasks, and its results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from curtains_hep.analysis.samples import check_sample, extra_background, hide, inject, split_signal
from curtains_hep.analysis.steps import build_templates, search_windows, validate_templates
from curtains_hep.analysis.window import Models, WindowData, stack_label
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError
from curtains_hep.events import FEWEST_EVENTS, Events
from curtains_hep.pages import scan as pages
from curtains_hep.pages import verdict
from curtains_hep.results.scan import ScanResult, WindowResult
from curtains_hep.runs.plan import pack_plan
from curtains_hep.runs.tasks import InputEvents, Record, Task
from curtains_hep.stats.significance import global_significance
from curtains_hep.studies.base import Study
from curtains_hep.windows import Band, Window

__all__ = ["Scan"]


@dataclass(frozen=True)
class WindowKeys:
    """Where a window's records are. A step that blinding rules out has none."""

    template: str | None
    validation: str | None
    search: str | None


class Scan(Study):
    """The search of every window."""

    result_type = ScanResult
    summarise = staticmethod(verdict.summarise)
    sections = staticmethod(pages.sections)

    @classmethod
    def plan(cls, config: Config, inputs: InputEvents) -> dict[str, Record]:
        """Inject, check the bands and hide what is blinded."""
        windows, region = config.scan_windows(), Models.of(config).region
        events, spare_signal = inputs.events, None
        if config.inject is not None:
            events, spare_signal = inject(*split_signal(inputs), config.inject, config.seed)
        elif inputs.signal is not None:
            raise ConfigError("--signal needs --inject, the number of its events to add to the data.")
        background = extra_background(inputs, windows)
        check_sample(config, events, windows, background)
        if config.blind:
            events = hide(events, config.hidden)

        samples = {
            "events": events,
            "background": background,
            "spare_signal": spare_signal if config.inject else None,
        }
        summary = {
            "cutflow": dict(events.cutflow),
            "region": region,
            "windows": {
                str(window): {
                    "counts": count_bands(events, window),
                }
                for window in windows
            },
        }
        return pack_plan(samples, windows, **summary)

    def tasks(self) -> list[Task]:
        return list(self._tasks())

    def finish(self, failures: Mapping[str, str]) -> ScanResult:
        """Gather the windows into ``results.json``."""
        windows = tuple(_window_result(self, window, failures) for window in self.windows)
        result = ScanResult(
            global_=global_significance(windows),
            windows=windows,
            cutflow=self.summary["cutflow"],
            unblindings=self.folder.unblindings,
            config=self.folder.config.model_dump(mode="json"),
        )
        self.folder.write_results(result)
        return result

    def counts(self, window: Window) -> dict[str, int]:
        """The events in the ``SR``, and those whose features are visible in ``SB1`` and ``SB2``."""
        return dict(self.summary["windows"][str(window)]["counts"])

    def keys(self, window: Window) -> WindowKeys:
        """A step that did without hidden events has a key of its own, so unblinding repeats just those."""
        template, validation, search = (f"{window}/{step}" for step in ("template", "validation", "search"))
        if not self.config.blind:
            return WindowKeys(template, validation, search)
        hidden, sr, region = self.config.hidden, window.sr, self.summary["region"]
        counts = self.counts(window)
        if hidden.overlaps(sr) if region == "none" else min(counts["SB1"], counts["SB2"]) < FEWEST_EVENTS:
            return WindowKeys(None, None, None)
        beyond = np.inf if region == "all" else max(window.reach, window.sideband + window.outer)
        flanks = (Band(sr.low - beyond, sr.low), Band(sr.high, sr.high + beyond))
        mark = "-blinded" if any(map(hidden.overlaps, flanks)) else ""
        return WindowKeys(template + mark, validation + mark, None if hidden.overlaps(sr) else search + mark)

    def job(self, window: Window) -> WindowData:
        samples = self.samples
        return WindowData.build(
            self.config,
            window,
            samples["events"],
            background=samples.get("background"),
            spare_signal=samples.get("spare_signal"),
        )

    def _tasks(self) -> Iterator[Task]:
        generator, classifier = stack_label(self.config, "generator"), stack_label(self.config, "classifier")
        for window in self.windows:
            keys, size = self.keys(window), self.counts(window)["SR"]
            if keys.template is None or keys.validation is None:
                continue
            group, after = str(window), (keys.template,)
            job, with_template = (
                partial(self.job, window),
                partial(self._with_template, window, keys.template),
            )
            yield Task(keys.template, group, "template", build_templates, job, (), generator, 2 * size)
            yield Task(keys.validation, group, "validation", validate_templates, with_template, after)
            if keys.search:
                yield Task(
                    keys.search, group, "search", search_windows, with_template, after, classifier, size
                )

    def _with_template(self, window: Window, key: str) -> tuple[WindowData, Record]:
        return self.job(window), self.folder.load(key)


def count_bands(events: Events, window: Window) -> dict[str, int]:
    """What :meth:`Scan.counts` reads back."""
    visible = events.mass[~np.isnan(events.features[:, 0])]
    sidebands = {name: int(window.bands[name].contains(visible).sum()) for name in ("SB1", "SB2")}
    return sidebands | {"SR": int(window.sr.contains(events.mass).sum())}


def _window_result(scan: Scan, window: Window, failures: Mapping[str, str]) -> WindowResult:
    folder, keys = scan.folder, scan.keys(window)
    if keys.search and folder.has(keys.search):
        result = WindowResult(**folder.values(keys.search))
    else:
        errors = [failures[key] for key in (keys.template, keys.search) if key and key in failures]
        failed = bool(errors or keys.search)
        hidden = "Its signal region is blinded." if keys.template else "A band that it needs is blinded."
        result = WindowResult(
            low=window.sr.low,
            high=window.sr.high,
            events=scan.counts(window)["SR"],
            status="failed" if failed else "blinded",
            valid=False,
            problems=tuple(errors[:1] or ["Its steps did not finish." if failed else hidden]),
        )
    if not (keys.validation and folder.has(keys.validation)):
        return result
    validation = folder.values(keys.validation)
    closure = validation["closure"] | result.closure
    return result.model_copy(
        update={
            "closure": {name: closure[name] for name in window.bands if name in closure},
            "seconds": result.seconds | {"validation": validation["seconds"]},
        }
    )
