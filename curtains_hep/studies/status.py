"""Looking at a run from outside, and stopping it."""

from __future__ import annotations

import time
from typing import Literal

from curtains_hep.clusters.condor.folder import GridFolder
from curtains_hep.clusters.condor.queue import Job
from curtains_hep.errors import RunError
from curtains_hep.results.base import Result
from curtains_hep.runs.activity import Activity, read_activity, requesting_stop
from curtains_hep.runs.folder import PathName, RunFolder, is_claimed
from curtains_hep.runs.manifest import Kind
from curtains_hep.studies.kinds import STUDIES

__all__ = ["Cancellation", "RunStatus", "StepStatus", "cancel", "status"]

RunState = Literal["queued", "running", "stopped", "failed", "finished"]
StepState = Literal["done", "running", "failed", "waiting"]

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
    driver: str | None = None
    """The process that is working on it."""
    steps: tuple[StepStatus, ...] = ()
    """Empty until the run is planned."""
    jobs: tuple[Job, ...] = ()
    """Its jobs in the HTCondor queue."""
    problems: tuple[str, ...] = ()
    """What ended the last driver, or why the queue could not be read."""


class Cancellation(Result):
    """What ``cancel`` found to do."""

    stopped_driver: bool
    removed_jobs: int


def status(folder: PathName) -> RunStatus:
    """Each step's state, and the run's jobs with any hold reason. It changes nothing."""
    run = RunFolder(folder)
    claimed = is_claimed(run.path)
    activity = read_activity(run.path) or Activity(pid=0)
    problems = [activity.error] if activity.error and not claimed else []
    try:
        jobs = GridFolder(run.path).jobs()
    except RunError as error:
        jobs = []
        problems.append(f"The queue could not be read. {error}")
    steps = _steps(run, activity, claimed) if run.planned else []
    state: RunState = "stopped"
    if claimed:
        state = "running"
    elif any(job.role == "driver" and job.state in ("idle", "running") for job in jobs):
        state = "queued"
    elif activity.failures or (activity.error and not activity.cancelled):
        state = "failed"
    elif activity.finished and all(step.state == "done" for step in steps):
        state = "finished"
    driving = claimed and activity.pid and not (activity.finished or activity.error)
    return RunStatus(
        folder=str(run.path),
        kind=run.kind,
        state=state,
        driver=f"process {activity.pid} on {activity.host}" if driving else None,
        steps=tuple(steps),
        jobs=tuple(jobs),
        problems=tuple(problems),
    )


def cancel(folder: PathName) -> Cancellation:
    """Stop a run's driver and remove its jobs, and no others. Finished steps stay, for ``resume``."""
    path = RunFolder(folder).path
    grid = GridFolder(path)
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


def _steps(run: RunFolder, activity: Activity, claimed: bool) -> list[StepStatus]:
    steps = []
    for task in STUDIES[run.kind](run).tasks():
        state: StepState = "waiting"
        if run.has(task.key):
            state = "done"
        elif task.key in activity.failures:
            state = "failed"
        elif claimed and task.key in activity.running:
            state = "running"
        error = activity.failures[task.key] if state == "failed" else None
        steps.append(StepStatus(group=task.group, name=task.name, state=state, error=error))
    return steps
