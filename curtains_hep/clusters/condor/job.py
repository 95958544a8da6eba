"""A worker's job: its submit description and its script."""

from __future__ import annotations

import asyncio
import shlex
import sys
import time
from pathlib import Path
from typing import Any

from distributed.core import Status

from curtains_hep.clusters.condor.folder import CERTIFICATE, KEY
from curtains_hep.clusters.condor.queue import Queue, run_command
from curtains_hep.clusters.condor.site import Site
from curtains_hep.errors import ConfigError, RunError
from curtains_hep.processes import keeping_interrupts

with keeping_interrupts():
    from dask_jobqueue.htcondor import HTCondorCluster, HTCondorJob

__all__ = ["SCRIPT", "HTCondorCluster", "WorkerJob", "describe", "worker_script"]

SCRIPT = "worker.sh"


class WorkerJob(HTCondorJob):
    """One worker, submitted from ``folder``. ``error`` holds why ``condor_submit`` refused it."""

    executable = SCRIPT

    def __init__(
        self,
        scheduler: str,
        name: str,
        *,
        site: Site,
        queue: Queue,
        folder: Path | None = None,
        **cluster: Any,
    ) -> None:
        # What the cluster passes names the keys by their paths here, which a worker may not see.
        arguments = ["--tls-cert", CERTIFICATE, "--tls-key", KEY]
        super().__init__(
            scheduler,
            name,
            cores=1,
            processes=1,
            memory=f"{site.memory_gb} GiB",
            disk=f"{site.disk_gb} GiB",
            python='exec "$CURTAINS_PYTHON"',
            worker_command="curtains_hep.clusters.condor.worker",
            worker_extra_args=arguments + (["--worker-port", site.worker_ports] if site.worker_ports else []),
            death_timeout=max(int(site.start_seconds / 4), 1),
            job_script_prologue=[],
            job_extra_directives=_directives(site, queue),
        )
        self.error: str | None = None
        self._site, self._folder = site, folder

    async def start(self) -> None:
        try:
            await super().start()
        except RunError as error:
            # Raising would break the cluster. Its driver finds that this job is not in the queue, and why.
            self.error, self.status = str(error), Status.running

    async def close(self) -> None:
        await super().close()
        self.status = Status.closed

    async def _submit_job(self, script_filename: str) -> str:
        command = ["condor_submit", *self._site.submit_arguments, script_filename]
        return await asyncio.to_thread(run_command, *command, cwd=self._folder)


def worker_script(site: Site) -> str:
    """Text from the profile goes here, where a shell's quoting protects it, and not in the description."""
    python = site.python or ("python3" if site.container else sys.executable)
    variables = site.environment | {"CURTAINS_PYTHON": python}
    lines = [
        "#!/bin/bash",
        'scratch=$PWD command=("$@"); set --',
        "# A job has no home, and libraries want one for their caches.",
        "export HOME=${HOME:-$scratch}",
        *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
        *site.setup,
        'cd "$scratch" && exec /bin/sh "${command[@]}"',
    ]
    return "\n".join(lines) + "\n"


def describe(site: Site) -> str:
    """A worker's submit description, with its script as comments."""
    job = WorkerJob(f"tls://{site.host or 'HOST'}:PORT", "NAME", site=site, queue=Queue("0" * 32))
    script = "".join(f"#   {line}\n" for line in worker_script(site).splitlines())
    submit = shlex.join(["condor_submit", *site.submit_arguments])
    head = f"Up to {site.workers} of these are given to {submit!r} in the run's grid folder."
    return f"# {head}\n{job.job_script().partition(chr(10))[2]}\n# {SCRIPT}:\n{script}"


def _directives(site: Site, queue: Queue) -> dict[str, str]:
    # A running worker leaves by itself when its driver dies. A queued one would wait, and then take a GPU.
    remove = "(JobStatus =!= 2 && time() > CurtainsLease)"
    directives = queue.marks("worker") | {
        "request_gpus": str(site.gpus),
        "should_transfer_files": "YES",
        "when_to_transfer_output": "ON_EXIT",
        "transfer_input_files": f"keys/{CERTIFICATE}, keys/{KEY}" + (", files/" if site.transfer else ""),
        "encrypt_input_files": f"keys/{KEY}",
        "transfer_output_files": '""',
        "output": "logs/worker-$(ClusterId).$(ProcId).out",
        "error": "logs/worker-$(ClusterId).$(ProcId).err",
        # A worker has nothing to save when it is told to go.
        "job_max_vacate_time": "20",
        "MY.CurtainsLease": str(int(time.time() + site.lease_seconds)),
    }
    if site.wall_hours:
        seconds = int(site.wall_hours * 3600)
        directives["MY.MaxRuntime"] = str(seconds)
        remove += f" || (JobStatus == 2 && time() - JobCurrentStartDate > {seconds})"
    directives["periodic_remove"] = remove
    if site.gpus and site.gpu_capability:
        capable = f"Capability >= {site.gpu_capability:g}"
        wanted = site.submit.get("require_gpus")
        directives["require_gpus"] = f"({wanted}) && {capable}" if wanted else capable
    if site.requirements:
        directives["requirements"] = site.requirements
    if site.container:
        directives |= {"universe": "container", "container_image": _as_text(site.container)}
    return directives | site.submit | {key: directives[key] for key in directives.keys() & {"require_gpus"}}


def _as_text(value: str) -> str:
    """A value that ``condor_submit`` will not expand."""
    if "$$(" in value:
        raise ConfigError(f"HTCondor cannot be given a path that holds '$$(': {value}")
    return value.replace("$", "$(DOLLAR)")
