"""What the records of every study share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

__all__ = ["FORMAT", "Result", "Spread", "StudyResult", "Unblinding"]

FORMAT = 1


class Result(BaseModel):
    """An immutable record that is stored as JSON."""

    model_config = ConfigDict(
        frozen=True, populate_by_name=True, serialize_by_alias=True, use_attribute_docstrings=True
    )


class Unblinding(Result):
    """A mass range that an earlier run in this folder hid, and when it was opened."""

    low: float
    high: float
    time: str


class StudyResult(Result):
    """What every study reports."""

    format: int = FORMAT
    failures: dict[str, str]
    """The error of each task that failed. Its trials are missing from the numbers."""
    cutflow: dict[str, int]
    unblindings: tuple[Unblinding, ...]
    config: dict[str, Any]


class Spread(Result):
    """A median and the central 68% around it."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float | None]) -> Spread | None:
        """Of the values that are not ``None``, if there are any."""
        if not (known := [value for value in values if value is not None]):
            return None
        low, median, high = np.quantile(known, [0.16, 0.5, 0.84])
        return cls(low=low, median=median, high=high)
