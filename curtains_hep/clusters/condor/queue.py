"""HTCondor's queue, as far as it holds one run's jobs."""

from __future__ import annotations

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curtains_hep.clusters.batch import QueuedJob, Role
from curtains_hep.errors import RunError

__all__ = ["Queue", "run_command"]

_STATES = {1: "idle", 2: "running", 3: "removed", 4: "completed", 5: "held", 6: "running", 7: "suspended"}
# The code of the hold that a job is under while its input is spooled.
_SPOOLING = 16
_ATTRIBUTES = "ClusterId,ProcId,JobStatus,HoldReason,HoldReasonCode,RemoteHost,CurtainsRole"
# A busy schedd can take a minute to answer.
_COMMAND_SECONDS = 120
# Short at first, as most jobs leave at once.
_REMOVAL_PAUSES = (0.3, 0.5, 0.5, 1, 1, 2, 2, 4, 8, 16)


def run_command(*command: str, cwd: Path | None = None) -> str:
    """The output of a command of the submit host."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_COMMAND_SECONDS,
            check=True,
        )
    except FileNotFoundError:
        need = " The grid needs an HTCondor submit host." if command[0].startswith("condor") else ""
        raise RunError(f"{command[0]} is not on the PATH.{need}") from None
    except subprocess.TimeoutExpired:
        raise RunError(f"{command[0]} gave no answer in {_COMMAND_SECONDS} s.") from None
    except subprocess.CalledProcessError as error:
        raise RunError(f"{command[0]} failed: {(error.stderr or error.stdout).strip()}") from None
    return done.stdout


@dataclass(frozen=True)
class Queue:
    """The jobs that carry ``tag``. No method touches any other."""

    tag: str

    def marks(self, role: Role) -> dict[str, str]:
        """The submit commands that make a job one of these."""
        name = f"curtains-hep-{self.tag[:8]}"
        return {"batch_name": name, "MY.CurtainsRun": f'"{self.tag}"', "MY.CurtainsRole": f'"{role}"'}

    def jobs(self, role: Role | None = None) -> list[QueuedJob]:
        listing = run_command("condor_q", *self._constraint(role), "-json", "-attributes", _ATTRIBUTES)
        return [_job(ad) for ad in json.loads(listing.strip() or "[]")]

    def remove(self, role: Role | None = None) -> None:
        """Remove the jobs, and give them half a minute to leave the queue."""
        for pause in _REMOVAL_PAUSES:
            if not (jobs := self.jobs(role)):
                return
            if any(job.state != "removed" for job in jobs):
                try:
                    run_command("condor_rm", *self._constraint(role))
                except RunError:
                    # It also fails if the last job has just left by itself.
                    if any(job.state != "removed" for job in self.jobs(role)):
                        raise
            time.sleep(pause)

    def renew_lease(self, seconds: float) -> None:
        run_command(
            "condor_qedit", *self._constraint("worker"), "CurtainsLease", str(int(time.time() + seconds))
        )

    def _constraint(self, role: Role | None) -> tuple[str, str]:
        return "-constraint", f'CurtainsRun == "{self.tag}"' + (
            f' && CurtainsRole == "{role}"' if role else ""
        )


def _job(ad: dict[str, Any]) -> QueuedJob:
    state = _STATES[ad["JobStatus"]]
    if state == "held" and ad.get("HoldReasonCode") == _SPOOLING:
        state = "idle"
    return QueuedJob(
        id=f"{ad['ClusterId']}.{ad['ProcId']}",
        role=ad["CurtainsRole"],
        state=state,
        machine=ad.get("RemoteHost"),
        hold_reason=ad.get("HoldReason") if state == "held" else None,
    )
