"""What a run's jobs ask for, and whether any machine of the pool could give it."""

from __future__ import annotations

import math
import re

from curtains_hep.clusters.base import Demand
from curtains_hep.clusters.condor.queue import run_command
from curtains_hep.clusters.condor.site import Site
from curtains_hep.errors import RunError

__all__ = ["request_for"]

# Pools are built with about this much for each core, so asking for less starts no job sooner.
_LEAST_GB = 2
# A CUDA context takes this much of the host's memory too.
_CUDA_GB = 2


def request_for(site: Site, demand: Demand) -> Site:
    """The profile with its GPUs and memory decided.

    Raises:
        RunError: if the profile's memory is too little for the run, or no machine matches.
    """
    gpus = int(demand.networks) if site.gpus is None else site.gpus
    if site.memory_gb and site.memory_gb < demand.memory_gb:
        raise RunError(
            f"A worker needs about {demand.memory_gb:.1f} GB for these events, and the site profile gives "
            f"{site.memory_gb:g}. Raise its memory_gb, or leave that out to have it chosen."
        )
    memory_gb = site.memory_gb or max(math.ceil(demand.memory_gb + _CUDA_GB * gpus), _LEAST_GB)
    request = site.model_copy(update={"gpus": gpus, "memory_gb": memory_gb})
    if not site.check_pool:
        return request
    # GPUs that state no properties match no demand on them. There each worker's own test must do.
    if gpus and _has_machine(["TotalGPUs >= 1"]) and not _has_machine(["GPUs_Capability isnt undefined"]):
        request = request.model_copy(update={"gpu_capability": 0})
    _require_a_machine(request)
    return request


def _require_a_machine(site: Site) -> None:
    """Machines are judged by all that they have, so a pool that is merely busy passes."""
    wants = {f"{site.memory_gb:g} GB of memory": f"TotalMemory >= {(site.memory_gb or 0) * 1024:.0f}"}
    if site.gpus:
        wants["a GPU"] = "TotalGPUs >= 1"
        if site.gpu_capability:
            # A machine with cards of several kinds states no capability of its own.
            capable = f"(GPUs_Capability >= {site.gpu_capability}) =!= false"
            wants[f"a compute capability of {site.gpu_capability:g}"] = capable
    # An expression that refers to the job cannot be judged without one.
    if site.requirements and not re.search(r"\bMY\.|\bRequest|\bOwner\b", site.requirements, re.IGNORECASE):
        of_machine = re.sub(r"\bTARGET\.", "", site.requirements, flags=re.IGNORECASE)
        wants[f"the requirements {site.requirements}"] = of_machine
    clauses = [f"({clause})" for clause in wants.values()]
    # A pool that shows no machine, or cannot be asked, may still take jobs.
    if _has_machine(clauses) is not False or not _has_machine(["true"]):
        return
    count = next(n for n in range(1, len(clauses) + 1) if n == len(clauses) or not _has_machine(clauses[:n]))
    *met, unmet = list(wants)[:count]
    advice = "Add --gpus 0 to run on CPUs." if unmet.startswith("a ") else "Change the site profile."
    raise RunError(
        f"No machine of the pool can take these jobs: none {'with ' + ' and '.join(met) + ' ' if met else ''}"
        f"has {unmet}. {advice} If the pool grows on demand, set check_pool: false in the profile."
    )


def _has_machine(clauses: list[str]) -> bool | None:
    try:
        constraint = " && ".join(clauses)
        return bool(
            run_command("condor_status", "-limit", "1", "-constraint", constraint, "-af", "Name").strip()
        )
    except RunError:
        return None
