"""Workers on HTCondor: they scale with the work, are replaced when lost, and say why they cannot start."""

from __future__ import annotations

import socket
import time
from contextlib import suppress
from typing import Any

import dask

from curtains_hep.clusters.base import Demand
from curtains_hep.clusters.batch import QueuedJob
from curtains_hep.clusters.condor.folder import GridFolder
from curtains_hep.clusters.condor.job import SCRIPT, HTCondorCluster, WorkerJob, worker_script
from curtains_hep.clusters.condor.queue import Queue, run_command
from curtains_hep.clusters.condor.request import request_for
from curtains_hep.clusters.condor.site import Site, port_range
from curtains_hep.clusters.dask import DaskCluster, private_scheduler
from curtains_hep.clusters.worker import security_from
from curtains_hep.errors import RunError
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.progress import say

__all__ = ["CondorCluster"]

# One bad machine must not end a run, so jobs get this many rounds in which to start.
_START_ATTEMPTS = 3
# Workers that may be killed without warning under one task, and that may come and go without finishing any.
_DEATHS, _FRUITLESS_WORKERS = 10, 50
# A released worker has to queue again, so one that later tasks could use is kept this long.
_SURPLUS_SECONDS = 120
_ERROR_LINES = 15


class CondorCluster(DaskCluster):
    """A dask-jobqueue cluster, checked against HTCondor's own queue."""

    def __init__(self, site: Site) -> None:
        super().__init__()
        self._site = site
        self.patience, self.checkpoint_interval = site.queue_seconds, site.checkpoint_seconds
        self._joined: set[str] = set()
        self._held: set[str] = set()
        self._starting: dict[str, float] = {}
        self._failed_rounds, self._last_error = 0, ""
        self._polled = self._renewed = self._needed = -float("inf")
        self._left, self._fruitless = 0, set[str]()

    def check(self, device: str) -> None:
        # A listing of no jobs shows that there is a queue to talk to.
        Queue("none").jobs()

    def admit(self, demand: Demand) -> None:
        self._request = request_for(self._site, demand)

    def start(self, folder: RunFolder, demand: Demand) -> None:
        site = self._request
        self._folder = GridFolder(folder.path)
        self._folder.store_site(self._site)
        self._queue = self._folder.queue
        # A killed driver's jobs hold other keys, so they could never join this one.
        self._queue.remove("worker")
        self._folder.stage(site.transfer)
        self._folder.write_script(SCRIPT, worker_script(site))
        security = security_from(*self._exit.enter_context(self._folder.keys()))
        host = site.host or socket.getfqdn()
        scheduler = private_scheduler(
            security,
            host,
            _free_port(host, site.scheduler_ports),
            allowed_failures=_DEATHS,
            dashboard=site.dashboard,
        )
        # An evicted job keeps its place in the queue, so Dask must not remove it.
        settings: dict[str, Any] = {"distributed.deploy.lost-worker-timeout": "52w"}
        if site.dashboard:
            settings["distributed.scheduler.http.routes"] = dask.config.get(
                "distributed.scheduler.http.routes"
            )
        job = {"job_cls": WorkerJob, "site": site, "queue": self._queue, "folder": self._folder.path}
        options = {"name": "worker", "security": security, "scheduler_options": scheduler}
        self._cluster = self._start_own(HTCondorCluster, settings, **job, **options)
        self._exit.callback(self._release_all)
        each = f"{site.memory_gb:g} GB{' and a GPU' if site.gpus else ''}"
        address = self._cluster.scheduler_address
        say(f"Up to {site.workers} jobs, each with {each}, will join the scheduler at {address}.")
        if site.dashboard:
            say(
                f"Its dashboard is at http://127.0.0.1:{self._cluster.scheduler_info['services']['dashboard']}."
            )

    def gpus(self) -> int:
        return self._site.workers

    def poll(self, runnable: int, left: int) -> None:
        super().poll(runnable, left)
        connected = {worker["name"] for worker in self._workers.values()}
        if connected - self._joined:
            self._joined |= connected
            self._failed_rounds = 0
        self._require_progress(left)
        if time.monotonic() - self._polled < min(self._site.poll_seconds, self._site.lease_seconds / 4):
            return
        self._polled = time.monotonic()
        try:
            jobs = {job.id: job for job in self._queue.jobs("worker")}
            if jobs and time.monotonic() - self._renewed > self._site.lease_seconds / 4:
                self._renewed = time.monotonic()
                self._queue.renew_lease(self._site.lease_seconds)
        except RunError as error:
            say(f"{error} Trying again.", "yellow")
            return
        self._drop_lost(jobs, connected)
        if self._failed_rounds >= _START_ATTEMPTS and not connected:
            raise RunError(f"The workers cannot start. {self._last_error}")
        self._scale(min(runnable, self._site.workers), left)

    def _require_progress(self, left: int) -> None:
        if left != self._left:
            self._left, self._fruitless = left, set()
        self._fruitless |= self._workers.keys()
        if len(self._fruitless) > _FRUITLESS_WORKERS + self._site.workers:
            raise RunError(
                f"{_FRUITLESS_WORKERS} workers were lost before any step finished. Ask for more wall time."
            )

    def _drop_lost(self, jobs: dict[str, QueuedJob], connected: set[str]) -> None:
        """Forget the jobs that will do no more work, and count a round in which some could not start."""
        lost, errors = [], []
        for name, worker in list(self._cluster.workers.items()):
            job = jobs.get(worker.job_id)
            state = job.state if job else "gone"
            if state == "running" and name not in connected:
                self._starting.setdefault(name, time.monotonic())
            else:
                self._starting.pop(name, None)
            newly_held = state == "held" and name not in self._held
            self._held = self._held | {name} if state == "held" else self._held - {name}
            late = time.monotonic() - self._starting.get(name, time.monotonic()) > self._site.start_seconds
            if state in ("gone", "removed", "completed") or late:
                lost.append(name)
            elif not newly_held:
                continue
            reason = worker.error or self._reason(worker.job_id, job, name in self._joined)
            say(reason or f"Job {worker.job_id} has left the queue.", "yellow")
            if reason and name not in self._joined:
                errors.append(reason)
        if lost:
            self._cluster.sync(self._cluster.scale_down, lost)
        if errors:
            self._failed_rounds, self._last_error = self._failed_rounds + 1, errors[-1]

    def _reason(self, identifier: str, job: QueuedJob | None, joined: bool) -> str:
        """A job's trouble in its own words, or nothing if it was only removed."""
        if job and job.state == "held":
            return f"Job {identifier} is held: {job.hold_reason}"
        if job and job.state == "running":
            text = _try("condor_tail", "-stderr", "-no-stdout", identifier)
            return f"Job {identifier} did not join within {self._site.start_seconds:g} s.{_tail(text)}"
        if job and job.state == "completed":
            # A spooled job stays in the queue until its output is fetched.
            _try("condor_transfer_data", identifier)
        text = self._folder.error_text(identifier)
        return f"Job {identifier} ended.{_tail(text)}" if text.strip() and not joined else ""

    def _scale(self, wanted: int, left: int) -> None:
        active = [name for name in self._cluster.workers if name not in self._held]
        if len(active) <= wanted:
            self._needed = time.monotonic()
        if len(active) < wanted and self._failed_rounds < _START_ATTEMPTS:
            self._cluster.sync(self._submit, wanted - len(active))
        keep = wanted if time.monotonic() - self._needed > _SURPLUS_SECONDS else min(left, self._site.workers)
        if len(active) > keep:
            in_use = self.client.processing().items(), self.client.has_what().items()
            busy = {address for tasks in in_use for address, keys in tasks if keys}
            names = {worker["name"]: address in busy for address, worker in self._workers.items()}
            # Queued jobs go first, then idle workers. A busy one never does.
            spare = sorted((name for name in active if not names.get(name)), key=names.__contains__)
            self._cluster.sync(self._cluster.scale_down, spare[: len(active) - keep])

    async def _submit(self, count: int) -> None:
        self._cluster.scale(len(self._cluster.worker_spec) + count)
        await self._cluster

    def _release_all(self) -> None:
        try:
            self._queue.remove("worker")
        except RunError as error:
            say(f"The jobs could not be removed, and will leave when their lease ends. {error}", "yellow")

    def _advice(self) -> str:
        return (
            self._last_error
            or "The pool may have no machine that meets the jobs' requests: see the site profile."
        )


def _try(*command: str) -> str:
    with suppress(RunError):
        return run_command(*command)
    return ""


def _tail(text: str) -> str:
    lines = text.strip().splitlines()[-_ERROR_LINES:]
    return " It said:" + "".join(f"\n    {line}" for line in lines) if lines else ""


def _free_port(host: str, ports: str | None) -> int:
    if ports is None:
        return 0
    for port in port_range(ports):
        with suppress(OSError), socket.create_server((host, port)):
            return port
    raise RunError(
        f"No port of {ports} is free on {host}. Try another login node, or change scheduler_ports."
    )
