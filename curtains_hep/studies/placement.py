"""Where a run's tasks go, and whether this process stays to drive them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from curtains_hep import clusters
from curtains_hep.clusters.base import Cluster
from curtains_hep.clusters.condor.detach import Submission, detach, follow
from curtains_hep.clusters.condor.folder import GridFolder
from curtains_hep.clusters.condor.site import Site, choose_site
from curtains_hep.clusters.inspection import has_gpu
from curtains_hep.errors import ConfigError, RunError
from curtains_hep.models import registry
from curtains_hep.results.base import Result
from curtains_hep.runs.activity import forget_activity
from curtains_hep.runs.folder import PathName, RunFolder
from curtains_hep.studies.driver import IncompleteRun, drive, reopen_run
from curtains_hep.studies.kinds import STUDIES

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Opener", "Placement", "drive_submitted"]

Opener = Callable[[Cluster | None], AbstractContextManager[RunFolder]]
"""Claims and plans a run, after letting the cluster check what it can."""


@dataclass(frozen=True)
class Placement:
    """This machine, an existing cluster (``client``), or HTCondor (``grid``, which ``site`` implies)."""

    workers: int | None = None
    client: Client | str | None = None
    grid: bool = False
    site: PathName | None = None
    gpus: int | None = None
    wait: bool = False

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

    def choose_site(self, device: str, out: PathName | None) -> Site:
        """The named profile, or else the one that ``out`` last ran with, with the flags over it."""
        stored = None if out is None else GridFolder(Path(out).expanduser()).stored_site()
        return choose_site(self.site or stored or "generic", self.workers, self.gpus, device)

    def run(self, opener: Opener, device: str, out: PathName, page: bool = True) -> Result | Submission:
        if self.on_grid:
            return self._on_grid(opener, self.choose_site(device, out))
        cluster = self._cluster(device)
        with cluster, opener(cluster) as folder:
            GridFolder(folder.path).clear_leftovers()
            return drive(folder, cluster, page=page)

    def _cluster(self, device: str) -> Cluster:
        if self.client is not None:
            return clusters.UserDask(self.client)
        if device == "cuda" and not has_gpu():
            raise RunError("The device is 'cuda', but torch finds no GPU here. Use --device cpu or auto.")
        if self.workers == 0:
            return clusters.InProcess()
        return clusters.LocalDask(self.workers, ["curtains_hep.analysis.steps"])

    def _on_grid(self, opener: Opener, site: Site) -> Result | Submission:
        with clusters.CondorCluster(site) as cluster, opener(cluster) as folder:
            if self.wait and site.driver == "process":
                return drive(folder, cluster)
            _require_importable(folder)
            GridFolder(folder.path).store_site(site)
            # Whoever asks how the run stands must not be told how its last attempt ended.
            forget_activity(folder.path)
        submission = detach(folder, site)
        if not self.wait:
            return submission
        failures = follow(folder, site).failures
        result: Result = STUDIES[folder.kind].read_result(folder)
        if failures:
            raise IncompleteRun(result, failures)
        return result


def _require_importable(folder: RunFolder) -> None:
    for kind, name in STUDIES[folder.kind].model_names(folder.config):
        if not registry.is_importable(kind, name):
            raise RunError(
                f"The {kind} {name!r} exists only in this process, so a detached driver cannot load it. "
                "Wait for the run, with a profile whose driver is a process, or name it as module:Class."
            )


def drive_submitted(path: Path, device: str | None) -> Result:
    """Be the driver that :func:`detach` has started."""
    site = GridFolder(path).stored_site()
    if site is None:
        raise ConfigError(f"{path} has not been submitted to the grid.")
    with clusters.CondorCluster(site) as cluster, reopen_run(path, device, cluster) as folder:
        return drive(folder, cluster)
