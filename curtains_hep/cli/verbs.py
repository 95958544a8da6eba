"""The ``curtains-hep`` command. Each verb imports what it needs, so ``--help`` loads nothing heavy."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import curtains_hep
from curtains_hep.cli.flags import (
    ClusterFlags,
    ConfigFile,
    Device,
    Folder,
    InputPaths,
    Search,
    Settings,
    Workers,
    expand,
    flag,
)
from curtains_hep.errors import ConfigError, CurtainsError
from curtains_hep.processes import portable_kernels

__all__ = ["app", "main"]

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

DryRun = Annotated[bool, Option("--dry-run", help="Print the submit description, and submit nothing.")]
Listed = list[str] | None


def main() -> None:
    """Run the command. An error that names its cause is printed without a traceback."""
    os.environ.update(portable_kernels())
    for number in (signal.SIGTERM, signal.SIGHUP):
        # Like Ctrl-C, these then release the workers. Under nohup, SIGHUP stays ignored.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="curtains-hep")
    except (CurtainsError, OSError) as error:
        sys.exit(f"Error: {error}")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"curtains-hep {curtains_hep.__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Search LHC dijet data for new particles, without a model of the signal."""


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")] = Path("demo"),
    workers: Workers = None,
    device: Device = None,
) -> None:
    """Find a signal in simulated events. It needs no file or network."""
    from curtains_hep.cli.output import resumable, show_outcome

    with resumable(out):
        show_outcome(curtains_hep.demo(out, workers=workers, device=device), out)


@app.command()
@expand
def scan(inputs: InputPaths, search: Search, workers: Workers = None) -> None:
    """Search the events window by window, on this machine."""
    _run("scan", inputs, search, ClusterFlags(workers))


@app.command()
@expand
def submit(inputs: InputPaths, search: Search, cluster: ClusterFlags, dry_run: DryRun = False) -> None:
    """Scan on HTCondor, or on a Dask cluster that you have."""
    if not (cluster.grid or cluster.site or cluster.scheduler):
        raise ConfigError(
            "Say where to submit: --grid for HTCondor, or --scheduler ADDRESS for a Dask cluster."
        )
    _run("scan", inputs, search, cluster, dry_run)


@app.command()
def status(folder: Folder) -> None:
    """Show each window's steps, and the run's jobs."""
    from curtains_hep.cli.output import show_status

    show_status(curtains_hep.status(folder))


@app.command()
@expand
def resume(folder: Folder, cluster: ClusterFlags, device: Device = None) -> None:
    """Finish a run from its folder, here or on a cluster."""
    from curtains_hep.cli.output import resumable, show_outcome

    with resumable(folder):
        show_outcome(curtains_hep.resume(folder, device=device, **cluster.arguments()), folder)


@app.command()
def cancel(folder: Folder) -> None:
    """Stop a run and remove its jobs. Finished steps are kept."""
    from curtains_hep.cli.output import show_cancellation

    show_cancellation(curtains_hep.cancel(folder), folder)


@app.command()
def report(folder: Folder) -> None:
    """Write a finished run's page and plots again."""
    print(f"Report: {curtains_hep.report(folder)}")


@app.command()
def convert(
    inputs: InputPaths,
    out: Annotated[Path, flag("FILE", "A name that ends in .parquet or .root.")],
    config: ConfigFile = None,
    settings: Settings = None,
) -> None:
    """Write the mass and the features of any input to a small file."""
    from curtains_hep.cli.output import show_cutflow
    from curtains_hep.cli.settings import configure

    show_cutflow(curtains_hep.convert(inputs, out, configure(config, settings)), out)


@app.command()
def fetch(
    names: Annotated[
        Listed, Argument(metavar="[NAME]...", help="features (the default), raw or qqq.")
    ] = None,
    cache: Annotated[Path | None, flag("DIR", "Where to keep them. By default, your cache folder.")] = None,
) -> None:
    """Download LHC Olympics files, and print their paths."""
    print(*curtains_hep.fetch(names or (), cache), sep="\n")


