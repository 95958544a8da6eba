"""The figures' style, colours and frames."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import mplhep
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from curtains_hep.config.style import StyleOptions
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.labels import literal

__all__ = [
    "BLUE",
    "GREY",
    "POINTS",
    "RED",
    "WIDTH",
    "Gallery",
    "colour",
    "finish",
    "literal",
    "panels",
    "styled",
]

# The colour-blind-safe sequence of arXiv:2107.02270, which mplhep's experiment styles also use.
_COLOURS = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#832db6", "#94a4a2"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
BLUE, RED, GREY = _COLOURS[0], _COLOURS[2], _COLOURS[8]
POINTS: dict[str, Any] = {
    "color": "black",
    "marker": "o",
    "markersize": 3.5,
    "linestyle": "none",
    "elinewidth": 1,
}

WIDTH = 4.6
_SMALL_FIGURES = {
    "font.family": ["TeX Gyre Heros", "DejaVu Sans"],
    "font.size": 11,
    "legend.fontsize": 9,
    "axes.linewidth": 1,
    "axes.unicode_minus": True,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    # A title at a fixed height spares matplotlib from measuring every tick label to place it.
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "svg.hashsalt": "curtains-hep",
    **{f"{axis}tick.major.size": 5 for axis in "xy"},
    **{f"{axis}tick.minor.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.pad": 4 for axis in "xy"},
    # Ticks are most of a figure's drawing time.
    **{f"{axis}tick.minor.visible": False for axis in "xy"},
}


@contextmanager
def styled(style: StyleOptions) -> Iterator[None]:
    """Figures are drawn and saved inside this, whatever the user's own matplotlib settings are."""
    sheet = getattr(
        mplhep.style, {"LHCb": "LHCb2", None: "ROOT"}.get(style.experiment, str(style.experiment))
    )
    with matplotlib.style.context(["default", sheet, _SMALL_FIGURES]), warnings.catch_warnings():
        # A name in a script that the fonts lack is still right in the page's own text.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def finish(figure: Figure, style: StyleOptions) -> Figure:
    """Write the experiment's line over a figure."""
    return figure


def panels(xlabel: str, title: str, heights: Sequence[float] = (3.2,)) -> tuple[Figure, list[Axes]]:
    """A figure of panels above one another, with these heights in inches and a common x axis.

    The margins are fixed, since an automatic layout draws the figure twice.
    """
    below, above = 0.52, 0.3
    height = sum(heights) + below + above
    figure = Figure((WIDTH, height))
    figure.subplots_adjust(left=0.16, right=0.96, bottom=below / height, top=1 - above / height, hspace=0)
    axes = list(figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0])
    for panel, inches in zip(axes, heights, strict=True):
        panel.yaxis.set_label_coords(-0.135, 1)
        if inches < 2:
            panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], prune="both"))
    axes[0].set_title(title)
    axes[-1].set_xlabel(xlabel)
    axes[-1].xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 4, 5, 10]))
    return figure, axes


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]
