"""Where a run's tasks go, and whether this process stays to drive them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import TYPE_CHECKING

from curtains_hep import clusters
from curtains_hep.clusters.base import Cluster
from curtains_hep.clusters.batch import BatchSystem, JobFlags, Submission, batch_system
from curtains_hep.clusters.inspection import has_gpu
from curtains_hep.errors import ConfigError, RunError
from curtains_hep.models import registry
from curtains_hep.processes import portable_kernels
from curtains_hep.runs.activity import read_activity
from curtains_hep.runs.folder import PathName, RunFolder
from curtains_hep.studies.driver import drive, remaining_demand
from curtains_hep.studies.kinds import STUDIES
from curtains_hep.studies.planning import Order, rehearse

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Opener", "Placement"]

Opener = Callable[[Cluster | None], AbstractContextManager[RunFolder]]
"""Claims and plans a run, after letting the cluster check what it can."""


@dataclass(frozen=True)
class Placement:
    """This machine, a running cluster (``client``) or the batch system (``grid``, which ``site`` implies)."""

    workers: int | None = None
    client: Client | str | None = None
    grid: bool = False
    site: PathName | None = None
    gpus: int | None = None
    wait: bool = False
    detached: bool = False
    """Whether this process is the driver that a submission has started."""

    def __post_init__(self) -> None:
        if self.client is not None and self.on_grid:
            raise ConfigError("Choose one of --grid and --scheduler.")
        if self.client is not None and self.workers is not None:
            raise ConfigError("--workers cannot resize a cluster that you already have.")
        if self.gpus is not None and not self.on_grid:
            raise ConfigError("--gpus is the request of each job on the grid, so it needs --grid.")

    @property
    def on_grid(self) -> bool:
        return self.grid or self.site is not None

    def _batch_system(self, out: PathName, device: str) -> BatchSystem:
        return batch_system(out, JobFlags(self.site, self.workers, self.gpus, device))

    def dry_run(self, order: Order, out: PathName) -> str:
        """Refuse what :meth:`run` would, and return what it would submit."""
        if self.on_grid:
            system = self._batch_system(out, order.config.device)
            # A bad profile is refused before the inputs are read.
            system.cluster()
            return system.describe(rehearse(order, out))
        with self._cluster(order) as cluster:
            cluster.check(order.config.device)
            cluster.admit(demand := rehearse(order, out))
        return (
            f"The run can start. It has {demand.tasks} steps, and a worker needs {demand.memory_gb:.1f} GB.\n"
        )

    def run(
        self, opener: Opener, order: Order, out: PathName, page: bool = True
    ) -> Submission | dict[str, str]:
        """Hand the run to a detached driver, or else finish it and return each failed task's error."""
        system = self._batch_system(out, order.config.device)
        with system.cluster() if self.on_grid else self._cluster(order) as cluster, opener(cluster) as folder:
            if not self.on_grid:
                system.clear_leftovers()
            attached = not self.on_grid or (self.wait and system.caller_may_drive)
            if attached or self.detached or folder.is_final:
                return drive(folder, cluster, page=page)
            _require_importable(folder)
            cluster.admit(remaining_demand(folder))
        submission = system.detach(folder)
        if not self.wait:
            return submission
        system.follow()
        return activity.failures if (activity := read_activity(folder.path)) else {}

    def _cluster(self, order: Order) -> Cluster:
        if self.client is not None:
            return clusters.UserDask(self.client)
        if order.config.device == "cuda" and not has_gpu():
            raise RunError("The device is 'cuda', but torch finds no GPU here. Use --device cpu or auto.")
        # One window is one chain of steps, which a worker would only delay. This process must round alike.
        if self.workers == 0 or (self.workers is None and _has_one_window(order) and not portable_kernels()):
            return clusters.InProcess()
        return clusters.LocalDask(
            self.workers, ["curtains_hep.analysis.steps", "lightgbm", *_built_in_modules(order)]
        )


def _has_one_window(order: Order) -> bool:
    windows = order.config.windows
    return order.kind == "scan" and not isinstance(windows, str) and len(windows.regions()) == 1


def _built_in_modules(order: Order) -> list[str]:
    """Those of the run's models. A stranger's might start threads, which a fork would not survive."""
    used = {name for _, name in STUDIES[order.kind].model_names(order.config)}
    return [entry.module for entry in distribution("curtains-hep").entry_points if entry.name in used]


def _require_importable(folder: RunFolder) -> None:
    for kind, name in STUDIES[folder.kind].model_names(folder.config):
        if not registry.is_importable(kind, name):
            raise RunError(
                f"The {kind} {name!r} exists only in this process, so a detached driver cannot load it. "
                "Wait for the run, with a profile whose driver is a process, or name it as module:Class."
            )
