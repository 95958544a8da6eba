"""The records in a scan's ``results.json``."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from curtains_hep.results.base import FORMAT, Result, Unblinding

__all__ = [
    "BinResult",
    "CutResult",
    "Excess",
    "FeatureRange",
    "GlobalResult",
    "MassFit",
    "ScanResult",
    "WindowResult",
]


class MassFit(Result):
    """The dijet function p₁(1−z)^p₂ z^p₃, z = m/√s, fitted to the side-bands. It is in events per GeV."""

    p1: float
    p2: float
    p3: float
    sqrt_s: float


class BinResult(Result):
    """One half of the signal region after a cut, counted as in the paper."""

    low: float
    high: float
    events: float
    """The count before the cut."""
    observed: float
    expected: float
    """The cut's efficiency times `events`."""
    z_poisson: float | None


class CutResult(Result):
    """The signal region after one cut on the score. Counts are sums of weights."""

    efficiency: float
    """The fraction of the template that the cut keeps."""
    observed: float
    expected: float
    """The background that held-out events outside the signal region predict inside it."""
    expected_error: float
    z: float | None
    """The calibrated local significance; null if the window is not valid or the cut leaves too few events."""
    z_poisson: float | None
    """The paper's significance, which is not calibrated."""
    sic: float | None = None
    """Signal efficiency over the root of background efficiency. It needs truth labels."""
    bins: tuple[BinResult, ...]


class FeatureRange(Result):
    """Where the selected events lie in one feature."""

    name: str
    low: float
    median: float
    high: float
    """With `low`, the central 68% of the selected events."""
    share: float
    """The fraction of all events in the signal region that lie between `low` and `high`."""


class Excess(Result):
    """What a window's most significant cut selected."""

    efficiency: float
    events: float
    """Observed minus expected."""
    events_error: float
    description: str
    """For example "mj1 near 100, delta_mj near 400, low tau21_j1"."""
    features: tuple[FeatureRange, ...]


class WindowResult(Result):
    """One signal region."""

    low: float
    high: float
    events: int
    """The number of events analysed in the signal region."""
    status: Literal["analysed", "blinded", "failed"] = "analysed"
    valid: bool
    """Whether the window passed validation. One that did not claims nothing."""
    problems: tuple[str, ...] = ()
    """Why it is not valid."""
    closure_auc: float | None = None
    """Template against data in the signal region; 0.5 is perfect."""
    closure: dict[str, float] = Field(default_factory=dict)
    """The same for each of OB1, SB1, SR, SB2 and OB2 that could be judged."""
    cuts: tuple[CutResult, ...] = ()
    excess: Excess | None = None
    mass_fit: MassFit | None = None
    template_events: int = 0
    signal_events: int | None = None
    """True signal in the signal region, where there are labels."""
    max_sic: float | None = None
    seconds: dict[str, float] = Field(default_factory=dict)
    """The time that each step took."""

    @property
    def best(self) -> CutResult | None:
        """The cut with the highest calibrated significance."""
        return max(
            (cut for cut in self.cuts if cut.z is not None), key=lambda cut: cut.z or 0.0, default=None
        )


class GlobalResult(Result):
    """The most significant window, with every window and cut counted as a trial. Null if there is none."""

    z: float | None = None
    p: float | None = None
    low: float | None = None
    high: float | None = None
    efficiency: float | None = None
    local_z: float | None = None
    trials: int = 0


class ScanResult(Result):
    """A whole scan."""

    format: int = FORMAT
    global_: GlobalResult = Field(alias="global")
    windows: tuple[WindowResult, ...]
    cutflow: dict[str, int]
    """The number of events left after each step of reading and injecting."""
    unblindings: tuple[Unblinding, ...] = ()
    config: dict[str, Any]
