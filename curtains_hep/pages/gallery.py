"""A run's figures by name. Each is drawn only when it is asked for."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import lazy_loader

from curtains_hep.atomic import atomic_path
from curtains_hep.pages.content import Plot
from curtains_hep.pages.labels import Labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

canvas = lazy_loader.load("curtains_hep.pages.canvas", suppress_warning=True)

__all__ = ["Gallery", "Image"]


@dataclass(frozen=True)
class Image:
    uri: str
    wide: bool


class Gallery(Mapping[str, "Figure"]):
    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        self._drawings: dict[str, Callable[[], Figure]] = {}

    def add(self, name: str, draw: Callable[[], Figure] | Figure, caption: str) -> Plot:
        self._drawings[name] = draw if callable(draw) else lambda: draw
        return Plot(name, caption)

    def __getitem__(self, name: str) -> Figure:
        with canvas.styled(self.labels.style):
            return canvas.finish(self._drawings[name](), self.labels.style)

    def __iter__(self) -> Iterator[str]:
        return iter(self._drawings)

    def __len__(self) -> int:
        return len(self._drawings)

    def save(self, name: str, folder: Path) -> Image:
        figure, svg = self[name], BytesIO()
        with canvas.styled(self.labels.style), atomic_path(folder / f"plots/{name}.pdf") as partial:
            figure.savefig(partial, format="pdf", metadata={"CreationDate": None})
            figure.savefig(svg, format="svg", metadata={"Date": None})
        uri = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
        return Image(uri, figure.get_figwidth() > 1.5 * canvas.WIDTH)
