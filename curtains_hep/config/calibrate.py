"""The settings of ``calibrate``."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from curtains_hep.config.base import Options

__all__ = ["CalibrateOptions"]

MAX_SCANS = 1000


class CalibrateOptions(Options):
    """The pseudo-experiments of `calibrate`."""

    mode: Literal["scan", "tail"] = "scan"
    """`scan` repeats the whole scan. `tail` trains only the classifier, on one exact template."""
    experiments: Annotated[int, Field(ge=2, le=100_000)] | None = None
    """The number of pseudo-experiments. By default 25 scans, or 5000 tail trials."""
    events: Annotated[int, Field(ge=1000, le=10_000_000)] | None = None
    """The events in each. By default all of the input, 200,000 simulated, or 10,000 in a tail trial."""

    @model_validator(mode="after")
    def _affordable(self) -> Self:
        if self.mode == "scan" and (self.experiments or 0) > MAX_SCANS:
            raise ValueError(
                f"the limit is {MAX_SCANS} whole scans; for more experiments, use the mode 'tail'"
            )
        return self
