"""Feeds a cluster with ready tasks, and stores each record as it arrives."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing, nullcontext
from typing import Any

from curtains_hep.clusters.backlog import Backlog, Batch
from curtains_hep.clusters.base import Cluster, Demand, Held
from curtains_hep.clusters.inspection import check_worker, sending_own_modules
from curtains_hep.clusters.steps import Failure, run_after, run_step
from curtains_hep.processes import return_memory
from curtains_hep.runs.activity import ActivityLog
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.progress import Bars, say, show_bars
from curtains_hep.runs.tasks import Task

__all__ = ["execute"]

# The least seconds between two looks for early tasks, each of which may read every record.
_EARLY_INTERVAL = 0.5


def execute(
    folder: RunFolder,
    list_tasks: Callable[[], Sequence[Task]],
    cluster: Cluster,
    log: ActivityLog,
    models: Sequence[type] = (),
    memory_gb: float = 1.0,
    list_early: Callable[[], Sequence[Task]] = tuple,
) -> dict[str, str]:
    """Run the tasks that have no record yet, and ask ``list_tasks`` again until it has no new one.

    Args:
        folder: the claimed run, which gets the records.
        list_tasks: gives every task, finished or not.
        cluster: where they run. It is started only if any is left.
        log: is told what is running and what has failed.
        models: the plugins that a worker must be able to load.
        memory_gb: what a worker needs.
        list_early: gives the tasks of a later round that can already start.

    Returns:
        The error of each task that failed, by key. A task that waited for it has the same error.
    """
    tasks = list_tasks()
    folder.list_steps(tasks)
    finished = {task.key for task in tasks if folder.is_whole(task.key)}
    if not (left := [task for task in tasks if task.key not in finished]):
        if folder.results_path.exists():
            say("This run was already finished, so no step is computed again.")
        return {}
    if finished:
        say(f"{len(finished)} of {len(tasks)} steps are already finished.")
    shutil.rmtree(folder.errors_path, ignore_errors=True)
    demand = Demand.of(left, memory_gb)
    cluster.admit(demand)
    cluster.start(folder, demand)
    runnable = Backlog(tasks, finished, {}, gpus=0).ready

    def poll() -> None:
        log.raise_if_cancelled()
        cluster.poll(runnable, len(left))

    failures: dict[str, str] = {}
    with sending_own_modules(models) if cluster.remote else nullcontext():
        on_gpu = check_worker(cluster, models, folder.config.device, poll)
        dispatcher = _Dispatcher(folder, cluster, log, failures, folder.config.device if on_gpu else "cpu")
        with closing(dispatcher.checkpoints):
            while backlog := Backlog(tasks, finished, failures, cluster.gpus() if on_gpu else 0):
                with show_bars(tasks, finished) as bars:
                    dispatcher.complete(backlog, bars, list_early)
                tasks = list_tasks()
                folder.list_steps(tasks)
                finished = {task.key for task in tasks if folder.is_whole(task.key)}
    log.update(running=(), failures=dict(failures))
    if not failures:
        shutil.rmtree(folder.checkpoints_path, ignore_errors=True)
    return failures


class _Dispatcher:
    """Keeps the workers busy with a backlog's batches, and stores each one's records or error."""

    backlog: Backlog
    bars: Bars

    def __init__(
        self, folder: RunFolder, cluster: Cluster, log: ActivityLog, failures: dict[str, str], device: str
    ) -> None:
        self.folder, self.cluster, self.log = folder, cluster, log
        self.failures, self.device = failures, device
        self.checkpoints = cluster.checkpoints(folder.checkpoints_path)
        self.running: dict[Future[Any], Batch] = {}
        self._held: dict[str, Held] = {}
        self._polled = 0.0

    def complete(self, backlog: Backlog, bars: Bars, list_early: Callable[[], Sequence[Task]]) -> None:
        self.backlog, self.bars = backlog, bars
        looked = time.monotonic()
        try:
            while backlog:
                for on_gpu in (True, False):
                    while self._has_room(on_gpu) and (batch := backlog.pop(on_gpu)):
                        self._submit(batch)
                if time.monotonic() - self._polled >= self.cluster.poll_interval:
                    self._poll()
                for future in (ended := self.cluster.wait(self.running)):
                    self._receive(future)
                if ended and time.monotonic() - looked >= _EARLY_INTERVAL:
                    self._add(list_early())
                    looked = time.monotonic()
        except KeyboardInterrupt:
            self.log.raise_if_cancelled()
            raise
        finally:
            for future in self.running:
                future.cancel()

    def _add(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            if not (task.key in self.backlog or task.key in self.failures or self.folder.has(task.key)):
                self.backlog.add(task)
                self.bars.add(task)

    def _poll(self) -> None:
        self._polled = time.monotonic()
        self.log.raise_if_cancelled()
        self.cluster.poll(len(self.running) + self.backlog.ready, len(self.backlog))
        self.checkpoints.collect()
        running = tuple(key for batch in self.running.values() for key in batch.keys)
        self.log.update(running=running, failures=dict(self.failures))

    def _has_room(self, on_gpu: bool) -> bool:
        """Only as many batches as there are workers are out at once, which bounds the inputs in memory."""
        resource = self.cluster.resource(on_gpu)
        busy = sum(self.cluster.resource(batch.on_gpu) == resource for batch in self.running.values())
        return busy < self.cluster.slots(resource)

    def _submit(self, batch: Batch) -> None:
        first = batch.tasks[0]
        try:
            call = self._call(batch)
            future = self.cluster.submit(first.name, *call, on_gpu=batch.on_gpu, priority=batch.cost)
        except Exception as error:
            self._fail(batch, Failure.of(error))
        else:
            self.running[future] = batch
        return_memory()

    def _call(self, batch: Batch) -> tuple[Any, ...]:
        first = batch.tasks[0]
        held, successor = self._held.pop(first.key, None), self.backlog.successor.get(first.key)
        inputs = held or [task.inputs() for task in batch.tasks]
        if successor and (held or not first.reuses_inputs):
            inputs = self._held[successor] = held or self.cluster.hold(inputs)
        arguments = first.step, inputs, self.device, self.checkpoints.offer(batch)
        return (run_after, *arguments, self.folder.load(first.after[0])) if held else (run_step, *arguments)

    def _receive(self, future: Future[Any]) -> None:
        batch = self.running.pop(future)
        if future.cancelled() or future.exception():
            # A lost scheduler ends the run, and is no fault of the task.
            self._poll()
        try:
            outcome = future.result()
            if not isinstance(outcome, Failure):
                self._store(batch, outcome)
                return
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
            self.backlog.end(task.key)
            self.bars.advance(task)
        self.checkpoints.discard(batch)

    def _fail(self, batch: Batch, failure: Failure) -> None:
        if len(batch.tasks) > 1:
            # Run alone, the others are not lost with the one that is at fault.
            for task in batch.tasks:
                self.backlog.push(Batch((task,), batch.on_gpu))
            return
        (task,) = batch.tasks
        path = self.folder.store_traceback(task.key, failure.traceback)
        if failure.message not in self.failures.values():
            if failure.unexpected:
                say(failure.traceback.rstrip(), "dim")
            say(f"The whole error is kept in {path}", "dim")
        say(f"{task.group} {task.name} failed: {failure.message}", "red")
        self.backlog.end(task.key, failure.message)
        self._held = {key: held for key, held in self._held.items() if key in self.backlog}
