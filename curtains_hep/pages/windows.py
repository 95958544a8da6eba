"""What is said of a scan's windows: their states, and their table for a reader."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from math import ceil

from curtains_hep.pages.content import MISSING, Row, Table, Tone, count, fixed, percent, region
from curtains_hep.pages.labels import Labels
from curtains_hep.results.scan import Resonance, ScanResult, WindowResult

__all__ = [
    "MOST_ROWS",
    "efficiencies",
    "failed_checks",
    "highest",
    "is_first_release",
    "leading_window",
    "local_z",
    "runs_of",
    "state",
    "validation_state",
    "window_table",
]

MOST_ROWS = 20
"""With the verdict under them, these fill a terminal."""


def is_first_release(result: ScanResult) -> bool:
    """Whether release 0.1.0 made the result. It has a z for each cut, but none for the window."""
    return result.release == "0.1.0"


def leading_window(result: ScanResult) -> WindowResult | None:
    """The window that the global significance names."""
    return next((window for window in result.windows if window.low == result.global_.low), None)


def efficiencies(result: ScanResult) -> list[float]:
    """The cuts that any window has, loosest first."""
    return sorted({cut.efficiency for window in result.windows for cut in window.cuts}, reverse=True)


def local_z(result: ScanResult, window: WindowResult) -> float | None:
    """The significance of a window's search."""
    return window.best.z if is_first_release(result) and window.best else window.z


def state(window: WindowResult) -> str:
    """``valid``, or in a word or two why the window's search claims nothing."""
    if window.status == "analysed":
        return "valid" if window.valid else "not valid"
    return window.status


def validation_state(window: WindowResult) -> str:
    """The verdict on a window of the validation region."""
    return {"valid": "passes", "not valid": "fails"}.get(state(window), "not tested")


def failed_checks(record: WindowResult | Resonance) -> str:
    """Each question that an excess failed, with its answer."""
    return " ".join(f"{check.question} {check.answer}" for check in record.checks if not check.passed)


def runs_of(windows: Iterable[WindowResult]) -> list[tuple[str, list[WindowResult]]]:
    """Neighbouring windows that are in one state, with that state."""
    return [(name, list(run)) for name, run in groupby(windows, state)]


def window_table(result: ScanResult, most: int | None = None) -> Table:
    """A row for each window or, where that would be more than ``most``, for each group of neighbours."""
    size = ceil(len(result.windows) / most) if most else 1
    groups = [result.windows[start : start + size] for start in range(0, len(result.windows), size or 1)]
    cuts = efficiencies(result) if is_first_release(result) else None
    tests = ["z", "Inclusive z"] if cuts is None else [f"z at {percent(cut)}" for cut in cuts] or ["z"]
    title = Labels.of(result.config).header("Window" if size == 1 else "Range")
    headers = [title, "Events" if size == 1 else "Valid", "Closure", *tests]
    validation = {window.low: window for window in result.validation}
    rows = []
    for group in groups:
        judged = [validation[window.low] for window in group if window.low in validation]
        cells = _description(group, size) + ([_validation(judged)] if validation else [])
        # A test whose excess fails a check reports exactly 0.
        refuted = any(failed_checks(window) for window in group)
        values = ["rejected" if refuted and z == 0 else fixed(z) for z in _significances(group, cuts)]
        if not any(window.valid for window in group) and set(values) <= {MISSING}:
            states = Counter(map(state, group))
            rows.append(Row(cells, "warning", f"{', '.join(states)}: claims nothing"))
        else:
            values[0] = values[0] if any(window.valid for window in group) else state(group[0])
            rows.append(Row(cells + values, _tone(result, group)))
    if validation:
        headers.insert(3, "Validation")
    return Table(headers, rows, _caption(size, cuts is not None))


def _description(group: Sequence[WindowResult], size: int) -> list[str]:
    if size > 1:
        amount = f"{sum(window.valid for window in group)} of {len(group)}"
    else:
        amount = MISSING if group[0].status == "blinded" else count(group[0].events)
    closure = highest(window.closure_auc for window in group)
    return [region(group[0].low, group[-1].high), amount, fixed(closure, 3)]


def _significances(group: Sequence[WindowResult], cuts: Sequence[float] | None) -> list[float | None]:
    valid = [window for window in group if window.valid]
    if cuts is None:
        return [highest(window.z for window in valid), highest(window.inclusive_z for window in group)]
    tested = [cut for window in valid for cut in window.cuts]
    return [highest(cut.z for cut in tested if cut.efficiency == wanted) for wanted in cuts] or [None]


def _validation(judged: Sequence[WindowResult]) -> str:
    verdicts = Counter(map(validation_state, judged))
    if len(verdicts) > 1:
        return f"{verdicts['passes']} of {len(judged)} pass"
    return next(iter(verdicts), "not tested")


def _tone(result: ScanResult, group: Sequence[WindowResult]) -> Tone:
    marked: list[float | None] = [excess.low for excess in result.excesses] or [result.global_.low]
    if any(window.low in marked for window in group):
        return "notable"
    return "plain" if any(window.valid for window in group) else "warning"


def _caption(size: int, by_cut: bool) -> str:
    tests = (
        f"Local z after each cut; {MISSING} where it leaves too few events."
        if by_cut
        else "z is the search's local significance, and inclusive z that of a bump hunt without any cut."
    )
    grouped = (
        f"A row holds up to {size} neighbouring windows, with their highest values. " if size > 1 else ""
    )
    return f"{grouped}{tests} A closure AUC of 0.5 is perfect."


def highest(values: Iterable[float | None]) -> float | None:
    """The highest of the values that are not missing, if there is one."""
    return max((value for value in values if value is not None), default=None)
