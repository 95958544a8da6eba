"""Starts a driver that outlives the terminal: a process in its own session, or a job."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import threading
import time

from curtains_hep.atomic import write_text
from curtains_hep.clusters.condor.folder import GridFolder
from curtains_hep.clusters.condor.queue import condor
from curtains_hep.clusters.condor.site import Site
from curtains_hep.errors import RunError
from curtains_hep.processes import module_path
from curtains_hep.results.base import Result
from curtains_hep.runs.activity import Activity, read_activity
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.progress import say

__all__ = ["Submission", "detach", "follow"]

_SCRIPT = "driver.sh"
_KEPT_VARIABLES = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "CONDOR_CONFIG", "_CONDOR_SCHEDD_HOST")


class Submission(Result):
    """A run that goes on without the caller."""

    folder: str
    driver: str
    """The process or the job that drives it."""
    log: str
    """The file that the driver writes to."""


def detach(folder: RunFolder, site: Site) -> Submission:
    """Start the driver of a planned run that nobody has claimed."""
    grid = GridFolder(folder.path)
    if any(job.state == "idle" for job in grid.queue.jobs("driver")):
        raise RunError(f"A driver for {folder.path} is already in the queue. Stop it with 'cancel'.")
    grid.queue.remove("driver")
    grid.write_script(_SCRIPT, _script(grid, folder.config.device))
    driver = _submit(grid, site) if site.driver == "job" else _spawn(grid)
    return Submission(folder=str(folder.path), driver=driver, log=str(folder.path / "grid" / "driver.log"))


def follow(folder: RunFolder, site: Site) -> Activity:
    """Wait for a driver that runs as a job, and return how it ended."""
    grid = GridFolder(folder.path)
    say(f"The driver runs as a job, and writes to {grid.driver_log}. It goes on if you stop waiting.")
    deadline = time.monotonic() + site.queue_seconds
    while jobs := grid.queue.jobs("driver"):
        if jobs[0].state == "held" or (jobs[0].state == "idle" and time.monotonic() > deadline):
            grid.remove_jobs()
            raise RunError(f"The driver's job did not start: {jobs[0].hold_reason or 'no machine took it'}")
        time.sleep(site.poll_seconds)
    activity = read_activity(folder.path)
    if not (activity and activity.finished):
        raise RunError((activity and activity.error) or f"The driver ended early. See {grid.driver_log}.")
    return activity


def _script(grid: GridFolder, device: str) -> str:
    variables = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    variables["PYTHONPATH"] = module_path()
    command = [sys.executable, "-P", "-m", "curtains_hep", "drive", str(grid.path.parent), "--device", device]
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    return f"#!/bin/sh\n{exports}exec {shlex.join(command)} >>{shlex.quote(str(grid.driver_log))} 2>&1\n"


def _submit(grid: GridFolder, site: Site) -> str:
    commands = (
        {"executable": _SCRIPT, "should_transfer_files": "NO"}
        | grid.queue.marks("driver")
        | site.driver_submit
    )
    lines = [f"{key} = {value}\n" for key, value in commands.items()]
    write_text(grid.path / "driver.sub", "".join(lines) + "queue\n")
    return f"job {condor('condor_submit', '-terse', 'driver.sub', cwd=grid.path).split()[0]}"


def _spawn(grid: GridFolder) -> str:
    """Return once the driver holds the folder, so that the next command finds it there."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        ["/bin/sh", grid.path / _SCRIPT], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )
    while not read_activity(grid.path.parent):
        if process.poll() is not None and not read_activity(grid.path.parent):
            reason = grid.driver_log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise RunError(f"The driver did not start: {reason}")
        time.sleep(0.1)
    # A long-lived caller, such as a notebook, would otherwise keep it as a zombie.
    threading.Thread(target=process.wait, daemon=True).start()
    return f"process {process.pid}"
