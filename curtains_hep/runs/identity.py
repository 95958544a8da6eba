"""Whether a command continues the run that a folder holds, extends it, unblinds it, or is another run."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, get_args

from curtains_hep.config import Config, load_config
from curtains_hep.config.base import fixed_settings
from curtains_hep.errors import RunError
from curtains_hep.results.base import Unblinding
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.manifest import Kind, Manifest

__all__ = ["changed_models", "continuing", "meant_config", "needs_new_plan", "require_same_run"]

# The defaults that a command meant when it began a folder under an earlier method, by preset.
_EARLIER_DEFAULTS: dict[int, dict[str, dict[str, Any]]] = {
    1: {
        "fast": {
            "windows": "3000:4600:200:100",
            "generator": "curtains-f4f",
            "classifier": "hybrid",
            "cuts": (0.05, 0.01, 0.001, 0.0003),
            "oversampling": 4,
            "limits": {"draws": 6},
        },
        "paper": {"limits": {"draws": 6}},
    }
}


def meant_config(config: Config, folder: RunFolder | None, unblind: bool) -> Config:
    """The configuration that a command means in this folder. Only ``unblind`` opens what is hidden."""
    if folder and folder.planned and (defaults := _EARLIER_DEFAULTS.get(folder.manifest.first_method)):
        config = load_config(defaults[config.preset], **config.model_dump(exclude_unset=True))
    hidden = set(folder.config.hidden) if folder else set()
    opened = {(item.low, item.high) for item in folder.unblindings} if folder else set()
    if not unblind:
        if folder and (exposed := hidden - set(config.hidden)) and (folder.planned or not config.blind):
            ranges = " and ".join(sorted(f"{band.low:g}:{band.high:g}" for band in exposed))
            raise RunError(
                f"{folder.path} is blinded at {ranges}, which this command would open. Repeat its --blind "
                "to stay blind. To open it, which cannot be undone, add --unblind."
            )
        if folder and opened and config.blind:
            time = folder.unblindings[-1].time
            raise RunError(f"{folder.path} was unblinded at {time}. Add --unblind, or choose another --out.")
        return config
    if not (hidden or opened):
        raise RunError("--unblind opens a blind run, and --out holds none. Check the folder's name.")
    named = {(band.low, band.high) for band in config.hidden}
    if named and named != opened | {(band.low, band.high) for band in hidden}:
        raise RunError(
            "--unblind opens all of a run's ranges, and this command names other ones. Leave out --blind, "
            "or keep some of them hidden in another --out."
        )
    return config.model_copy(update={"blind": None})


def require_same_run(folder: RunFolder, manifest: Manifest) -> None:
    """Refuse, naming what differs, unless ``manifest`` continues, extends or unblinds the planned run."""
    if differences := _differences(folder.manifest, manifest):
        raise RunError(
            f"{folder.path} holds another run, which is left as it is: {'; '.join(differences)}. "
            "Choose another --out."
        )


def changed_models(stored: Manifest, manifest: Manifest) -> dict[str, str]:
    """What has changed in each model that is no longer the one that made the stored steps."""
    changes = {}
    for name in stored.models.keys() & manifest.models.keys():
        old, new = stored.models[name], manifest.models[name]
        if old.version != new.version:
            changes[name] = f"the {new.kind} {name!r} was version {old.version} and is now {new.version}"
        elif old.code != new.code:
            changes[name] = f"the code of the {new.kind} {name!r} has changed"
    return changes


def needs_new_plan(folder: RunFolder, manifest: Manifest) -> bool:
    """Whether the plan is damaged, or was made for other settings or samples than those of ``manifest``."""
    stored = folder.manifest
    old, new = (run.config.model_dump(exclude=_unread(run.kind) | {"options"}) for run in (stored, manifest))
    added = manifest.checksums.keys() - stored.checksums.keys()
    return old != new or bool(added) or not folder.has_whole_plan()


def continuing(stored: Manifest, manifest: Manifest) -> Manifest:
    """``manifest`` with the folder's history: its plan, its unblindings, and whatever has made a step."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    opened = () if manifest.config.blind else stored.config.hidden
    return manifest.but(
        first_method=stored.first_method,
        plan=stored.plan,
        unblindings=(*stored.unblindings, *(Unblinding(low=at.low, high=at.high, time=now) for at in opened)),
        options=stored.options | manifest.options,
        models=stored.models | manifest.models,
        checksums=stored.checksums | manifest.checksums,
        versions=manifest.versions if stored.outdated else stored.versions,
    )


def _unread(kind: Kind) -> set[str]:
    """What no plan depends on. The checksums cover `input`, and each study reads its own section alone."""
    return {"device", "style", "input"} | (set(get_args(Kind)) - {kind})


def _differences(stored: Manifest, manifest: Manifest) -> list[str]:
    """The samples count only once they have been read."""
    if manifest.kind != stored.kind:
        return [f"it was made by {stored.kind!r}, not {manifest.kind!r}"]
    ignored = _unread(stored.kind) | {"options"} | (set() if manifest.config.blind else {"blind"})
    old, new = (fixed_settings(run.config, ignored) for run in (stored, manifest))
    # The defaults of an earlier method's models were other ones, so only what the user set can be compared.
    there, here = (run.config.options if stored.outdated else run.options for run in (stored, manifest))
    if not stored.outdated:
        there, here = ({name: options[name] for name in there if name in here} for options in (there, here))
    # Another model or preset has other options, which would bury the cause.
    found = list(_changed(old, new)) or list(_changed(there, here, "options."))
    if found or not manifest.checksums:
        return found
    return [
        f"the {'input' if role == 'events' else role} events differ"
        for role in sorted(stored.checksums.keys() | manifest.checksums.keys())
        if stored.checksums.get(role) != manifest.checksums.get(role)
        # An extra sample reaches only the models that ask for it, so it may come and go with them.
        and (role in stored.checksums.keys() & manifest.checksums.keys() or not _is_extra(role))
    ]


def _is_extra(role: str) -> bool:
    return role == "background" or role.startswith("sample ")


def _changed(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        there, here = old.get(key), new.get(key)
        if isinstance(there, dict) and isinstance(here, dict):
            yield from _changed(there, here, f"{prefix}{key}.")
        elif there != here:
            yield f"{prefix}{key} is {json.dumps(there)} there and {json.dumps(here)} here"
