"""Which tasks can run now, and which of them go to a GPU together.

Dask is not given the whole graph, because a task's inputs are events: all of them at once would not fit.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from hashlib import sha256
from itertools import count, pairwise

from curtains_hep.runs.tasks import Task

__all__ = ["Backlog", "Batch"]

# A GPU runs a few stacked models as fast as one, and the largest stack bounds its memory.
_MIN_STACK, _MAX_STACK = 4, 16


@dataclass(frozen=True)
class Batch:
    """The tasks of one call of a step."""

    tasks: tuple[Task, ...]
    on_gpu: bool

    @property
    def keys(self) -> list[str]:
        return [task.key for task in self.tasks]

    @property
    def cost(self) -> float:
        return sum(task.cost for task in self.tasks)

    @property
    def token(self) -> str:
        """A file name that is the same in every attempt at this batch."""
        return sha256(repr((self.keys, self.on_gpu)).encode()).hexdigest()[:16]


class Backlog:
    """The unfinished tasks of a run.

    Args:
        tasks: all of them.
        finished: the keys of those that have a record.
        failures: the error of each that has failed, by key. The backlog adds to it.
        gpus: the workers over which stacks are shared out. With 0, nothing is stacked.

    Attributes:
        successor: for a task's key, that of the next one that uses the same inputs.
    """

    def __init__(
        self, tasks: Sequence[Task], finished: Collection[str], failures: dict[str, str], gpus: int
    ) -> None:
        self._failures = failures
        self._tasks = {task.key: task for task in tasks if not (task.key in finished or task.key in failures)}
        self._order = {key: index for index, key in enumerate(self._tasks)}
        self._stack_of = _stacks(tasks, gpus) if gpus else {}
        self.successor = _successors([task for key, task in self._tasks.items() if key not in self._stack_of])
        self._graph = TopologicalSorter(
            {key: [item for item in task.after if item in self._tasks] for key, task in self._tasks.items()}
        )
        for key, following in self.successor.items():
            self._graph.add(following, key)
        self._graph.prepare()
        self._urgent = set(self.successor.values())
        self._blocked, self._added = set(self._tasks), set[str]()
        self._ready: dict[bool, list[tuple[float, int, int, Batch]]] = {False: [], True: []}
        self._pushes = count()
        self._release()

    def __len__(self) -> int:
        """The number of tasks that have neither finished nor failed."""
        return len(self._tasks)

    def __contains__(self, key: str) -> bool:
        return key in self._tasks

    @property
    def ready(self) -> int:
        """The number of batches that could start now."""
        return sum(map(len, self._ready.values()))

    def pop(self, on_gpu: bool) -> Batch | None:
        """The costliest batch of this kind. Equal ones keep the study's order."""
        return heapq.heappop(self._ready[on_gpu])[-1] if self._ready[on_gpu] else None

    def push(self, batch: Batch) -> None:
        # A successor takes the place of its predecessor, on the worker that holds their inputs.
        cost = math.inf if batch.keys[0] in self._urgent else batch.cost
        rank = -cost, self._order[batch.keys[0]], next(self._pushes)
        heapq.heappush(self._ready[batch.on_gpu], (*rank, batch))

    def add(self, task: Task) -> None:
        """Take in one more task, which waits for no other."""
        self._tasks[task.key], self._order[task.key] = task, len(self._order)
        self._added.add(task.key)
        self.push(Batch((task,), on_gpu=False))

    def end(self, key: str, error: str | None = None) -> None:
        """Finish a task or, with an error, give up it and all that wait for it."""
        self._remove(key, error)
        self._release()

    def _remove(self, key: str, error: str | None) -> None:
        del self._tasks[key]
        if key not in self._added:
            self._graph.done(key)
        if error is not None:
            self._failures[key] = error

    def _release(self) -> None:
        while keys := self._graph.get_ready():
            for key in keys:
                self._blocked.remove(key)
                if errors := [
                    self._failures[item] for item in self._tasks[key].after if item in self._failures
                ]:
                    self._remove(key, errors[0])
                stack = self._stack_of.get(key, (key,))
                members = tuple(self._tasks[item] for item in stack if item in self._tasks)
                if members and self._blocked.isdisjoint(stack):
                    self.push(Batch(members, on_gpu=key in self._stack_of))


def _successors(tasks: Sequence[Task]) -> dict[str, str]:
    chains = {task.key: [task.key] for task in tasks if not task.reuses_inputs}
    for task in tasks:
        if task.reuses_inputs and task.after[0] in chains:
            chains[task.after[0]].append(task.key)
    return {key: following for chain in chains.values() for key, following in pairwise(chain)}


def _stacks(tasks: Sequence[Task], gpus: int) -> dict[str, tuple[str, ...]]:
    """Each task's stack. Finished tasks count too, so a resumed run finds its stacks' checkpoints."""
    after = {task.key: task.after for task in tasks}
    depth: dict[str, int] = {}
    for key in TopologicalSorter(after).static_order():
        depth[key] = 1 + max((depth[item] for item in after.get(key, ())), default=0)
    # Tasks of one depth cannot wait for each other.
    alike: dict[object, list[str]] = defaultdict(list)
    for task in tasks:
        if task.stack is not None:
            alike[task.stack, task.name, depth[task.key]].append(task.key)
    stacks: dict[str, tuple[str, ...]] = {}
    for keys in alike.values():
        size = min(max(math.ceil(len(keys) / gpus), _MIN_STACK), _MAX_STACK)
        for start in range(0, len(keys), size):
            stack = tuple(keys[start : start + size])
            stacks |= dict.fromkeys(stack, stack)
    return stacks
