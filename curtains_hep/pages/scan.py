"""The sections of a scan's page."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from curtains_hep.events import Events
from curtains_hep.pages import stored
from curtains_hep.pages.canvas import Gallery
from curtains_hep.pages.content import Plot, Row, Section, Table, count, fixed, measured, percent, region
from curtains_hep.pages.plots import performance, spectrum
from curtains_hep.pages.plots import window as window_plots
from curtains_hep.pages.plots.corner import corner
from curtains_hep.pages.verdict import POISSON_NOTE, efficiencies, leading_window, silence, summarise
from curtains_hep.results.display import Display
from curtains_hep.results.scan import ScanResult, WindowResult
from curtains_hep.runs.folder import RunFolder
from curtains_hep.windows import Band

__all__ = ["performance_plots", "sections"]

# These bound the page's size and drawing time for any scan.
_MOST_WINDOWS = 7
_MOST_FEATURES = 12
_FEW_FEATURES = 5
_MOST_CURVES = 3


def sections(result: ScanResult, folder: RunFolder, gallery: Gallery) -> Iterator[Section]:
    page, leading = _Page(result, folder, stored.load_events(folder), gallery), leading_window(result)
    if efficiencies(result):
        yield page.spectra()
    yield Section("Windows", tables=[summarise(result).table])
    if leading:
        display = stored.load_display(folder, leading)
        yield Section(f"The background at {_where(leading)}", plots=list(page.background(leading, display)))
        corners = [
            plot for band in display.data for plot in page.corner(leading, display, band, _MOST_FEATURES)
        ]
        yield from page.closure(corners)
        yield from page.selected(leading, display)
    else:
        yield from page.closure([])
    yield from page.truth()
    yield from map(page.other, _most_telling([window for window in result.windows if window is not leading]))
    if efficiencies(result):
        yield Section("Every count", POISSON_NOTE, tables=[_counts(result)], folded=True)


def _most_telling(windows: list[WindowResult]) -> list[WindowResult]:
    """The windows that get plots, in rising mass: those in trouble, then the most significant."""

    def rank(window: WindowResult) -> tuple[bool, float]:
        return window.valid or window.status == "blinded", -(_best_z(window) or 0)

    return sorted(sorted(windows, key=rank)[:_MOST_WINDOWS], key=lambda window: window.low)


@dataclass(frozen=True)
class _Page:
    result: ScanResult
    folder: RunFolder
    events: Events
    gallery: Gallery

    @property
    def xlabel(self) -> str:
        return self.gallery.labels.axis()

    def spectra(self) -> Section:
        windows, cuts, add = self.result.windows, efficiencies(self.result), self.gallery.add
        anchor = leading_window(self.result) or next(window for window in windows if window.cuts)
        plots = [
            add(
                "significance",
                spectrum.significances(windows, cuts, self.xlabel),
                "The calibrated z of every cut.",
            ),
            *(
                add(
                    f"spectrum-{cut:g}",
                    spectrum.cut_spectrum(windows, cut, self.xlabel),
                    f"The cut that keeps {percent(cut)} of the template, with the expectation's error.",
                )
                for cut in cuts
            ),
            add(
                "spectrum-paper",
                spectrum.halves_spectrum(windows, anchor, self.xlabel),
                f"Two bins per window; lines are ε times the count before the cut (black). {POISSON_NOTE}",
            ),
        ]
        text = "Each window has its own template and classifier, and is drawn at its centre."
        text += " A cross marks a cut that gives no z."
        if len(windows) > 1 and windows[1].low < windows[0].high:
            text += " The windows overlap, so neighbouring points share events."
        if not all(window.valid for window in windows):
            text += " Hatched windows claim nothing."
        return Section("The spectrum after each cut", text, plots)

    def selected(self, window: WindowResult, display: Display) -> Iterator[Section]:
        excess, data, template = window.excess, display.selected_data, display.selected_template
        if excess and data and template is not None:
            cut = next(cut for cut in window.cuts if cut.efficiency == excess.efficiency)
            expected = data.weights.sum() * cut.expected / cut.observed
            narrowest = sorted(excess.features, key=lambda feature: feature.share)[:_MOST_FEATURES]
            plots = [
                self.gallery.add(
                    f"{_key(window)}/selected-{data.names.index(feature.name) + 1}",
                    window_plots.selected(feature.name, data, template, display.data.get("SR"), expected),
                    f"{feature.name}: the central 68% lie from {feature.low:.4g} to {feature.high:.4g}, "
                    f"where {percent(feature.share)} of the signal region does.",
                )
                for feature in narrowest
            ]
            text = (
                f"The events that pass the cut at ε = {percent(excess.efficiency)}, the narrowest feature "
                "first. The other histograms are scaled to the expected background. The outer bins hold "
                "the overflow."
            )
            yield Section(f"The selected events at {_where(window)}", text, plots)

    def closure(self, corners: list[Plot]) -> Iterator[Section]:
        if any(window.closure for window in self.result.windows):
            figure = spectrum.closure(self.result.windows, self.xlabel)
            text = (
                "The AUC of fixed boosted trees between template and data; 0.5 is perfect. In the outer "
                "bands, OB1 and OB2, the generator extrapolates. Contours enclose 50% and 90% of each sample."
            )
            plots = [self.gallery.add("closure", figure, "Each band of each window."), *corners]
            yield Section("Closure of the templates", text, plots)

    def truth(self) -> Iterator[Section]:
        labelled = [window for window in self.result.windows if window.max_sic]
        curves = {
            _where(window): [roc]
            for window in sorted(labelled, key=lambda window: -(window.signal_events or 0))[:_MOST_CURVES]
            if (roc := stored.load_display(self.folder, window).roc)
        }
        if curves:
            plots = list(performance_plots(self.gallery, curves))
            yield Section("Against the truth", "From the labels, in the windows with most signal.", plots)

    def other(self, window: WindowResult) -> Section:
        display = stored.load_display(self.folder, window)
        state = f"best z {fixed(_best_z(window))}" if window.valid else silence(window)
        band = "SR" if "SR" in display.data else next(iter(display.data), "SR")
        plots = [*self.background(window, display), *self.corner(window, display, band, _FEW_FEATURES)]
        return Section(f"{_where(window)}: {state}", " ".join(window.problems), plots, folded=True)

    def background(self, window: WindowResult, display: Display) -> Iterator[Plot]:
        bands = self.folder.config.window(Band(window.low, window.high))
        if display.pass_fractions and window.cuts:
            cuts = [cut.efficiency for cut in window.cuts]
            yield self.gallery.add(
                f"{_key(window)}/pass-fraction",
                window_plots.pass_fractions(display.pass_fractions, cuts, bands.sr, self.xlabel),
                "The expectation is the line, fitted outside the shaded signal region."
                if window.mass_fit
                else "The expectation is the line. The last point is the idealised template, which sets it.",
            )
        if window.mass_fit:
            yield self.gallery.add(
                f"{_key(window)}/mass-fit",
                window_plots.mass_fit(window.mass_fit, self.events, bands, self.xlabel),
                "The function that the template's masses are drawn from.",
            )

    def corner(self, window: WindowResult, display: Display, band: str, most: int) -> Iterator[Plot]:
        data, template = display.data.get(band), display.template.get(band)
        if data and template:
            figure = corner(data, template, f"{band} of {_where(window)}", most)
            caption = f"{band}: closure AUC {fixed(window.closure.get(band), 3)}."
            if len(data.names) > most:
                caption += f" The {most} features that differ most."
            yield self.gallery.add(f"{_key(window)}/corner-{band}", figure, caption)


def performance_plots(gallery: Gallery, curves: performance.Curves, suffix: str = "") -> Iterator[Plot]:
    """The ROC and SIC curves, saved under names that end in ``suffix``."""
    yield gallery.add(f"roc{suffix}", performance.rejection(curves), "ROC. The dotted line is a random cut.")
    yield gallery.add(
        f"sic{suffix}",
        performance.sic(curves),
        "SIC: the signal's efficiency over the root of the background's.",
    )


def _where(window: WindowResult) -> str:
    return f"{region(window.low, window.high)} GeV"


def _best_z(window: WindowResult) -> float | None:
    return window.best.z if window.best else None


def _key(window: WindowResult) -> str:
    return str(Band(window.low, window.high))


def _counts(result: ScanResult) -> Table:
    rows = [
        Row(
            [
                region(window.low, window.high) + ("" if window.valid else f" ({silence(window)})"),
                percent(cut.efficiency),
                count(cut.observed),
                measured(cut.expected, cut.expected_error),
                fixed(cut.z),
                fixed(cut.z_poisson),
                fixed(cut.sic),
            ],
            "plain" if window.valid else "warning",
        )
        for window in result.windows
        for cut in window.cuts
    ]
    return Table(["SR [GeV]", "ε", "Observed", "Expected", "z", "z_poisson", "SIC"], rows)
