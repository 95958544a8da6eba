"""Figures of compare, calibrate and limits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from scipy import stats

from curtains_hep.pages.canvas import BLUE, GREY, RED, panels
from curtains_hep.pages.content import percent
from curtains_hep.pages.plots.performance import draw_band, legend_above
from curtains_hep.results.base import Spread
from curtains_hep.results.calibrate import CutCalibration
from curtains_hep.results.limits import Strength
from curtains_hep.stats.limits import ALPHA, cls_between

__all__ = ["against_injection", "cls_band", "global_p", "pulls", "response"]

_SIGNAL_EVENTS = "Signal events in the data"


def against_injection(series: Mapping[str, Mapping[int, Spread]], ylabel: str, line: float) -> Figure:
    """For each label, a median and its band against the number injected, with a dotted ``line``."""
    figure, (axes,) = panels("Injected signal events", "")
    for index, (label, points) in enumerate(series.items()):
        band = np.array([(point.low, point.median, point.high) for point in points.values()]).reshape(-1, 3)
        draw_band(axes, np.array(list(points)), band.T, index, label, marker="o")
    axes.axhline(line, color=GREY, linestyle=":", linewidth=1)
    axes.set_ylabel(ylabel)
    legend_above(axes)
    return figure


def pulls(cut: CutCalibration) -> Figure:
    """Both significances of one cut against a unit normal: their histograms, and their upper tails."""
    figure, (top, bottom) = panels("z", f"No signal, ε = {percent(cut.efficiency)}", (1.8, 1.4))
    edges, x = np.linspace(-5, 5, 21), np.linspace(-5, 5, 101)
    drawn = ((cut.z, "z", BLUE), (cut.z_poisson, "z_poisson", RED))
    samples = [(np.sort(found.values), label, shade) for found, label, shade in drawn if found]
    for values, label, shade in samples:
        density = np.histogram(np.clip(values, edges[0], edges[-1]), edges, density=True)[0]
        top.stairs(density, edges, color=shade, fill=label == "z", alpha=0.7, label=label)
        bottom.step(values, np.arange(len(values), 0, -1) / len(values), color=shade, linewidth=1.2)
    top.plot(x, stats.norm.pdf(x), color="black", linewidth=1, label="Unit normal")
    top.set(xlim=edges[[0, -1]], ylabel="Density")
    top.legend(loc="upper left")
    bottom.plot(x, stats.norm.sf(x), color="black", linewidth=1)
    bottom.set(yscale="log", ylim=(0.3 / len(samples[0][0]), 3), ylabel="Share above")
    bottom.minorticks_off()
    return figure


def global_p(p_values: Sequence[float]) -> Figure:
    """The distribution function of the global p, in the band that holds 95% of uniform samples."""
    figure, (axes,) = panels("Global p", "No signal")
    x, reach = np.array([0, 1]), stats.kstwo.isf(0.05, len(p_values))
    axes.fill_between(x, x - reach, x + reach, color="0.9", label="95% band")
    axes.plot(x, x, color="black", linewidth=1, label="Uniform")
    axes.ecdf(p_values, color=BLUE, label="Pseudo-experiments")
    axes.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share below")
    axes.legend(loc="upper left")
    return figure


def cls_band(strengths: Sequence[Strength], fb_per_event: float | None) -> Figure:
    """Observed and expected CLs against the strength, with the usual green and yellow bands."""
    figure, (axes,) = panels("σ×B [fb]" if fb_per_event else _SIGNAL_EVENTS, "")
    tested, scale = [strength.events for strength in strengths], fb_per_event or 1
    points = np.union1d(np.geomspace(tested[0], tested[-1], 200), tested)
    x = scale * points
    bands = zip(*(strength.cls_expected for strength in strengths), strict=True)
    expected = [cls_between(tested, values, points) for values in bands]
    if observed := [strength.cls_observed for strength in strengths if strength.cls_observed is not None]:
        curve, marks = cls_between(tested, observed, points), np.isin(points, tested)
        axes.plot(x, curve, "o-", color="black", markersize=3.5, markevery=marks, label="Observed")
    axes.plot(x, expected[2], "--", color="black", linewidth=1, label="Expected")
    axes.fill_between(x, expected[1], expected[3], color="#00cc00", linewidth=0, zorder=1, label="±1σ")
    axes.fill_between(x, expected[0], expected[4], color="#ffcc00", linewidth=0, zorder=0.5, label="±2σ")
    axes.axhline(ALPHA, color=RED, linewidth=1)
    axes.margins(x=0)
    axes.set(yscale="log", ylim=(1e-3, 1.5), ylabel="CL$_s$")
    _strength_axis(axes)
    legend_above(axes)
    return figure


def response(strengths: Sequence[Strength], observed: float | None) -> Figure:
    """The excess that each strength leaves after retraining, beside the one in the data."""
    figure, (axes,) = panels(_SIGNAL_EVENTS, "")
    events, excess, deviation = np.array([(item.events, item.excess, item.deviation) for item in strengths]).T
    draws = np.array([(item.events, value) for item in strengths for value in item.excesses]).T
    draw_band(axes, events, excess + np.outer([-1, 0, 1], deviation), 0, "Mean and deviation")
    axes.plot(*draws, "k.", markersize=4, label="Pseudo-experiments")
    if observed is not None:
        axes.axhline(observed, color=RED, linewidth=1, label="Data")
    axes.set_ylabel("Observed − expected")
    _strength_axis(axes)
    legend_above(axes)
    return figure


def _strength_axis(axes: Axes) -> None:
    low, high = axes.dataLim.intervalx
    if high > 8 * low:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
