"""Looking at a run from outside, and stopping it."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from typing import Literal

from curtains_hep.clusters.batch import QueuedJob, batch_system
from curtains_hep.errors import RunError
from curtains_hep.results.base import Result
from curtains_hep.runs.activity import Activity, read_activity, requesting_stop
from curtains_hep.runs.folder import PathName, RunFolder, is_claimed
from curtains_hep.runs.manifest import Kind

__all__ = ["Cancellation", "RunStatus", "StepStatus", "cancel", "status"]

RunState = Literal["queued", "running", "stopped", "failed", "finished"]
StepState = Literal["done", "running", "failed", "waiting"]

# A driver looks for the request several times a second, except while it plans or draws.
_STOP_SECONDS = 120


class StepStatus(Result):
    """One task. ``group`` is what it belongs to, such as the window."""

    group: str
    name: str
    state: StepState
    error: str | None = None


class RunStatus(Result):
    """Where a run stands."""

    folder: str
    kind: Kind
    state: RunState
    release: str
    """The release of curtains-hep that made its steps."""
    driver: str | None = None
    """The process that is working on it."""
    steps: tuple[StepStatus, ...] = ()
    """Empty until the run is planned."""
    jobs: tuple[QueuedJob, ...] = ()
    """Its jobs in the HTCondor queue."""
    problems: tuple[str, ...] = ()
    """What ended the last driver, what is damaged, or why the queue could not be read."""


class Cancellation(Result):
    """What ``cancel`` found to do."""

    stopped_driver: bool
    removed_jobs: int


def status(folder: PathName) -> RunStatus:
    """Where a run stands: each step's state, and its jobs with any reason for a hold.

    It changes nothing and imports no plugin, so it is safe on anyone's folder.

    Args:
        folder: the run folder.
    """
    run = RunFolder(folder)
    claimed = is_claimed(run.path)
    activity = read_activity(run.path) or Activity(pid=0)
    problems = [activity.error] if activity.error and not claimed else []
    try:
        jobs = batch_system(run.path).jobs()
    except RunError as error:
        jobs = []
        problems.append(f"The queue could not be read. {error}")
    steps = _steps(run, activity, claimed) if run.planned else []
    damage = [] if claimed else list(_damage(run))
    state: RunState = "stopped"
    if claimed:
        state = "running"
    elif any(job.role == "driver" and job.state in ("idle", "running") for job in jobs):
        state = "queued"
    elif any(step.state == "failed" for step in steps) or (activity.error and not activity.cancelled):
        state = "failed"
    elif (activity.finished or run.is_final) and run.results_path.exists() and not damage:
        state = "finished" if all(step.state == "done" for step in steps) else "stopped"
    driving = claimed and activity.pid and not (activity.finished or activity.error)
    return RunStatus(
        folder=str(run.path),
        kind=run.kind,
        release=run.manifest.release,
        state=state,
        driver=f"process {activity.pid} on {activity.host}" if driving else None,
        steps=tuple(steps),
        jobs=tuple(jobs),
        problems=(*problems, *damage),
    )


def cancel(folder: PathName) -> Cancellation:
    """Stop a run's driver and remove its jobs, and no others. Finished steps stay, for :func:`resume`.

    Args:
        folder: the run folder.
    """
    path = RunFolder(folder).path
    grid = batch_system(path)
    claimed = is_claimed(path)
    deadline = time.monotonic() + _STOP_SECONDS
    with requesting_stop(path) as request:
        try:
            jobs = grid.jobs()
        finally:
            while is_claimed(path) and time.monotonic() < deadline:
                request()
                time.sleep(0.1)
    grid.remove_jobs()
    if is_claimed(path):
        raise RunError(
            f"The driver has not stopped within {_STOP_SECONDS} s. It may still be planning: try again."
        )
    return Cancellation(stopped_driver=claimed, removed_jobs=len(jobs))


def _damage(run: RunFolder) -> Iterator[str]:
    if run.planned and not run.has_whole_plan():
        yield "A record of the plan is missing or cut off, so the inputs must be read again."
    if run.manifest.outdated and not run.is_final:
        yield f"Release {run.manifest.release} began it, with another method: all steps will be redone."
    try:
        json.loads(run.results_path.read_bytes())
    except FileNotFoundError:
        return
    except ValueError:
        yield f"{run.results_path.name} is damaged."


def _steps(run: RunFolder, activity: Activity, claimed: bool) -> list[StepStatus]:
    steps, redone = [], not (claimed or run.is_final)
    for step in run.listed_steps():
        state: StepState = "waiting"
        error = None
        if run.is_whole(step.key):
            # An earlier method's step does not count towards a run that this release will finish.
            state = "waiting" if run.manifest.outdated and redone else "done"
        elif claimed and step.key in activity.running:
            state = "running"
        elif step.key in activity.failures:
            state, error = "failed", activity.failures[step.key]
        elif run.has(step.key):
            state, error = "failed", "Its record is cut off or damaged."
        steps.append(StepStatus(group=step.group, name=step.name, state=state, error=error))
    return steps
