"""Takes any study from its plan to its report."""

from __future__ import annotations

from curtains_hep.clusters.base import Cluster, Demand
from curtains_hep.clusters.executor import execute
from curtains_hep.errors import CurtainsError, RunError
from curtains_hep.models import registry
from curtains_hep.pages.gallery import load_plotting
from curtains_hep.processes import one_thread
from curtains_hep.results.base import Result
from curtains_hep.runs.activity import ActivityLog
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.manifest import Manifest, versions
from curtains_hep.runs.progress import say
from curtains_hep.studies.kinds import STUDIES

__all__ = ["IncompleteRun", "drive", "remaining_demand"]


class IncompleteRun(RunError):
    """Some steps failed.

    Attributes:
        result: the results of the others.
        failures: the error of each step that failed, or that waited for one that did, by its key.
    """

    def __init__(self, result: Result, failures: dict[str, str]) -> None:
        super().__init__(result, failures)
        self.result, self.failures = result, failures

    def __str__(self) -> str:
        count, cause = len(self.failures), next(iter(self.failures.values()))
        return f"The results lack {count} step{'s' * (count != 1)}, because of errors. The first: {cause}"


def drive(folder: RunFolder, cluster: Cluster, *, page: bool = True) -> dict[str, str]:
    """Finish a claimed, planned run, and release the cluster's workers as soon as the tasks are done.

    Returns:
        The error of each step that failed, by its key. The results and the page hold the rest.
    """
    if folder.is_final:
        say(
            f"This run was already finished by release {folder.manifest.release}, and these are its numbers. "
            "This release has another method: add --redo to use it.",
            "yellow",
        )
        if not (folder.path / "report.html").exists():
            STUDIES[folder.kind].write_report(folder)
        return {}
    log = ActivityLog(folder.path)
    try:
        _mention_upgrades(folder.manifest)
        study = STUDIES[folder.kind](folder)
        models = [registry.load(*model) for model in study.model_names(folder.config)]
        if page:
            # The workers are still starting, so this costs nothing now.
            load_plotting()
        with one_thread():
            with cluster:
                memory_gb = study.memory_gb()
                failures = execute(folder, study.tasks, cluster, log, models, memory_gb, study.early_tasks)
            study.finish(failures)
        if page:
            study.write_report(folder)
    except Exception as error:
        log.update(running=(), error=str(error) if isinstance(error, CurtainsError) else repr(error))
        raise
    log.update(finished=True)
    return failures


def remaining_demand(folder: RunFolder) -> Demand:
    """What the unfinished tasks of a planned run ask of a cluster."""
    study = STUDIES[folder.kind](folder)
    return Demand.of([task for task in study.tasks() if not folder.is_whole(task.key)], study.memory_gb())


def _mention_upgrades(manifest: Manifest) -> None:
    for name, version in versions().items():
        if (planned := manifest.versions.get(name, version)) != version:
            say(f"The run was planned with {name} {planned} and goes on with {version}.", "yellow")
