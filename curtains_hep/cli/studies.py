"""What the verbs that run a study do with their flags."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from curtains_hep import api
from curtains_hep.cli.flags import ClusterFlags, Search
from curtains_hep.cli.output import command_line, show_line, show_submission
from curtains_hep.cli.settings import configure
from curtains_hep.clusters.batch import Submission
from curtains_hep.errors import RunError
from curtains_hep.pages.summary import print_summary
from curtains_hep.results.base import Result
from curtains_hep.runs.folder import is_claimed
from curtains_hep.runs.manifest import Kind
from curtains_hep.runs.progress import say
from curtains_hep.studies.driver import IncompleteRun
from curtains_hep.studies.inputs import UnreadInputs
from curtains_hep.studies.kinds import summarise
from curtains_hep.studies.placement import Placement
from curtains_hep.studies.planning import Order

__all__ = ["drive_submitted", "run", "show"]


def run(kind: Kind, inputs: list[str] | None, search: Search, cluster: ClusterFlags, **section: Any) -> None:
    """Run a study. ``section`` holds the flags that are keys of its own section of the configuration."""
    own = {kind: section} if section else {}
    config = configure(search.config, search.settings, **search.overrides(), **own)
    unread = UnreadInputs(inputs, search.signal, search.background, samples=search.sample)
    order, where = Order(kind, unread, config, search.unblind, search.redo), Placement(**cluster.arguments())
    how = {"plan_only": search.plan_only, "dry_run": search.dry_run}
    show(partial(api.run_study, order, search.out, where, **how), search.out)


def drive_submitted(folder: Path, device: str | None) -> object:
    """Be the driver that a submission has started."""
    return api.finish(folder, Placement(grid=True, detached=True), device)


def show(work: Callable[[], object], folder: Path) -> None:
    """Do the work and print its outcome, or how to go on if it is interrupted or a step fails."""
    try:
        _show_outcome(work(), folder)
    except KeyboardInterrupt:
        if not (folder.expanduser() / "run.json").exists():
            say("Interrupted.")
        elif is_claimed(folder.expanduser()):
            say(f"Interrupted, but the run's driver goes on. Stop it with: {command_line('cancel', folder)}")
        else:
            say(f"Interrupted. Finished steps are kept; go on with: {command_line('resume', folder)}")
        raise SystemExit(130) from None
    except IncompleteRun as error:
        _show_outcome(error.result, folder)
        raise RunError(f"{error}\nTry them again with: {command_line('resume', folder)}") from None


def _show_outcome(outcome: object, folder: Path) -> None:
    if isinstance(outcome, Submission):
        show_submission(outcome, folder)
    elif isinstance(outcome, Result):
        print_summary(summarise(outcome))
        show_line(f"Report: {folder / 'report.html'}")
    elif isinstance(outcome, str):
        print(outcome, end="")
    else:
        go_on = command_line("resume", folder)
        show_line(f"The run is planned. Finish it, here or on another machine, with: {go_on}")
