"""What the verbs print. Names and messages are always plain text, never markup."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curtains_hep import __version__

if TYPE_CHECKING:
    from curtains_hep.clusters.batch import Submission
    from curtains_hep.models.registry import PluginInfo
    from curtains_hep.studies.status import Cancellation, RunStatus, StepStatus

__all__ = [
    "command_line",
    "show_cancellation",
    "show_cutflow",
    "show_line",
    "show_plugins",
    "show_status",
    "show_submission",
]

# About a screen.
_MAX_ROWS = 40
_STYLES = {"done": "green", "running": "cyan", "failed": "red", "waiting": "dim"}

_console = Console(markup=False, emoji=False, highlight=False)


def show_submission(submission: Submission, folder: Path) -> None:
    show_line(f"The driver is {submission.driver}. You can log out.")
    show_line(f"  Follow it: {command_line('status', folder)}")
    show_line(f"  Its log:   tail -f {shlex.quote(submission.log)}")
    show_line(f"  Stop it:   {command_line('cancel', folder)}")
    show_line(f"The report will be {folder / 'report.html'}")


def show_status(status: RunStatus) -> None:
    done = sum(step.state == "done" for step in status.steps)
    progress = f"{done} of {len(status.steps)} steps done" if status.steps else "not planned yet"
    show_line(f"{status.folder}: {status.kind} {status.state}, {progress}", "bold")
    if status.release != __version__:
        show_line(f"It was made by release {status.release}.")
    if status.driver:
        show_line(f"The driver is {status.driver}.")
    if status.steps:
        _show_steps(status.steps)
    if status.jobs:
        rows = [(job.id, job.role, job.state, job.machine or "") for job in status.jobs]
        _table(("job", "role", "state", "machine"), rows)
    for job in status.jobs:
        if job.hold_reason:
            show_line(f"Job {job.id} is held: {job.hold_reason}", "yellow")
    # A step that waited for a failed one has the same error, so each is shown once, at its first step.
    causes = {step.error: step for step in reversed(status.steps) if step.error}
    for step in list(causes.values())[:_MAX_ROWS]:
        show_line(f"{step.group} {step.name} failed: {step.error}", "red")
    for problem in status.problems:
        show_line(problem, "red")
    if status.state in ("stopped", "failed"):
        show_line(f"Go on with: {command_line('resume', status.folder)}")
    elif status.state == "finished":
        show_line(f"Report: {Path(status.folder) / 'report.html'}")


def show_cancellation(done: Cancellation, folder: Path) -> None:
    driver = "The driver has stopped" if done.stopped_driver else "No driver was running"
    show_line(f"{driver}; jobs removed: {done.removed_jobs}. Go on with: {command_line('resume', folder)}")


def show_cutflow(cutflow: Mapping[str, int], out: Path) -> None:
    _table(("step", "events left"), [(step, f"{count:,}") for step, count in cutflow.items()])
    show_line(f"Wrote {out}")


def show_plugins(plugins: Sequence[PluginInfo]) -> None:
    for plugin in plugins:
        wanted = [*plugin.needs, *(f"--sample {name}=FILE" for name in plugin.extra_samples)]
        needs = f"; needs {', '.join(wanted)}" if wanted else ""
        show_line(f"{plugin.kind} {plugin.name} (from {plugin.source}{needs})", "bold")
        show_line(
            f"  Cannot be used: {plugin.error}" if plugin.error else f"  {plugin.summary}",
            plugin.error and "red",
        )
        for option in plugin.options:
            paper = f" (paper: {option.paper})" if option.paper != option.default else ""
            show_line(f"    {option.name}: {option.type} = {option.default}{paper}")
            if option.description:
                show_line(f"        {' '.join(option.description.split())}", "dim")
        show_line("")


def _show_steps(steps: Sequence[StepStatus]) -> None:
    names = list(dict.fromkeys(step.name for step in steps))
    groups: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for step in steps:
        groups[step.group][step.name][step.state] += 1
    listed = list(groups)
    if len(listed) > _MAX_ROWS:
        listed = list(dict.fromkeys(step.group for step in steps if step.state != "done"))[:_MAX_ROWS]
    _table(("", *names), [(group, *(_cell(groups[group][name]) for name in names)) for group in listed])
    if len(listed) < len(groups):
        show_line(f"{len(groups) - len(listed)} more rows, finished or further back, are not shown.", "dim")


def _cell(states: Counter[str]) -> Text:
    many = states.total() > 1
    return Text(", ").join(
        Text(f"{count} {state}" if many else state, _STYLES[state]) for state, count in states.items()
    )


def _table(headers: Iterable[str], rows: Iterable[Iterable[str | Text]]) -> None:
    table = Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    _console.print(table)


def show_line(text: str, style: str | None = None) -> None:
    _console.print(text, style=style, soft_wrap=True)


def command_line(verb: str, folder: Path | str) -> str:
    return shlex.join(["curtains-hep", verb, str(folder)])
