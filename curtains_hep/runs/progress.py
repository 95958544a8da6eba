"""What a run says while it works: bars on a terminal, and plain lines in a log."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

if TYPE_CHECKING:
    from curtains_hep.runs.tasks import Task

__all__ = ["Bars", "say", "show_bars"]

# The least seconds between two lines of progress in a log, which has no bars.
_LINE_INTERVAL = 10.0

_console = Console(stderr=True, markup=False, emoji=False, highlight=False, force_jupyter=False)


def say(text: str, style: str | None = None) -> None:
    """Print a line of plain text on standard error."""
    _console.print(text, style=style, soft_wrap=True)


class Bars:
    """One bar for each kind of step."""

    def __init__(self, progress: Progress, tasks: Sequence[Task], finished: Collection[str]) -> None:
        self._progress = progress
        self._totals = Counter(task.name for task in tasks)
        done = Counter(task.name for task in tasks if task.key in finished)
        self._bars = {
            name: progress.add_task(name, total=total, completed=done[name])
            for name, total in self._totals.items()
        }
        self._said = time.monotonic()

    def add(self, task: Task) -> None:
        self._totals[task.name] += 1
        if task.name not in self._bars:
            self._bars[task.name] = self._progress.add_task(task.name)
        self._progress.update(self._bars[task.name], total=self._totals[task.name])

    def advance(self, task: Task) -> None:
        self._progress.advance(self._bars[task.name])
        if self._progress.disable and time.monotonic() - self._said > _LINE_INTERVAL:
            self._said = time.monotonic()
            counts = (f"{bar.description} {bar.completed:g}/{bar.total:g}" for bar in self._progress.tasks)
            say(f"{time.strftime('%H:%M:%S')} {', '.join(counts)}")


@contextmanager
def show_bars(tasks: Sequence[Task], finished: Collection[str]) -> Iterator[Bars]:
    name = TextColumn("{task.description}", markup=False)
    columns = (name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    plain = not _console.is_terminal
    with Progress(*columns, console=_console, refresh_per_second=2, disable=plain) as progress:
        yield Bars(progress, tasks, finished)
