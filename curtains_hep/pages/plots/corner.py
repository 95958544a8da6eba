"""The corner plot. All its cells share one Axes, since an Axes for each takes ten times as long to draw."""

from __future__ import annotations

from itertools import combinations_with_replacement

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from curtains_hep.events import Array, Events
from curtains_hep.pages.canvas import BLUE, StyledFigure
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.plots.binning import feature_edges

__all__ = ["corner"]

_BINS = 24
_ENCLOSED = (0.9, 0.5)
_CELL = 0.94
"""A cell's side, where neighbouring cells start 1 apart."""


def corner(data: Events, template: Events, title: str, most: int, labels: Labels) -> Figure:
    """Marginals on the diagonal, and below it the contours that enclose 50% and 90% of each sample.

    Of more than ``most`` features it shows those whose marginals differ most.
    """
    edges = {name: feature_edges([data.feature(name)], _BINS) for name in data.names}
    binned = [_Binned(sample, edges) for sample in (template, data)]
    gaps = {
        name: np.abs(np.cumsum(binned[0].marginal(name) - binned[1].marginal(name))).max() for name in edges
    }
    names = sorted(sorted(gaps, key=lambda name: -gaps[name])[:most], key=data.names.index)
    size = len(names)

    inches = max(4.6, 0.8 * size + 0.6)
    figure = StyledFigure((inches, inches))
    axes = figure.add_axes((0.58 / inches, 0.5 / inches, 1 - 0.66 / inches, 1 - 0.8 / inches))
    axes.set(xlim=(0, size), ylim=(0, size), title=title)
    axes.set_axis_off()

    frames = []
    curves: tuple[list[Array], list[Array]] = ([], [])
    for column, row in combinations_with_replacement(range(size), 2):
        origin = np.array([column, size - 1 - row])
        frames.append(origin + _CELL * np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]))
        if column == row:
            heights = [sample.marginal(names[row]) for sample in binned]
            lines = [[_steps(height / (1.1 * np.max(heights)))] for height in heights]
        else:
            lines = [_contours(sample.joint(names[column], names[row])) for sample in binned]
        for sample_curves, sample_lines in zip(curves, lines, strict=True):
            sample_curves += [origin + _CELL * line for line in sample_lines]
    for index, name in enumerate(names):
        frames += _label(axes, labels.axis(name), edges[name], index, vertical=False)
        if index:
            frames += _label(axes, labels.axis(name), edges[name], size - 1 - index, vertical=True)

    axes.add_collection(LineCollection(frames, color="black", linewidth=0.6, clip_on=False))
    axes.add_collection(LineCollection(curves[0], color=BLUE, alpha=0.55, linewidth=2.2, label="Template"))
    axes.add_collection(LineCollection(curves[1], color="black", linewidth=0.7, label="Data"))
    axes.legend(loc="upper right", bbox_to_anchor=(0.98, 0.94))
    return figure


class _Binned:
    """A sample's bin numbers, found once for all cells."""

    def __init__(self, events: Events, edges: dict[str, Array]) -> None:
        self.weights = events.weights / events.weights.sum()
        self.sizes = {name: len(points) - 1 for name, points in edges.items()}
        self.bins = {name: np.digitize(events.feature(name), points[1:-1]) for name, points in edges.items()}

    def marginal(self, name: str) -> Array:
        return np.bincount(self.bins[name], self.weights, self.sizes[name])

    def joint(self, x: str, y: str) -> Array:
        shape = (self.sizes[y], self.sizes[x])
        cells = self.bins[y] * shape[1] + self.bins[x]
        return np.bincount(cells, self.weights, shape[0] * shape[1]).reshape(shape)


def _steps(heights: Array) -> Array:
    """A histogram's outline in the unit square."""
    return np.column_stack([np.linspace(0, 1, len(heights) + 1).repeat(2)[1:-1], heights.repeat(2)])


def _contours(counts: Array) -> list[Array]:
    """The contours of a smoothed ``(y, x)`` histogram in the unit square."""
    # Negative weights can leave a cell below zero, which no contour can enclose.
    smooth = np.pad(gaussian_filter(counts, 0.8).clip(0), 1)
    x, y = (np.clip((np.arange(bins + 2) - 0.5) / bins, 0, 1) for bins in counts.shape[::-1])
    ranked = np.sort(smooth, axis=None)[::-1]
    levels = np.interp(_ENCLOSED, np.cumsum(ranked), ranked)
    tracer = contour_generator(x, y, smooth)
    return [np.asarray(line) for level in levels for line in tracer.lines(level)]


def _label(axes: Axes, label: str, edges: Array, start: int, vertical: bool) -> list[Array]:
    """Write one feature's name and numbers along the bottom or the left. Returns its tick marks."""

    def point(along: float, across: float) -> tuple[float, float]:
        return (across, along) if vertical else (along, across)

    def write(text: str, place: float, points: float, size: float) -> None:
        align = {"ha": "right", "va": "center", "rotation": 90} if vertical else {"ha": "center", "va": "top"}
        axes.annotate(
            text,
            point(start + _CELL * place, 0),
            point(0, -points),
            textcoords="offset points",
            size=size,
            annotation_clip=False,
            **align,
        )

    marks = []
    for value in MaxNLocator(3, steps=[1, 2, 4, 5, 10]).tick_values(edges[0], edges[-1]):
        place = (value - edges[0]) / (edges[-1] - edges[0])
        if 0.04 < place < 0.96:
            write(f"{value:zg}", place, 3, 7.5)
            marks.append(np.array([point(start + _CELL * place, depth) for depth in (0, 0.05)]))
    # A long name shrinks to the width of its cell.
    write(label, 0.5, 16, 9 if is_math_text(label) else min(9, 105 / len(label)))
    return marks
