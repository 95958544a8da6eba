"""A scan's numbers, for DataFrames and exports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from curtains_hep.pages.caveats import hidden_masses
from curtains_hep.pages.data import Bins, Column, DataTable
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.verdict import mass_of, selection_of
from curtains_hep.pages.windows import local_z, state, validation_state
from curtains_hep.results.scan import Resonance, ScanResult, Spectrum, WindowResult
from curtains_hep.windows import Band

__all__ = ["tables"]


def tables(result: ScanResult) -> Iterator[DataTable]:
    """Every table of a scan. None holds a count of blinded events."""
    labels = Labels.of(result.config)
    yield _excesses(
        "excesses", "Each excess of at least 3σ global that passed its checks.", result.excesses, labels
    )
    for number, excess in enumerate(result.excesses, 1):
        if excess.spectrum:
            yield _spectrum(f"excess-{number}", excess, excess.spectrum, result)
    description = "The local significances of each window. Only a valid one has a z."
    yield _windows("windows", description, result, result.windows, [state(item) for item in result.windows])
    if result.validation:
        verdicts = [validation_state(window) for window in result.validation]
        yield _windows(
            "validation", "The windows of the validation region.", result, result.validation, verdicts
        )
    yield _cuts(result, labels)
    yield _excesses("rejected", "Excesses that failed a check. They claim nothing.", result.rejected, labels)

    checks = [(excess, check) for excess in (*result.excesses, *result.rejected) for check in excess.checks]
    titles = {"passed": "Passed", "answer": "Answer"}
    yield _within_windows(
        "checks", "The questions put to each excess.", checks, ("question", "Question"), titles, labels
    )
    treatments = [(window, item) for window in result.windows for item in window.preparation]
    titles = {"tied": "Tied", "drift": "Drift", "follows_mass": "Ranked at like mass", "blur": "Noise"}
    description = "What was done to each feature in each window. Drift and noise are in standard deviations."
    yield _within_windows("features", description, treatments, ("name", "Feature"), titles, labels)


def _excesses(name: str, description: str, excesses: Sequence[Resonance], labels: Labels) -> DataTable:
    return DataTable(
        name,
        f"{description} The width is that of a Gaussian, and includes the resolution.",
        [_bins(excesses, labels)],
        [
            _column(excesses, "mass", "Position", labels.unit, "mass_error"),
            _column(excesses, "width", "Width", labels.unit, "width_error"),
            _column(excesses, "events", "Events", errors="events_error"),
            _column(excesses, "local_z", "Local z"),
            _column(excesses, "z", "Global z"),
            _column(excesses, "efficiency", "Cut"),
            Column("features", "Carried by", [", ".join(excess.features) for excess in excesses]),
        ],
    )


def _spectrum(name: str, excess: Resonance, spectrum: Spectrum, result: ScanResult) -> DataTable:
    labels, hidden, bins = Labels.of(result.config), hidden_masses(result), list(pairwise(spectrum.edges))
    rows = [index for index, edges in enumerate(bins) if not hidden.overlaps(Band(*edges))]
    observed, errors, background, peak = (
        [getattr(spectrum, field)[row] for row in rows]
        for field in ("observed", "errors", "background", "peak")
    )
    return DataTable(
        name,
        f"Events per bin around the excess at {mass_of(excess, labels)}, with the background and the peak. "
        f"Selection: {selection_of(excess.efficiency)}.",
        [Bins(labels.variable, [bins[row] for row in rows], labels.unit)],
        [
            Column("observed", "Data", observed, errors=errors),
            Column("background", "Background", background),
            Column("peak", "Peak", peak),
        ],
    )


def _windows(
    name: str, description: str, result: ScanResult, windows: Sequence[WindowResult], states: Sequence[str]
) -> DataTable:
    return DataTable(
        name,
        description,
        [_bins(windows, Labels.of(result.config))],
        [
            Column("state", "State", states),
            Column(
                "events", "Events", [None if item.status == "blinded" else item.events for item in windows]
            ),
            _column(windows, "closure_auc", "Closure AUC"),
            Column("z", "Local z", [local_z(result, window) for window in windows]),
            _column(windows, "inclusive_z", "Inclusive z"),
        ],
    )


def _cuts(result: ScanResult, labels: Labels) -> DataTable:
    windows = [window for window in result.windows for _ in window.cuts]
    cuts = [cut for window in result.windows for cut in window.cuts]
    return DataTable(
        "cuts",
        "The events of each window after each cut, which keeps that fraction of the background.",
        [_bins(windows, labels), _column(cuts, "efficiency", "Cut")],
        [
            _column(cuts, "observed", "Observed"),
            _column(cuts, "expected", "Expected", errors="expected_error"),
            _column(cuts, "z", "Local z"),
        ],
    )


def _within_windows(
    name: str,
    description: str,
    pairs: Sequence[tuple[Any, Any]],
    key: tuple[str, str],
    titles: dict[str, str],
    labels: Labels,
) -> DataTable:
    """A table of records that each belong to a window, from ``(window, record)`` pairs."""
    records = [record for _, record in pairs]
    keys: list[Bins | Column] = [_bins([window for window, _ in pairs], labels), _column(records, *key)]
    return DataTable(name, description, keys, [_column(records, *item) for item in titles.items()])


def _bins(records: Sequence[WindowResult | Resonance], labels: Labels) -> Bins:
    return Bins(
        f"Window in {labels.variable}", [(record.low, record.high) for record in records], labels.unit
    )


def _column(records: Sequence[Any], name: str, title: str, unit: str = "", errors: str = "") -> Column:
    """One field of the records, and optionally the field that is its error."""
    spreads = [getattr(record, errors) for record in records] if errors else None
    return Column(name, title, [getattr(record, name) for record in records], unit, spreads)
