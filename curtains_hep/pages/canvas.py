"""The figures' style, colours and frames."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from typing import Any

import matplotlib
import matplotlib.style
import mplhep
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnchoredOffsetbox, HPacker, TextArea
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from curtains_hep.config.style import StyleOptions

__all__ = [
    "BLUE",
    "GREY",
    "POINTS",
    "RED",
    "WIDTH",
    "StyledFigure",
    "add_headroom",
    "colour",
    "log_x_axis",
    "panels",
    "stamp",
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
"""A figure's width in inches. Reduced to a journal's column, its text is as large as the caption's."""

# The margins of a figure, in inches.
_BELOW, _ABOVE = 0.52, 0.3
_SHEETS = {None: "ROOT", "LHCb": "LHCb2"}
# mplhep's sheets are made for figures of 8 to 12 inches. Their fonts and conventions stay, but not the sizes.
_SMALL_FIGURES = {
    "font.size": 11,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
    "legend.borderpad": 0.5,
    "legend.borderaxespad": 0.5,
    "lines.linewidth": 1.5,
    "lines.markeredgewidth": 1,
    "patch.linewidth": 1,
    "axes.linewidth": 1,
    "axes.labelsize": "medium",
    "axes.labelpad": 4,
    "axes.unicode_minus": True,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    # A title at a fixed height spares matplotlib from measuring every tick label to place it.
    "axes.titley": 1.0,
    "axes.autolimit_mode": "data",
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.limits": (-5, 6),
    "savefig.bbox": None,
    "svg.hashsalt": "curtains-hep",
    **{f"axes.{axis}margin": 0.05 for axis in "xy"},
    **{f"{axis}tick.labelsize": "small" for axis in "xy"},
    **{f"{axis}tick.major.{key}": value for axis in "xy" for key, value in (("size", 5), ("pad", 4))},
    **{f"{axis}tick.minor.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.{kind}.width": 0.8 for axis in "xy" for kind in ("major", "minor")},
}


class StyledFigure(Figure):
    """A figure that keeps its style wherever it is drawn later, and shows itself in a notebook."""

    def __init__(self, figsize: tuple[float, float] | None = None, **options: Any) -> None:
        super().__init__(figsize, **options)
        self.style = StyleOptions()

    def draw(self, renderer: RendererBase) -> None:
        with styled(self.style):
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


@contextmanager
def styled(style: StyleOptions) -> Iterator[None]:
    """Figures are made and saved inside this, whatever the user's own matplotlib settings are."""
    with matplotlib.rc_context(_settings(style.experiment)), warnings.catch_warnings():
        # A name in a script that the fonts lack is still right in the page's own text.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def stamp(figure: Figure, style: StyleOptions) -> None:
    """Write the experiment, its label, the luminosity and the energy in a line over the figure."""
    facts = [
        f"{style.luminosity:g} fb$^{{-1}}$" if style.luminosity else "",
        f"√s = {style.sqrt_s:g} TeV" if style.sqrt_s else "",
    ]
    if not (style.experiment or style.label or any(facts)):
        return
    frame = figure.axes[0].get_position()
    if figure.axes[0].get_title("left") or (1 - frame.y1) * figure.get_figheight() > _ABOVE + 0.01:
        add_headroom(figure, 0.25)
    bottom = 1 - 0.27 / figure.get_figheight()
    # ATLAS slants its name, and CMS its label.
    name = {"weight": "bold", "size": 13, "style": "italic" if style.experiment == "ATLAS" else "normal"}
    label = {"style": "italic" if style.experiment == "CMS" else "normal", "size": 10}
    words = [
        TextArea(text, textprops=font)
        for text, font in ((style.experiment, name), (style.label, label))
        if text
    ]
    right = [TextArea(", ".join(filter(None, facts)), textprops={"size": 9})] if any(facts) else []
    for parts, corner, x in ((words, "lower left", frame.x0), (right, "lower right", frame.x1)):
        if parts:
            line = HPacker(children=list(parts), align="baseline", pad=0, sep=4)
            place: dict[str, Any] = {"bbox_to_anchor": (x, bottom), "bbox_transform": figure.transFigure}
            figure.add_artist(
                AnchoredOffsetbox(corner, child=line, pad=0, borderpad=0, frameon=False, **place)
            )


def add_headroom(figure: Figure, inches: float) -> None:
    """Make a figure taller at the top, and leave its panels as they are."""
    shrink = figure.get_figheight() / (figure.get_figheight() + inches)
    figure.set_figheight(figure.get_figheight() + inches)
    for axes in figure.axes:
        left, bottom, width, height = axes.get_position().bounds
        axes.set_position((left, bottom * shrink, width, height * shrink))


def panels(xlabel: str, title: str, heights: Sequence[float] = (3.2,)) -> tuple[Figure, list[Axes]]:
    """A figure of panels above one another, with these heights in inches and a common x axis.

    The margins are fixed, since an automatic layout draws the figure twice.
    """
    height = sum(heights) + _BELOW + _ABOVE
    figure = StyledFigure((WIDTH, height))
    figure.subplots_adjust(left=0.16, right=0.96, bottom=_BELOW / height, top=1 - _ABOVE / height, hspace=0)
    axes = list(figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0])
    for panel, inches in zip(axes, heights, strict=True):
        panel.yaxis.set_label_coords(-0.135, 1)
        if inches < 2:
            panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], prune="both"))
        else:
            panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes[0].set_title(title)
    axes[-1].set_xlabel(xlabel)
    axes[-1].xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 4, 5, 10]))
    return figure, axes


def log_x_axis(axes: Axes) -> None:
    """Make the x axis logarithmic, with plain numbers at 1, 2 and 5 times each power of ten."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def colour(index: int) -> str:
    """The colour of a figure's curve number ``index``."""
    return _COLOURS[index % len(_COLOURS)]


@cache
def _settings(experiment: str | None) -> Any:
    sheet = getattr(mplhep.style, _SHEETS.get(experiment) or str(experiment))
    own = {
        # The second font has the symbols that the first lacks.
        "font.family": [sheet[f"font.{sheet['font.family']}"][0], "DejaVu Sans"],
        # Minor ticks double a figure's drawing time, so only a figure for a paper has them.
        **{f"{axis}tick.minor.visible": experiment is not None for axis in "xy"},
    }
    with matplotlib.style.context(["default", sheet, _SMALL_FIGURES, own]):
        settings = matplotlib.rcParams.copy()
    return {key: settings[key] for key in settings if key != "backend"}
