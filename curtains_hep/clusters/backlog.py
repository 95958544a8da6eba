"""Which tasks can run now, in which order, and which of them go to a GPU together."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from curtains_hep.runs.tasks import Task

__all__ = ["Backlog", "Batch"]

# A GPU runs a few stacked models as fast as one, and the largest stack bounds its memory.
MIN_STACK, MAX_STACK = 4, 16


@dataclass(frozen=True)
class Batch:
    """The tasks of one call of a step."""

    tasks: tuple[Task, ...]
    on_gpu: bool

    @property
    def keys(self) -> list[str]:
        return [task.key for task in self.tasks]


class Backlog:
    """The unfinished tasks of a run. With ``gpus`` of 0 nothing is stacked."""

    def __init__(self, tasks: Sequence[Task], finished: Collection[str], gpus: int) -> None:
        self._tasks = {task.key: task for task in tasks if task.key not in finished}
        self._blockers = {key: self._tasks.keys() & task.after for key, task in self._tasks.items()}
        self._dependants: dict[str, list[str]] = defaultdict(list)
        for key, blockers in self._blockers.items():
            for blocker in blockers:
                self._dependants[blocker].append(key)
        self._priority = self._priorities()
        self._stack_of = _stacks(tasks, gpus) if gpus else {}
        self._ready: dict[bool, list[tuple[tuple[float, int], Batch]]] = {False: [], True: []}
        self._held: set[str] = set()
        self._release([key for key, blockers in self._blockers.items() if not blockers])

    def __len__(self) -> int:
        """The number of tasks that have neither finished nor failed."""
        return len(self._tasks)

    @property
    def ready(self) -> int:
        """The number of batches that could start now."""
        return sum(map(len, self._ready.values()))

    def pop(self, on_gpu: Collection[bool]) -> Batch | None:
        """The most urgent batch of the kinds that have a free worker."""
        heaps = [self._ready[kind] for kind in on_gpu if self._ready[kind]]
        return heapq.heappop(min(heaps, key=lambda heap: heap[0][0]))[1] if heaps else None

    def push(self, batch: Batch) -> None:
        heapq.heappush(self._ready[batch.on_gpu], (min(map(self._priority.__getitem__, batch.keys)), batch))

    def finish(self, key: str) -> None:
        del self._tasks[key]
        for dependant in self._dependants[key]:
            self._blockers[dependant].discard(key)
        self._release([item for item in self._dependants[key] if not self._blockers[item]])

    def fail(self, key: str) -> list[Task]:
        """Give up a task and all that wait for it, and return them."""
        lost, keys = [], [key]
        while keys:
            if task := self._tasks.pop(keys.pop(), None):
                lost.append(task)
                keys += self._dependants[task.key]
        self._release([])
        return lost

    def flush(self) -> None:
        """Stop waiting for stacks to fill, for when their other members depend on the waiting ones."""
        self._release([], partial=True)

    def _release(self, keys: list[str], partial: bool = False) -> None:
        for key in keys:
            if key in self._stack_of:
                self._held.add(key)
            else:
                self.push(Batch((self._tasks[key],), on_gpu=False))
        for stack in {self._stack_of[key] for key in self._held}:
            if partial or not any(key in self._tasks and self._blockers[key] for key in stack):
                self.push(Batch(tuple(self._tasks[key] for key in stack if key in self._held), on_gpu=True))
                self._held.difference_update(stack)

    def _priorities(self) -> dict[str, tuple[float, int]]:
        """The longest chain of work starts first; equal ones keep the study's order."""
        chain: dict[str, float] = {}
        for key in reversed(list(TopologicalSorter(self._blockers).static_order())):
            longest = max((chain[dependant] for dependant in self._dependants[key]), default=0.0)
            chain[key] = self._tasks[key].cost + longest
        return {key: (-chain[key], index) for index, key in enumerate(self._tasks)}


def _stacks(tasks: Sequence[Task], gpus: int) -> dict[str, tuple[str, ...]]:
    """Each task's stack. Finished tasks count too, so a resumed run finds its stacks' checkpoints."""
    by_label: dict[str, list[str]] = defaultdict(list)
    for task in tasks:
        if task.stack is not None:
            by_label[task.stack].append(task.key)
    stacks: dict[str, tuple[str, ...]] = {}
    for keys in by_label.values():
        size = min(max(math.ceil(len(keys) / gpus), MIN_STACK), MAX_STACK)
        for start in range(0, len(keys), size):
            stack = tuple(keys[start : start + size])
            stacks |= dict.fromkeys(stack, stack)
    return stacks
