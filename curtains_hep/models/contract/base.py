"""What generators and classifiers have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from curtains_hep.config.base import Options as BaseOptions
from curtains_hep.events import Arrays

__all__ = ["Checkpoint", "Context", "Plugin"]


class Checkpoint:
    """Where a long training keeps its progress. This one keeps nothing; a scan passes one that does."""

    def load(self, name: str) -> Arrays | None:
        """What an earlier attempt at this step last saved under ``name``."""
        return None

    def due(self) -> bool:
        """Whether enough time has passed to make saving worthwhile."""
        return False

    def save(self, name: str, state: Arrays) -> None:
        """Hand the state to the driver, which outlives this worker."""


@dataclass(frozen=True)
class Context:
    """Where a step runs. Nothing here may change its numbers on a CPU."""

    device: str = "cpu"
    checkpoint: Checkpoint = field(default_factory=Checkpoint)


class Plugin(ABC):
    """A model with typed options, a seed, and a state made of plain arrays.

    Attributes:
        Options: the model's options, whose defaults are the ``fast`` preset.
        presets: the options that another preset, such as ``paper``, changes.
        needs: what the model is handed beyond the blind default.
    """

    Options: ClassVar[type[BaseOptions]] = BaseOptions
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    needs: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, options: Any = None, *, seed: int = 0, context: Context | None = None) -> None:
        self.options: Any = self.Options() if options is None else options
        self.seed = seed
        self.context = context or Context()

    @property
    def on_gpu(self) -> bool:
        """Whether its steps should go to a GPU, in stacks. If not, they spread over the cores."""
        return True

    @abstractmethod
    def state(self) -> Arrays:
        """Everything that fitting learnt, as arrays of numbers or text. Nothing is pickled."""

    @abstractmethod
    def load_state(self, state: Arrays) -> None:
        """Make a new instance, with the same options and seed, behave as the fitted one did."""
