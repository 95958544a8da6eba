"""The records in the ``results.json`` of ``limits``."""

from __future__ import annotations

from typing import Literal

from curtains_hep.results.base import Result, StudyResult
from curtains_hep.results.scan import WindowResult

__all__ = ["Limit", "LimitsResult", "Strength"]


class Limit(Result):
    """A 95% CLs upper limit, which is never extrapolated beyond the strengths that were tested."""

    position: Literal["below", "within", "above"]
    """`below`: every strength is excluded. `above`: the highest is not."""
    events: float | None
    """The limit on the mean number of signal events in the data; null unless it is `within`."""


class Strength(Result):
    """The test of one signal strength."""

    events: int
    """The mean number of signal events in the data."""
    excesses: tuple[float, ...]
    """Observed minus expected in each pseudo-experiment with this much signal."""
    excess: float
    """Their mean."""
    deviation: float
    """The standard deviation that the test gives it."""
    cls_observed: float | None
    cls_expected: tuple[float, ...]
    """For a background that fluctuates by −2, −1, 0, 1 and 2 standard deviations."""
    workspace: str
    """The path of its pyhf workspace in the run folder."""


class LimitsResult(StudyResult):
    """95% CLs upper limits on one signal, from one signal region."""

    low: float
    high: float
    efficiency: float
    """The cut that is counted."""
    signal_sample: int
    """The number of signal events that the injections were drawn from."""
    blinded: bool
    data: WindowResult | None
    """The search in the data as they are; null if the window is blinded or its step failed."""
    observed: Limit | None
    """Null if the window is blinded or not valid."""
    expected: tuple[Limit, ...]
    """At −2, −1, 0, 1 and 2 standard deviations."""
    fb_per_event: float | None
    """1/(luminosity × acceptance), which turns events into σ×B in fb."""
    observed_fb: float | None
    expected_fb: tuple[float | None, ...]
    strengths: tuple[Strength, ...]
