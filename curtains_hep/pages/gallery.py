"""A run's figures by name. Each is drawn only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from io import BytesIO
from typing import TYPE_CHECKING

from curtains_hep.deferred import Deferred
from curtains_hep.errors import suggest
from curtains_hep.pages.content import Plot
from curtains_hep.pages.labels import Labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# It loads matplotlib, which takes half a second that a run without a page is spared.
_CANVAS = "curtains_hep.pages.canvas"
canvas = Deferred(_CANVAS)

__all__ = ["Gallery", "load_plotting"]

# Without a date, the same figure is the same file.
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def load_plotting() -> None:
    """Import now what the first figure would."""
    import_module(_CANVAS)


class Gallery(Mapping[str, "Figure"]):
    """A mapping from names to matplotlib figures. Each look-up draws a new one, in the run's style.

    Attributes:
        labels: the run's axis labels, units and style.
    """

    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        self._drawings: dict[str, Callable[[], Figure]] = {}

    def add(self, name: str, draw: Callable[[], Figure], caption: str) -> Plot:
        """Keep a function that draws a figure, and return its place on a page.

        Args:
            name: the figure's key and the stem of its file. It must not hold a user's text.
            draw: takes no argument and returns a figure from ``canvas.panels``.
            caption: plain text.
        """
        self._drawings[name] = draw
        return Plot(name, caption)

    def render(self, name: str, *formats: str) -> list[bytes]:
        """One figure as a file of each format, ``pdf`` or ``svg``."""
        figure, files = self[name], [BytesIO() for _ in formats]
        with canvas.styled(self.labels.style):
            for file, kind in zip(files, formats, strict=True):
                figure.savefig(file, format=kind, metadata=_UNDATED[kind])
        return [file.getvalue() for file in files]

    def __getitem__(self, name: str) -> Figure:
        if name not in self:
            raise KeyError(f"There is no plot {name!r}. {suggest(name, list(self))}")
        style = self.labels.style
        with canvas.styled(style):
            figure = self._drawings[name]()
            canvas.stamp(figure, style)
        figure.style = style  # type: ignore[attr-defined]
        return figure

    def __contains__(self, name: object) -> bool:
        return name in self._drawings

    def __iter__(self) -> Iterator[str]:
        return iter(self._drawings)

    def __len__(self) -> int:
        return len(self._drawings)

    def __repr__(self) -> str:
        return f"Gallery({list(self)})"
