"""Takes any study from its inputs to its report: plan, run the tasks, finish."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic_core import PydanticSerializationError

from curtains_hep.clusters.base import Cluster
from curtains_hep.clusters.executor import execute
from curtains_hep.config import Config, load_config
from curtains_hep.errors import ConfigError, CurtainsError, RunError
from curtains_hep.models import registry
from curtains_hep.processes import one_thread
from curtains_hep.results.base import Result
from curtains_hep.runs.activity import ActivityLog
from curtains_hep.runs.folder import PathName, RunFolder, claim
from curtains_hep.runs.manifest import Kind, Manifest, checksums, versions
from curtains_hep.runs.progress import say
from curtains_hep.studies.inputs import UnreadInputs
from curtains_hep.studies.kinds import STUDIES

__all__ = ["IncompleteRun", "drive", "open_run", "reopen_run"]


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


@contextmanager
def open_run(
    kind: Kind, samples: UnreadInputs, config: Config, out: PathName, cluster: Cluster | None
) -> Iterator[RunFolder]:
    """Claim ``out``, and yield it planned: as a new run, or as the same run again."""
    manifest = Manifest(kind=kind, config=config, sources=samples.sources())
    with claim(out) as path:
        try:
            folder = RunFolder.begin(path, manifest)
            manifest = _with_options(manifest)
        except PydanticSerializationError as error:
            raise ConfigError(
                f"Options must be plain numbers, text and lists, to be stored: {error}"
            ) from None
        folder.require_same_run(manifest)
        if cluster:
            cluster.check(config.device)
        _plan(folder, manifest, samples)
        yield _on_device(folder, config.device)


@contextmanager
def reopen_run(path: PathName, device: str | None, cluster: Cluster | None) -> Iterator[RunFolder]:
    """Claim a run, and yield it planned. Only a run that was stopped before then reads its inputs again."""
    with claim(RunFolder(path).path) as claimed:
        folder = RunFolder(claimed)
        device = load_config(folder.config, device=device).device
        manifest = _with_options(folder.manifest)
        folder.require_same_run(manifest)
        if cluster:
            cluster.check(device)
        if folder.needs_plan(manifest):
            _plan(folder, manifest, UnreadInputs.of(manifest.sources))
        yield _on_device(folder, device)


def drive(folder: RunFolder, cluster: Cluster, *, page: bool = True) -> Result:
    """Finish a claimed, planned run, and release the cluster's workers as soon as the tasks are done.

    Raises:
        IncompleteRun: if a step failed. The results and the page hold the rest.
    """
    log = ActivityLog(folder.path)
    try:
        _mention_upgrades(folder.manifest)
        _return_memory()
        study = STUDIES[folder.kind](folder)
        models = [registry.load(*model) for model in study.model_names(folder.config)]
        with one_thread():
            with cluster:
                failures = execute(folder, study.tasks, cluster, log, models)
            result = study.finish(failures)
        if page:
            study.write_report(folder)
    except Exception as error:
        log.update(running=(), error=str(error) if isinstance(error, CurtainsError) else repr(error))
        raise
    log.update(finished=True)
    if failures:
        raise IncompleteRun(result, failures)
    return result


def _with_options(manifest: Manifest) -> Manifest:
    config = manifest.config
    registry.check_models(config)
    options = {
        name: registry.resolve_options(kind, name, config).model_dump(mode="json")
        for kind, name in STUDIES[manifest.kind].model_names(config)
    }
    return manifest.model_copy(update={"options": options})


def _plan(folder: RunFolder, manifest: Manifest, samples: UnreadInputs) -> None:
    study = STUDIES[manifest.kind]
    inputs = samples.read(manifest.config)
    manifest = manifest.model_copy(update={"checksums": checksums(inputs)})
    folder.require_same_run(manifest)
    if folder.needs_plan(manifest):
        say(f"Planning the run{f' on {len(inputs.events):,} events' if inputs.events else ''}.")
        with one_thread():
            plan = study.plan(manifest.config, inputs)
        folder.store_plan(manifest, plan)


def _return_memory() -> None:
    """glibc keeps what reading and planning have freed, 150 MB for a million events, from the workers."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)


def _on_device(folder: RunFolder, device: str) -> RunFolder:
    config = folder.config.model_copy(update={"device": device})
    folder.manifest = folder.manifest.model_copy(update={"config": config})
    return folder


def _mention_upgrades(manifest: Manifest) -> None:
    for name, version in versions().items():
        if (planned := manifest.versions.get(name, version)) != version:
            say(f"The run was planned with {name} {planned} and goes on with {version}.", "yellow")
