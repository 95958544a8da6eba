"""What a finished scan holds beside its numbers: events, scores, templates and trained models."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from curtains_hep.analysis.templates import TrainedGenerator, stored_generator, window_template
from curtains_hep.analysis.window import Models
from curtains_hep.deferred import Deferred
from curtains_hep.errors import RunError
from curtains_hep.events import Array, Events
from curtains_hep.models.contract import Classifier, Context, Generator
from curtains_hep.models.contract.state import unnest
from curtains_hep.pages.windows import is_first_release, leading_window, state
from curtains_hep.results.scan import EVIDENCE, Resonance, ScanResult, WindowResult
from curtains_hep.runs.tasks import Record
from curtains_hep.studies.finished import FinishedRun
from curtains_hep.studies.scan import Scan
from curtains_hep.studies.trained import TrainedScan
from curtains_hep.windows import Band, Window

if TYPE_CHECKING:
    import pandas as pd
else:
    pd = Deferred("pandas")

__all__ = ["ScanObjects", "WindowName"]

WindowName = float | str | tuple[float, float] | Band | WindowResult | Resonance | None
"""A mass in a window, its edges, or its record. ``None`` is the leading window."""


class ScanObjects:
    """Reads a finished scan's folder. Nothing that is blinded leaves it."""

    def __init__(self, run: FinishedRun) -> None:
        self.result: ScanResult = run.result
        self.scan = Scan(run.current())

    def events(self) -> pd.DataFrame:
        """Every analysed event that is not blinded."""
        return self._frame(self._events[~self.scan.config.hidden.contains(self._events.mass)])

    def scores(self, name: WindowName) -> pd.DataFrame:
        """The events of a window, with their scores."""
        window = self._searched_window(name)
        events, scores = self._scored(window.sr)
        # With `half_data`, or an idealised template, only half of the window was analysed.
        analysed = np.isin(events.ids, self.scan.subset(window).data.ids)
        return self._frame(events[analysed], score=scores[analysed])

    def excess_events(self) -> pd.DataFrame:
        """For each excess, the events in its window that pass its cut, the highest score first."""
        parts = []
        for number, (events, scores) in enumerate(self._selections(), 1):
            rows = np.argsort(-scores, kind="stable")
            parts.append(self._frame(events[rows], score=scores[rows], excess=np.full(len(rows), number)))
        empty = self._frame(self._events[:0], score=np.empty(0), excess=np.empty(0, int))
        return pd.concat(parts, ignore_index=True) if parts else empty

    def template(self, name: WindowName, band: str) -> pd.DataFrame:
        """The template of one band of a window."""
        window = self._searched_window(name)
        subset, record = self.scan.subset(window), self._record(window, "template")
        if band == "SR":
            template = window_template(subset, record, Context())[0]
        else:
            template = TrainedGenerator(subset, self.generator(name)).sample(band)
        # The first release's generators worked on the features as they were read.
        return self._frame(
            template if is_first_release(self.result) else subset.smoothing.undo(template), ids=False
        )

    def generator(self, name: WindowName) -> Generator:
        """A window's trained generator."""
        if is_first_release(self.result):
            raise RunError("Release 0.1.0 made this run, and kept no generator. Repeat the scan with --redo.")
        return stored_generator(
            Models.of(self.scan.config), self._record(self._window(name), "template"), Context()
        )

    def classifiers(self, name: WindowName) -> list[Classifier]:
        """A window's trained classifiers, one for each fold."""
        sr = self._searched_window(name).sr
        return TrainedScan(self.scan.folder.path, regions=[sr]).classifiers(sr)

    def losses(self, name: WindowName) -> pd.DataFrame:
        """The loss curves that a window's models kept."""
        window = self._window(name)
        curves = {"generator": unnest("losses", self._record(window, "template").arrays)}
        if (key := self.scan.keys(window).search) and self.scan.folder.has(key):
            arrays = self.scan.folder.load(key).arrays
            curves |= {
                f"fold {fold}": unnest(f"losses/fold{fold}", arrays) for fold in range(self.scan.config.folds)
            }
        rows = [
            (model, curve, int(step), float(loss))
            for model, named in curves.items()
            for curve, points in named.items()
            for step, loss in points
        ]
        return pd.DataFrame(rows, columns=["model", "curve", "step", "loss"])

    @cached_property
    def _events(self) -> Events:
        return self.scan.samples["events"]

    def _selections(self) -> Iterator[tuple[Events, Array]]:
        """The events of each excess, and their scores."""
        overall, leading = self.result.global_, leading_window(self.result)
        # The first release named only the leading window and its cut.
        if is_first_release(self.result) and leading and (overall.z or 0) >= EVIDENCE:
            events, scores = self._scored(Band(leading.low, leading.high))
            passing = scores > 1 - (overall.efficiency or 1)
            yield events[passing], scores[passing]
        for excess in self.result.excesses:
            sr = Band(excess.low, excess.high)
            if excess.efficiency is None:
                yield self._scored(sr)
                continue
            ids, tails = self.scan.excess_events(excess)
            events = self._events[sr.contains(self._events.mass)]
            order = np.argsort(events.ids)
            yield events[order[np.searchsorted(events.ids, ids, sorter=order)]], 1 - tails

    def _scored(self, sr: Band) -> tuple[Events, Array]:
        events = self._events[sr.contains(self._events.mass)]
        tails = TrainedScan(self.scan.folder.path, regions=[sr]).tails(events)
        # A bump hunt can find an excess in a window that is too thin for a classifier.
        return events, 1 - tails.get(sr, np.full(len(events), np.nan))

    def _window(self, name: WindowName) -> Window:
        windows = self.scan.windows
        if name is None:
            name = (self.result.excesses or [leading_window(self.result) or self.result.windows[0]])[0]
        if isinstance(name, Real):
            matches = [window for window in windows if window.sr.low <= name < window.sr.high]
            matches.sort(key=lambda window: abs(window.sr.centre - float(name)))
        else:
            matches = [window for window in windows if _is_named(window.sr, name)]
        if not matches:
            raise RunError(
                f"The scan has no window at {name}. Give a value from {windows[0].sr.low:g} to "
                f"{windows[-1].sr.high:g}, or a window's edges, such as '{windows[0].sr}'."
            )
        return matches[0]

    def _searched_window(self, name: WindowName) -> Window:
        """A window that was searched, so none of its events is blinded."""
        window = self._window(name)
        result = next(item for item in self.result.windows if item.low == window.sr.low)
        if result.status != "analysed":
            raise RunError(
                f"The window {window} was not searched ({state(result)}). {' '.join(result.problems)}"
            )
        return window

    def _record(self, window: Window, step: str) -> Record:
        key = getattr(self.scan.keys(window), step)
        if not (key and self.scan.folder.has(key)):
            raise RunError(f"The window {window} has no {step}.")
        return self.scan.folder.load(key)

    def _frame(self, events: Events, ids: bool = True, **added: Array) -> pd.DataFrame:
        """The user's columns keep their names. One of ours whose name is taken gets a leading underscore."""
        columns: dict[str, Array] = dict(events.kept)
        read = {
            self.scan.config.input.mass: events.mass,
            **dict(zip(events.names, events.features.T, strict=True)),
        }
        columns |= {name: values for name, values in read.items() if name not in columns}
        own = {"weight": events.weights, "label": events.labels, "id": events.ids if ids else None, **added}
        for name, values in own.items():
            if values is not None:
                while name in columns:
                    name = f"_{name}"
                columns[name] = values
        return pd.DataFrame(columns)


def _is_named(sr: Band, name: Any) -> bool:
    if isinstance(name, str):
        return re.sub("[:–]", "-", name) == str(sr)
    edges = name if isinstance(name, tuple | list) else (name.low, name.high)
    return bool(np.allclose(edges, (sr.low, sr.high), rtol=0, atol=1e-3 * sr.width))
