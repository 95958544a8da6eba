"""The figures of ``limits``."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from curtains_hep.events import Array
from curtains_hep.pages.canvas import BLUE, GREY, RED, panels
from curtains_hep.pages.labels import literal
from curtains_hep.pages.plots.performance import draw_band, legend_above
from curtains_hep.results.limits import Limit, SignalLimits
from curtains_hep.stats.limits import ALPHA

__all__ = ["against_mass", "cls_band", "response", "significance", "thresholds"]

_EVENTS = "Signal events in the data"
_GREEN, _YELLOW = "#00cc00", "#ffcc00"
# Signals that are closer than this share of a window are different models of one mass.
_SAME_MASS = 1 / 3


def against_mass(signals: Sequence[SignalLimits], xlabel: str) -> Figure:
    """Each signal's limits with the usual bands, beside those of the plain bump hunt.

    Signals of distinct masses are joined. If some share a mass, each gets a box of its own, with its name.
    """
    signals = sorted(signals, key=lambda signal: signal.mass or 0)
    figure, (axes,) = panels(xlabel, "")
    masses = np.array([signal.mass for signal in signals], float)
    room = _SAME_MASS * min(signal.high - signal.low for signal in signals)
    joined = bool(np.diff(masses).min() > room)
    line = "-" if joined else ""
    if not joined:
        for index in range(1, len(masses)):
            masses[index] = max(masses[index], masses[index - 1] + 1.25 * room)

    def stretched(values: Array) -> tuple[Array, Array]:
        """The points of a line, or of one level stroke for each signal."""
        if joined:
            return masses, values
        return (masses[:, None] + room * np.array([-0.5, 0.5, np.nan])).ravel(), values.repeat(3, axis=-1)

    x, expected = stretched(np.array([_amounts(signal, signal.expected) for signal in signals]).T)
    observed = np.array([_amounts(signal, [signal.observed])[0] for signal in signals])
    if np.isfinite(observed).any():
        axes.plot(masses, observed, f"o{line}", color="black", markersize=3.5, label="Observed")
    _draw_expected(axes, x, expected)
    plain = np.array([_amounts(signal, _inclusive(signal)) for signal in signals]).T
    axes.plot(*stretched(plain[0]), "--", color=BLUE, linewidth=1.2, label="No cut, expected")
    if np.isfinite(plain[1]).any():
        axes.plot(masses, plain[1], f"s{line}", color=BLUE, markersize=3.5, label="No cut, observed")

    _log_scale(axes, axes.yaxis)
    axes.set_ylabel(f"95% CL limit on {'σ×B [fb]' if signals[0].fb_per_event else 'signal events'}")
    if not joined:
        low, high = axes.get_ylim()
        axes.set_ylim(low * (low / high) ** 0.6, high)
        at_foot = axes.get_xaxis_transform()
        for mass, signal in zip(masses, signals, strict=True):
            axes.text(
                mass, 0.03, literal(signal.name), rotation=90, ha="center", fontsize=7.5, transform=at_foot
            )
    legend_above(axes)
    return figure


def thresholds(signals: Sequence[SignalLimits]) -> Figure:
    """For each signal, the strengths that reach 3σ and 5σ, with and without the classifier."""
    label = "σ×B [fb]" if signals[0].fb_per_event else _EVENTS
    figure, (axes,) = panels(label, "", (max(3.2, 0.4 * len(signals)),))
    rows = range(0, -len(signals), -1)
    for kind, name, shade in (("search", "This search", RED), ("inclusive", "No cut", BLUE)):
        amounts = [
            _amounts(signal, [getattr(item, kind) for item in signal.thresholds]) for signal in signals
        ]
        for values, item, fill in zip(
            np.transpose(amounts), signals[0].thresholds, ("none", "full"), strict=True
        ):
            axes.plot(values, rows, "o", color=shade, fillstyle=fill, label=f"{name}, {item.z:g}σ")
    for row, signal in zip(rows, signals, strict=True):
        axes.axhline(row, color="0.85", linewidth=0.8, zorder=0)
        axes.text(0.03, row + 0.2, literal(signal.name), fontsize=9, transform=axes.get_yaxis_transform())
    axes.set(yticks=[], ylim=(rows[-1] - 0.5, 0.7))
    _log_scale(axes, axes.xaxis)
    legend_above(axes)
    return figure


def cls_band(signal: SignalLimits) -> Figure:
    """Observed and expected CLs against the strength."""
    figure, (axes,) = panels("σ×B [fb]" if signal.fb_per_event else _EVENTS, "")
    points = signal.curve or signal.strengths
    x = np.array([point.events for point in points]) * (signal.fb_per_event or 1)
    if signal.observed:
        axes.plot(x, np.array([point.cls_observed for point in points]), color="black", label="Observed")
    _draw_expected(axes, x, np.array([point.cls_expected for point in points]).T)
    axes.axhline(ALPHA, color=RED, linewidth=1)
    axes.margins(x=0)
    axes.set(yscale="log", ylim=(1e-3, 1.5), ylabel="CL$_s$")
    _log_scale(axes, axes.xaxis)
    legend_above(axes)
    return figure


def response(signal: SignalLimits) -> Figure:
    """The excess that each trial left after retraining, with the fit and the excess in the data."""
    figure, (axes,) = panels(_EVENTS, "")
    points = signal.curve or signal.strengths
    events, excess, deviation = np.array([(item.events, item.excess, item.deviation) for item in points]).T
    draw_band(axes, events, excess + np.outer([-1, 0, 1], deviation), 0, "Mean and deviation")
    trials = np.array([(item.events, value) for item in signal.strengths for value in item.excesses])
    axes.plot(*trials.T, "k.", markersize=4, label="Trials")
    if signal.data and signal.observed:
        cut = signal.data.cuts[0]
        axes.axhline(cut.observed - cut.expected, color=RED, linewidth=1, label="Data")
    axes.set_ylabel("Observed − expected")
    _log_scale(axes, axes.xaxis)
    legend_above(axes)
    return figure


def significance(signal: SignalLimits) -> Figure:
    """Each trial's local significance, with the thresholds that were read from them."""
    figure, (axes,) = panels(_EVENTS, "")
    trials = np.array([(item.events, z) for item in signal.strengths for z in item.z], float)
    axes.plot(*trials.T, "k.", markersize=4, label="Trials")
    found = [(item.search.events, item.z, item.search.error) for item in signal.thresholds]
    events, levels, errors = np.array(found, float).T
    axes.errorbar(events, levels, xerr=errors, fmt="o", color=RED, markersize=3.5, label="Thresholds")
    for level in levels:
        axes.axhline(level, color=GREY, linestyle=":", linewidth=1)
    axes.set(ylabel="Local significance", ylim=(-3, 12))
    _log_scale(axes, axes.xaxis)
    legend_above(axes)
    return figure


def _draw_expected(axes: Axes, x: Array, expected: Array) -> None:
    axes.plot(x, expected[2], "--", color="black", linewidth=1, label="Expected")
    axes.fill_between(x, expected[1], expected[3], color=_GREEN, linewidth=0, zorder=1, label="±1σ")
    axes.fill_between(x, expected[0], expected[4], color=_YELLOW, linewidth=0, zorder=0.5, label="±2σ")


def _inclusive(signal: SignalLimits) -> list[Limit | None]:
    return [signal.inclusive.expected[2], signal.inclusive.observed] if signal.inclusive else [None, None]


def _amounts(signal: SignalLimits, limits: Sequence[Limit | None]) -> Array:
    """In fb if that is known, and NaN where there is no number."""
    return np.array([limit and limit.events for limit in limits], float) * (signal.fb_per_event or 1)


def _log_scale(axes: Axes, axis: Axis) -> None:
    """Logarithmic with plain numbers, unless the range is too narrow for that to help."""
    low, high = axis.get_data_interval()
    if 0 < 4 * low < high:
        (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
