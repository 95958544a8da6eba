"""The summary, page and tables of ``limits``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from curtains_hep.pages import plots
from curtains_hep.pages.caveats import injection, study_caveats
from curtains_hep.pages.content import (
    MISSING,
    Row,
    Section,
    Summary,
    Table,
    Tone,
    count,
    fixed,
    measured,
    percent,
    plural,
)
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.labels import Labels
from curtains_hep.results.limits import Limit, LimitsResult, SignalLimits
from curtains_hep.runs.folder import RunFolder

__all__ = ["sections", "summarise"]

_INPUTS = {
    "simulation": "The input is taken as a simulation, and is not searched.",
    "weighted simulation": "The input is weighted, so it is taken as a simulation whose weights are the "
    "expected numbers of events. It is not searched.",
}
_NOTES = (
    "A strength is the mean number of a signal sample's events in the data, at any mass. In each trial the "
    "template and the classifier are retrained, on pseudo-data from which any resonance of your own data is "
    "removed. A ± is the Monte Carlo error of the trials.",
)
# Beyond this, another seed would move a limit by more than its usual systematics.
_LARGE_ERROR = 0.1


def summarise(result: LimitsResult) -> Summary:
    signals, labels = result.all_signals, Labels.of(result.config)
    findings, warnings = [], injection(result) + study_caveats(result)
    for signal in signals:
        prefix = f"{signal.name}: " if len(signals) > 1 else ""
        findings += [prefix + _brief(signal)] if prefix else _findings(signal, labels)
        warnings += [prefix + warning for warning in _warnings(signal, result.config["limits"])]
    findings += [_INPUTS[result.input]] if result.input in _INPUTS else []
    tone: Tone = "plain" if all(map(_settled, signals)) else "warning"
    table = _threshold_table(signals) if any(item.thresholds for item in signals) else _strength_table(result)
    return Summary(_headline(result), tone, findings, warnings, _NOTES, table)


def sections(result: LimitsResult, folder: RunFolder, gallery: Gallery) -> Iterator[Section]:
    signals, labels = [signal for signal in result.all_signals if signal.expected], gallery.labels
    tables = [_limit_table(signals, labels)] if signals else []
    tables += [_threshold_table(signals)] if any(signal.thresholds for signal in signals) else []
    if len(signals) > 1:
        overview = [
            gallery.add(
                "limits",
                lambda: plots.limits.against_mass(signals, labels.axis()),
                "What lies above an observed limit is excluded. Signals of one mass stand side by side.",
            ),
            gallery.add(
                "thresholds",
                lambda: plots.limits.thresholds(signals),
                "The strengths at which half of all experiments reach 3σ and 5σ locally.",
            ),
        ]
        yield Section("Limits and sensitivity", plots=overview, tables=tables)
    elif signals:
        yield Section("The limit", tables=tables)
    for number, signal in enumerate(signals, 1):
        yield _signal_section(signal, gallery, f"-{number}" if len(signals) > 1 else "")


def _signal_section(signal: SignalLimits, gallery: Gallery, suffix: str) -> Section:
    figures = [
        gallery.add(
            f"cls{suffix}", lambda: plots.limits.cls_band(signal), "Under the red line, 0.05, is excluded."
        ),
        gallery.add(
            f"response{suffix}",
            lambda: plots.limits.response(signal),
            "What each strength adds to the count.",
        ),
    ]
    if signal.thresholds:
        caption = "The window's significance in each trial."
        figures.append(
            gallery.add(f"significance{suffix}", lambda: plots.limits.significance(signal), caption)
        )
    text = [*_findings(signal, gallery.labels), _choice(signal)] if suffix else [_choice(signal)]
    text.append("Each strength has a pyhf workspace in the run folder, under workspaces/, for μ = 1 alone.")
    tables = [_strength_table(signal), *([_systematic_table(signal)] if signal.systematics else [])]
    title = f"Signal {signal.name}" if suffix else "The trials"
    return Section(title, " ".join(filter(None, text)), figures, tables, folded=bool(suffix))


def _headline(result: LimitsResult) -> str:
    signals = result.all_signals
    if not any(signal.expected for signal in signals):
        return "No limit: too few trials finished"
    if len(signals) > 1:
        kind = "95% CL limits" if any(signal.observed for signal in signals) else "Expected 95% CL limits"
        return f"{kind} and sensitivity for {len(signals)} signals"
    if result.observed is None:
        if result.input != "data":
            return f"Expected limit from simulation: {_limit(result, result.expected[2])}"
        return f"No observed limit: {_why_unobserved(result)}"
    if result.observed.position == "above":
        return f"No limit up to {_amount(result, result.strengths[-1].events)}, the highest strength tested"
    bound = result.observed.events or result.strengths[0].events
    return f"{'σ×B' if result.fb_per_event else 'Signal'} below {_amount(result, bound)} at 95% CL"


def _why_unobserved(signal: SignalLimits) -> str:
    if signal.blinded:
        return "the window is blinded"
    return "the window claims nothing" if signal.data else "the input was not searched"


def _settled(signal: SignalLimits) -> bool:
    """Whether it has the number that the run was for."""
    deciding = signal.observed if signal.data else signal.expected and signal.expected[2]
    return bool(deciding and deciding.position == "within")


def _brief(signal: SignalLimits) -> str:
    if not signal.expected:
        return "no limit, since too few trials finished."
    expected = f"expected {_limit(signal, signal.expected[2], error=True)}"
    if signal.observed is None:
        return f"{expected}; {_why_unobserved(signal)}."
    return f"observed {_limit(signal, signal.observed, error=True)}, {expected}."


def _findings(signal: SignalLimits, labels: Labels) -> list[str]:
    findings = []
    if signal.expected:
        lowest, low, _, high, highest = (_limit(signal, limit) for limit in signal.expected)
        findings.append(
            f"The expected limit is {_limit(signal, signal.expected[2], error=True)}; ±1σ: from {low} to "
            f"{high}; ±2σ: from {lowest} to {highest}."
        )
    if signal.observed and signal.observed.events:
        findings.append(f"The observed limit is {_cell(signal.observed, 1)} signal events in the data.")
    if signal.inclusive and (plain := signal.inclusive.expected[2].events):
        findings.append(f"A plain bump hunt without any cut would expect {_amount(signal, plain)}.")
    where = f"{labels.range(signal.low, signal.high)} after the cut at ε = {percent(signal.efficiency)}"
    if signal.data and signal.observed:
        cut = signal.data.cuts[0]
        findings.append(
            f"In {where}, {count(cut.observed)} events are observed and "
            f"{measured(cut.expected, cut.expected_error)} expected. "
            f"The search of that window gives a local z of {fixed(signal.data.z)}."
        )
    else:
        findings.append(f"The count is that of {where}.")
    return findings


def _warnings(signal: SignalLimits, options: dict[str, object]) -> Iterator[str]:
    if signal.pooled_files:
        yield (
            f"{signal.pooled_files} signal files were pooled into this one signal. To test each by itself, "
            "give each a name of its own: --signal NAME=FILE."
        )
    yield from signal.data.problems if signal.data else ()
    deciding = [limit for limit in (signal.observed, *signal.expected[2:3]) if limit]
    positions = {limit.position for limit in deciding}
    if "above" in positions:
        advice = (
            "Add higher --strengths."
            if options["strengths"]
            else "They end at half the signal sample, or with max_trials."
        )
        yield f"A limit lies above the strengths tested, and is not extrapolated. {advice}"
    if "below" in positions:
        yield "A limit lies below the strengths tested, and is not extrapolated. Add lower --strengths."
    if (
        error := max(((item.error or 0) / (item.events or 1) for item in deciding), default=0)
    ) > _LARGE_ERROR:
        advice = "Raise --draws." if options["strengths"] else "Raise limits.max_trials."
        yield f"A limit has a Monte Carlo error of {error:.0%}, and is weaker for it. {advice}"
    if signal.inclusive and signal.expected:
        plain, own = signal.inclusive.expected[2].events, signal.expected[2]
        if plain and plain < (own.events or (own.position == "above") * signal.strengths[-1].events):
            yield "The plain bump hunt expects a better limit: the classifier learns this signal too late."


def _choice(signal: SignalLimits) -> str:
    if len(signal.expected_by_cut) < 2:
        return ""
    limits = ", ".join(
        f"{_limit(signal, limit)} at {percent(cut)}" for cut, limit in signal.expected_by_cut.items()
    )
    trials = plural(sum(len(item.excesses) for item in signal.strengths), "trial")
    return f"The cut was chosen by its expected limit. Without systematics, {trials} give {limits}."


def _amount(signal: SignalLimits, events: float, error: float | None = None) -> str:
    scale = signal.fb_per_event
    if error:
        return (
            f"{measured(events * scale, error * scale)} fb" if scale else f"{measured(events, error)} events"
        )
    return f"{count(events * scale)} fb" if scale else f"{count(events)} events"


def _limit(signal: SignalLimits, limit: Limit, *, error: bool = False) -> str:
    if limit.events is not None:
        return _amount(signal, limit.events, limit.error if error else None)
    edge = (signal.curve or signal.strengths)[-1 if limit.position == "above" else 0]
    return f"{limit.position} {_amount(signal, edge.events)}"


def _cell(limit: Limit | None, scale: float, *, error: bool = True) -> str:
    """A number for a table, in units of ``1 / scale`` events."""
    if limit is None or limit.events is None:
        return {"above": "not reached", "below": "below range"}[limit.position] if limit else MISSING
    if error and limit.error:
        return measured(limit.events * scale, limit.error * scale)
    return count(limit.events * scale)


def _threshold_table(signals: Sequence[SignalLimits]) -> Table:
    signals = [signal for signal in signals if signal.thresholds]
    units = ["events", "σ×B [fb]"] if signals[0].fb_per_event else ["events"]
    rows = []
    for signal in signals:
        scales = [1, signal.fb_per_event] if signal.fb_per_event else [1]
        for name, test, kind in ((signal.name, "search", "search"), ("", "no cut", "inclusive")):
            cells = [_cell(getattr(item, kind), scale) for item in signal.thresholds for scale in scales]
            rows.append(Row([name, test, *cells]))
    headers = [
        "Signal",
        "Test",
        *(f"{item.z:g}σ: {unit}" for item in signals[0].thresholds for unit in units),
    ]
    caption = (
        "The signal at which half of all experiments reach a local 3σ and 5σ, in this search and in a plain "
        "bump hunt with no cut. Systematics are not included."
    )
    return Table(headers, rows, caption, labels=2)


def _limit_table(signals: Sequence[SignalLimits], labels: Labels) -> Table:
    rows = []
    for signal in signals:
        scale = signal.fb_per_event or 1
        search = signal.name, labels.range(signal.low, signal.high), f"ε = {percent(signal.efficiency)}"
        for names, limits in ((search, signal), (("", "", "none"), signal.inclusive)):
            if limits:
                lowest, low, _, high, highest = (_cell(item, scale, error=False) for item in limits.expected)
                middle = _cell(limits.observed, scale), _cell(limits.expected[2], scale)
                rows.append(Row([*names, *middle, f"{low} – {high}", f"{lowest} – {highest}"]))
    caption = f"95% CL upper limits on {'σ×B, in fb' if signals[0].fb_per_event else 'the signal events'}."
    return Table(["Signal", "Window", "Cut", "Observed", "Expected", "±1σ", "±2σ"], rows, caption, labels=3)


def _systematic_table(signal: SignalLimits) -> Table:
    rows = [
        Row(
            [
                item.name,
                f"{item.up - 1:+.1%}",
                f"{item.down - 1:+.1%}",
                f"{item.error:.1%}" if item.error else "",
            ]
        )
        for item in signal.systematics
    ]
    caption = (
        "Each systematic as a change of the yield. For a varied sample, the change with the same effect."
    )
    return Table(["Source", "Up", "Down", "Monte Carlo error"], rows, caption)


def _strength_table(signal: SignalLimits) -> Table:
    scale = signal.fb_per_event
    rows = [
        Row(
            [
                f"{strength.events:,}",
                *([count(strength.events * scale)] if scale else []),
                f"{len(strength.excesses)}",
                measured(strength.excess, strength.deviation),
                f"{strength.cls_expected[2]:.2g}",
                MISSING if strength.cls_observed is None else f"{strength.cls_observed:.2g}",
            ]
        )
        for strength in signal.strengths
    ]
    headers = [
        "Signal events",
        *(["σ×B [fb]"] if scale else []),
        "Trials",
        "Excess",
        "Expected CLs",
        "Observed CLs",
    ]
    return Table(headers, rows, "A strength is excluded where CLs is under 0.05.", labels=0)
