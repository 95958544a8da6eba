"""Decides whether a GPU may be trusted, by giving it work whose answer the CPU knows."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from curtains_hep.events import Array
from curtains_hep.models.contract import Context, cases

__all__ = ["MIN_CAPABILITY", "device_fault", "gpu_fault"]

MIN_CAPABILITY = 7.5
"""The lowest compute capability that PyPI's torch has kernels for. Jobs on the grid ask for at least this."""

_TOLERANCE = 0.05
"""Of the answer's spread. Rounding that training amplifies should stay below; a fault gives about 1."""


@functools.cache
def gpu_fault() -> str | None:
    """Why this process cannot use a GPU, or ``None`` if it has one that passed the check."""
    import torch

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
    for work, run in _WORK.items():
        expected = run(Context("cpu"))
        try:
            found = run(Context(device))
        except Exception as error:
            return f"{work} fails on the GPU: {_first_line(error)}"
        if not np.all(np.sqrt(np.mean((found - expected) ** 2, axis=0)) <= _TOLERANCE * expected.std(axis=0)):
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


def _kernel_scores(context: Context) -> Array:
    classifier = _model("classifiers.kernel:KernelScan", context)
    data, template, truth = cases.classifier_case(classifier.needs, seed=0)
    classifier.fit(data, template)
    # Far from the signal the score rests on whichever noise was picked, which rounding may change.
    return classifier.score(data.features[truth == 1])


_WORK: dict[str, Callable[[Context], Array]] = {
    "a short training": functools.partial(
        _shifts, "generators.curtains:Curtains", couplings=2, max_steps=20, learning_rate=0.01
    ),
    "a fit of the polynomial flow": functools.partial(_shifts, "generators.f4f:FlowsForFlows"),
    "a kernel fit": _kernel_scores,
}
