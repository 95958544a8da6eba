"""The generator contract: side-bands in, template out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np

from curtains_hep.events import Array, Events, Template
from curtains_hep.models.contract.base import Plugin
from curtains_hep.windows import Band, Window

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
        extra_samples: those that the generator names, over the window's whole span, the SR included.
    """

    window: Window
    events: Events
    background: Events | None = None
    extra_samples: Mapping[str, Events] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """An order for a template. Answer it with :meth:`moved`, :meth:`drawn` or :meth:`weighted`.

    Attributes:
        sources: one real event per mass, for a generator that moves events. One may appear many times.
        masses: the target masses.
        seed: for any random draw.
        band: where the template must lie. By default, the range of ``masses``.
        extra_samples: as in :class:`TrainingData`, so that a generator need not keep them in its state.

    Examples:
        >>> sources = Events.from_columns([3300.0, 3700.0], {"x": [1.0, 2.0]})
        >>> request = Request(sources, np.array([3450.0, 3550.0]), seed=0)
        >>> request.moved(sources.features + 1).feature("x").tolist()
        [2.0, 3.0]
    """

    sources: Events
    masses: Array
    seed: int
    band: Band = None  # type: ignore[assignment]
    extra_samples: Mapping[str, Events] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.band is None:
            low, high = np.min(self.masses, initial=np.inf), np.max(self.masses, initial=-np.inf)
            object.__setattr__(self, "band", Band(low, np.nextafter(high, np.inf)))

    def moved(self, features: Array) -> Template:
        """The template whose row ``i`` is source ``i``, with its weight, at target mass ``i``.

        Args:
            features: ``(n, d)`` the sources' new features.
        """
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
        """The template of independent draws from a density.

        Args:
            features: ``(n, d)`` one draw at each target mass.
        """
        return self.weighted(features, self.masses, np.ones(len(self.masses)))

    def weighted(
        self, features: Array, masses: Array, weights: Array, groups: Array | None = None
    ) -> Template:
        """A template of any size, whose events are not the sources: a reweighted simulation, for example.

        Args:
            features: ``(k, d)``.
            masses: ``(k,)``, all inside ``band``.
            weights: ``(k,)``. Some may be negative, and their scale does not matter.
            groups: ``(k,)`` labels. Rows that share one are copies of one event, and stay in one fold.
        """
        return Template(
            ids=np.arange(len(masses)),
            mass=masses,
            features=features,
            names=self.sources.names,
            weights=weights,
            source_ids=None if groups is None else -1 - np.unique(groups, return_inverse=True)[1],
        )


class Generator(Plugin):
    """Builds a background template for one window.

    ``needs`` may hold ``"truth"`` or ``"background"``; see :class:`TrainingData`. A generator that learns a
    density may also define :meth:`latent` and :meth:`log_density`, for classifiers that need them.

    Attributes:
        classify_latent: whether every classifier should work in this generator's latent space.
    """

    possible_needs: ClassVar = ("truth", "background")
    classify_latent: ClassVar[bool] = False

    @property
    def region(self) -> Region:
        """Which events outside the SR it learns from: SB1 and SB2, the window's reach, all, or none."""
        return "sidebands"

    @abstractmethod
    def fit(self, data: TrainingData) -> None:
        """Learn from one window's events.

        Args:
            data: the events, which must be left as they are.
        """

    @classmethod
    def fit_many(cls, generators: Sequence[Self], data: Sequence[TrainingData]) -> None:
        """Fit several windows. Override it to train them as one stack on a GPU.

        Args:
            generators: one for each window, with equal options and context.
            data: each window's events.
        """
        for generator, window_data in zip(generators, data, strict=True):
            generator.fit(window_data)

    @abstractmethod
    def sample(self, request: Request) -> Template:
        """Make a template. The same request must always give the same one.

        Args:
            request: its band is the SR, or another that serves for validation.
        """

    def latent(self, events: Events) -> Array:
        """``(n, d)`` coordinates in which the background is standard normal at every mass. Optional.

        Args:
            events: from anywhere in the window's span, the SR included.
        """
        raise NotImplementedError

    def log_density(self, events: Events) -> Array:
        """``(n,)`` logarithms of the background's density of the features, given the mass. Optional.

        Args:
            events: from anywhere in the window's span, the SR included.
        """
        raise NotImplementedError

    def offers(self) -> frozenset[str]:
        """Which of ``"latent"`` and ``"density"`` it gives. By default, those whose methods it defines."""
        methods = {"latent": "latent", "density": "log_density"}
        return frozenset(
            offer for offer, name in methods.items() if getattr(type(self), name) != getattr(Generator, name)
        )
