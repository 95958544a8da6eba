"""The generator contract: side-bands in, template out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from curtains_hep.events import Array, Events, Template
from curtains_hep.models.contract.base import Plugin
from curtains_hep.windows import Window

__all__ = ["Generator", "Region", "Request", "TrainingData"]

Region = Literal["sidebands", "reach", "all", "none"]


@dataclass(frozen=True)
class TrainingData:
    """What a generator may learn from.

    Attributes:
        window: the bands.
        events: the events of the generator's ``region``. None is in the SR, and none has a label.
        background: true background inside the SR, for a generator that needs ``"truth"`` (it is then the
            half of the SR that is not analysed) or ``"background"`` (it is then from the extra sample).
    """

    window: Window
    events: Events
    background: Events | None = None


@dataclass(frozen=True)
class Request:
    """An order for one template event at each of ``masses``.

    Attributes:
        sources: one real event per mass, for a generator that moves events. One may appear many times.
        masses: the target masses.
        seed: for any random draw.
    """

    sources: Events
    masses: Array
    seed: int

    def moved(self, features: Array) -> Template:
        """The template whose row ``i`` is source ``i`` with new features at its target mass."""
        return Template(
            ids=np.arange(len(self.masses)),
            mass=self.masses,
            features=features,
            names=self.sources.names,
            weights=self.sources.weights,
            source_ids=self.sources.ids,
            source_mass=self.sources.mass,
        )

    def drawn(self, features: Array) -> Template:
        """The template of independent draws from a density at the target masses."""
        rows = len(self.masses)
        return Template(
            ids=np.arange(rows),
            mass=self.masses,
            features=features,
            names=self.sources.names,
            weights=np.ones(rows),
        )


class Generator(Plugin):
    """Builds a background template for one window. ``needs`` may hold ``"truth"`` or ``"background"``."""

    @property
    def region(self) -> Region:
        """Which events outside the SR it learns from: SB1 and SB2, the window's reach, all, or none."""
        return "sidebands"

    @abstractmethod
    def fit(self, data: TrainingData) -> None:
        """Learn from one window's events."""

    @classmethod
    def fit_many(cls, generators: Sequence[Self], data: Sequence[TrainingData]) -> None:
        """Fit several windows, with equal options and context. Override to stack them on a GPU."""
        for generator, window_data in zip(generators, data, strict=True):
            generator.fit(window_data)

    @abstractmethod
    def sample(self, request: Request) -> Template:
        """Make a template. The masses lie in one band: the SR, or another that serves for validation."""
