"""What generators and classifiers have in common."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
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
        """Hand the state to the driver, which outlives this worker.

        Args:
            name: tells this training from the step's others.
            state: all that is needed to go on from here.
        """


@dataclass(frozen=True)
class Context:
    """Where a step runs. Nothing here may change its numbers on a CPU.

    Attributes:
        device: ``"cpu"``, or a GPU that has passed the self-check.
        checkpoint: where a long training keeps its progress.
    """

    device: str = "cpu"
    checkpoint: Checkpoint = field(default_factory=Checkpoint)


class Plugin(ABC):
    """A model with typed options, a seed, and a state made of plain arrays.

    Args:
        options: an instance of ``Options``. By default, the ``fast`` preset.
        seed: for every random choice in fitting.
        context: the device and the checkpoints. By default, the CPU and none.

    Attributes:
        Options: the model's options, whose defaults are the ``fast`` preset.
        presets: the options that another preset, such as ``paper``, changes.
        needs: what the model must be given besides the features. Each kind of model lists the choices.
        extra_samples: the names of further samples of events that the user must supply, such as a simulation.
        references: the papers to cite for the method.
    """

    Options: ClassVar[type[BaseOptions]] = BaseOptions
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    needs: ClassVar[frozenset[str]] = frozenset()
    extra_samples: ClassVar[tuple[str, ...]] = ()
    references: ClassVar[tuple[str, ...]] = ()

    def __init__(self, options: Any = None, *, seed: int = 0, context: Context | None = None) -> None:
        self.options: Any = self.Options() if options is None else options
        self.seed = seed
        self.context = context or Context()

    @property
    def on_gpu(self) -> bool:
        """Whether it is worth asking for a GPU. If not, its windows spread over the cores."""
        return False

    @cached_property
    def loss_curves(self) -> Arrays:
        """For each named training, ``(points, 2)`` steps and mean losses. The run folder keeps them."""
        return {}

    def describe(self) -> str:
        """One sentence for the report: what runs with these options. By default, the docstring's first."""
        return inspect.cleandoc(type(self).__doc__ or "").partition("\n\n")[0].replace("\n", " ")

    @abstractmethod
    def state(self) -> Arrays:
        """Everything that fitting learnt, as arrays of numbers or text. Nothing is pickled."""

    @abstractmethod
    def load_state(self, state: Arrays) -> None:
        """Make a new instance, with the same options and seed, behave as the fitted one did.

        Args:
            state: what :meth:`state` gave.
        """
