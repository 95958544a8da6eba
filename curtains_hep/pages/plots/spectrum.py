"""Figures that run along the whole scan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from curtains_hep.pages.canvas import BLUE, GREY, POINTS, RED, colour, panels
from curtains_hep.pages.content import percent
from curtains_hep.results.scan import CutResult, WindowResult

__all__ = ["closure", "cut_spectrum", "halves_spectrum", "significances"]

Windows = Sequence[WindowResult]


def significances(windows: Windows, efficiencies: Sequence[float], xlabel: str) -> Figure:
    """The calibrated z of every window and cut."""
    figure, (axes,) = panels(xlabel, "Local significance")
    for index, efficiency in enumerate(efficiencies):
        z = _column([_cut(window, efficiency) for window in windows], "z")
        label = f"ε = {percent(efficiency)}"
        axes.plot(_centres(windows), z, "o-", color=colour(index), markersize=3.5, linewidth=1, label=label)
    _significance_axis(axes, "Local z [σ]", headroom=0.3)
    _mark_silent(axes, windows)
    axes.legend(loc="upper right", ncols=2)
    return figure


def cut_spectrum(windows: Windows, efficiency: float, xlabel: str) -> Figure:
    """Observed and expected counts after one cut, over their significance."""
    figure, (top, bottom) = panels(xlabel, f"After the cut at ε = {percent(efficiency)}", (2.1, 1.1))
    cuts = [_cut(window, efficiency) for window in windows]
    observed, expected, error = (_column(cuts, name) for name in ("observed", "expected", "expected_error"))
    edges = _edges(windows)
    top.stairs(expected + error, edges, baseline=expected - error, fill=True, color=BLUE, alpha=0.3)
    top.stairs(expected, edges, baseline=None, color=BLUE, label="Expected")
    totals = np.array([_column(cut.bins, "events").sum() if cut else np.nan for cut in cuts])
    mean_weights = totals / _column(windows, "events")
    top.errorbar(
        _centres(windows), observed, np.sqrt(np.abs(observed * mean_weights)), label="Observed", **POINTS
    )
    _count_axis(top, np.concatenate([observed, expected]), f"Events / {_width(windows):g} GeV")
    top.legend(loc="upper right")
    z = _column(cuts, "z")
    bottom.stairs(np.nan_to_num(z), edges, fill=True, color=RED)
    bottom.plot(_centres(windows), np.where(np.isnan(z), 0, np.nan), "x", color=GREY, markersize=4)
    _significance_axis(bottom, "Local z [σ]")
    for axes in (top, bottom):
        _mark_silent(axes, windows)
    return figure


def halves_spectrum(windows: Windows, leading: WindowResult, xlabel: str) -> Figure:
    """The paper's figure: two bins per window, before and after every cut.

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
        style: dict[str, Any] = {
            "color": colour(index),
            "marker": "o",
            "markersize": 2.5,
            "linestyle": "none",
        }
        top.plot((low + high) / 2, observed, label=percent(efficiency), **style)
        bottom.plot((low + high) / 2, z, **style)
        counts += [*events, *observed, *expected]
    _count_axis(top, np.array(counts), f"Events / {_width(windows) / 2:g} GeV", headroom=15)
    top.legend(loc="upper right", ncols=4, columnspacing=0.5, handletextpad=0)
    _significance_axis(bottom, "Poisson z")
    _mark_silent(bottom, windows)
    return figure


def closure(windows: Windows, xlabel: str) -> Figure:
    """The closure AUC of every band of every window."""
    figure, (axes,) = panels(xlabel, "Closure")
    axes.axhline(0.5, color=GREY, linewidth=0.8)
    styles = {"OB1": "v:", "SB1": "v--", "SR": "o-", "SB2": "^--", "OB2": "^:"}
    for index, (band, style) in enumerate(styles.items()):
        aucs = [window.closure.get(band, np.nan) for window in windows]
        if np.isfinite(aucs).any():
            shade = "black" if band == "SR" else colour(index)
            axes.plot(_centres(windows), aucs, style, color=shade, markersize=4, linewidth=1, label=band)
    low, high = axes.get_ylim()
    axes.set(ylim=(min(low, 0.49), max(high + 0.2 * (high - low), 0.53)), ylabel="AUC, template against data")
    _mark_silent(axes, windows)
    axes.legend(loc="upper right", ncols=5, columnspacing=0.8, handletextpad=0.3)
    return figure


def _cut(window: WindowResult, efficiency: float) -> CutResult | None:
    return next((cut for cut in window.cuts if cut.efficiency == efficiency), None)


def _column(records: Sequence[object], name: str) -> np.ndarray:
    """One attribute of each record, and NaN where the record or its value is missing."""
    return np.array([getattr(record, name, None) for record in records], float)


def _width(windows: Windows) -> float:
    return windows[0].high - windows[0].low


def _centres(windows: Windows) -> np.ndarray:
    return np.array([(window.low + window.high) / 2 for window in windows])


def _edges(windows: Windows) -> np.ndarray:
    """Edges that give each window the stretch around its centre, so that overlapping ones stay apart."""
    centres = _centres(windows)
    step = centres[1] - centres[0] if len(centres) > 1 else _width(windows)
    return np.append(centres - step / 2, centres[-1] + step / 2)


def _tiling(windows: Windows, leading: WindowResult) -> list[WindowResult]:
    tiles: list[WindowResult] = []
    for window in sorted(windows, key=lambda window: abs(window.low - leading.low)):
        if all(window.high <= tile.low or tile.high <= window.low for tile in tiles):
            tiles.append(window)
    return tiles


def _mark_silent(axes: Axes, windows: Windows) -> None:
    """Hatch the windows that claim nothing."""
    edges = _edges(windows)
    for window, low, high in zip(windows, edges, edges[1:], strict=False):
        if not window.valid:
            axes.axvspan(low, high, facecolor="none", edgecolor="0.75", hatch="////", linewidth=0, zorder=0)
    axes.set_xlim(windows[0].low, windows[-1].high)


def _count_axis(axes: Axes, counts: np.ndarray, label: str, headroom: float = 3) -> None:
    positive = counts[counts > 0]
    low, high = (positive.min(), positive.max()) if len(positive) else (1, 10)
    axes.set(ylim=(low / 3, max(high * headroom, 10 * low)), yscale="log", ylabel=label)
    axes.minorticks_off()


def _significance_axis(axes: Axes, label: str, headroom: float = 0.05) -> None:
    low, high = axes.get_ylim()
    low, high = min(low, -2.9), max(high, 3.5)
    axes.axhline(0, color=GREY, linewidth=0.8)
    for sigma in (3, 5):
        axes.axhline(sigma, color=GREY, linewidth=0.6, linestyle=":")
    axes.set(ylim=(low, high + headroom * (high - low)), ylabel=label)
