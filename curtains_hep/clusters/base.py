"""The one interface of every place where tasks run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from curtains_hep.clusters.checkpoints import Checkpoints
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.tasks import Task

__all__ = ["TICK", "Cluster", "Demand", "Held"]

TICK = 0.25
"""How often a driver looks for lost workers and for a request to stop: too often for a person to notice."""


@dataclass(frozen=True)
class Demand:
    """What a run asks of its workers.

    Attributes:
        tasks: how many are left to run.
        memory_gb: what a worker needs for the largest.
        networks: whether any trains networks, which a GPU does many times faster.
    """

    tasks: int
    memory_gb: float = 1.0
    networks: bool = False

    @classmethod
    def of(cls, tasks: Sequence[Task], memory_gb: float) -> Demand:
        return cls(len(tasks), memory_gb, any(task.stack is not None for task in tasks))


@dataclass(frozen=True)
class Held:
    """A value that a cluster keeps. What ``handle`` is, is up to the cluster."""

    handle: Any


class Cluster(ABC):
    """Workers, and the care of them. Leaving its ``with`` block releases what it started.

    Attributes:
        remote: whether the workers may lack the driver's files.
        checkpoint_interval: the seconds of training that a lost worker may cost.
        poll_interval: the least seconds between two calls of :meth:`poll`.
    """

    remote = False
    checkpoint_interval = 60.0
    poll_interval = TICK

    def __init__(self) -> None:
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._exit.close()

    def check(self, device: str) -> None:
        """Refuse, before the inputs are read, what cannot work."""
        return

    def admit(self, demand: Demand) -> None:
        """Refuse a run that does not fit, before its plan is stored."""
        return

    @abstractmethod
    def start(self, folder: RunFolder, demand: Demand) -> None:
        """Get ready to take a run's tasks."""

    @abstractmethod
    def submit(
        self, name: str, function: Callable[..., Any], *arguments: Any, on_gpu: bool, priority: float = 0
    ) -> Future[Any]:
        """Have a worker call ``function(*arguments)``: one with a GPU, if that is asked and there is one.

        An argument that :meth:`hold` has made reaches the function as a new copy of its value, since a
        plugin may write to what it is given.
        """

    def hold(self, value: Any) -> Held:
        """Keep a value on a worker for several calls, for as long as the answer is referred to."""
        return Held(value)

    def wait(self, futures: Collection[Future[Any]]) -> Collection[Future[Any]]:
        """Wait a moment for any of these calls, and return those that have ended."""
        return wait(futures, TICK, FIRST_COMPLETED).done

    def resource(self, on_gpu: bool) -> str | None:
        """The label of the workers for this kind of task, if only some suit it."""
        return None

    def slots(self, resource: str | None) -> int:
        """How many calls may be out at once on the workers with this label."""
        return 1

    def gpus(self) -> int:
        """The number of workers over which stacks are shared out, if they turn out to have GPUs."""
        return 1

    def checkpoints(self, root: Path) -> Checkpoints:
        """How the workers' checkpoints reach the folder ``root``."""
        return Checkpoints(root, self.checkpoint_interval)

    def poll(self, runnable: int, left: int) -> None:
        """Look at the workers, and raise :class:`RunError` if there is no hope of any.

        ``runnable`` batches could run at once now, and ``left`` tasks remain in all.
        """
        return
