"""Figures that need truth labels: how well a classifier separates the signal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from curtains_hep.events import Array
from curtains_hep.pages.canvas import GREY, add_headroom, colour, log_x_axis, panels
from curtains_hep.pages.labels import literal
from curtains_hep.results.display import RocCurve

__all__ = ["draw_band", "legend_above", "rejection", "sic"]

Curves = Mapping[str, Sequence[RocCurve]]
"""By label, the curve of each repeat. A label without any is not drawn, but keeps its colour."""

_POINTS = 100


def rejection(curves: Curves) -> Figure:
    """Background rejection against signal efficiency."""
    figure, (axes,) = panels("Signal efficiency", "")
    for index, label, repeats in _drawn(curves):
        background, (low, median, high) = _signal_efficiencies(repeats)
        axes.fill_betweenx(1 / background, low, high, color=colour(index), alpha=0.2, linewidth=0)
        axes.plot(median, 1 / background, color=colour(index), label=literal(label))
    chance = np.geomspace(1 / axes.get_ylim()[1], 1, _POINTS)
    axes.plot(chance, 1 / chance, color=GREY, linestyle=":", linewidth=1)
    axes.set(xlim=(0, 1), ylim=(1, 1.5 / chance[0]), yscale="log", ylabel="Background rejection")
    axes.yaxis.minorticks_off()
    legend_above(axes)
    return figure


def sic(curves: Curves) -> Figure:
    """Significance improvement against background rejection."""
    figure, (axes,) = panels("Background rejection", "")
    for index, label, repeats in _drawn(curves):
        background, signal = _signal_efficiencies(repeats)
        draw_band(axes, 1 / background, signal / np.sqrt(background), index, label)
    axes.axhline(1, color=GREY, linestyle=":", linewidth=1)
    axes.set(xlim=(1, axes.dataLim.x1), ylim=(0, None), ylabel="Significance improvement")
    log_x_axis(axes)
    legend_above(axes)
    return figure


def draw_band(axes: Axes, x: Array, band: Array, index: int, label: str, marker: str = "") -> None:
    """A median with its band, from the ``(3, n)`` lower edge, median and upper edge."""
    axes.fill_between(x, band[0], band[2], color=colour(index), alpha=0.2, linewidth=0)
    axes.plot(x, band[1], color=colour(index), marker=marker, markersize=3.5, label=literal(label))


def legend_above(axes: Axes) -> None:
    """Make the figure taller and put the legend in the new space, where it cannot hide a curve."""
    figure, labels = axes.get_figure(root=True), axes.get_legend_handles_labels()[1]
    assert figure is not None
    columns = 2 if max(map(len, labels), default=0) < 27 else 1
    add_headroom(figure, 0.19 * ceil(len(labels) / columns) - 0.1)
    axes.legend(loc="lower left", bbox_to_anchor=(-0.02, 1), ncols=columns, columnspacing=1, borderaxespad=0)


def _drawn(curves: Curves) -> list[tuple[int, str, Sequence[RocCurve]]]:
    return [(index, label, repeats) for index, (label, repeats) in enumerate(curves.items()) if repeats]


def _signal_efficiencies(repeats: Sequence[RocCurve]) -> tuple[Array, Array]:
    """Background efficiencies that all repeats reach, and the 16%, 50% and 84% points of the signal's."""
    tightest = max(curve.background[curve.background > 0].min() for curve in repeats)
    background = np.geomspace(tightest, 1, _POINTS)
    signal = [
        np.interp(background, [*curve.background[::-1], 1], [*curve.signal[::-1], 1]) for curve in repeats
    ]
    return background, np.quantile(signal, [0.16, 0.5, 0.84], axis=0)
