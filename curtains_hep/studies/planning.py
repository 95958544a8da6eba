"""From a command, or from a folder alone, to a planned run. Whatever can be refused is refused here."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name

from pydantic_core import PydanticSerializationError

from curtains_hep.clusters.base import Cluster, Demand
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError, RunError
from curtains_hep.events import Events
from curtains_hep.models import registry
from curtains_hep.processes import one_thread, return_memory
from curtains_hep.runs import identity
from curtains_hep.runs.code import fingerprint
from curtains_hep.runs.folder import DraftFolder, PathName, RunFolder, claim, existing_run
from curtains_hep.runs.manifest import Kind, Manifest, ModelRecord, checksums
from curtains_hep.runs.plan import StoredPlan
from curtains_hep.runs.progress import say
from curtains_hep.runs.tasks import InputEvents, Task
from curtains_hep.studies.inputs import UnreadInputs
from curtains_hep.studies.kinds import STUDIES

__all__ = ["Order", "open_run", "rehearse", "reopen_run"]


@dataclass(frozen=True)
class Order:
    """What a command asks for.

    Attributes:
        unblind: open the ranges that the folder's run hides.
        redo: compute again the steps that other code has made, where that would otherwise be refused.
    """

    kind: Kind
    inputs: UnreadInputs
    config: Config
    unblind: bool = False
    redo: bool = False


@contextmanager
def open_run(order: Order, out: PathName, cluster: Cluster | None) -> Iterator[RunFolder]:
    """Claim ``out``, and yield it planned: as a new run, or as the same run again."""
    with claim(out) as path:
        stored = existing_run(path)
        manifest = _manifest(order, stored)
        folder = stored if stored and stored.planned else RunFolder.begin(path, manifest)
        if cluster:
            cluster.check(order.config.device)
        _plan(folder, manifest, order.inputs, order.redo, cluster)
        return_memory()
        yield folder.on_device(order.config.device)


@contextmanager
def reopen_run(order: Order, path: Path, cluster: Cluster | None) -> Iterator[RunFolder]:
    """Claim a run, and yield it planned. Only a run without a whole plan reads its inputs again."""
    with claim(path):
        folder = RunFolder(path)
        if order.redo or not folder.is_final:
            manifest = _manifest(replace(order, config=folder.config), folder)
            manifest = manifest.but(sources=folder.manifest.sources)
            if cluster:
                cluster.check(order.config.device)
            if folder.has_whole_plan():
                _go_on(folder, manifest, order.redo)
            else:
                _plan(folder, manifest, UnreadInputs.of(manifest.sources), order.redo, cluster)
        yield folder.on_device(order.config.device)


def rehearse(order: Order, out: PathName | None) -> Demand:
    """Refuse whatever :func:`open_run` would, write nothing, and return what the run would ask for."""
    stored = None if out is None else existing_run(Path(out).expanduser())
    manifest = _manifest(order, stored)
    inputs, manifest = _read(order.inputs, manifest, stored)
    return _draft(manifest, inputs)[2]


def _manifest(order: Order, stored: RunFolder | None) -> Manifest:
    """The run that ``order`` describes, as far as that is known before the inputs are read."""
    config = identity.meant_config(order.config, stored, order.unblind)
    manifest = Manifest(kind=order.kind, config=config, sources=order.inputs.sources())
    try:
        manifest.model_dump_json()
        if not (stored and _stays_final(stored, manifest, order.redo)):
            manifest = _with_models(manifest)
    except PydanticSerializationError as error:
        raise ConfigError(f"Options must be plain numbers, text and lists, to be stored: {error}") from None
    if stored and stored.planned:
        identity.require_same_run(stored, manifest)
        _stale_models(stored, manifest, order.redo)
    return manifest


def _with_models(manifest: Manifest) -> Manifest:
    config = manifest.config
    registry.check_models(config)
    used = STUDIES[manifest.kind].model_names(config)
    return manifest.but(
        options={
            name: registry.resolve_options(kind, name, config).model_dump(mode="json") for kind, name in used
        },
        models={name: _describe(kind, name, config) for kind, name in used},
    )


def _describe(kind: registry.Kind, name: str, config: Config) -> ModelRecord:
    model = registry.load(kind, name)
    # The path of a scikit-learn classifier loads our adapter, and the code that counts is the estimator's.
    source = resolve_name(name) if {".", ":"} & set(name) else model
    version = ""
    if code := fingerprint(source):
        packages = [entry.dist for entry in entry_points(group=f"curtains_hep.{kind}s", name=name)]
        module = sys.modules.get(source.__module__.partition(".")[0])
        version = packages[0].version if packages and packages[0] else getattr(module, "__version__", "")
    described = registry.describe(kind, name, config)
    return ModelRecord(
        kind=kind,
        needs=tuple(sorted(model.needs)),
        method=described["description"],
        references=described["references"],
        version=str(version),
        code=code,
    )


def _stays_final(folder: RunFolder, manifest: Manifest, redo: bool) -> bool:
    """Whether an earlier release finished the run, and the command does not ask to compute it anew."""
    return folder.is_final and not redo and manifest.config.blind == folder.config.blind


def _stale_models(folder: RunFolder, manifest: Manifest, redo: bool) -> set[str]:
    changes = identity.changed_models(folder.manifest, manifest)
    if changes and not redo and folder.steps_of(changes):
        raise RunError(
            f"{folder.path} holds steps of other code, which are left as they are: "
            f"{'; '.join(changes.values())}. Add --redo to compute them again, or choose another --out."
        )
    return set(changes)


def _read(unread: UnreadInputs, manifest: Manifest, stored: RunFolder | None) -> tuple[InputEvents, Manifest]:
    inputs = unread.read(manifest.config)
    _require_hidden_events(manifest.config, inputs.events)
    manifest = manifest.but(checksums=checksums(inputs))
    if stored and stored.planned:
        identity.require_same_run(stored, manifest)
    return inputs, manifest


def _require_hidden_events(config: Config, events: Events) -> None:
    """A range that misses the events is a slip, and would leave open what it was meant to hide."""
    for band in config.hidden if len(events) else ():
        if not band.contains(events.mass).any():
            low, high = events.mass.min(), events.mass.max()
            advice = "Give the range in the unit of --windows."
            for factor in (1e3, 1e-3):
                if low <= band.centre * factor <= high:
                    advice = f"Did you mean {band.low * factor:g}:{band.high * factor:g}?"
            raise ConfigError(
                f"The blinded range {band.low:g}:{band.high:g} hides no event: the masses lie between "
                f"{low:.5g} and {high:.5g}. {advice}"
            )


def _plan(
    folder: RunFolder, manifest: Manifest, unread: UnreadInputs, redo: bool, cluster: Cluster | None
) -> None:
    inputs, manifest = _read(unread, manifest, folder)
    if _stays_final(folder, manifest, redo):
        if folder.has_whole_plan() and identity.needs_new_plan(folder, manifest):
            raise RunError(
                f"Release {folder.manifest.release} finished {folder.path}, so it cannot be extended. "
                "Add --redo to compute all of it with this release, or choose another --out."
            )
        return
    if folder.planned and not identity.needs_new_plan(folder, manifest):
        _go_on(folder, manifest, redo)
        return
    say(f"Planning the run{f' on {len(inputs.events):,} events' if inputs.events else ''}.")
    draft, tasks, demand = _draft(manifest, inputs)
    if cluster:
        cluster.admit(demand)
    if folder.planned:
        _drop_stale_steps(folder, manifest, redo)
        manifest = identity.continuing(folder.manifest, manifest)
    folder.store_plan(manifest, draft.records)
    folder.list_steps(tasks)


def _go_on(folder: RunFolder, manifest: Manifest, redo: bool) -> None:
    """Keep the plan, and of the steps those that the same code would make again."""
    stored = folder.manifest
    _drop_stale_steps(folder, manifest, redo)
    config = stored.config.model_copy(update={"style": manifest.config.style})
    manifest = identity.continuing(stored, manifest).but(config=config, sources=stored.sources)
    if stored.outdated:
        with one_thread():
            plan = STUDIES[folder.kind].upgrade_plan(StoredPlan(folder))
        if plan:
            folder.store_plan(manifest, plan)
        else:
            folder.store_manifest(manifest)
    elif manifest != stored:
        folder.store_manifest(manifest)


def _drop_stale_steps(folder: RunFolder, manifest: Manifest, redo: bool) -> None:
    if folder.manifest.outdated:
        kept = folder.set_aside()
        say(
            f"Release {folder.manifest.release} used another method, so every step is computed again."
            + (f" What it made is kept in {kept}." if kept else ""),
            "yellow",
        )
    elif (names := _stale_models(folder, manifest, redo)) and (count := folder.delete_steps_of(names)):
        say(f"The {count} steps that the earlier code made are computed again.")


def _draft(manifest: Manifest, inputs: InputEvents) -> tuple[DraftFolder, list[Task], Demand]:
    """Plan in memory, and gather the inputs of the first and the last task, which all the others resemble."""
    kind = STUDIES[manifest.kind]
    with one_thread():
        draft = DraftFolder(manifest, kind.plan(manifest.config, inputs))
        study = kind(draft)
        tasks = study.tasks()
        free = [task for task in tasks if not task.after]
        for task in {task.key: task for task in free[:1] + free[-1:]}.values():
            task.inputs()
    return draft, tasks, Demand.of(tasks, study.memory_gb())
