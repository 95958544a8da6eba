"""The records in the ``results.json`` of ``limits``."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from curtains_hep.results.base import Result, StudyResult
from curtains_hep.results.scan import WindowResult

__all__ = [
    "CurvePoint",
    "InclusiveLimits",
    "Limit",
    "LimitsResult",
    "SignalLimits",
    "Strength",
    "Systematic",
    "Threshold",
]


class Limit(Result):
    """A strength that was sought: an upper limit or a threshold. It is never extrapolated."""

    position: Literal["below", "within", "above"]
    """Where it lies among the strengths that were tried."""
    events: float | None
    """The mean number of signal events in the data; null unless it is `within`."""
    error: float | None = None
    """Its Monte Carlo error."""


class Threshold(Result):
    """The strength at which half of all experiments reach a local significance."""

    z: float
    search: Limit
    search_fb: float | None
    inclusive: Limit | None
    """The same for a plain bump hunt without any cut."""
    inclusive_fb: float | None


class InclusiveLimits(Result):
    """The limits of a plain bump hunt in the same window, without any cut."""

    observed: Limit | None
    expected: tuple[Limit, ...]
    observed_fb: float | None
    expected_fb: tuple[float | None, ...]


class Systematic(Result):
    """An uncertainty, as the factors on the signal's yield when its source goes up and down."""

    name: str
    up: float
    down: float
    error: float | None = None
    """The larger Monte Carlo error of the two, if they were measured with varied samples."""


class CurvePoint(Result):
    """What the fit to all trials gives at one strength."""

    events: float
    """The mean number of signal events in the data."""
    excess: float
    """The mean of observed minus expected."""
    deviation: float
    """Its standard deviation from one experiment to the next."""
    cls_observed: float | None
    cls_expected: tuple[float, ...]
    """For a background that fluctuates by −2, −1, 0, 1 and 2 standard deviations."""


class Strength(CurvePoint):
    """A strength that was tried."""

    events: int
    excesses: tuple[float, ...]
    """Observed minus expected in each trial."""
    z: tuple[float | None, ...] = ()
    """The window's local significance in each trial; null where it claimed nothing."""
    workspace: str
    """The path of its pyhf workspace in the run folder."""


class SignalLimits(Result):
    """One signal's 95% CLs upper limits, from one signal region, and the strengths that would find it."""

    name: str = "signal"
    mass: float | None = None
    """As `limits.masses` gives it, or else the median of its events."""
    pooled_files: int = 0
    """The number of files that were pooled into it, if there were several."""
    low: float
    high: float
    efficiency: float
    """The cut that is counted."""
    signal_sample: int
    """The number of signal events that the injections were drawn from."""
    blinded: bool
    data: WindowResult | None
    """The search in the data as they are, with the counted cut alone; null if it was not run."""
    observed: Limit | None
    """Null if the data were not searched, or the window is not valid."""
    expected: tuple[Limit, ...] = ()
    """At −2, −1, 0, 1 and 2 standard deviations. Empty if too few trials finished."""
    fb_per_event: float | None
    """1/(luminosity × acceptance), which turns events into σ×B in fb."""
    observed_fb: float | None
    expected_fb: tuple[float | None, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
    """For 3σ and 5σ."""
    inclusive: InclusiveLimits | None = None
    systematics: tuple[Systematic, ...] = ()
    expected_by_cut: dict[float, Limit] = Field(default_factory=dict)
    """The median expected limit at each cut that could have been counted, before systematics."""
    strengths: tuple[Strength, ...] = ()
    curve: tuple[CurvePoint, ...] = ()
    """The same fit on a finer grid."""


class LimitsResult(SignalLimits, StudyResult):
    """The limits on every signal. Those on the first also stand at the top level."""

    input: Literal["data", "simulation", "weighted simulation"] = "data"
    """A simulation gives expected limits alone."""
    signals: tuple[SignalLimits, ...] = ()
    """Release 0.1.0 did not write it."""

    @property
    def all_signals(self) -> tuple[SignalLimits, ...]:
        """Each signal's limits, whichever release made them."""
        return self.signals or (self,)
