"""The Python functions that run a study. Each does what the command's verb of the same name does."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

from curtains_hep.clusters.batch import Submission, batch_system
from curtains_hep.config import Config, load_config
from curtains_hep.config.loading import ConfigSource
from curtains_hep.errors import ConfigError, InputError, suggest
from curtains_hep.runs.folder import PathName, RunFolder, claim
from curtains_hep.runs.manifest import Kind
from curtains_hep.runs.progress import say
from curtains_hep.studies.driver import IncompleteRun
from curtains_hep.studies.finished import FinishedRun
from curtains_hep.studies.inputs import Given, UnreadInputs
from curtains_hep.studies.kinds import STUDIES
from curtains_hep.studies.loaded import load
from curtains_hep.studies.placement import Placement
from curtains_hep.studies.planning import Order, open_run, reopen_run

if TYPE_CHECKING:
    from pathlib import Path

    from distributed import Client

    from curtains_hep.results.calibrate import CalibrateResult
    from curtains_hep.results.compare import CompareResult
    from curtains_hep.results.limits import LimitsResult
    from curtains_hep.results.scan import ScanResult

__all__ = [
    "calibrate",
    "compare",
    "demo",
    "finish",
    "limits",
    "report",
    "resume",
    "run_study",
    "scan",
    "submit",
]

# A signal that no plain bump hunt would claim, in a sample that takes seconds.
_DEMO = {"background": 200_000, "signal": 600}
# The 15 windows of the bulk of the spectrum. All 54 automatic ones would take three times as long.
_DEMO_WINDOWS = "3000:4600:200:100"


def scan(
    events: Given,
    config: ConfigSource = None,
    *,
    out: PathName | None = None,
    signal: Given = None,
    background: Given = None,
    samples: Given = None,
    validation: Given = None,
    client: Client | str | None = None,
    workers: int | None = None,
    unblind: bool = False,
    redo: bool = False,
    plan_only: bool = False,
    **overrides: Any,
) -> ScanResult:
    """Search the events for a resonance, window by window.

    Args:
        events: :class:`Events`, a DataFrame, an awkward array, a file or a list of files.
        config: a :class:`Config`, a mapping or a YAML file.
        out: the run folder. The same call again continues it. Without one, no page is written, and the
            run's files last as long as its result.
        signal: the sample that ``inject`` draws from, in place of the labelled rows, or several by name.
        background: the extra sample for ``idealised-over``.
        samples: the extra samples that a model asks for, by name.
        validation: ready events of a validation region, in place of those that ``input.validation`` selects.
        client: a Dask client or a scheduler's address. By default the run uses this machine.
        workers: how many processes compute here. By default, as many as the cores, the memory and the
            tasks allow. With 0, all runs in this process, where debuggers and profilers work.
        unblind: open the ranges that the run in ``out`` hides. This cannot be undone.
        redo: compute again the steps in ``out`` that an edited plugin or an earlier release has made.
        plan_only: stop once the inputs are read and checked, and return ``None``.
        overrides: settings over those of ``config``, such as ``inject=1000``.

    Raises:
        CurtainsError: for a bad setting, input or folder, which its text names.
        IncompleteRun: if a step failed. Its ``result`` holds the other windows.

    Example:
        >>> from curtains_hep import simulate
        >>> result = scan(simulate(20_000, 300, seed=1), windows="3400:3600:200", workers=0)
        >>> result.global_.z > 5, result.global_.low, result.global_.high
        (True, 3400.0, 3600.0)
    """
    inputs = UnreadInputs(events, signal, background, samples=samples, validation=validation)
    order = Order("scan", inputs, load_config(config, **overrides), unblind, redo)
    return run_study(order, out, Placement(workers, client), plan_only=plan_only)


def compare(events: Given, config: ConfigSource = None, **arguments: Any) -> CompareResult:
    """Rank generators and classifiers over injections and seeds.

    Args:
        events: as for :func:`scan`.
        config: as for :func:`scan`.
        arguments: those of :func:`scan`, and the keys of the ``compare`` section, such as ``generators``.

    Example:
        >>> from curtains_hep import simulate
        >>> events, models = simulate(10_000, 300, seed=1), ["sidebands", "curtains-f4f"]
        >>> result = compare(events, windows="3400:3600:200", generators=models, seeds=1, workers=0)
        >>> sorted(method.generator for method in result.methods)
        ['curtains-f4f', 'sidebands']
    """
    return _run("compare", events, config, arguments)


def calibrate(sample: Given = None, /, config: ConfigSource = None, **arguments: Any) -> CalibrateResult:
    """Test the significances on background-only pseudo-experiments.

    Args:
        sample: the events that they are made from. By default they are simulated.
        config: as for :func:`scan`.
        arguments: those of :func:`scan`, and the keys of the ``calibrate`` section, such as ``mode``.
            ``events`` is that section's key if it is a number, and else another name for ``sample``.
    """
    if sample is None and not isinstance(arguments.get("events"), Integral | float):
        sample = arguments.pop("events", None)
    return _run("calibrate", sample, config, arguments)


def limits(events: Given, config: ConfigSource = None, **arguments: Any) -> LimitsResult:
    """Set 95% CLs limits on each ``signal`` sample.

    Args:
        events: as for :func:`scan`.
        config: as for :func:`scan`.
        arguments: those of :func:`scan`, and the keys of the ``limits`` section, such as ``luminosity``.
    """
    return _run("limits", events, config, arguments)


def demo(
    out: PathName | None = None, *, workers: int | None = None, redo: bool = False, **overrides: Any
) -> ScanResult:
    """Scan 200,000 simulated events that hide a signal at 3.5 TeV. It needs no file and no network.

    Args:
        out: the run folder.
        workers: as for :func:`scan`.
        redo: as for :func:`scan`.
        overrides: settings, such as ``seed=1``.
    """
    config = load_config({"windows": _DEMO_WINDOWS}, **overrides)
    inputs = UnreadInputs(simulated=_DEMO | {"seed": config.seed})
    return run_study(Order("scan", inputs, config, redo=redo), out, Placement(workers))


def submit(
    events: Given,
    config: ConfigSource = None,
    *,
    out: PathName,
    kind: Kind = "scan",
    grid: bool | None = None,
    site: PathName | None = None,
    workers: int | None = None,
    gpus: int | None = None,
    wait: bool = False,
    dry_run: bool = False,
    scheduler: Client | str | None = None,
    **arguments: Any,
) -> Any:
    """Run a study on HTCondor or, given ``scheduler``, on a Dask cluster that you already have.

    Args:
        events: as for :func:`scan`.
        config: as for :func:`scan`.
        out: the run folder.
        kind: ``scan``, ``compare``, ``calibrate`` or ``limits``.
        grid: whether to use HTCondor. By default it is used unless there is a ``scheduler``.
        site: the name of a shipped profile, or a file. By default ``generic``.
        workers: the most worker jobs at one time.
        gpus: the GPUs that each asks for, 1 or 0. By default one if the models train networks.
        wait: stay until the run has ended. With ``scheduler``, it always does.
        dry_run: make every check, and submit and write nothing.
        scheduler: a Dask client or a scheduler's address.
        arguments: the samples and settings that the study's own function takes.

    Returns:
        The study's result if it waited, the submit description for a dry run, and else a :class:`Submission`.
    """
    if kind not in STUDIES:
        raise ConfigError(f"Unknown kind {kind!r}. {suggest(kind, STUDIES)}")
    where = Placement(workers, scheduler, scheduler is None if grid is None else grid, site, gpus, wait)
    return run_study(_order(kind, events, config, arguments), out, where, dry_run=dry_run)


def resume(
    folder: PathName,
    *,
    device: str | None = None,
    redo: bool = False,
    client: Client | str | None = None,
    grid: bool = False,
    site: PathName | None = None,
    workers: int | None = None,
    gpus: int | None = None,
    wait: bool = False,
) -> Any:
    """Finish a run from its folder. No finished step is redone, and each that failed is tried again.

    Args:
        folder: the run folder.
        device: ``auto``, ``cpu`` or ``cuda``. By default, the run's own.
        redo: as for :func:`scan`.
        client: as for :func:`scan`.
        grid: go on with HTCondor. By default the run goes on here, wherever it began.
        site: as for :func:`submit`. By default, the one that the run last used.
        workers: the number of processes here, or of jobs on the grid.
        gpus: as for :func:`submit`.
        wait: as for :func:`submit`.

    Returns:
        The study's result, or a :class:`Submission` if it goes on without the caller.

    Example:
        >>> from curtains_hep import simulate, status
        >>> scan(simulate(10_000, seed=1), windows="3200:3400:200", out="later", plan_only=True)
        >>> status("later").state
        'stopped'
        >>> resume("later", workers=0).excesses, status("later").state
        ((), 'finished')
    """
    run = RunFolder(folder)
    where = Placement(workers, client, grid, site, gpus, wait)
    if not where.on_grid and client is None and batch_system(run.path).was_used:
        say("Resuming on this machine. With --grid, the run would go back to HTCondor.")
    return finish(run.path, where, device, redo)


def report(folder: PathName, *, style: Mapping[str, Any] | None = None) -> Path:
    """Write a finished run's page and plots again, from what it has stored.

    Args:
        folder: the run folder.
        style: settings of the ``style`` section, over the stored ones.

    Returns:
        The page's path.
    """
    with claim(RunFolder(folder).path) as path:
        return FinishedRun.open(path, style).write_page()


def run_study(
    order: Order, out: PathName | None, where: Placement, *, plan_only: bool = False, dry_run: bool = False
) -> Any:
    """Plan and run ``order`` in ``out``, or else in a temporary folder. Returns what :func:`submit` does."""
    sources = order.inputs.sources()
    if order.kind != "calibrate" and not (
        sources.simulated or "events" in sources.files or sources.in_memory
    ):
        raise InputError("There are no input events: name at least one file.")
    if out is None:
        if plan_only or dry_run:
            raise ConfigError(f"{'plan_only' if plan_only else 'dry_run'} needs out, the run's folder.")
        temporary = mkdtemp(prefix="curtains-hep-")
        try:
            failures = where.run(partial(open_run, order, temporary), order, temporary, page=False)
        except BaseException:
            shutil.rmtree(temporary, ignore_errors=True)
            raise
        return _outcome(failures, partial(load, temporary, temporary=True))
    if dry_run:
        return where.dry_run(order, out)
    if plan_only:
        with open_run(order, out, None):
            return None
    return _outcome(where.run(partial(open_run, order, out), order, out), partial(load, out))


def finish(path: Path, where: Placement, device: str | None, redo: bool = False) -> Any:
    """Run what is left of the run in ``path``. The arguments and the result are those of :func:`resume`."""
    folder = RunFolder(path)
    order = Order(folder.kind, UnreadInputs(), load_config(folder.config, device=device), redo=redo)
    return _outcome(where.run(partial(reopen_run, order, path), order, path), partial(load, path))


def _outcome(ending: Submission | dict[str, str], load_result: Callable[[], Any]) -> Any:
    if isinstance(ending, Submission):
        return ending
    if ending:
        raise IncompleteRun(load_result(), ending)
    return load_result()


def _run(kind: Kind, events: Given, config: ConfigSource, arguments: dict[str, Any]) -> Any:
    where = Placement(arguments.pop("workers", None), arguments.pop("client", None))
    out, plan_only = arguments.pop("out", None), arguments.pop("plan_only", False)
    return run_study(_order(kind, events, config, arguments), out, where, plan_only=plan_only)


def _order(kind: Kind, events: Given, config: ConfigSource, arguments: dict[str, Any]) -> Order:
    """The arguments that name no sample are settings, which may be keys of the study's own section."""
    roles = {role: arguments.pop(role, None) for role in ("signal", "background", "samples", "validation")}
    unblind, redo = arguments.pop("unblind", False), arguments.pop("redo", False)
    section: Any = Config.model_fields[kind].annotation if kind in Config.model_fields else None
    own = {key: arguments.pop(key) for key in section.model_fields if key in arguments} if section else {}
    merged = load_config(config, **arguments)
    merged = load_config(merged, **{kind: own}) if own else merged
    return Order(kind, UnreadInputs(events, **roles), merged, unblind, redo)
