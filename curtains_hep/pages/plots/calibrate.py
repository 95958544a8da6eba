"""The figures of ``calibrate``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from curtains_hep.pages.canvas import BLUE, RED, panels
from curtains_hep.results.calibrate import Pulls

__all__ = ["global_p", "pulls"]


def pulls(title: str, named: Mapping[str, Pulls | None]) -> Figure:
    """Two kinds of significance against a unit normal: their histograms, and their upper tails."""
    figure, (top, bottom) = panels("z", title, (1.8, 1.4))
    edges, x = np.linspace(-5, 5, 21), np.linspace(-5, 5, 101)
    drawn = zip(named.values(), named, (BLUE, RED), strict=True)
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
