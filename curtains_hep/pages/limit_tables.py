"""The numbers of ``limits``, for export and for DataFrames."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from curtains_hep.pages.data import Column, DataTable
from curtains_hep.pages.labels import Labels
from curtains_hep.results.limits import InclusiveLimits, Limit, LimitsResult, SignalLimits

__all__ = ["tables"]


def tables(result: LimitsResult) -> Iterator[DataTable]:
    """The limits, the sensitivity, CLs against the strength, and the systematics."""
    if not (signals := [signal for signal in result.all_signals if signal.expected]):
        return
    unit = Labels.of(result.config).unit
    keys = [_names(signals)]
    if all(signal.mass is not None for signal in signals):
        keys.append(Column("mass", "Mass", [signal.mass for signal in signals], unit))

    selection = [
        Column("window_low", "Window from", [signal.low for signal in signals], unit),
        Column("window_high", "Window to", [signal.high for signal in signals], unit),
        Column("efficiency", "Cut", [signal.efficiency for signal in signals]),
    ]
    limits = [
        *_limits("", "", signals, signals),
        *_limits("inclusive_", " with no cut", signals, [signal.inclusive for signal in signals]),
    ]
    description = "95% CLs upper limits. Errors are the trials' Monte Carlo errors."
    yield DataTable("limits", description, keys, [*limits, *selection])
    if signals[0].thresholds:
        description = (
            "The signal at which half of all experiments reach a local significance, in the search and in a "
            "plain bump hunt with no cut. Errors are the trials' Monte Carlo errors."
        )
        yield DataTable("sensitivity", description, keys, list(_thresholds(signals)))
    yield _cls(signals)
    if any(signal.systematics for signal in signals):
        yield _systematics(signals)


def _names(signals: Sequence[SignalLimits]) -> Column:
    return Column("signal", "Signal", [signal.name for signal in signals])


def _limits(
    prefix: str,
    suffix: str,
    signals: Sequence[SignalLimits],
    sets: Sequence[SignalLimits | InclusiveLimits | None],
) -> Iterator[Column]:
    yield from _amounts(
        f"{prefix}observed",
        f"Observed limit{suffix}",
        signals,
        [[item.observed if item else None for item in sets]],
    )
    expected = [[item.expected[place] if item else None for item in sets] for place in (2, 1, 3, 0, 4)]
    yield from _amounts(f"{prefix}expected", f"Expected limit{suffix}", signals, expected)


def _thresholds(signals: Sequence[SignalLimits]) -> Iterator[Column]:
    for level in zip(*(signal.thresholds for signal in signals), strict=True):
        name, title = f"{level[0].z:g}sigma", f"For {level[0].z:g}σ"
        yield from _amounts(f"search_{name}", title, signals, [[item.search for item in level]])
        plain = [[item.inclusive for item in level]]
        yield from _amounts(f"inclusive_{name}", f"{title} with no cut", signals, plain)


def _amounts(
    name: str, title: str, signals: Sequence[SignalLimits], limits: Sequence[Sequence[Limit | None]]
) -> Iterator[Column]:
    """One quantity in events and, if that is known, in fb. ``limits`` holds it, and then any band edges."""
    for unit in ("events", "fb") if signals[0].fb_per_event else ("events",):
        scales = [(unit == "fb" and signal.fb_per_event) or 1.0 for signal in signals]
        values, *edges = (_scaled([item.events if item else None for item in row], scales) for row in limits)
        errors = _scaled([item.error if item else None for item in limits[0]], scales)
        bands = {
            f"{sigma}sigma": list(zip(low, high, strict=True))
            for sigma, (low, high) in enumerate(zip(edges[::2], edges[1::2], strict=True), 1)
        }
        yield Column(f"{name}_{unit}", title, values, unit, errors if any(errors) else None, bands)


def _scaled(values: Sequence[float | None], scales: Sequence[float]) -> list[float | None]:
    return [None if value is None else value * scale for value, scale in zip(values, scales, strict=True)]


def _cls(signals: Sequence[SignalLimits]) -> DataTable:
    owners = [signal for signal in signals for _ in signal.strengths]
    points = [strength for signal in signals for strength in signal.strengths]
    bands = {
        f"{sigma}sigma": [(item.cls_expected[2 - sigma], item.cls_expected[2 + sigma]) for item in points]
        for sigma in (1, 2)
    }
    values = [
        Column("cls_observed", "Observed CLs", [item.cls_observed for item in points]),
        Column("cls_expected", "Expected CLs", [item.cls_expected[2] for item in points], bands=bands),
        Column("excess", "Mean excess", [item.excess for item in points], "events"),
        Column("deviation", "Its standard deviation", [item.deviation for item in points], "events"),
        Column("trials", "Trials", [len(item.excesses) for item in points]),
    ]
    keys = [_names(owners), Column("events", "Signal events", [item.events for item in points])]
    return DataTable("cls", "CLs at each strength that was tried.", keys, values)


def _systematics(signals: Sequence[SignalLimits]) -> DataTable:
    owners = [signal for signal in signals for _ in signal.systematics]
    items = [item for signal in signals for item in signal.systematics]
    errors = [item.error for item in items]
    values = [
        Column(
            side,
            side.title(),
            [getattr(item, side) for item in items],
            errors=errors if any(errors) else None,
        )
        for side in ("up", "down")
    ]
    description = "The factor on the signal's yield when each source of uncertainty goes up and down."
    keys = [_names(owners), Column("source", "Source", [item.name for item in items])]
    return DataTable("systematics", description, keys, values)
