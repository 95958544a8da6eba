"""Decides whether a GPU may be trusted, by giving it work whose answer the CPU knows."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from curtains_hep.deferred import Deferred
from curtains_hep.events import Array
from curtains_hep.models.contract import Context, cases

torch = Deferred("torch")

__all__ = ["MIN_CAPABILITY", "device_fault", "gpu_fault"]

MIN_CAPABILITY = 7.5
"""The lowest compute capability that PyPI's torch has kernels for. Jobs on the grid ask for at least this."""

# The most that an answer may differ from the CPU's, as a share of its spread. A fault gives about 1. Changing
# the inputs in their fifth digit moves the trainings' answers by 1e-4, and the kernels' selection by 0.1.
_SMOOTH, _SELECTION = 0.05, 0.6


@functools.cache
def gpu_fault() -> str | None:
    """Why this process cannot use a GPU, or ``None`` if it has one that passed the check."""
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    # A build names its oldest card as, for example, sm_75 or sm_90a.
    built = [int("".join(filter(str.isdigit, name))) / 10 for name in torch.cuda.get_arch_list()]
    try:
        major, minor = torch.cuda.get_device_capability()
        name = torch.cuda.get_device_name()
    except RuntimeError as error:
        return f"the GPU does not start: {_first_line(error)}"
    if torch.version.cuda and (10 * major + minor) / 10 < min(built, default=0):
        return f"the {name} has compute capability {major}.{minor}, and this torch needs {min(built)}"
    return device_fault("cuda")


def device_fault(device: str) -> str | None:
    """The first piece of work that fails on this torch device, or gives another answer than on the CPU."""
    for work, (run, tolerance) in _WORK.items():
        expected = run(Context("cpu"))
        try:
            found = run(Context(device))
        except Exception as error:
            return f"{work} fails on the GPU: {_first_line(error)}"
        if not np.sqrt(np.mean((found - expected) ** 2)) <= tolerance * expected.std():
            return f"{work} gives other numbers on the GPU than on the CPU"
    return None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


def _model(path: str, context: Context, **options: object) -> Any:
    model = pkgutil.resolve_name(f"curtains_hep.models.{path}")
    return model(model.Options(**options), context=context)


def _shifts(path: str, context: Context, **options: object) -> Array:
    """How far a generator moves each event, which shows a fault more plainly than where the event ends."""
    generator = _model(path, context, **options)
    data, _ = cases.generator_case(generator, cases.turning, events=4000)
    generator.fit(data)
    request = cases.request_for(data, data.window.sr, 500)
    return (generator.sample(request).features - request.sources.features).ravel()


def _kernel_selection(context: Context) -> Array:
    """Which events the kernels select. Their scores would not do: rounding may pick other, equal kernels."""
    classifier = _model("classifiers.kernel:KernelScan", context)
    data, template, truth = cases.classifier_case(classifier.needs, seed=0)
    classifier.fit(data, template)
    scores = classifier.score(data.features)
    return (scores > np.quantile(scores, 1 - truth.mean())).astype(float)


_SHORT: dict[str, Any] = {"couplings": 2, "max_steps": 20, "learning_rate": 0.01}
_WORK: dict[str, tuple[Callable[[Context], Array], float]] = {
    "a short training": (functools.partial(_shifts, "generators.curtains:Curtains", **_SHORT), _SMOOTH),
    "a fit of the polynomial flow": (functools.partial(_shifts, "generators.f4f:FlowsForFlows"), _SMOOTH),
    "a kernel fit": (_kernel_selection, _SELECTION),
}
