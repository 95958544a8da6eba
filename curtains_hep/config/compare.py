"""The settings of ``compare``."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from curtains_hep.config.base import Listed, Options

__all__ = ["CompareOptions"]


class CompareOptions(Options):
    """What `compare` ranks. It uses one of `windows`: the one that holds most of the signal."""

    generators: Listed[str] = ()
    """The generators. By default, `generator` alone."""
    classifiers: Listed[str] = ()
    """The classifiers. By default, `classifier` alone."""
    injections: Listed[Annotated[int, Field(ge=0)]] = ()
    """The numbers of signal events to inject. By default, `inject` alone."""
    seeds: Annotated[int, Field(ge=1, le=100)] = 3
    """How often each combination is repeated, with another draw of the signal and other seeds."""
