"""A scan's outcome in words."""

from __future__ import annotations

from collections import Counter

from curtains_hep.pages.caveats import blinding, injection
from curtains_hep.pages.content import (
    Summary,
    Tone,
    count,
    fixed,
    listed,
    measured,
    percent,
    plural,
    position,
    region,
    with_error,
)
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.preparation import describe_preparation
from curtains_hep.pages.windows import (
    MOST_ROWS,
    failed_checks,
    is_first_release,
    leading_window,
    runs_of,
    validation_state,
    window_table,
)
from curtains_hep.results.scan import EVIDENCE, Resonance, ScanResult, WindowResult, joined

__all__ = ["POISSON_NOTE", "mass_of", "selection_of", "summarise"]

POISSON_NOTE = (
    "z_poisson is the paper's formula, (observed − expected)/√expected. "
    "It is not calibrated: do not quote it."
)

_MOST_LISTED = 5
_ASSUMPTION = (
    "A significance assumes that the background has no peak of its own as narrow as a window. "
    "'curtains-hep calibrate' tests your configuration."
)
_FIRST_RELEASE = (
    "Release 0.1.0 made these numbers, and they are shown as it judged them. It can claim false excesses on "
    "real data, and its z is validated up to 3σ and extrapolated beyond. Repeat the scan with --redo "
    "before you quote it."
)


def summarise(result: ScanResult) -> Summary:
    """The verdict that opens a scan's page and ends its command."""
    labels = Labels.of(result.config)
    headline, tone = _headline(result, labels)
    findings = [_describe(excess, labels) for excess in result.excesses]
    if not result.excesses:
        findings += _largest(result, labels)
    findings += _coverage(result, labels) + _validation(result, labels)
    warnings = [
        *([_FIRST_RELEASE] if is_first_release(result) else []),
        *injection(result),
        *blinding(result),
        *_truth(result),
        *_unvalidated(result, labels),
        *(_rejection(excess, labels) for excess in result.rejected),
        *_silent(result, labels),
    ]
    notes = [*describe_preparation(result), _ASSUMPTION]
    return Summary(headline, tone, findings, warnings, notes, window_table(result, MOST_ROWS))


def mass_of(excess: Resonance, labels: Labels) -> str:
    """An excess's fitted mass, with its unit."""
    return labels.with_unit(position(excess.mass, excess.mass_error))


def selection_of(efficiency: float | None) -> str:
    """The name of the cut with this efficiency."""
    return "No cut" if efficiency is None else f"ε = {percent(efficiency)}"


def _headline(result: ScanResult, labels: Labels) -> tuple[str, Tone]:
    excesses, overall, leading = result.excesses, result.global_, leading_window(result)
    if len(excesses) == 1:
        return f"An excess at {mass_of(excesses[0], labels)}: {excesses[0].z:.1f}σ global", "notable"
    if excesses:
        masses = [
            position(item.mass, item.mass_error) for item in sorted(excesses, key=lambda item: item.mass)
        ]
        where = f", at {labels.with_unit(listed(masses))}" if len(masses) <= _MOST_LISTED else ""
        return f"{len(excesses)} excesses{where}: up to {excesses[0].z:.1f}σ global", "notable"
    if result.rejected:
        return "No significant excess that passes the checks", "warning"
    valid = sum(window.valid for window in result.windows)
    if leading is None or overall.z is None or not valid:
        return "No result: this scan claims nothing", "warning"
    if overall.z >= EVIDENCE:
        return f"An excess at {labels.range(leading.low, leading.high)}: {overall.z:.1f}σ global", "notable"
    scope = f" in {valid} of {len(result.windows)} windows" if valid < len(result.windows) else ""
    return f"No significant excess{scope}", "plain"


def _describe(excess: Resonance, labels: Labels) -> str:
    mass, width = (
        labels.with_unit(with_error(*pair))
        for pair in ((excess.mass, excess.mass_error), (excess.width, excess.width_error))
    )
    cut = (
        "without any cut"
        if excess.efficiency is None
        else f"after the cut at {selection_of(excess.efficiency)}"
    )
    events = with_error(excess.events, excess.events_error)
    sentences = [
        f"At {mass}: {excess.z:.1f}σ global, and {excess.local_z:.1f}σ local in the window "
        f"{labels.range(excess.low, excess.high)}.",
        f"The peak has a σ of {width}, and holds {events} events {cut}.",
        f"It is carried by {listed(excess.features)}." if excess.features else "",
        f"Its events: {excess.description.rstrip('.')}." if excess.description and excess.efficiency else "",
        "" if excess.mass_error else "Its peak could not be fitted, so these are first estimates.",
    ]
    return " ".join(filter(None, sentences))


