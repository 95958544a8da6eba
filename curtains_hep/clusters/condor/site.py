"""Site profiles: what a pool needs to be told about our jobs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from curtains_hep.config import Options, validate
from curtains_hep.config.base import Positive
from curtains_hep.config.loading import read_yaml
from curtains_hep.errors import ConfigError, suggest
from curtains_hep.models.selfcheck import MIN_CAPABILITY
from curtains_hep.runs.folder import PathName

__all__ = ["Site", "choose_site", "load_site", "port_range"]

_SHIPPED = Path(__file__).parent / "sites"


def _one_line(text: str) -> str:
    if not text.isprintable() or text.endswith("\\"):
        raise ValueError("it must be one line of printable text that does not end in a backslash")
    return text


def port_range(text: str) -> range:
    """The ports of ``8786`` or ``10000:10100``."""
    if match := re.fullmatch(r"(\d+)(?::(\d+))?", text):
        low, high = int(match[1]), int(match[2] or match[1])
        if 0 < low <= high < 2**16:
            return range(low, high + 1)
    raise ValueError("write a port, or a range as LOW:HIGH")


def _checked_ports(text: str) -> str:
    port_range(text)
    return text


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _as_lines(value: Any) -> Any:
    return value.splitlines() if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Line = Annotated[Text, AfterValidator(_one_line)]
Ports = Annotated[Text, AfterValidator(_checked_ports)]
SubmitCommands = dict[Annotated[str, Field(pattern=r"^(\+|MY\.)?[A-Za-z_]\w*$")], Line]


class Site(Options):
    """A site profile."""

    workers: Annotated[int, Field(ge=1, le=1000)] = 4
    """The most worker jobs at one time."""
    gpus: Annotated[int, Field(ge=0, le=1)] | None = None
    """The GPUs that each asks for. By default one if the run's models train networks, and else none."""
    gpu_capability: Annotated[float, Field(ge=0)] = MIN_CAPABILITY
    """The least compute capability of those GPUs, or 0 for any."""
    memory_gb: Positive | None = None
    """The memory that each asks for. By default, what the run's events need."""
    disk_gb: Positive = 2
    """The scratch space that each asks for."""
    wall_hours: Positive | None = None
    """How long a job may run. It is then replaced, and its training goes on from the last checkpoint."""
    requirements: Line | None = None
    """A ClassAd expression that a machine must satisfy."""
    check_pool: bool = True
    """Refuse a run whose jobs no machine that is in the pool now could take."""
    container: Line | None = None
    """The container image that workers run in: a path or a URL."""
    python: Line | None = None
    """The workers' Python. By default the driver's own, or `python3` in a container."""
    environment: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], Text] = Field(default_factory=dict)
    """Environment variables for the workers. The values are plain text."""
    setup: Annotated[tuple[str, ...], BeforeValidator(_as_lines)] = ()
    """Lines of Bash that run before a worker starts."""
    transfer: Annotated[tuple[str, ...], BeforeValidator(_as_lines)] = ()
    """Files and folders to copy to each worker's working folder, from which Python can import them."""
    submit: SubmitCommands = Field(default_factory=dict)
    """More submit commands for the workers, in HTCondor's own syntax."""
    submit_arguments: Annotated[tuple[str, ...], BeforeValidator(_as_lines)] = ()
    """More arguments for the workers' `condor_submit`, such as `-spool`."""
    host: Annotated[str, Field(pattern=r"^[\w.-]+$")] | None = None
    """The name or address at which workers reach the driver. By default, its machine's full name."""
    scheduler_ports: Ports | None = None
    """The port, or `LOW:HIGH`, on which the driver listens. By default any free one."""
    worker_ports: Ports | None = None
    """The same for the workers, from which the driver fetches results."""
    dashboard: bool = False
    """Serve Dask's dashboard on the driver's loopback address, where the machine's other users see it."""
    driver: Literal["process", "service", "job"] = "process"
    """What the driver runs as. A systemd `service` or a `job` outlives a logout that ends processes."""
    driver_submit: SubmitCommands = Field(default_factory=lambda: {"universe": "local"})
    """The submit commands of that job."""
    start_seconds: Positive = 600
    """How long a running job has to join the driver."""
    queue_seconds: Positive = 86400
    """How long the run waits without any worker."""
    lease_seconds: Annotated[float, Field(ge=5)] = 900
    """How long queued jobs outlive a killed driver."""
    poll_seconds: Positive = 30
    """The time between looks at the queue."""
    checkpoint_seconds: Positive = 120
    """The time between the checkpoints of a long training."""


def load_site(name: PathName) -> Site:
    """A shipped profile by name, or a file. A file's ``base`` names a shipped one that it changes."""
    if Path(name).expanduser().is_file() and str(name) not in _shipped():
        file = Path(name).expanduser().absolute()
        values = read_yaml(file, as_text=True)
        base = _read_shipped(str(values.pop("base", "generic")))
        merged = {key: base[key] | value for key, value in values.items() if _both_maps(base.get(key), value)}
        return _anchored(validate(Site, base | values | merged, "site"), file.parent)
    return validate(Site, _read_shipped(str(name)), "site")


def choose_site(source: Site | PathName, workers: int | None, gpus: int | None, device: str) -> Site:
    """A profile with the flags over it. A device that is named decides the request for a GPU."""
    site = source if isinstance(source, Site) else load_site(source)
    flags = {"workers": workers, "gpus": {"cpu": 0, "cuda": 1}.get(device) if gpus is None else gpus}
    site = validate(
        Site, site.model_dump() | {key: value for key, value in flags.items() if value is not None}
    )
    if device == "cuda" and not site.gpus:
        raise ConfigError("The device is 'cuda', but the workers ask for no GPU. Add --gpus 1.")
    return site


def _both_maps(first: object, second: object) -> bool:
    return isinstance(first, dict) and isinstance(second, dict)


def _shipped() -> list[str]:
    return [file.stem for file in _SHIPPED.glob("*.yaml")]


def _read_shipped(name: str) -> dict[str, Any]:
    if name not in _shipped():
        raise ConfigError(
            f"The site {name!r} is neither a file nor a shipped profile. {suggest(name, _shipped())}"
        )
    return read_yaml(_SHIPPED / f"{name}.yaml", as_text=True)


def _anchored(site: Site, folder: Path) -> Site:
    """The profile with its relative paths taken from its own folder."""
    transfer = [folder / Path(name).expanduser() for name in site.transfer]
    if missing := [path for path in transfer if not path.exists()]:
        raise ConfigError(f"The site's 'transfer' lists {missing[0]}, which does not exist.")
    container = site.container
    if container and "://" not in container:
        container = str(folder / Path(container).expanduser())
    return site.model_copy(update={"transfer": tuple(map(str, transfer)), "container": container})
