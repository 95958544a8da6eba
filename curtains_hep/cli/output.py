"""What the verbs print. Names and messages are always plain text, never markup."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curtains_hep.runs.progress import say

if TYPE_CHECKING:
    from curtains_hep.models.registry import PluginInfo
    from curtains_hep.studies.status import Cancellation, RunStatus, StepStatus

__all__ = ["resumable", "show_cancellation", "show_cutflow", "show_outcome", "show_plugins", "show_status"]

_MAX_ROWS = 40
_STYLES = {"done": "green", "running": "cyan", "failed": "red", "waiting": "dim"}

_console = Console(markup=False, emoji=False, highlight=False)


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Say how to go on with a run that is interrupted, or in which a step fails."""
    from curtains_hep.errors import RunError
    from curtains_hep.runs.folder import is_claimed
    from curtains_hep.studies.driver import IncompleteRun

    try:
        yield
    except KeyboardInterrupt:
        if not (folder.expanduser() / "run.json").exists():
            say("Interrupted.")
        elif is_claimed(folder.expanduser()):
            say(f"Interrupted, but the run's driver goes on. Stop it with: {_command('cancel', folder)}")
        else:
            say(f"Interrupted. Finished steps are kept; go on with: {_command('resume', folder)}")
        raise SystemExit(130) from None
    except IncompleteRun as error:
        show_outcome(error.result, folder)
        raise RunError(f"{error}\nTry them again with: {_command('resume', folder)}") from None


def show_outcome(outcome: object, folder: Path) -> None:
    """The end of a verb that runs a study: a result, a submission, a submit description, or a plan."""
    from curtains_hep.clusters.condor.detach import Submission
    from curtains_hep.results.base import Result

    if isinstance(outcome, Submission):
        _line(f"The driver is {outcome.driver}. You can log out.")
        _line(f"  Follow it: {_command('status', folder)}")
        _line(f"  Its log:   tail -f {shlex.quote(outcome.log)}")
        _line(f"  Stop it:   {_command('cancel', folder)}")
        _line(f"The report will be {folder / 'report.html'}")
    elif isinstance(outcome, Result):
        from curtains_hep.pages.summary import print_summary
        from curtains_hep.studies.kinds import summarise

        print_summary(summarise(outcome))
        _line(f"Report: {folder / 'report.html'}")
    elif isinstance(outcome, str):
        print(outcome, end="")
    else:
        _line(
            f"The run is planned. Finish it, here or on another machine, with: {_command('resume', folder)}"
        )


def show_status(status: RunStatus) -> None:
    done = sum(step.state == "done" for step in status.steps)
    progress = f"{done} of {len(status.steps)} steps done" if status.steps else "not planned yet"
    _line(f"{status.folder}: {status.kind} {status.state}, {progress}", "bold")
    if status.driver:
        _line(f"The driver is {status.driver}.")
    if status.steps:
        _show_steps(status.steps)
    if status.jobs:
        rows = [(job.id, job.role, job.state, job.machine or "") for job in status.jobs]
        _table(("job", "role", "state", "machine"), rows)
    for job in status.jobs:
        if job.hold_reason:
            _line(f"Job {job.id} is held: {job.hold_reason}", "yellow")
    # A step that waited for a failed one has the same error, so each is shown once, at its first step.
    causes = {step.error: step for step in reversed(status.steps) if step.error}
    for step in list(causes.values())[:_MAX_ROWS]:
        _line(f"{step.group} {step.name} failed: {step.error}", "red")
    for problem in status.problems:
        _line(problem, "red")
    if status.state in ("stopped", "failed"):
        _line(f"Go on with: {_command('resume', status.folder)}")
    elif status.state == "finished":
        _line(f"Report: {Path(status.folder) / 'report.html'}")


def show_cancellation(done: Cancellation, folder: Path) -> None:
    driver = "The driver has stopped" if done.stopped_driver else "No driver was running"
    _line(f"{driver}; jobs removed: {done.removed_jobs}. Go on with: {_command('resume', folder)}")


def show_cutflow(cutflow: Mapping[str, int], out: Path) -> None:
    _table(("step", "events left"), [(step, f"{count:,}") for step, count in cutflow.items()])
    _line(f"Wrote {out}")


def show_plugins(plugins: Sequence[PluginInfo]) -> None:
    for plugin in plugins:
        needs = f"; needs {', '.join(plugin.needs)}" if plugin.needs else ""
        _line(f"{plugin.kind} {plugin.name} (from {plugin.source}{needs})", "bold")
        _line(
            f"  Cannot be used: {plugin.error}" if plugin.error else f"  {plugin.summary}",
            plugin.error and "red",
        )
        for option in plugin.options:
            paper = f" (paper: {option.paper})" if option.paper != option.default else ""
            _line(f"    {option.name}: {option.type} = {option.default}{paper}")
            if option.description:
                _line(f"        {' '.join(option.description.split())}", "dim")
        _line("")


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
        _line(f"{len(groups) - len(listed)} more rows, finished or further back, are not shown.", "dim")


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


def _line(text: str, style: str | None = None) -> None:
    _console.print(text, style=style, soft_wrap=True)


def _command(verb: str, folder: Path | str) -> str:
    return shlex.join(["curtains-hep", verb, str(folder)])
