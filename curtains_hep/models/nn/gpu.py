"""What makes a small model fast on a GPU, where launching kernels costs more than running them."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor

__all__ = ["capture", "fusable", "fused", "warm_up"]

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_WARM_UP_STEPS = 3
_fusing = ContextVar("fusing", default=False)
_log = logging.getLogger(__name__)


def fusable(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Mark a function that torch.compile takes over inside :func:`fused`.

    Small pieces that a step calls many times compile far sooner than the whole step would.
    """
    compiled = functools.cache(lambda: torch.compile(function, dynamic=False))

    @functools.wraps(function)
    def dispatch(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        return (compiled() if _fusing.get() else function)(*args, **kwargs)

    return dispatch


@contextmanager
def fused(enabled: bool) -> Iterator[None]:
    """Run the :func:`fusable` functions compiled, or not."""
    token = _fusing.set(enabled)
    try:
        # Each shape and direction is compiled anew, and past the default of 8 they would silently stay eager.
        with torch._dynamo.config.patch(cache_size_limit=256) if enabled else nullcontext():
            yield
    finally:
        _fusing.reset(token)


def warm_up(steps: Sequence[Callable[[], None]], state: Sequence[Tensor], fuse: bool) -> bool:
    """Run the steps, leave ``state`` as it was, and say whether they ran compiled."""
    saved = [tensor.clone() for tensor in state]
    try:
        with fused(fuse):
            for step in [*steps] * _WARM_UP_STEPS:
                step()
    except Exception as error:
        if not fuse:
            raise
        # torch.compile fails in many ways without a compiler. A fault of the step itself comes back below.
        _log.warning("Training without torch.compile, which failed: %s", str(error).partition("\n")[0])
        fuse = warm_up(steps, state, False)
    for tensor, values in zip(state, saved, strict=True):
        tensor.copy_(values)
    return fuse


def capture(
    steps: Sequence[Callable[[], None]], state: Sequence[Tensor], fuse: bool
) -> list[Callable[[], None]]:
    """Record each step as a CUDA graph. Steps must work on tensors in place. ``state`` is kept."""
    graphs = [torch.cuda.CUDAGraph() for _ in steps]
    with torch.cuda.device(state[0].device):
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            fuse = warm_up(steps, state, fuse)
        torch.cuda.current_stream().wait_stream(stream)
        for graph, step in zip(graphs, steps, strict=True):
            with fused(fuse), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                step()
    return [graph.replay for graph in graphs]
