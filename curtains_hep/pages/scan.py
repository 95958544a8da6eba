"""The sections of a scan's page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from curtains_hep.pages import plots, stored
from curtains_hep.pages.caveats import hidden_masses
from curtains_hep.pages.content import (
    Plot,
    Row,
    Section,
    Table,
    Tone,
    count,
    fixed,
    measured,
    percent,
    region,
)
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.preparation import preparation_table
from curtains_hep.pages.verdict import POISSON_NOTE, mass_of, selection_of
from curtains_hep.pages.window_plots import WindowPlots
from curtains_hep.pages.windows import (
    MOST_ROWS,
    efficiencies,
    failed_checks,
    highest,
    is_first_release,
    leading_window,
    local_z,
    state,
    validation_state,
    window_table,
)
from curtains_hep.results.scan import EVIDENCE, Resonance, ScanResult, WindowResult
from curtains_hep.runs.folder import RunFolder
from curtains_hep.stats import significance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from curtains_hep.pages.plots.performance import Curves

__all__ = ["performance_plots", "sections"]

# These bound the page's size and drawing time for any scan: by default, and with every plot asked for.
_MOST_PEAKS = {"main": 6, "all": 30}
_MOST_REJECTED = {"main": 2, "all": 30}
_MOST_WINDOWS = {"main": 1, "all": 7}
_MOST_CURVES = 3
# What the page says of the outer bands, by the region from which the generator learns.
_OUTER_BANDS = {"sidebands": " This generator extrapolates to the outer bands.", "none": ""}
_LEARNT_OUTER_BANDS = (
    " This generator also learnt from the outer bands, so they do not test it independently."
)


def sections(result: ScanResult, folder: RunFolder, gallery: Gallery) -> Iterator[Section]:
    """Everything under the verdict: first what a paper would show, then what supports it."""
    page = _Page(result, folder, gallery)
    yield page.spectra()
    for excess in (*result.excesses, *result.rejected):
        yield page.excess(excess)
    yield from page.unfitted_excess()
    yield from page.windows()
    yield from page.validation()
    if (preparation := preparation_table(result)).rows:
        text = "Before a classifier sees them, the features are treated so that they do not reveal the mass."
        yield Section("What was done to the features", text, tables=[preparation])
    yield from page.templates()
    yield from page.truth()
    if page.detailed:
        yield from page.details()
    yield from page.further_windows()
    if efficiencies(result):
        yield Section("Every count", POISSON_NOTE, tables=[_counts(result, gallery.labels)], folded=True)


def performance_plots(gallery: Gallery, curves: Curves, suffix: str = "") -> Iterator[Plot]:
    """The ROC and SIC curves, under names that end in ``suffix``."""
    draw = partial(plots.performance.rejection, curves)
    yield gallery.add(f"roc{suffix}", draw, "ROC. The dotted line is a random cut.")
    yield _sic_plot(gallery, curves, suffix)


@dataclass(frozen=True)
class _Page:
    result: ScanResult
    folder: RunFolder
    gallery: Gallery

    @property
    def labels(self) -> Labels:
        return self.gallery.labels

    @property
    def detailed(self) -> bool:
        return self.labels.style.plots == "all"

    @cached_property
    def leading(self) -> WindowPlots | None:
        window = leading_window(self.result)
        return self.plots_of(window) if window else None

    def plots_of(self, window: WindowResult) -> WindowPlots:
        return WindowPlots(window, self.folder, self.gallery)

    def window_of(self, excess: Resonance) -> WindowResult:
        return next(window for window in self.result.windows if window.low == excess.low)

    def spectra(self) -> Section:
        figures = [plot for excess in self.result.excesses for plot in self.peak(excess)]
        if self.leading and not figures:
            figures += self.leading.selected_spectrum("selected", self.result.global_.efficiency)
        figures.append(self.gallery.add("inclusive", self.inclusive, "Every event, before any cut."))
        return Section("The spectrum", plots=[*figures, *self.local_p()])

    def peak(self, excess: Resonance) -> Iterator[Plot]:
        claimed = excess in self.result.excesses
        number = (self.result.excesses if claimed else self.result.rejected).index(excess) + 1
        if number > (_MOST_PEAKS if claimed else _MOST_REJECTED)[self.labels.style.plots]:
            return
        name = f"{'excess' if claimed else 'rejected'}-{number}"
        if excess.spectrum:
            selection = f"{selection_of(excess.efficiency)}, {excess.z:.1f}σ global"
            yield self.gallery.add(
                name,
                partial(
                    plots.mass.selected_spectrum,
                    excess.spectrum,
                    selection,
                    self.labels,
                    hidden_masses(self.result),
                ),
                f"The excess at {mass_of(excess, self.labels)} and its fit. The lower panel shows how far "
                "each bin lies from the background, in standard deviations.",
            )
        elif excess.efficiency:
            yield from self.plots_of(self.window_of(excess)).selected_spectrum(name, excess.efficiency)

    def inclusive(self) -> Figure:
        peaks = [excess.mass for excess in self.result.excesses]
        events, hidden = stored.load_events(self.folder), hidden_masses(self.result)
        return plots.mass.inclusive(events, self.result.windows, peaks, self.labels, hidden)

    def local_p(self) -> Iterator[Plot]:
        result, windows = self.result, self.result.windows
        validation = {window.low: highest([window.z, window.inclusive_z]) for window in result.validation}
        curves = {
            "Search": [local_z(result, window) for window in windows],
            "No cut": [window.inclusive_z for window in windows],
            "Validation": [validation.get(window.low) for window in windows],
        }
        if all(z is None for curve in curves.values() for z in curve):
            return
        if is_first_release(result) or result.global_.z is None:
            levels = {f"{z}σ local": float(z) for z in (3, 5)}
        else:
            # Beside a deep dip, the lines at 2σ and 3σ would run together.
            marked = (2, 3, 5) if result.global_.z < 7 else (3, 5)
            levels = {f"{z}σ global": significance.local_level(windows, z) for z in marked}
        caption = "Each window is drawn at its centre."
        if len(windows) > 1 and windows[1].low < windows[0].high:
            caption += " The windows overlap, so neighbouring points share events."
        if not all(window.valid for window in windows):
            caption += " The search claims nothing in the hatched ones."
        draw = partial(plots.mass.local_p, windows, curves, levels, self.labels)
        yield self.gallery.add("significance", draw, caption)

    def excess(self, excess: Resonance) -> Section:
        rows = [
            Row([check.question, "passed" if check.passed else "failed", check.answer], _tone(check.passed))
            for check in excess.checks
        ]
        checks = [Table(["Check", "Outcome", "Finding"], rows, labels=3)] if rows else []
        if excess in self.result.rejected:
            title = f"The rejected excess in {self.labels.range(excess.low, excess.high)}"
            text = "It would count as an excess, but it fails a check and so claims nothing."
            return Section(title, text, list(self.peak(excess)), checks)
        drawn = excess.efficiency is not None and (self.detailed or excess is self.result.excesses[0])
        figures = (
            list(self.plots_of(self.window_of(excess)).selected_features(excess.features)) if drawn else []
        )
        return Section(f"The excess at {mass_of(excess, self.labels)}", "", figures, checks)

    def unfitted_excess(self) -> Iterator[Section]:
        """The selected events of the leading window, where no excess's own section shows them."""
        claimed = (self.result.global_.z or 0) >= EVIDENCE and not self.result.rejected
        if self.leading and not self.result.excesses and (claimed or self.detailed):
            figures = list(self.leading.selected_features(()))
            yield Section(f"The selected events at {self.leading.where}", plots=figures)

    def windows(self) -> Iterator[Section]:
        yield Section("Windows", tables=[window_table(self.result, 2 * MOST_ROWS)])
        if len(self.result.windows) > 2 * MOST_ROWS:
            yield Section("Every window", tables=[window_table(self.result)], folded=True)
        rows = [
            Row([region(window.low, window.high), "rejected" if window.valid else state(window), reason])
            for window in self.result.windows
            if (reason := " ".join([*window.problems, failed_checks(window)]).strip())
        ]
        if rows:
            table = Table([self.labels.header("Window"), "State", "Reason"], rows, labels=3)
            yield Section("Why some windows claim nothing", tables=[table], folded=True)

    def validation(self) -> Iterator[Section]:
        rows = [
            Row(
                [region(window.low, window.high), validation_state(window), _validation_finding(window)],
                _tone(window.valid),
            )
            for window in self.result.validation
        ]
        if rows:
            text = "The same search, with the same settings, on events where no signal is expected."
            table = Table([self.labels.header("Window"), "Verdict", "Finding"], rows, labels=3)
            yield Section("The validation region", text, tables=[table], folded=len(rows) > 2 * MOST_ROWS)

    def templates(self) -> Iterator[Section]:
        windows, figures = self.result.windows, []
        if any(window.closure for window in windows) and (len(windows) > 1 or self.detailed):
            draw = partial(plots.spectrum.closure, windows, self.labels.axis())
            figures.append(self.gallery.add("closure", draw, "Each band of each window."))
        if self.leading:
            figures += self.leading.corners(every_band=self.detailed)
        if figures:
            text = (
                "Closure is the AUC of fixed boosted trees between template and data; 0.5 is perfect. It is "
                "measured in the signal region (SR), the side-bands (SB) and the outer bands (OB)."
            )
            outer = _OUTER_BANDS.get(stored.generator_region(self.folder), _LEARNT_OUTER_BANDS)
            yield Section("Closure of the templates", text + outer, figures)

    def truth(self) -> Iterator[Section]:
        labelled = [window for window in self.result.windows if window.max_sic]
        curves = {
            self.labels.range(window.low, window.high): [roc]
            for window in sorted(labelled, key=lambda window: -(window.signal_events or 0))[:_MOST_CURVES]
            if (roc := self.plots_of(window).display.roc)
        }
        if curves:
            figures = (
                list(performance_plots(self.gallery, curves))
                if self.detailed
                else [_sic_plot(self.gallery, curves)]
            )
            yield Section("Against the truth", "From the labels, in the windows with most signal.", figures)

    def details(self) -> Iterator[Section]:
        windows, xlabel = self.result.windows, self.labels.axis()
        figures = [
            self.gallery.add(
                f"spectrum-{cut:g}",
                partial(plots.spectrum.cut_spectrum, windows, cut, xlabel),
                f"The cut that keeps {percent(cut)} of the template, with the expectation's error.",
            )
            for cut in efficiencies(self.result)
        ]
        if figures:
            counted = [window for window in windows if window.cuts]
            anchor = next((window for window in counted if window.low == self.result.global_.low), counted[0])
            caption = (
                f"Two bins per window; lines are ε times the count before the cut (black). {POISSON_NOTE}"
            )
            draw = partial(plots.spectrum.halves_spectrum, windows, anchor, xlabel)
            figures.append(self.gallery.add("spectrum-paper", draw, caption))
            yield Section("The spectrum after each cut", "A cross marks a cut that gives no z.", figures)
        if self.leading:
            yield Section(f"The background at {self.leading.where}", plots=list(self.leading.background()))

    def further_windows(self) -> Iterator[Section]:
        for window in self._most_telling():
            own = self.plots_of(window)
            figures = [*(own.background() if self.detailed else ()), *own.corners(every_band=False)]
            outcome = f"z = {fixed(local_z(self.result, window))}" if window.valid else state(window)
            if figures:
                yield Section(f"{own.where}: {outcome}", " ".join(window.problems), figures, folded=True)

    def _most_telling(self) -> Sequence[WindowResult]:
        """The windows beside the leading one that get plots: those in trouble, then the most significant."""
        wanted = ("not valid", "valid", "blinded") if self.detailed else ("not valid",)
        others = [
            window
            for window in self.result.windows
            if state(window) in wanted and window.low != self.result.global_.low
        ]
        others.sort(key=lambda window: (wanted.index(state(window)), -(local_z(self.result, window) or 0)))
        return sorted(others[: _MOST_WINDOWS[self.labels.style.plots]], key=lambda window: window.low)


