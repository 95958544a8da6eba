"""The three figures that a paper shows: an excess, the inclusive spectrum, and local p against mass."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator
from scipy.special import kl_div, ndtr

from curtains_hep.events import Array, Events
from curtains_hep.pages.canvas import BLUE, GREY, POINTS, RED, log_x_axis, panels
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.plots.binning import histogram, scan_edges, spans_decades
from curtains_hep.pages.plots.spectrum import along_scan, centres
from curtains_hep.results.scan import Spectrum, WindowResult
from curtains_hep.windows import Band, Bands

__all__ = ["inclusive", "local_p", "selected_spectrum"]

# Beyond this z the p-axis would crush the levels that matter, so a higher point is written as a number.
_HIGHEST_DRAWN = 12.0
# More bins than this run together as points with error bars.
_MOST_POINTS = 70


def selected_spectrum(spectrum: Spectrum, selection: str, labels: Labels, hidden: Bands) -> Figure:
    """Selected events with the background and the fitted peak, over their residuals from the background."""
    figure, (top, bottom) = panels(labels.axis(), "", (2.4, 0.9))
    edges, observed, errors, background, peak = (
        np.array(getattr(spectrum, name)) for name in ("edges", "observed", "errors", "background", "peak")
    )
    middles, shown = (edges[1:] + edges[:-1]) / 2, _open_bins(edges, hidden)
    scale, ylabel = _per_width(edges, labels)
    scale = np.where(shown, scale, np.nan)
    top.errorbar(middles, observed * scale, errors * scale, label="Data", **POINTS)
    if peak.any():
        top.plot(middles, (background + peak) * scale, color=RED, label="Background + peak")
    top.plot(middles, background * scale, "--", color=BLUE, label="Background")
    highest = np.nanmax(np.maximum(observed + errors, background + peak) * scale)
    top.set(xlim=edges[[0, -1]], ylim=(0, 1.4 * highest), ylabel=ylabel)
    # A number at the foot of the panel would run into the residuals' highest.
    top.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], prune="lower"))
    top.text(0.04, 0.94, selection, transform=top.transAxes, va="top", size=9)
    handles, names = top.get_legend_handles_labels()
    top.legend(handles[-1:] + handles[:-1], names[-1:] + names[:-1], loc="upper right")

    weight = (errors[shown] ** 2).sum() / max(np.abs(observed[shown]).sum(), 1e-300) or 1.0
    expected = np.where(shown & (background > 0), background, np.nan) / weight
    bottom.stairs(np.nan_to_num(_residuals(observed / weight, expected)), edges, fill=True, color="0.65")
    bottom.axhline(0, color=BLUE, linestyle="--", linewidth=1)
    if peak.any():
        bottom.plot(middles, _residuals((background + peak) / weight, expected), color=RED)
    low, high = bottom.get_ylim()
    bottom.set(ylim=(min(low, -3.5), max(1.15 * high, 3.5)), ylabel="Resid. [σ]")
    for axes in (top, bottom):
        _mark_blinded(axes, hidden)
    return figure


def inclusive(
    events: Events, windows: Sequence[WindowResult], peaks: Sequence[float], labels: Labels, hidden: Bands
) -> Figure:
    """Every event before any cut, but for the blinded ones. A mark points at each mass in ``peaks``."""
    figure, (axes,) = panels(labels.axis(), "", (3.3,))
    edges = scan_edges(windows)
    counts, errors = histogram(events.mass, events.weights, edges)
    scale, ylabel = _per_width(edges, labels)
    heights = np.where(_open_bins(edges, hidden) & (counts > 0), counts * scale, np.nan)
    if len(counts) > _MOST_POINTS:
        axes.stairs(heights, edges, baseline=None, color="black", linewidth=1, label="All events")
    else:
        axes.errorbar((edges[1:] + edges[:-1]) / 2, heights, errors * scale, label="All events", **POINTS)
    filled = heights[np.isfinite(heights)]
    low, high = (filled.min(), filled.max()) if len(filled) else (1.0, 10.0)
    if high > 20 * low:
        axes.set(yscale="log", ylim=(low / 2, high * (high / low) ** 0.25))
        axes.yaxis.set_major_locator(LogLocator(numticks=6))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, 1.3 * high)
    if peaks:
        place = axes.get_xaxis_transform()
        axes.plot(peaks, [0.04] * len(peaks), "^", color=RED, markersize=6, transform=place, label="Excess")
    axes.set(xlim=edges[[0, -1]], ylabel=ylabel)
    if spans_decades(edges[0], edges[-1]):
        log_x_axis(axes)
    _mark_blinded(axes, hidden, "Blinded")
    axes.legend(loc="upper right", ncols=3, columnspacing=1, handletextpad=0.4)
    return figure


def local_p(
    windows: Sequence[WindowResult],
    curves: Mapping[str, Sequence[float | None]],
    levels: Mapping[str, float],
    labels: Labels,
) -> Figure:
    """Local p against mass.

    Args:
        windows: those of the scan.
        curves: by label, the local z of each window: for the search, without a cut, and for validation.
        levels: by label, the local z at which a line is drawn.
        labels: the run's.
    """
    figure, (axes,) = panels(labels.axis(), "", (3.3,))
    x, significances = centres(windows), {name: np.array(z, float) for name, z in curves.items()}
    highest = max(np.nanmax(z, initial=3.0) for z in significances.values())
    floor = max([min(highest, _HIGHEST_DRAWN), *levels.values()])
    styles = (("black", "o-"), (BLUE, "s--"), (GREY, "d:"))
    for order, ((name, z), (shade, line)) in enumerate(zip(significances.items(), styles, strict=True)):
        if np.isnan(z).all():
            continue
        size = 3 if len(windows) < _MOST_POINTS else 1.5
        p = ndtr(-np.minimum(z, floor))
        axes.plot(x, p, line, color=shade, markersize=size, linewidth=1, label=name, zorder=5 - order)
        if (z > floor).any():
            axes.plot(x[z > floor], p[z > floor], "v", color=shade, markersize=6, zorder=5 - order)
    best = np.nan_to_num(np.fmax.reduce(list(significances.values())), nan=-np.inf)
    neighbours = np.pad(best, 2, constant_values=-np.inf)
    for index in np.flatnonzero(best > floor):
        if best[index] >= neighbours[index : index + 5].max():
            place = (x[index], ndtr(-floor))
            axes.annotate(
                f"{best[index]:.0f}σ",
                place,
                (0, -6),
                textcoords="offset points",
                ha="center",
                va="top",
                size=8,
                rotation=90,
            )
    across = axes.get_yaxis_transform()
    for name, level in levels.items():
        axes.axhline(ndtr(-level), color=RED, linewidth=0.7, linestyle=":")
        axes.text(0.98, ndtr(-level), name, transform=across, ha="right", va="bottom", color=RED, size=8)
    decades = -np.log10(ndtr(-floor))
    # Under the lowest point is room for its number, if it has one, and for the legend.
    depth = decades * (1.4 if highest > floor else 1.2)
    axes.set(yscale="log", ylim=(10**-depth, 10 ** (0.03 * decades)), ylabel="Local p")
    axes.yaxis.set_major_locator(FixedLocator(list(10.0 ** -np.arange(0, depth, np.ceil(decades / 4)))))
    axes.yaxis.set_minor_locator(NullLocator())
    along_scan([axes], windows)
    axes.legend(loc="lower center", ncols=3, columnspacing=1, handletextpad=0.4)
    return figure


def _residuals(observed: Array, expected: Array) -> Array:
    """Poisson significances from the likelihood ratio. (n − b)/√b would overstate those of thin bins."""
    counts = observed.clip(0)
    return np.sign(counts - expected) * np.sqrt(2 * kl_div(counts, expected).clip(0))


def _per_width(edges: Array, labels: Labels) -> tuple[Array, str]:
    """What each bin's count is multiplied by so that unequal bins make no false steps, and the axis label."""
    widths = np.diff(edges)
    equal = np.allclose(widths, widths[0], rtol=1e-3, atol=0)
    width = widths[0] if equal else 10 ** np.round(np.log10(np.median(widths)))
    return width / widths, f"Events / {labels.with_unit(f'{width:.3g}')}"


def _open_bins(edges: Array, hidden: Bands) -> Array:
    return np.array([not hidden.overlaps(Band(low, high)) for low, high in pairwise(edges)])


def _mark_blinded(axes: Axes, hidden: Bands, label: str | None = None) -> None:
    for index, band in enumerate(hidden):
        axes.axvspan(band.low, band.high, color="0.88", linewidth=0, label=None if index else label)