@app.command()
def plugins() -> None:
    """List the generators and classifiers, with their options."""
    from curtains_hep.cli.output import show_plugins

    show_plugins(curtains_hep.plugins())


@app.command()
@expand
def compare(
    inputs: InputPaths,
    search: Search,
    cluster: ClusterFlags,
    generators: Annotated[Listed, flag("NAME,...", "The generators to rank.")] = None,
    classifiers: Annotated[Listed, flag("NAME,...", "The classifiers to rank.")] = None,
    injections: Annotated[Listed, flag("N,...", "The numbers of signal events to inject.")] = None,
    seeds: Annotated[int | None, flag("N", "How often each combination is repeated.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Rank generators and classifiers over injections and seeds."""
    own = {"generators": generators, "classifiers": classifiers, "injections": injections, "seeds": seeds}
    _run("compare", inputs, search, cluster, dry_run, compare=own)


@app.command()
@expand
def calibrate(
    search: Search,
    cluster: ClusterFlags,
    inputs: Annotated[
        Listed, Argument(metavar="[INPUT]...", help="Without any, the simulator is used.")
    ] = None,
    mode: Annotated[str | None, flag("scan|tail", "Whole scans, or cheap trials of the tail.")] = None,
    experiments: Annotated[int | None, flag("N", "The number of pseudo-experiments.")] = None,
    events: Annotated[int | None, flag("N", "The number of events in each.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Test the significances on background-only pseudo-experiments."""
    own = {"mode": mode, "experiments": experiments, "events": events}
    _run("calibrate", inputs, search, cluster, dry_run, calibrate=own)


@app.command()
@expand
def limits(
    inputs: InputPaths,
    search: Search,
    cluster: ClusterFlags,
    strengths: Annotated[Listed, flag("N,...", "The numbers of signal events to test.")] = None,
    draws: Annotated[int | None, flag("N", "The pseudo-experiments at each strength.")] = None,
    cut: Annotated[float | None, flag("FRACTION", "The cut that is counted.")] = None,
    luminosity: Annotated[
        float | None, flag("FB", "The integrated luminosity, in inverse femtobarns.")
    ] = None,
    acceptance: Annotated[float | None, flag("FRACTION", "The signal sample's acceptance.")] = None,
    systematic: Annotated[Listed, flag("NAME=FRACTION", "An uncertainty on the signal. Repeatable.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Set 95% CLs limits on a signal sample."""
    from curtains_hep.cli.settings import parse_assignments

    own: dict[str, Any] = {
        "strengths": strengths,
        "draws": draws,
        "cut": cut,
        "luminosity": luminosity,
        "acceptance": acceptance,
    }
    own |= {"systematics": parse_assignments(systematic, "--systematic") or None}
    _run("limits", inputs, search, cluster, dry_run, limits=own)


@app.command(hidden=True)
def drive(folder: Folder, device: Device = None) -> None:
    """Be the detached driver of a run on the grid."""
    from curtains_hep.cli.output import resumable, show_outcome
    from curtains_hep.studies.placement import drive_submitted

    with resumable(folder):
        show_outcome(drive_submitted(folder, device), folder)


def _run(
    kind: Any, inputs: Listed, search: Search, cluster: ClusterFlags, dry_run: bool = False, **section: Any
) -> None:
    from curtains_hep.api import run_study
    from curtains_hep.cli.output import resumable, show_outcome
    from curtains_hep.cli.settings import configure
    from curtains_hep.studies.inputs import UnreadInputs
    from curtains_hep.studies.placement import Placement

    config = configure(search.config, search.settings, **search.overrides(), **section)
    samples, where = UnreadInputs(inputs, search.signal, search.background), Placement(**cluster.arguments())
    with resumable(search.out):
        outcome = run_study(
            kind, samples, config, search.out, where, plan_only=search.plan_only, dry_run=dry_run
        )
        show_outcome(outcome, search.out)
