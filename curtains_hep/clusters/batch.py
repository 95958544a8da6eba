"""What a batch system adds to a cluster: a queue to look at, and a driver that outlives its caller."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from curtains_hep import clusters
from curtains_hep.clusters.base import Cluster, Demand
from curtains_hep.results.base import Result
from curtains_hep.runs.folder import PathName, RunFolder

__all__ = ["BatchSystem", "JobFlags", "QueuedJob", "Role", "Submission", "batch_system"]

Role = Literal["driver", "worker"]


class QueuedJob(Result):
    """One of a run's jobs in the batch system's queue."""

    id: str
    role: Role
    state: str
    """idle, running, held, suspended, completed or removed."""
    machine: str | None = None
    hold_reason: str | None = None


class Submission(Result):
    """A run that goes on without the caller."""

    folder: str
    driver: str
    """The process, service or job that drives it."""
    log: str
    """The file that the driver writes to."""


@dataclass(frozen=True)
class JobFlags:
    """What the user asks of the jobs. What is ``None`` is left to the site's profile, and then to the run.

    Attributes:
        site: a profile's name or file. By default, the one that the folder last ran with.
    """

    site: PathName | None = None
    workers: int | None = None
    gpus: int | None = None
    device: str = "auto"


class BatchSystem(ABC):
    """A batch system, as far as it concerns the run in the folder ``run``, which need not exist yet."""

    def __init__(self, run: Path, flags: JobFlags | None = None) -> None:
        self.run, self.flags = run, flags or JobFlags()

    @property
    @abstractmethod
    def was_used(self) -> bool:
        """Whether the run has ever been submitted."""

    @property
    @abstractmethod
    def caller_may_drive(self) -> bool:
        """Whether a command that waits may itself be the driver."""

    @abstractmethod
    def cluster(self) -> Cluster:
        """Workers that are jobs."""

    @abstractmethod
    def describe(self, demand: Demand) -> str:
        """The job that would be submitted, unless no machine could take it."""

    @abstractmethod
    def detach(self, folder: RunFolder) -> Submission:
        """Start the driver of a planned run that nobody has claimed."""

    @abstractmethod
    def follow(self) -> None:
        """Wait for a driver that runs as a job."""

    @abstractmethod
    def jobs(self) -> list[QueuedJob]:
        """The run's jobs, and no others."""

    @abstractmethod
    def remove_jobs(self) -> None:
        """Remove them."""

    @abstractmethod
    def clear_leftovers(self) -> None:
        """Remove what a killed driver has left, as far as that can be done from this machine."""


def batch_system(run: PathName, flags: JobFlags | None = None) -> BatchSystem:
    """The one that ``--grid`` means, for the run in this folder."""
    return clusters.HTCondor(Path(run).expanduser(), flags)
