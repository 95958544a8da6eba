"""Figures of compare, calibrate and limits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from curtains_hep.pages.canvas import BLUE, GREY, RED, panels
from curtains_hep.pages.content import percent
from curtains_hep.pages.plots.performance import draw_band, legend_above
from curtains_hep.results.base import Spread
from curtains_hep.results.calibrate import CutCalibration

__all__ = ["against_injection", "global_p", "pulls"]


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
