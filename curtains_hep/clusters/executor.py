"""Feeds a cluster with ready tasks, and stores each record as it arrives."""

from __future__ import annotations

import shutil
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, nullcontext
from typing import Any

from distributed import KilledWorker

from curtains_hep.clusters.backlog import Backlog, Batch
from curtains_hep.clusters.base import Cluster
from curtains_hep.clusters.checkpoints import CheckpointKeeper
from curtains_hep.clusters.remote import Failure, run_step
from curtains_hep.clusters.shipping import check_worker, send, sending_own_modules
from curtains_hep.runs.activity import ActivityLog
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.progress import Bars, say, show_bars
from curtains_hep.runs.tasks import Task

__all__ = ["execute"]

_TICK = 0.25


def execute(
    folder: RunFolder,
    tasks: Sequence[Task],
    cluster: Cluster,
    log: ActivityLog,
    models: Sequence[type] = (),
) -> dict[str, str]:
    """Run the tasks that have no record yet.

    Returns:
        The error of each task that failed, by key. A task that waited for it has the same error.
    """
    finished = {task.key for task in tasks if folder.has(task.key)}
    unstacked = Backlog(tasks, finished, gpus=0)
    if not unstacked:
        return {}
    if finished:
        say(f"{len(finished)} of {len(finished) + len(unstacked)} steps are already finished.")
    device = folder.config.device
    cluster.start(folder, len(unstacked))

    def poll() -> None:
        log.raise_if_cancelled()
        cluster.poll(unstacked.ready, len(unstacked))

    with sending_own_modules(models) if cluster.remote else nullcontext():
        on_gpu = check_worker(cluster, models, device, poll)
        backlog = Backlog(tasks, finished, cluster.gpus()) if on_gpu else unstacked
        keeper = CheckpointKeeper(cluster.client, folder.checkpoints_path, cluster.checkpoint_interval)
        with closing(keeper), show_bars(tasks, finished) as bars:
            failures = _Run(folder, backlog, cluster, keeper, log, bars).complete()
    if not failures:
        shutil.rmtree(folder.checkpoints_path, ignore_errors=True)
    return failures


class _Run:
    def __init__(
        self,
        folder: RunFolder,
        backlog: Backlog,
        cluster: Cluster,
        keeper: CheckpointKeeper,
        log: ActivityLog,
        bars: Bars,
    ) -> None:
        self.folder, self.backlog, self.cluster, self.keeper = folder, backlog, cluster, keeper
        self.log, self.bars = log, bars
        self.running: dict[Future[Any], Batch] = {}
        self.failures: dict[str, str] = {}
        self._shown: set[str] = set()

    def complete(self) -> dict[str, str]:
        polled = 0.0
        try:
            while self.backlog:
                if not self.running and not self.backlog.ready:
                    self.backlog.flush()
                while batch := self.backlog.pop(self._free_kinds()):
                    self._submit(batch)
                if time.monotonic() - polled > _TICK:
                    polled = time.monotonic()
                    self._poll()
                self._receive_next()
        finally:
            for future in self.running:
                future.cancel()
        self.log.update(running=(), failures=dict(self.failures))
        return self.failures

    def _poll(self) -> None:
        self.log.raise_if_cancelled()
        self.cluster.poll(len(self.running) + self.backlog.ready, len(self.backlog))
        self.keeper.collect()
        running = tuple(key for batch in self.running.values() for key in batch.keys)
        self.log.update(running=running, failures=dict(self.failures))

    def _free_kinds(self) -> list[bool]:
        """Only as many batches as there are workers are out at once, which bounds the inputs in memory."""
        cluster = self.cluster
        busy = Counter(cluster.lane(batch.on_gpu) for batch in self.running.values())
        lanes = {on_gpu: cluster.lane(on_gpu) for on_gpu in (False, True)}
        return [
            kind
            for kind, lane in lanes.items()
            if busy[lane] < max(cluster.capacity(lane) + cluster.spare, 1)
        ]

    def _submit(self, batch: Batch) -> None:
        first = batch.tasks[0]
        device = self.folder.config.device if batch.on_gpu else "cpu"
        try:
            arguments = first.step, [task.inputs() for task in batch.tasks], device, self.keeper.offer(batch)
            future = send(self.cluster, self.cluster.lane(batch.on_gpu), first.name, run_step, *arguments)
        except Exception as error:
            self._fail(batch, Failure.of(error))
        else:
            self.running[future] = batch

    def _receive_next(self) -> None:
        for future in wait(self.running, _TICK, FIRST_COMPLETED).done:
            batch = self.running.pop(future)
            if future.cancelled() or future.exception():
                # A lost scheduler ends the run, and is no fault of the task.
                self._poll()
            try:
                outcome = future.result()
                if not isinstance(outcome, Failure):
                    self._store(batch, outcome)
                    continue
            except KilledWorker as error:
                deaths = error.allowed_failures + 1
                outcome = Failure(f"Its worker died {deaths} times. It may have run out of memory.")
            except Exception as error:
                if isinstance(error, OSError) and not future.exception():
                    # If the folder cannot take this record it can take no other.
                    raise
                outcome = Failure.of(error)
            self._fail(batch, outcome)

    def _store(self, batch: Batch, records: Sequence[Any]) -> None:
        for task, record in list(zip(batch.tasks, records, strict=True)):
            self.folder.store(task.key, record)
        for task in batch.tasks:
            self.backlog.finish(task.key)
            self.bars.advance(task)
        self.keeper.discard(batch)

    def _fail(self, batch: Batch, failure: Failure) -> None:
        if len(batch.tasks) > 1:
            # Run alone, the others are not lost with the one that is at fault.
            for task in batch.tasks:
                self.backlog.push(Batch((task,), batch.on_gpu))
            return
        (task,) = batch.tasks
        if failure.details and failure.message not in self._shown:
            self._shown.add(failure.message)
            say(failure.details.rstrip(), "dim")
        say(f"{task.group} {task.name} failed: {failure.message}", "red")
        self.failures |= {lost.key: failure.message for lost in self.backlog.fail(task.key)}