def _rejection(excess: Resonance, labels: Labels) -> str:
    return (
        f"The excess in {labels.range(excess.low, excess.high)} ({excess.local_z:.1f}σ local) claims "
        f"nothing, because it fails a check. {failed_checks(excess)}"
    )


def _largest(result: ScanResult, labels: Labels) -> list[str]:
    overall, leading = result.global_, leading_window(result)
    if leading is None or overall.z is None:
        return ["No valid window gives a significance."]
    where = labels.range(leading.low, leading.high)
    if is_first_release(result):
        where += f" after the cut at {selection_of(overall.efficiency)}"
    elif overall.local_z == leading.inclusive_z:
        where += " without any cut"
    p = f"p = {overall.p:.2g}" if overall.p and overall.p > 1e-300 else "p < 1e-300"
    others = " outside the rejected excesses" if result.rejected and overall.z < EVIDENCE else ""
    largest = (
        f"The largest local significance{others} is {fixed(overall.local_z)}σ, at {where}. Counting "
        f"{plural(overall.trials, 'trial')}, the global significance is {fixed(overall.z)}σ ({p})."
    )
    claimed = overall.z >= EVIDENCE and not result.rejected
    return [largest, *_counted_excess(leading)] if claimed else [largest]


def _counted_excess(window: WindowResult) -> list[str]:
    """What is known of an excess that has no fitted peak."""
    if (excess := window.excess) is None:
        return []
    cut = next(cut for cut in window.cuts if cut.efficiency == excess.efficiency)
    size = (
        f"The cut at {selection_of(cut.efficiency)} keeps {count(cut.observed)} events where "
        f"{measured(cut.expected, cut.expected_error)} are expected, an excess of "
        f"{measured(excess.events, excess.events_error)}."
    )
    return [size, f"The selected events: {excess.description}."]


def _coverage(result: ScanResult, labels: Labels) -> list[str]:
    ranges = result.covered or joined([window for window in result.windows if window.valid])
    if not ranges:
        return []
    where = labels.with_unit(listed(region(*edges) for edges in ranges))
    hunted = any(not window.valid and window.inclusive_z is not None for window in result.windows)
    beyond = "Elsewhere, at most the plain bump hunt ran" if hunted else "It says nothing of other values"
    return [f"The search covers {where} in {labels.variable}. {beyond}."]


def _validation(result: ScanResult, labels: Labels) -> list[str]:
    if not result.validation:
        return []
    verdicts = Counter(map(validation_state, result.validation))
    failing = joined([window for window in result.validation if validation_state(window) == "fails"])
    named = [region(*edges) for edges in failing] if len(failing) <= _MOST_LISTED else []
    where = f" (at {labels.with_unit(listed(named))})" if named else ""
    untested = f", and {verdicts['not tested']} could not be tested" if verdicts["not tested"] else ""
    return [
        f"Validation region: {verdicts['passes']} of {plural(len(result.validation), 'window')} passed, "
        f"{verdicts['fails']} failed{where}{untested}."
    ]


def _unvalidated(result: ScanResult, labels: Labels) -> list[str]:
    failing = {window.low for window in result.validation if validation_state(window) == "fails"}
    return [
        f"The excess at {mass_of(excess, labels)} lies in a window that fails in the validation region. "
        "Do not quote it until you know why."
        for excess in result.excesses
        if excess.low in failing
    ]


def _truth(result: ScanResult) -> list[str]:
    # The first release stored no needs, and had one such classifier.
    named = is_first_release(result) and result.config.get("classifier") == "supervised"
    if named or "truth" in result.classifier_needs:
        return ["The classifier was trained on truth labels, so this is an upper bound and no search."]
    return []


def _silent(result: ScanResult, labels: Labels) -> list[str]:
    """The windows that claim nothing. Of very many, those in trouble come before the merely thin."""
    order = ["failed", "not valid", "blinded", "skipped"]
    runs = [(state, run) for state, run in runs_of(result.windows) if state != "valid"]
    runs.sort(key=lambda item: order.index(item[0]))
    sentences = []
    for state, run in runs[:_MOST_LISTED]:
        where, several = labels.range(run[0].low, run[-1].high), len(run) > 1
        verb = "failed" if state == "failed" else f"{'are' if several else 'is'} {state}"
        subject = f"{len(run)} windows at {where}" if several else where
        reasons = "" if state == "blinded" and several else " ".join(run[0].problems)
        reasons = f"The first: {reasons}" if several and reasons else reasons
        if any(excess.low == window.low for excess in result.excesses for window in run):
            reasons += " The excess there is the plain bump hunt's, which needs no template."
        sentences.append(f"{subject} {verb} and claim{'' if several else 's'} nothing. {reasons}".strip())
    if others := sum(len(run) for _, run in runs[_MOST_LISTED:]):
        sentences.append(f"Nothing is claimed in {plural(others, 'more window')}; the page says why.")
    return sentences
