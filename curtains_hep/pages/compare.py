"""The summary and page of ``compare``."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter

from curtains_hep.pages.canvas import Gallery
from curtains_hep.pages.caveats import study_caveats
from curtains_hep.pages.content import (
    MISSING,
    Row,
    Section,
    Summary,
    Table,
    Tone,
    fixed,
    percent,
    plural,
    region,
)
from curtains_hep.pages.plots.studies import against_injection
from curtains_hep.pages.scan import performance_plots
from curtains_hep.pages.stored import load_roc
from curtains_hep.results.base import Spread
from curtains_hep.results.compare import CompareResult, Method
from curtains_hep.results.display import RocCurve
from curtains_hep.runs.folder import RunFolder

__all__ = ["sections", "summarise"]

_BANDS = "Medians over the repeats, and under each its central 68%."


def summarise(result: CompareResult) -> Summary:
    labels = {method.label for method in result.methods}
    seeds = result.config["compare"]["seeds"]
    findings = [
        f"Each is repeated with {plural(seeds, 'seed')}. All methods of one seed see the same events."
    ]
    for injected in _injections(result):
        ranked = [method for method in _ranked(result, injected) if method.generator and method.max_sic]
        if injected != 0 and ranked and (best := ranked[0].max_sic):
            findings.append(
                f"{_title(injected)}: {ranked[0].label} leads, with a maximum SIC of {best.median:.1f}."
            )
    warnings = study_caveats(result) + [
        f"{method.label} ({_title(method.injected).lower()}) failed validation in "
        f"{len(method.records) - method.valid} of {plural(len(method.records), 'repeat')}, which give no z."
        for method in result.methods
        if method.valid < len(method.records)
    ]
    notes = ["z is the calibrated local significance of the best cut; beyond 3σ it is extrapolated."]
    if result.half_data:
        notes.append(
            "Every method analysed the same half of the signal region, as an idealised template must."
        )
    rows = [
        Row([method.label.replace(" + ", "\n+ "), fixed(method.injected, 0), *_outcome(method)])
        for injected in _injections(result)
        for method in _ranked(result, injected)
    ]
    headers = ["Method", "Injected", "Closure", "Max SIC", "z", "Template\n/ data", "Time\n[s]"]
    headline = f"{plural(len(labels), 'method')} at {region(result.low, result.high)} GeV"
    tone: Tone = "warning" if result.failures else "plain"
    return Summary(headline, tone, findings, warnings, notes, Table(headers, rows, _BANDS))


def sections(result: CompareResult, folder: RunFolder, gallery: Gallery) -> Iterator[Section]:
    yield Section("Ranking", tables=[summarise(result).table])
    if len(_injections(result)) > 1:
        plots = [
            gallery.add(
                f"{name}-injection".replace("_", "-"), against_injection(series, label, line), f"{label}."
            )
            for name, label, line in (("max_sic", "Maximum SIC", 1), ("z", "Local z of the best cut", 5))
            if any((series := _series(result, name)).values())
        ]
        yield Section("Against the number injected", "Lines are medians, and bands the central 68%.", plots)
    for injected in _injections(result):
        methods = [method for method in result.methods if method.injected == injected]
        curves: dict[str, list[RocCurve]] = {method.label: [] for method in result.methods}
        for method in methods:
            curves[method.label] = [roc for key in method.records if (roc := load_roc(folder, key))]
        suffix = "" if injected is None else f"-{injected}"
        plots = list(performance_plots(gallery, curves, suffix)) if any(curves.values()) else []
        signal = next((method.signal_events for method in methods if method.signal_events), None)
        text = f"{fixed(signal.median, 0)} signal events are among those analysed." if signal else ""
        yield Section(
            _title(injected), text, plots, [*_by_cut(methods, "sic", "SIC"), *_by_cut(methods, "z", "z")]
        )


def _injections(result: CompareResult) -> list[int | None]:
    return list(dict.fromkeys(method.injected for method in result.methods))


def _title(injected: int | None) -> str:
    return "The input as it is" if injected is None else f"With {injected:,} injected"


def _ranked(result: CompareResult, injected: int | None) -> list[Method]:
    """The methods at one injection: the highest maximum SIC first, or without signal the best closure."""

    def rank(method: Method) -> tuple[float, float]:
        sic, closure = method.max_sic, method.closure_auc
        return -sic.median if sic else 0, abs(closure.median - 0.5) if closure else 1

    return sorted((method for method in result.methods if method.injected == injected), key=rank)


def _series(result: CompareResult, name: str) -> dict[str, dict[int, Spread]]:
    series: dict[str, dict[int, Spread]] = {method.label: {} for method in result.methods}
    for method in sorted(result.methods, key=attrgetter("injected")):
        if (spread := getattr(method, name)) and method.injected is not None:
            series[method.label][method.injected] = spread
    return series


def _band(spread: Spread | None, digits: int = 1) -> str:
    if spread is None:
        return MISSING
    low, median, high = (fixed(value, digits) for value in (spread.low, spread.median, spread.high))
    return median if low == high else f"{median}\n({low},{high})"


def _outcome(method: Method) -> list[str]:
    return [
        _band(method.closure_auc, 3),
        _band(method.max_sic),
        _band(method.z),
        _band(method.template_ratio),
        _band(method.seconds, int(bool(method.seconds and method.seconds.high < 10))),
    ]


def _by_cut(methods: list[Method], name: str, label: str) -> Iterator[Table]:
    """The table of one quantity at each cut, unless no method has any."""
    spreads = {method.label: [getattr(cut, name) for cut in method.cuts] for method in methods}
    if any(map(any, spreads.values())):
        headers = [f"{label} at {percent(cut.efficiency)}" for cut in methods[0].cuts]
        yield Table(
            ["Method", *headers], [Row([method, *map(_band, row)]) for method, row in spreads.items()]
        )
