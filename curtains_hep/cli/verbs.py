"""The ``curtains-hep`` command. A verb names its flags, and hands them on."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import curtains_hep
from curtains_hep import cli
from curtains_hep.cli.flags import (
    ClusterFlags,
    ConfigFile,
    Device,
    Folder,
    InputPaths,
    Redo,
    Repeated,
    Search,
    Settings,
    Workers,
    expand,
    flag,
)
from curtains_hep.errors import ConfigError, CurtainsError
from curtains_hep.processes import collect_less, fixed_arithmetic

__all__ = ["app", "main"]

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def main() -> None:
    """Run the command. An error that names its cause is printed without a traceback."""
    os.environ.update(fixed_arithmetic())
    collect_less()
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
    """Search collider data for new particles, without a model of the signal."""


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")] = Path("demo"),
    workers: Workers = None,
    device: Device = None,
    redo: Redo = False,
) -> None:
    """Find a signal in simulated events. It needs no file or network."""
    cli.studies.show(lambda: curtains_hep.demo(out, workers=workers, redo=redo, device=device), out)


@app.command()
@expand
def scan(inputs: InputPaths, search: Search, workers: Workers = None) -> None:
    """Search the events window by window, on this machine."""
    cli.studies.run("scan", inputs, search, ClusterFlags(workers))


@app.command()
@expand
def submit(inputs: InputPaths, search: Search, cluster: ClusterFlags) -> None:
    """Scan on HTCondor, or on a Dask cluster that you have."""
    if not (cluster.grid or cluster.site or cluster.scheduler):
        raise ConfigError(
            "Say where to submit: --grid for HTCondor, or --scheduler ADDRESS for a Dask cluster."
        )
    cli.studies.run("scan", inputs, search, cluster)


@app.command()
def status(folder: Folder) -> None:
    """Show each window's steps, and the run's jobs."""
    cli.output.show_status(curtains_hep.status(folder))


@app.command()
@expand
def resume(folder: Folder, cluster: ClusterFlags, device: Device = None, redo: Redo = False) -> None:
    """Finish a run from its folder, here or on a cluster."""
    cli.studies.show(
        lambda: curtains_hep.resume(folder, device=device, redo=redo, **cluster.arguments()), folder
    )


@app.command()
def cancel(folder: Folder) -> None:
    """Stop a run and remove its jobs. Finished steps are kept."""
    cli.output.show_cancellation(curtains_hep.cancel(folder), folder)


@app.command()
def report(folder: Folder, config: ConfigFile = None, settings: Settings = None) -> None:
    """Write a finished run's page and plots again, in any style."""
    print(f"Report: {curtains_hep.report(folder, style=cli.settings.style_settings(config, settings))}")


@app.command()
def export(
    folder: Folder,
    out: Annotated[Path, flag("FOLDER", "Where to write them.")],
    config: ConfigFile = None,
    settings: Settings = None,
) -> None:
    """Write a finished run's events, tables and plots for a publication."""
    print(f"Wrote {curtains_hep.export(folder, out, style=cli.settings.style_settings(config, settings))}")


@app.command()
def convert(
    inputs: InputPaths,
    out: Annotated[Path, flag("FILE", "A name that ends in .parquet or .root.")],
    config: ConfigFile = None,
    settings: Settings = None,
) -> None:
    """Write the mass and the features of any input to a small file."""
    cli.output.show_cutflow(curtains_hep.convert(inputs, out, cli.settings.configure(config, settings)), out)


@app.command()
def fetch(
    names: Annotated[
        Repeated, Argument(metavar="[NAME]...", help="features (the default), raw or qqq.")
    ] = None,
    cache: Annotated[Path | None, flag("DIR", "Where to keep them. By default, your cache folder.")] = None,
) -> None:
    """Download LHC Olympics files, and print their paths."""
    print(*curtains_hep.fetch(names or (), cache), sep="\n")


@app.command()
def plugins() -> None:
    """List the generators and classifiers, with their options."""
    cli.output.show_plugins(curtains_hep.plugins())


@app.command()
@expand
def compare(
    inputs: InputPaths,
    search: Search,
    cluster: ClusterFlags,
    generators: Annotated[Repeated, flag("NAME,...", "The generators to rank.")] = None,
    classifiers: Annotated[Repeated, flag("NAME,...", "The classifiers to rank.")] = None,
    injections: Annotated[Repeated, flag("N,...", "The numbers of signal events to inject.")] = None,
    variants: Annotated[Repeated, flag("MODEL.OPTION=VALUE,...", "Values of an option to rank.")] = None,
    seeds: Annotated[int | None, flag("N", "How often each combination is repeated.")] = None,
) -> None:
    """Rank generators and classifiers over injections and seeds."""
    own = {"generators": generators, "classifiers": classifiers, "injections": injections, "seeds": seeds}
    cli.studies.run("compare", inputs, search, cluster, **own, variants=variants)


@app.command()
@expand
def calibrate(
    search: Search,
    cluster: ClusterFlags,
    inputs: Annotated[
        Repeated, Argument(metavar="[INPUT]...", help="Without any, the simulator is used.")
    ] = None,
    mode: Annotated[str | None, flag("scan|tail", "Whole scans, or cheap trials of the tail.")] = None,
    experiments: Annotated[int | None, flag("N", "The number of pseudo-experiments.")] = None,
    events: Annotated[int | None, flag("N", "The number of events in each.")] = None,
) -> None:
    """Test the significances on background-only pseudo-experiments."""
    own = {"mode": mode, "experiments": experiments, "events": events}
    cli.studies.run("calibrate", inputs, search, cluster, **own)


@app.command()
@expand
def limits(
    inputs: InputPaths,
    search: Search,
    cluster: ClusterFlags,
    strengths: Annotated[Repeated, flag("N,...", "The numbers of signal events to test.")] = None,
    draws: Annotated[int | None, flag("N", "The trials at each strength.")] = None,
    cut: Annotated[float | None, flag("FRACTION", "The cut that is counted.")] = None,
    luminosity: Annotated[
        float | None, flag("FB", "The integrated luminosity, in inverse femtobarns.")
    ] = None,
    acceptance: Annotated[Repeated, flag("[NAME=]FRACTION", "A signal's acceptance. Repeatable.")] = None,
    precision: Annotated[float | None, flag("FRACTION", "The Monte Carlo error to add trials for.")] = None,
    expected_only: Annotated[
        bool, Option("--expected-only", help="Never search the input itself, as for a simulation.")
    ] = False,
    systematic: Annotated[
        Repeated, flag("NAME=FRACTION", "An uncertainty on the signal. Repeatable.")
    ] = None,
) -> None:
    """Set 95% CLs limits on signal samples."""
    own: dict[str, Any] = {
        "strengths": strengths,
        "draws": draws,
        "cut": cut,
        "luminosity": luminosity,
        "acceptance": acceptance,
        "precision": precision,
        "expected_only": expected_only or None,
    }
    own |= {"systematics": cli.settings.parse_assignments(systematic, "--systematic") or None}
    cli.studies.run("limits", inputs, search, cluster, **own)


@app.command(hidden=True)
def drive(folder: Folder, device: Device = None) -> None:
    """Be the detached driver of a run on the grid."""
    cli.studies.show(lambda: cli.studies.drive_submitted(folder, device), folder)
