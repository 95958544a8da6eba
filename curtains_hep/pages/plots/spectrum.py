"""Figures with a point for each window of the scan."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from curtains_hep.events import Array
from curtains_hep.pages.canvas import BLUE, GREY, POINTS, RED, colour, log_x_axis, panels
from curtains_hep.pages.content import percent
from curtains_hep.pages.plots.binning import spans_decades
from curtains_hep.results.scan import CutResult, WindowResult

__all__ = ["along_scan", "centres", "closure", "cut_spectrum", "halves_spectrum"]

Windows = Sequence[WindowResult]


def cut_spectrum(windows: Windows, efficiency: float, xlabel: str) -> Figure:
    """Observed and expected counts after one cut, over their significance."""
    figure, (top, bottom) = panels(xlabel, f"After the cut at ε = {percent(efficiency)}", (2.1, 1.1))
    cuts = [_cut(window, efficiency) for window in windows]
    observed, expected, error = (_column(cuts, name) for name in ("observed", "expected", "expected_error"))
    edges = _edges(windows)
    top.stairs(expected + error, edges, baseline=expected - error, fill=True, color=BLUE, alpha=0.3)
    top.stairs(expected, edges, baseline=None, color=BLUE, label="Expected")
    totals = np.array([_column(cut.bins, "events").sum() if cut else np.nan for cut in cuts])
    mean_weights = totals / _column(windows, "events").clip(1)
    top.errorbar(
        centres(windows), observed, np.sqrt(np.abs(observed * mean_weights)), label="Observed", **POINTS
    )
    _count_axis(top, np.concatenate([observed, expected]), "Events / window")
    top.legend(loc="upper right")
    z = _column(cuts, "z")
    bottom.stairs(np.nan_to_num(z), edges, fill=True, color=RED)
    bottom.plot(centres(windows), np.where(np.isnan(z), 0, np.nan), "x", color=GREY, markersize=4)
    _significance_axis(bottom, "Local z [σ]")
    along_scan([top, bottom], windows)
    return figure


def halves_spectrum(windows: Windows, leading: WindowResult, xlabel: str) -> Figure:
    """The CURTAINs paper's figure: two bins per window, before and after every cut.

    Of overlapping windows it takes those that tile the mass range together with ``leading``.
    """
    figure, (top, bottom) = panels(xlabel, "The paper's counting, not calibrated", (2.1, 1.1))
    tiles = _tiling([window for window in windows if window.cuts], leading)
    counts = []
    for index, efficiency in enumerate(cut.efficiency for cut in leading.cuts):
        bins = [half for window in tiles if (cut := _cut(window, efficiency)) for half in cut.bins]
        low, high, events, observed, expected, z = (
            _column(bins, name) for name in ("low", "high", "events", "observed", "expected", "z_poisson")
        )
        if index == 0:
            top.hlines(events, low, high, color="black", linewidth=1)
        top.hlines(expected, low, high, color=colour(index), linewidth=1)
        style: dict[str, Any] = {"color": colour(index), "marker": "o", "markersize": 2.5, "linestyle": ""}
        top.plot((low + high) / 2, observed, label=percent(efficiency), **style)
        bottom.plot((low + high) / 2, z, **style)
        counts += [*events, *observed, *expected]
    _count_axis(top, np.array(counts), "Events / half window", headroom=15)
    top.legend(loc="upper right", ncols=4, columnspacing=0.5, handletextpad=0)
    _significance_axis(bottom, "Poisson z")
    along_scan([bottom], windows)
    return figure


def closure(windows: Windows, xlabel: str) -> Figure:
    """The closure AUC of every band of every window."""
    figure, (axes,) = panels(xlabel, "Closure")
    axes.axhline(0.5, color=GREY, linewidth=0.8)
    styles = {"OB1": "v:", "SB1": "v--", "SR": "o-", "SB2": "^--", "OB2": "^:"}
    size = np.clip(100 / len(windows), 1.5, 4)
    for index, (band, style) in enumerate(styles.items()):
        aucs = [window.closure.get(band, np.nan) for window in windows]
        if np.isfinite(aucs).any():
            shade = "black" if band == "SR" else colour(index)
            axes.plot(centres(windows), aucs, style, color=shade, markersize=size, linewidth=1, label=band)
    low, high = axes.get_ylim()
    axes.set(ylim=(min(low, 0.49), max(high + 0.2 * (high - low), 0.53)), ylabel="AUC, template against data")
    along_scan([axes], windows)
    axes.legend(loc="upper right", ncols=5, columnspacing=0.8, handletextpad=0.3)
    return figure


def centres(windows: Windows) -> Array:
    """The masses at which the windows are drawn."""
    return np.array([(window.low + window.high) / 2 for window in windows])


def along_scan(frames: Sequence[Axes], windows: Windows) -> None:
    """Give panels the scan's range of masses, and hatch the windows that claim nothing."""
    edges = _edges(windows)
    for valid, run in groupby(range(len(windows)), lambda index: windows[index].valid):
        members = list(run)
        for axes in () if valid else frames:
            low, high = edges[members[0]], edges[members[-1] + 1]
            axes.axvspan(low, high, facecolor="none", edgecolor="0.8", hatch="////", linewidth=0, zorder=0)
    frames[-1].set_xlim(windows[0].low, windows[-1].high)
    if spans_decades(windows[0].low, windows[-1].high):
        log_x_axis(frames[-1])


def _edges(windows: Windows) -> Array:
    """Edges halfway between the centres, which keep overlapping windows of any widths apart."""
    middles = centres(windows)
    if len(middles) == 1:
        return np.array([windows[0].low, windows[0].high])
    inner = (middles[1:] + middles[:-1]) / 2
    return np.r_[2 * middles[0] - inner[0], inner, 2 * middles[-1] - inner[-1]]


def _cut(window: WindowResult, efficiency: float) -> CutResult | None:
    return next((cut for cut in window.cuts if cut.efficiency == efficiency), None)


def _column(records: Sequence[object], name: str) -> Array:
    """One attribute of each record, and NaN where the record or its value is missing."""
    return np.array([getattr(record, name, None) for record in records], float)


def _tiling(windows: Windows, leading: WindowResult) -> list[WindowResult]:
    tiles: list[WindowResult] = []
    for window in sorted(windows, key=lambda window: abs(window.low - leading.low)):
        if all(window.high <= tile.low or tile.high <= window.low for tile in tiles):
            tiles.append(window)
    return tiles


def _count_axis(axes: Axes, counts: Array, label: str, headroom: float = 3) -> None:
    positive = counts[counts > 0]
    low, high = (positive.min(), positive.max()) if len(positive) else (1, 10)
    axes.set(ylim=(low / 3, max(high * headroom, 10 * low)), yscale="log", ylabel=label)
    axes.yaxis.minorticks_off()


def _significance_axis(axes: Axes, label: str) -> None:
    low, high = axes.get_ylim()
    low, high = min(low, -2.9), max(high, 3.5)
    axes.axhline(0, color=GREY, linewidth=0.8)
    for sigma in (3, 5):
        axes.axhline(sigma, color=GREY, linewidth=0.6, linestyle=":")
    axes.set(ylim=(low, high + 0.05 * (high - low)), ylabel=label)
