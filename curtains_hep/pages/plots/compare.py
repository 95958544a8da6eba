"""The figure of ``compare``."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from curtains_hep.pages.canvas import GREY, panels
from curtains_hep.pages.plots.performance import draw_band, legend_above
from curtains_hep.results.base import Spread

__all__ = ["against_injection"]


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
