"""The Python twins of the verbs that run a study."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, get_args

from curtains_hep.clusters.condor.detach import Submission
from curtains_hep.clusters.condor.folder import GridFolder
from curtains_hep.config import Config, load_config
from curtains_hep.config.loading import ConfigSource
from curtains_hep.errors import ConfigError, InputError, RunError, suggest
from curtains_hep.models import registry
from curtains_hep.results.base import Result
from curtains_hep.results.scan import ScanResult
from curtains_hep.runs.folder import PathName, RunFolder, claim
from curtains_hep.runs.manifest import Kind
from curtains_hep.runs.progress import say
from curtains_hep.studies.driver import open_run, reopen_run
from curtains_hep.studies.inputs import Given, UnreadInputs
from curtains_hep.studies.kinds import STUDIES
from curtains_hep.studies.placement import Placement

if TYPE_CHECKING:
    from pathlib import Path

    from distributed import Client

    from curtains_hep.results.calibrate import CalibrateResult
    from curtains_hep.results.compare import CompareResult
    from curtains_hep.results.limits import LimitsResult

__all__ = ["calibrate", "compare", "demo", "limits", "report", "resume", "run_study", "scan", "submit"]

_DEMO = {"background": 200_000, "signal": 600}


def scan(
    events: Given,
    config: ConfigSource = None,
    *,
    out: PathName | None = None,
    signal: Given = None,
    background: Given = None,
    client: Client | str | None = None,
    workers: int | None = None,
    plan_only: bool = False,
    **overrides: Any,
) -> ScanResult:
    """Search the events for a resonance, window by window.

    Args:
        events: :class:`Events`, a file or a list of files.
        config: a :class:`Config`, a mapping or a YAML file.
        out: the run folder. The same call again continues it. Without one, only the result is kept.
        signal: the sample that ``inject`` draws from, in place of the labelled rows.
        background: the extra sample for ``idealised-over``.
        client: a Dask client or a scheduler's address. By default a local cluster starts by itself.
        workers: the size of that local cluster. By default, one worker for each usable core.
        plan_only: stop once the inputs are read and the masses fitted, and return ``None``.
        overrides: settings over those of ``config``, such as ``inject=1000``.

    Raises:
        IncompleteRun: if a step failed. Its ``result`` holds the other windows.
    """
    samples, where = UnreadInputs(events, signal, background), Placement(workers, client)
    return run_study("scan", samples, load_config(config, **overrides), out, where, plan_only=plan_only)


def compare(events: Given, config: ConfigSource = None, **arguments: Any) -> CompareResult:
    """Rank generators and classifiers over injections and seeds.

    It takes the arguments of :func:`scan`, and the keys of the ``compare`` section, such as ``generators``.
    """
    return _study("compare", events, config, **arguments)


def calibrate(events: Given = None, config: ConfigSource = None, **arguments: Any) -> CalibrateResult:
    """Test the significances on background-only pseudo-experiments; without ``events``, simulated ones.

    It takes the arguments of :func:`scan`, and the keys of the ``calibrate`` section, such as ``mode``.
    """
    return _study("calibrate", events, config, **arguments)


def limits(events: Given, config: ConfigSource = None, **arguments: Any) -> LimitsResult:
    """Set 95% CLs limits on the ``signal`` sample.

    It takes the arguments of :func:`scan`, and the keys of the ``limits`` section, such as ``strengths``.
    """
    return _study("limits", events, config, **arguments)


def demo(out: PathName | None = None, *, workers: int | None = None, **overrides: Any) -> ScanResult:
    """Scan 200,000 simulated events that hide a signal at 3.5 TeV. It needs no file and no network."""
    config = load_config(None, **overrides)
    samples = UnreadInputs(simulated=_DEMO | {"seed": config.seed})
    return run_study("scan", samples, config, out, Placement(workers))


def submit(
    events: Given,
    config: ConfigSource = None,
    *,
    out: PathName,
    kind: Kind = "scan",
    signal: Given = None,
    background: Given = None,
    grid: bool | None = None,
    site: PathName | None = None,
    workers: int | None = None,
    gpus: int | None = None,
    wait: bool = False,
    dry_run: bool = False,
    scheduler: Client | str | None = None,
    **overrides: Any,
) -> Any:
    """Run a study on HTCondor or, given ``scheduler``, on a Dask cluster that you already have.

    Args:
        kind: ``scan``, ``compare``, ``calibrate`` or ``limits``.
        site: the name of a shipped profile, or a file. By default ``generic``.
        workers: the most worker jobs at one time.
        gpus: the GPUs that each asks for, 1 or 0.
        wait: stay until the run has ended. With ``scheduler``, it always does.
        dry_run: check the settings and the inputs, and submit nothing.

    Returns:
        The study's result if it waited, the submit description for a dry run, and else a :class:`Submission`.
    """
    if kind not in get_args(Kind):
        raise ConfigError(f"Unknown kind {kind!r}. {suggest(kind, get_args(Kind))}")
    where = Placement(workers, scheduler, scheduler is None if grid is None else grid, site, gpus, wait)
    samples = UnreadInputs(events, signal, background)
    return run_study(kind, samples, _configure(kind, config, overrides), out, where, dry_run=dry_run)


def resume(
    folder: PathName,
    *,
    device: str | None = None,
    client: Client | str | None = None,
    grid: bool = False,
    site: PathName | None = None,
    workers: int | None = None,
    gpus: int | None = None,
    wait: bool = False,
) -> Any:
    """Finish a run from its folder: on this machine, on ``client``, or on the grid as :func:`submit` would.

    No finished step is redone, and each that failed is tried again.
    """
    run = RunFolder(folder)
    where = Placement(workers, client, grid, site, gpus, wait)
    if not where.on_grid and client is None and GridFolder(run.path).path.exists():
        say("Resuming on this machine. With --grid, the run would go back to HTCondor.")
    return where.run(partial(reopen_run, run.path, device), device or run.config.device, run.path)


def report(folder: PathName) -> Path:
    """Write a finished run's page and plots again, from what it has stored, and return the page's path."""
    run = RunFolder(folder)
    with claim(run.path):
        if not run.results_path.exists():
            raise RunError(f"{run.path} has no results yet. Finish the run with 'resume'.")
        return STUDIES[run.kind].write_report(run)


def run_study(
    kind: Kind,
    samples: UnreadInputs,
    config: Config,
    out: PathName | None,
    where: Placement,
    *,
    plan_only: bool = False,
    dry_run: bool = False,
) -> Any:
    """What every verb above comes down to."""
    sources = samples.sources()
    if kind != "calibrate" and not (sources.simulated or "events" in sources.files or sources.in_memory):
        raise InputError("There are no input events: name at least one file.")
    if dry_run:
        return _dry_run(samples, config, out, where)
    with ExitStack() as stack:
        if out is None and plan_only:
            raise ConfigError("plan_only needs out, a folder to keep the plan in.")
        path = stack.enter_context(TemporaryDirectory(prefix="curtains-hep-")) if out is None else out
        opener = partial(open_run, kind, samples, config, path)
        if plan_only:
            with opener(None):
                return None
        outcome: Result | Submission = where.run(opener, config.device, path, page=out is not None)
    return outcome


def _dry_run(samples: UnreadInputs, config: Config, out: PathName | None, where: Placement) -> str:
    from curtains_hep.clusters.condor.job import describe

    if not where.on_grid:
        raise ConfigError("--dry-run prints an HTCondor submit description, so it needs --grid.")
    description = describe(where.choose_site(config.device, out))
    registry.check_models(config)
    samples.read(config)
    return description


def _study(kind: Kind, sample: Given, config: ConfigSource, /, **given: Any) -> Any:
    """Run a study with the arguments of :func:`scan`."""
    samples = UnreadInputs(sample, given.pop("signal", None), given.pop("background", None))
    where = Placement(given.pop("workers", None), given.pop("client", None))
    out, plan_only = given.pop("out", None), given.pop("plan_only", False)
    return run_study(kind, samples, _configure(kind, config, given), out, where, plan_only=plan_only)


def _configure(kind: Kind, config: ConfigSource, overrides: dict[str, Any]) -> Config:
    """The configuration, where an override may also be a key of the study's own section."""
    own = set() if kind == "scan" else type(getattr(Config(), kind)).model_fields.keys() & overrides.keys()
    merged = load_config(config, **{key: value for key, value in overrides.items() if key not in own})
    return load_config(merged, **{kind: {key: overrides[key] for key in own}}) if own else merged
