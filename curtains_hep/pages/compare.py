"""The summary, page and tables of ``compare``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from curtains_hep.pages import plots
from curtains_hep.pages.caveats import study_caveats
from curtains_hep.pages.content import (
    MISSING,
    Row,
    Section,
    Summary,
    Table,
    Tone,
    fixed,
    listed,
    percent,
    plural,
)
from curtains_hep.pages.data import Bins, Column, DataTable
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.scan import performance_plots
from curtains_hep.pages.stored import load_roc
from curtains_hep.results.base import Spread
from curtains_hep.results.compare import CompareResult, Method
from curtains_hep.results.display import RocCurve
from curtains_hep.runs.folder import RunFolder

__all__ = ["sections", "summarise", "tables"]

_BANDS = "Medians over the repeats, and under each its central 68%."
_QUANTITIES = {
    "closure_auc": "Closure AUC",
    "wasserstein": "Sliced Wasserstein distance",
    "wasserstein_floor": "Its noise floor",
    "max_sic": "Maximum SIC",
    "z": "Local z",
    "inclusive_z": "Local z of the plain bump hunt",
    "template_ratio": "Template events for each of data",
    "seconds": "Seconds",
}


@dataclass(frozen=True)
class _Ranking:
    """The methods that met the same events, the best first."""

    title: str
    methods: list[Method]


def summarise(result: CompareResult) -> Summary:
    """Which method leads for each signal and injection, and which failed validation."""
    labels, rankings = Labels.of(result.config), _rankings(result)
    seeds = plural(result.config["compare"]["seeds"], "seed")
    findings = [f"Each is repeated with {seeds}. All methods of one seed see the same events."]
    warnings = study_caveats(result)
    for ranking in rankings:
        leader = next((method for method in ranking.methods if method.generator), None)
        if leader and leader.injected != 0 and leader.max_sic:
            sic = leader.max_sic.median
            findings.append(f"{ranking.title}: {leader.label} leads, with a maximum SIC of {sic:.1f}.")
        warnings += [
            f"{ranking.title}: {method.label} failed validation in {len(method.records) - method.valid} of "
            f"{plural(len(method.records), 'repeat')}, which give no z."
            for method in ranking.methods
            if method.valid < len(method.records)
        ]
    notes = ["z is the window's local significance. Distance is the sliced Wasserstein distance, in σ."]
    if result.half_data:
        notes.append(
            "Every method analysed the same half of the signal region, as an idealised template must."
        )
    if any(method.pseudo_data for method in result.methods):
        notes.append(
            "The blinded events were replaced by pseudo-data made from the visible ones, so z is an expected "
            "sensitivity. Pseudo-data drift smoothly with the mass, which flatters every template's closure."
        )
    regions = dict.fromkeys(labels.range(method.low, method.high) for method in result.methods)
    headline = (
        f"{plural(len({method.label for method in result.methods}), 'method')} at {listed(list(regions))}"
    )
    tone: Tone = "warning" if result.failures else "plain"
    return Summary(
        headline, tone, findings, warnings, notes, _ranking_table(rankings, labels, len(regions) > 1)
    )


def sections(result: CompareResult, folder: RunFolder, gallery: Gallery) -> Iterator[Section]:
    """The ranking, its trend with the number injected, and then each set of events in detail."""
    yield Section("Ranking", tables=[summarise(result).table])
    signals = list(dict.fromkeys(method.signal for method in result.methods if method.injected)) or [None]
    # File names hold a signal's number, since its name is the user's text.
    suffixes = {signal: f"-signal{number}" * (len(signals) > 1) for number, signal in enumerate(signals, 1)}
    for signal, suffix in suffixes.items():
        yield from _against_injection(result, signal, suffix, gallery)
    for ranking in _rankings(result):
        first = ranking.methods[0]
        # Every method is listed, so that it has the same colour in every figure.
        curves: dict[str, list[RocCurve]] = {method.label: [] for method in result.methods}
        curves |= {
            method.label: [roc for key in method.records if (roc := load_roc(folder, key))]
            for method in ranking.methods
        }
        suffix = suffixes.get(first.signal, "") + ("" if first.injected is None else f"-{first.injected}")
        drawn = list(performance_plots(gallery, curves, suffix)) if any(curves.values()) else []
        text = f"The signal region is {gallery.labels.range(first.low, first.high)}."
        if first.signal_events:
            text += f" {fixed(first.signal_events.median, 0)} signal events are among those analysed."
        if first.inclusive_z:
            text += f" A plain bump hunt gives z = {fixed(first.inclusive_z.median, 1)}."
        details = [*_by_cut(ranking.methods, "sic", "SIC"), *_by_cut(ranking.methods, "z", "z")]
        yield Section(ranking.title, text, drawn, [*_template_table(ranking.methods), *details])


def tables(result: CompareResult) -> Iterator[DataTable]:
    """One row for each method, signal and injection, in the order of the ranking."""
    labels = Labels.of(result.config)
    methods = [method for ranking in _rankings(result) for method in ranking.methods]
    keys: list[Column | Bins] = [
        Column("method", "Method", [method.label for method in methods]),
        Column("signal", "Signal", [method.signal for method in methods]),
        Column("injected", "Injected", [method.injected for method in methods]),
        Bins("Window", [(method.low, method.high) for method in methods], labels.unit),
    ]
    values = [Column("valid", "Valid repeats", [method.valid for method in methods])]
    for name, title in _QUANTITIES.items():
        spreads = [getattr(method, name) for method in methods]
        bands = {"1sigma": [(one.low, one.high) if one else (None, None) for one in spreads]}
        values.append(Column(name, title, [one.median if one else None for one in spreads], bands=bands))
    yield DataTable(
        "methods", "Each method's medians over the repeats, with their central 68%.", keys, values
    )


def _rankings(result: CompareResult) -> list[_Ranking]:
    """The highest maximum SIC comes first or, without signal, the template that is nearest to the data."""

    def rank(method: Method) -> tuple[float, float]:
        sic, error = method.max_sic, method.wasserstein or method.closure_auc
        return -sic.median if sic else 0, error.median if error else 1

    groups: dict[tuple[str | None, int | None, float], list[Method]] = {}
    for method in result.methods:
        groups.setdefault((method.signal, method.injected, method.low), []).append(method)
    return [_Ranking(_title(methods[0], result), sorted(methods, key=rank)) for methods in groups.values()]


def _title(method: Method, result: CompareResult) -> str:
    if method.injected is None:
        return "Pseudo-data without signal" if method.pseudo_data else "The input as it is"
    if method.signal:
        return f"With {method.injected:,} of {method.signal} injected"
    several = len({other.low for other in result.methods}) > 1
    where = f" at {Labels.of(result.config).range(method.low, method.high)}" * several
    return f"With {method.injected:,} injected{where}"


def _ranking_table(rankings: Sequence[_Ranking], labels: Labels, several_windows: bool) -> Table:
    def events(method: Method) -> str:
        where = method.signal or (labels.range(method.low, method.high) if several_windows else None)
        return "\n".join(filter(None, [fixed(method.injected, 0), where]))

    rows = [
        Row(
            [
                method.label.replace(" + ", "\n+ "),
                events(method),
                _band(method.closure_auc, 3),
                _band(method.wasserstein, 3),
                _band(method.max_sic),
                _band(method.z),
                _band(method.seconds, int(bool(method.seconds and method.seconds.high < 10))),
            ]
        )
        for ranking in rankings
        for method in ranking.methods
    ]
    return Table(["Method", "Injected", "Closure", "Distance", "Max SIC", "z", "Time\n[s]"], rows, _BANDS)


def _against_injection(
    result: CompareResult, signal: str | None, suffix: str, gallery: Gallery
) -> Iterator[Section]:
    own = [method for method in result.methods if method.injected and method.signal == signal]
    own += [method for method in result.methods if method.injected == 0 and own and method.low == own[0].low]
    if len({method.injected for method in own}) < 2:
        return
    drawn = []
    for name, line in (("max_sic", 1), ("z", 5)):
        series: dict[str, dict[int, Spread]] = {method.label: {} for method in result.methods}
        for method in sorted(own, key=lambda method: method.injected or 0):
            if spread := getattr(method, name):
                series[method.label][method.injected or 0] = spread
        if any(series.values()):
            draw = partial(plots.compare.against_injection, series, _QUANTITIES[name], line)
            drawn.append(
                gallery.add(f"{name.replace('_', '-')}-injection{suffix}", draw, f"{_QUANTITIES[name]}.")
            )
    title = "Against the number injected" + (f": {signal}" if signal else "")
    yield Section(title, "Lines are medians, and bands the central 68%.", drawn)


def _band(spread: Spread | None, digits: int = 1) -> str:
    if spread is None:
        return MISSING
    low, median, high = (fixed(value, digits) for value in (spread.low, spread.median, spread.high))
    return median if low == high else f"{median}\n({low},{high})"


def _template_table(methods: Sequence[Method]) -> Iterator[Table]:
    digits = {"closure_auc": 3, "wasserstein": 3, "wasserstein_floor": 3, "template_ratio": 1}
    rows = [
        Row([method.label, *(_band(getattr(method, name), places) for name, places in digits.items())])
        for method in methods
        if method.generator
    ]
    if rows:
        yield Table(["Method", *(_QUANTITIES[name] for name in digits)], rows)


def _by_cut(methods: Sequence[Method], name: str, label: str) -> Iterator[Table]:
    """The table of one quantity at each cut, unless no method has any."""
    spreads = {method.label: [getattr(cut, name) for cut in method.cuts] for method in methods}
    if any(map(any, spreads.values())):
        headers = [f"{label} at {percent(cut.efficiency)}" for cut in methods[0].cuts]
        yield Table(
            ["Method", *headers], [Row([method, *map(_band, row)]) for method, row in spreads.items()]
        )
