"""Figures of one window."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from curtains_hep.events import Array, Events
from curtains_hep.pages.canvas import BLUE, GREY, POINTS, RED, panels
from curtains_hep.pages.content import percent
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.plots.binning import feature_edges, histogram
from curtains_hep.results.display import PassFractions
from curtains_hep.results.scan import MassFit
from curtains_hep.stats.massfit import dijet_density
from curtains_hep.windows import Band, Window

__all__ = ["mass_fit", "pass_fractions", "selected"]

_BINS_PER_BAND = 10


def pass_fractions(
    fractions: PassFractions, efficiencies: Sequence[float], sr: Band, labels: Labels
) -> Figure:
    """The fraction that passes each cut against the mass, with the background that was fitted to it."""
    height = max(0.8, 3.2 / len(efficiencies))
    figure, axes = panels(
        labels.axis(), f"Pass fraction, {labels.range(sr.low, sr.high)}", [height] * len(efficiencies)
    )
    centres = (fractions.edges[1:] + fractions.edges[:-1]) / 2
    filled = fractions.total > 0
    inside = sr.contains(centres)
    for panel, efficiency, observed, fitted in zip(
        axes, efficiencies, fractions.observed, fractions.fitted, strict=True
    ):
        error = np.sqrt(np.abs(fitted * (1 - fitted)) / np.where(filled, fractions.total, np.inf))
        panel.plot(centres[filled], 100 * fitted[filled], color=BLUE)
        for rows, shade in ((filled & ~inside, "black"), (filled & inside, RED)):
            style: dict[str, Any] = {**POINTS, "color": shade}
            panel.errorbar(centres[rows], 100 * observed[rows], 100 * error[rows], **style)
        _shade(panel, sr)
        panel.margins(y=0.2)
        panel.text(0.02, 0.93, f"ε = {percent(efficiency)}", transform=panel.transAxes, va="top", size=9)
    axes[0].set(xlim=fractions.edges[[0, -1]], ylabel="Events that pass [%]")
    return figure


def mass_fit(fit: MassFit, events: Events, window: Window, labels: Labels) -> Figure:
    """The spectrum across the side-bands and the SR, with the function fitted to the side-bands."""
    title = f"Mass fit, {labels.range(window.sr.low, window.sr.high)}"
    figure, (top, bottom) = panels(labels.axis(), title, (2.3, 0.9))
    bands = (window.sb1, window.sr, window.sb2)
    edges = np.unique([np.linspace(band.low, band.high, _BINS_PER_BAND + 1) for band in bands])
    centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    density, error = (values / widths for values in histogram(events.mass, events.weights, edges))
    fitted = dijet_density(fit, centres)
    top.plot(centres, fitted, color=BLUE, label="Fit to the side-bands")
    top.errorbar(centres, density, error, label="Data", **POINTS)
    top.set(xlim=edges[[0, -1]], ylim=(0, None), ylabel=f"Events / {labels.unit or 'unit'}")
    top.legend(loc="upper right")
    bottom.axhline(1, color=BLUE)
    bottom.errorbar(centres, density / fitted, error / fitted, **POINTS)
    bottom.set_ylabel("Data / fit")
    for panel in (top, bottom):
        _shade(panel, window.sr)
    return figure


def selected(
    name: str, data: Events, template: Events, before: Events | None, expected: float, labels: Labels
) -> Figure:
    """One feature of the events that pass a cut. The template is scaled to ``expected`` events."""
    figure, (axes,) = panels(labels.axis(name), "", (2.6,))
    edges = feature_edges([sample.feature(name) for sample in (data, before) if sample], 45)
    backdrops = (
        (template, {"color": BLUE, "fill": True, "alpha": 0.45, "label": "Template"}),
        (before, {"color": GREY, "linestyle": "--", "label": "Data before the cut"}),
    )
    for sample, style in backdrops:
        if sample:
            counts, _ = _with_overflow(sample.feature(name), sample.weights, edges)
            axes.stairs(counts * expected / sample.weights.sum(), edges, **style)
    counts, error = _with_overflow(data.feature(name), data.weights, edges)
    filled = counts != 0
    axes.errorbar((edges[1:] + edges[:-1])[filled] / 2, counts[filled], error[filled], label="Data", **POINTS)
    axes.set(xlim=edges[[0, -1]], ylim=(0, 1.2 * axes.get_ylim()[1]), ylabel="Events")
    axes.legend(loc="upper center", ncols=3, columnspacing=1, handletextpad=0.4)
    return figure


def _with_overflow(values: Array, weights: Array, edges: Array) -> tuple[Array, Array]:
    """Sums of weights and their errors, with the overflow in the outer bins."""
    return histogram(np.clip(values.astype(float), edges[0], edges[-1]), weights, edges)


def _shade(axes: Axes, sr: Band) -> None:
    axes.axvspan(sr.low, sr.high, color="0.92", zorder=0)
