"""HTCondor as a run's batch system. Its driver is a detached process, a systemd service, or a job."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from curtains_hep.atomic import write_text
from curtains_hep.clusters import condor
from curtains_hep.clusters.base import Cluster, Demand
from curtains_hep.clusters.batch import BatchSystem, QueuedJob, Submission
from curtains_hep.clusters.condor.folder import GridFolder
from curtains_hep.clusters.condor.queue import run_command
from curtains_hep.clusters.condor.request import request_for
from curtains_hep.clusters.condor.site import Site, choose_site
from curtains_hep.errors import RunError
from curtains_hep.processes import module_path
from curtains_hep.runs.activity import forget_activity, read_activity
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.progress import say

__all__ = ["HTCondor"]

_SCRIPT = "driver.sh"
# A job or a service starts with an empty environment. The last ones choose the schedd, as at CERN.
_KEPT_VARIABLES = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "CONDOR_CONFIG")
_KEPT_PREFIXES = ("_CONDOR_", "_condor_", "_myschedd_")


class HTCondor(BatchSystem):
    """Its state is in ``DIR/grid``."""

    @cached_property
    def _grid(self) -> GridFolder:
        return GridFolder(self.run)

    @cached_property
    def _site(self) -> Site:
        flags = self.flags
        source = flags.site or self._grid.stored_site() or "generic"
        return choose_site(source, flags.workers, flags.gpus, flags.device)

    @property
    def was_used(self) -> bool:
        return self._grid.has_site

    @property
    def caller_may_drive(self) -> bool:
        return self._site.driver != "job"

    def cluster(self) -> Cluster:
        return condor.CondorCluster(self._site)

    def describe(self, demand: Demand) -> str:
        return condor.describe(request_for(self._site, demand))

    def detach(self, folder: RunFolder) -> Submission:
        grid, site = self._grid, self._site
        grid.store_site(site)
        if any(job.state == "idle" for job in grid.queue.jobs("driver")):
            raise RunError(f"A driver for {folder.path} is already in the queue. Stop it with 'cancel'.")
        grid.queue.remove("driver")
        # Whoever asks how the run stands must not be told how its last attempt ended.
        forget_activity(folder.path)
        grid.write_script(_SCRIPT, _script(grid, folder.config.device))
        start = {"process": self._start_process, "service": self._start_service, "job": self._start_job}
        log = folder.path / "grid" / grid.driver_log.name
        return Submission(folder=str(folder.path), driver=start[site.driver](), log=str(log))

    def follow(self) -> None:
        grid = self._grid
        say(f"The driver runs as a job, and writes to {grid.driver_log}. It goes on if you stop waiting.")
        deadline = time.monotonic() + self._site.queue_seconds
        while jobs := grid.queue.jobs("driver"):
            if jobs[0].state == "held" or (jobs[0].state == "idle" and time.monotonic() > deadline):
                self.remove_jobs()
                reason = jobs[0].hold_reason or "no machine took it"
                raise RunError(f"The driver's job did not start: {reason}")
            time.sleep(self._site.poll_seconds)
        activity = read_activity(self.run)
        if not (activity and activity.finished):
            raise RunError((activity and activity.error) or f"The driver ended early. See {grid.driver_log}.")

    def jobs(self) -> list[QueuedJob]:
        return self._grid.queue.jobs() if self.was_used else []

    def remove_jobs(self) -> None:
        if self.was_used:
            self._grid.queue.remove()

    def clear_leftovers(self) -> None:
        # Away from the submit host, the jobs' lease removes them.
        with suppress(RunError):
            self.remove_jobs()
        shutil.rmtree(self._grid.path / "keys", ignore_errors=True)

    def _start_job(self) -> str:
        grid = self._grid
        commands = {"executable": _SCRIPT, "should_transfer_files": "NO"} | grid.queue.marks("driver")
        lines = [f"{key} = {value}\n" for key, value in (commands | self._site.driver_submit).items()]
        write_text(grid.path / "driver.sub", "".join(lines) + "queue\n")
        return f"job {run_command('condor_submit', '-terse', 'driver.sub', cwd=grid.path).split()[0]}"

    def _start_process(self) -> str:
        quiet, command = subprocess.DEVNULL, ["/bin/sh", str(self._grid.path / _SCRIPT)]
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        self._await_driver(lambda: process.poll() is None)
        # A long-lived caller, such as a notebook, would otherwise keep it as a zombie.
        threading.Thread(target=process.wait, daemon=True).start()
        return f"process {process.pid}"

    def _start_service(self) -> str:
        """Where systemd ends a user's processes at logout, it spares the services of a user who lingers."""
        unit = f"curtains-hep-{uuid4().hex[:8]}.service"
        # The script is named from its folder, as systemd would expand a path's `$` and `%`.
        command = ["systemd-run", "--user", "--collect", "--same-dir", f"--unit={unit}", "/bin/sh", _SCRIPT]
        try:
            run_command("loginctl", "enable-linger")
            run_command(*command, cwd=self._grid.path)
        except RunError as error:
            raise RunError(
                f"The driver could not start as a systemd service. {error} "
                "Stay attached with --wait, or choose another `driver` in the site profile."
            ) from None
        check = ["systemctl", "--user", "--quiet", "is-active", unit]
        self._await_driver(lambda: subprocess.run(check, check=False).returncode == 0)
        return f"the service {unit} on {os.uname().nodename}"

    def _await_driver(self, alive: Callable[[], bool]) -> None:
        """Return once the driver holds the folder, so that the next command finds it there."""
        while not read_activity(self.run):
            if not alive() and not read_activity(self.run):
                raise RunError(f"The driver did not start: {_last_line(self._grid.driver_log)}")
            time.sleep(0.2)


def _script(grid: GridFolder, device: str) -> str:
    variables = {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT_VARIABLES or (name.startswith(_KEPT_PREFIXES) and name.isidentifier())
    }
    variables["PYTHONPATH"] = module_path()
    command = [sys.executable, "-P", "-m", "curtains_hep", "drive", str(grid.path.parent), "--device", device]
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    return f"#!/bin/sh\n{exports}exec {shlex.join(command)} >>{shlex.quote(str(grid.driver_log))} 2>&1\n"


def _last_line(log: Path) -> str:
    if not log.exists():
        return f"it could not write {log}."
    return log.read_text(errors="replace").strip().rpartition("\n")[2]
