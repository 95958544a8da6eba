"""The flags that several verbs share, declared once, in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

__all__ = [
    "ClusterFlags",
    "ConfigFile",
    "Device",
    "Folder",
    "InputPaths",
    "Redo",
    "Repeated",
    "Search",
    "Settings",
    "Workers",
    "expand",
    "flag",
]


def flag(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


Repeated = list[str] | None
InputPaths = Annotated[list[str], Argument(metavar="INPUT...", help="Event files, globs or URLs.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="The run folder.")]
ConfigFile = Annotated[Path | None, flag("FILE", "A YAML configuration. Flags override it.", "--config")]
Settings = Annotated[Repeated, flag("KEY=VALUE", "Set any configuration key. Repeatable.", "--set")]
Device = Annotated[str | None, flag("auto|cpu|cuda", "Where torch computes.")]
Redo = Annotated[
    bool, Option("--redo", help="Compute again the steps that an edited plugin or an earlier release made.")
]
Workers = Annotated[int | None, flag("N", "Worker processes or jobs. 0 runs every task in this process.")]


@dataclass
class Search:
    """The arguments of ``scan``."""

    out: Annotated[Path, flag("DIR", "The run folder. The same command again continues it.")]
    config: ConfigFile = None
    windows: Annotated[
        str | None, flag("auto|START:STOP:WIDTH[:STEP]", "The signal regions. 'auto' covers the spectrum.")
    ] = None
    generator: Annotated[str | None, flag("NAME", "The background model; see 'plugins'.")] = None
    classifier: Annotated[str | None, flag("NAME", "The classifier; see 'plugins'.")] = None
    preset: Annotated[str | None, flag("fast|paper", "'paper' is the published recipe.")] = None
    inject: Annotated[int | None, flag("N", "Keep all background and N signal events.")] = None
    signal: Annotated[Repeated, flag("[NAME=]FILE", "A signal sample, in place of the labelled rows.")] = None
    background: Annotated[Repeated, flag("FILE", "The extra sample for idealised-over.")] = None
    sample: Annotated[Repeated, flag("NAME=FILE", "An extra sample that a model asks for.")] = None
    blind: Annotated[Repeated, flag("LOW:HIGH", "Hide the features of these masses. Repeatable.")] = None
    unblind: Annotated[bool, Option("--unblind", help="Open what the run in DIR hides, for good.")] = False
    seed: Annotated[int | None, flag("N", "The seed of every random choice.")] = None
    device: Device = None
    settings: Settings = None
    redo: Redo = False
    plan_only: Annotated[bool, Option("--plan-only", help="Read and store the inputs, and stop.")] = False
    dry_run: Annotated[bool, Option("--dry-run", help="Make every check, and start nothing.")] = False

    def overrides(self) -> dict[str, Any]:
        """The flags that are configuration keys."""
        keys = ("windows", "generator", "classifier", "preset", "inject", "blind", "seed", "device")
        return {key: getattr(self, key) for key in keys}


@dataclass
class ClusterFlags:
    """Where the tasks run."""

    workers: Workers = None
    grid: Annotated[
        bool, Option("--grid", help="Run on HTCondor, with a driver that outlives the terminal.")
    ] = False
    site: Annotated[str | None, flag("NAME|FILE", "The site profile: generic, lxplus, local or a file.")] = (
        None
    )
    gpus: Annotated[int | None, flag("N", "GPUs per job, 1 or 0. By default 1 for networks.")] = None
    wait: Annotated[bool, Option("--wait", help="Stay attached until the run on the grid has ended.")] = False
    scheduler: Annotated[str | None, flag("ADDRESS", "Run on a Dask cluster that you already have.")] = None

    def arguments(self) -> dict[str, Any]:
        """The flags under the library's names."""
        return {"client" if name == "scheduler" else name: value for name, value in vars(self).items()}


def expand(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter of ``command`` as its fields."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: item.annotation for name, item in parameters.items() if is_dataclass(item.annotation)
    }
    flat = [
        part.replace(kind=part.KEYWORD_ONLY)
        for name, item in parameters.items()
        for part in (inspect.signature(groups[name]).parameters.values() if name in groups else [item])
    ]

    @wraps(command)
    def expanded(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    expanded.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    expanded.__annotations__ = {item.name: item.annotation for item in flat}
    return expanded
