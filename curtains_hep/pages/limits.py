"""The summary and page of ``limits``."""

from __future__ import annotations

from collections.abc import Iterator

from curtains_hep.pages.canvas import Gallery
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
    region,
)
from curtains_hep.pages.plots import studies
from curtains_hep.results.limits import Limit, LimitsResult
from curtains_hep.results.scan import CutResult
from curtains_hep.runs.folder import RunFolder
from curtains_hep.stats.limits import ALPHA

__all__ = ["sections", "summarise"]

_ADVICE = {"above": "Add higher", "below": "For a tighter limit, add lower"}


def summarise(result: LimitsResult) -> Summary:
    findings, warnings = [], injection(result) + study_caveats(result)
    tone: Tone = "plain" if result.observed and result.observed.position == "within" else "warning"
    if not result.expected:
        headline = "No limit: too few pseudo-experiments finished"
    elif result.observed is None:
        headline = "No observed limit: the window " + ("is blinded" if result.blinded else "claims nothing")
    elif result.observed.position == "above":
        headline = (
            f"No limit up to {_amount(result, result.strengths[-1].events)}, the highest strength tested"
        )
    else:
        bound = result.observed.events or result.strengths[0].events
        headline = f"{'σ×B' if result.fb_per_event else 'Signal'} below {_amount(result, bound)} at 95% CL"
    if result.expected:
        lowest, low, median, high, highest = (_limit(result, limit) for limit in result.expected)
        findings.append(
            f"The expected limit is {median}; ±1σ: from {low} to {high}; ±2σ: from {lowest} to {highest}."
        )
    if result.fb_per_event and result.observed and result.observed.events:
        findings.append(
            f"The observed limit is {fixed(result.observed.events, 0)} signal events in the data."
        )
    counted = f"{region(result.low, result.high)} GeV after the cut at ε = {percent(result.efficiency)}"
    if cut := _counted(result):
        findings.append(
            f"In {counted}, {count(cut.observed)} events are observed and "
            f"{measured(cut.expected, cut.expected_error)} expected: a local z of {fixed(cut.z)}."
        )
    else:
        findings.append(f"The count is that of {counted}.")
    warnings += result.data.problems if result.data else ()
    deciding = [result.observed, *result.expected[2:3]]
    warnings += [
        f"A limit lies {position} the strengths tested, and is not extrapolated. {advice} --strengths."
        for position, advice in _ADVICE.items()
        if any(limit and limit.position == position for limit in deciding)
    ]
    excluded = [strength.cls_expected[2] < ALPHA for strength in result.strengths]
    if excluded != sorted(excluded):
        warnings.append(
            "The excess varies so much at a high strength that the expected CLs rises again, which weakens "
            "the limit. More --draws or a looser --cut may steady it."
        )
    notes = [
        "A strength is the mean number of the signal sample's events in the data, at any mass. The "
        "template and classifier are retrained at each, on pseudo-data from which any resonance of your own "
        "data is removed."
    ]
    return Summary(headline, tone, findings, warnings, notes, _table(result))


def sections(result: LimitsResult, folder: RunFolder, gallery: Gallery) -> Iterator[Section]:
    if result.strengths:
        cut = _counted(result)
        plots = [
            gallery.add(
                "cls",
                studies.cls_band(result.strengths, result.fb_per_event),
                "Under the red line, 0.05, is excluded.",
            ),
            gallery.add(
                "response",
                studies.response(result.strengths, cut.observed - cut.expected if cut else None),
                "What each strength adds to the count, after the side-bands have taken their share.",
            ),
        ]
        yield Section("The limit", plots=plots)
        text = (
            "Each strength's pyhf workspace is in the run folder, under workspaces/. It holds at μ = 1 alone."
        )
        yield Section("Strengths", text, tables=[_table(result)])


def _counted(result: LimitsResult) -> CutResult | None:
    return result.data.cuts[0] if result.data and result.observed else None


def _amount(result: LimitsResult, events: float) -> str:
    return f"{events * result.fb_per_event:.3g} fb" if result.fb_per_event else f"{fixed(events, 0)} events"


def _limit(result: LimitsResult, limit: Limit) -> str:
    if limit.events is not None:
        return _amount(result, limit.events)
    edge = result.strengths[0 if limit.position == "below" else -1]
    return f"{limit.position} {_amount(result, edge.events)}"


def _table(result: LimitsResult) -> Table:
    scale = result.fb_per_event
    rows = [
        Row(
            [
                f"{strength.events:,}",
                *([f"{strength.events * scale:.3g}"] if scale else []),
                measured(strength.excess, strength.deviation),
                f"{strength.cls_expected[2]:.2g}",
                MISSING if strength.cls_observed is None else f"{strength.cls_observed:.2g}",
            ]
        )
        for strength in result.strengths
    ]
    headers = ["Signal events", *(["σ×B [fb]"] if scale else []), "Excess", "Expected CLs", "Observed CLs"]
    return Table(headers, rows, "A strength is excluded where CLs is under 0.05.", labels=0)
