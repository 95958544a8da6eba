"""A scan's outcome in words, and its table."""

from __future__ import annotations

from curtains_hep.pages.caveats import blinding, injection
from curtains_hep.pages.content import (
    MISSING,
    Row,
    Summary,
    Table,
    Tone,
    count,
    fixed,
    measured,
    percent,
    plural,
    region,
)
from curtains_hep.results.scan import ScanResult, WindowResult

__all__ = ["POISSON_NOTE", "efficiencies", "leading_window", "silence", "summarise"]

POISSON_NOTE = (
    "z_poisson is the paper's formula, (observed − expected)/√expected. "
    "It is not calibrated: do not quote it."
)

_EVIDENCE = 3.0
_MOST_LISTED = 5


def summarise(result: ScanResult) -> Summary:
    overall, leading = result.global_, leading_window(result)
    silent = [window for window in result.windows if not window.valid]
    tone: Tone
    if leading is None or overall.z is None:
        headline, tone = "No result: this scan claims nothing", "warning"
        findings = ["No valid window has a cut that leaves enough events for a significance."]
    else:
        where = f"{region(leading.low, leading.high)} GeV"
        if overall.z >= _EVIDENCE:
            headline, tone = f"An excess at {where}: {overall.z:.1f}σ global", "notable"
        else:
            scope = f" in {len(result.windows) - len(silent)} of {len(result.windows)} windows"
            headline, tone = f"No significant excess{scope if silent else ''}", "plain"
        findings = [
            f"The largest local significance is {fixed(overall.local_z)}σ, at {where} after the cut at "
            f"ε = {percent(overall.efficiency or 0)}. Counting {plural(overall.trials, 'trial')} over "
            f"windows and cuts, the global significance is {fixed(overall.z)}σ ({_p_value(overall.p or 0)})."
        ]
        if tone == "notable":
            findings += _describe_excess(leading)
    notes = [
        "With the default models, z is validated by pseudo-experiments up to 3σ, and extrapolated beyond. "
        "'curtains-hep calibrate' tests any other configuration."
    ]
    return Summary(headline, tone, findings, _warnings(result, silent), notes, _table(result, leading))


def leading_window(result: ScanResult) -> WindowResult | None:
    """The window that the global significance names."""
    return next((window for window in result.windows if window.low == result.global_.low), None)


def efficiencies(result: ScanResult) -> list[float]:
    """The cuts that any window has, loosest first."""
    return sorted({cut.efficiency for window in result.windows for cut in window.cuts}, reverse=True)


def silence(window: WindowResult) -> str:
    """Why a window claims nothing, in a word or two."""
    return "not valid" if window.status == "analysed" else window.status


def _p_value(p: float) -> str:
    return f"p = {p:.2g}" if p > 1e-300 else "p < 1e-300"


def _describe_excess(window: WindowResult) -> list[str]:
    if (excess := window.excess) is None:
        return []
    cut = next(cut for cut in window.cuts if cut.efficiency == excess.efficiency)
    size = (
        f"That cut keeps {count(cut.observed)} events where {measured(cut.expected, cut.expected_error)} "
        f"are expected, an excess of {measured(excess.events, excess.events_error)}."
    )
    return [size, f"The selected events: {excess.description}."]


def _warnings(result: ScanResult, silent: list[WindowResult]) -> list[str]:
    warnings = injection(result) + blinding(result)
    if result.config.get("classifier") == "supervised":
        warnings.append(
            "The classifier was trained on truth labels, so this is an upper bound and no search."
        )
    for window in silent[:_MOST_LISTED]:
        state = "failed" if window.status == "failed" else f"is {silence(window)}"
        reasons = " ".join(window.problems)
        warnings.append(
            f"{region(window.low, window.high)} GeV {state} and claims nothing. {reasons}".strip()
        )
    if len(silent) > _MOST_LISTED:
        warnings.append(
            f"Nothing is claimed in {plural(len(silent) - _MOST_LISTED, 'more window')}; see the table."
        )
    return warnings


def _table(result: ScanResult, leading: WindowResult | None) -> Table:
    cuts = efficiencies(result)
    rows = []
    for window in result.windows:
        cells = [region(window.low, window.high), count(window.events), fixed(window.closure_auc, 3)]
        if window.valid:
            z = {cut.efficiency: cut.z for cut in window.cuts}
            rows.append(
                Row(cells + [fixed(z.get(cut)) for cut in cuts], "notable" if window is leading else "plain")
            )
        else:
            rows.append(Row(cells, "warning", f"{silence(window)}: claims nothing"))
    headers = ["SR [GeV]", "Events", "Closure", *([f"z at {percent(cut)}" for cut in cuts] or ["z"])]
    caption = (
        f"Local z after each cut; {MISSING} where it leaves too few events. A closure AUC of 0.5 is perfect."
    )
    return Table(headers, rows, caption)