def _sic_plot(gallery: Gallery, curves: Curves, suffix: str = "") -> Plot:
    caption = "SIC: the signal's efficiency over the root of the background's."
    return gallery.add(f"sic{suffix}", partial(plots.performance.sic, curves), caption)


def _tone(good: bool) -> Tone:
    return "plain" if good else "warning"


def _validation_finding(window: WindowResult) -> str:
    numbers = (
        f"{count(window.events)} events, closure {fixed(window.closure_auc, 3)}, z = {fixed(window.z)}, "
        f"inclusive z = {fixed(window.inclusive_z)}."
    )
    return " ".join([numbers, *window.problems] if window.status == "analysed" else window.problems)


def _counts(result: ScanResult, labels: Labels) -> Table:
    rows = [
        Row(
            [
                region(window.low, window.high) + ("" if window.valid else f" ({state(window)})"),
                percent(cut.efficiency),
                count(cut.observed),
                measured(cut.expected, cut.expected_error),
                fixed(cut.z),
                fixed(cut.z_poisson),
                fixed(cut.sic),
            ],
            _tone(window.valid),
        )
        for window in result.windows
        for cut in window.cuts
    ]
    return Table([labels.header("Window"), "ε", "Observed", "Expected", "z", "z_poisson", "SIC"], rows)
