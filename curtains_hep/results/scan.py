"""The records in a scan's ``results.json``."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from curtains_hep.results.base import FORMAT, Result, Unblinding
from curtains_hep.windows import Band

__all__ = [
    "EVIDENCE",
    "BinResult",
    "Check",
    "CutResult",
    "Excess",
    "FeatureRange",
    "FeatureTreatment",
    "GlobalResult",
    "MassFit",
    "PeakFit",
    "Resonance",
    "ScanResult",
    "Spectrum",
    "WindowResult",
    "joined",
]

EVIDENCE = 3.0
"""The global significance from which an excess is listed."""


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


class FeatureTreatment(Result):
    """What was done to one feature before a classifier saw it."""

    name: str
    tied: float
    """The fraction of events that share their value with others. Their order was drawn at random."""
    drift: float
    """How far its distribution moves from one window to the next, in standard deviations."""
    follows_mass: bool
    """Whether it was ranked among events of the same mass, and not among all."""
    blur: float
    """The noise that was added, in standard deviations."""
    sculpted: bool = False
    """Whether that noise was raised because the feature was seen to resolve the mass."""
    description: str
    """All this in words."""


class Check(Result):
    """One question that was put to an excess."""

    question: str
    passed: bool
    answer: str


class Spectrum(Result):
    """The masses of an excess's events in ``b`` bins, with the fit. Counts are sums of weights."""

    edges: tuple[float, ...]
    observed: tuple[float, ...]
    errors: tuple[float, ...]
    background: tuple[float, ...]
    peak: tuple[float, ...]


class PeakFit(Result):
    """A Gaussian peak. Where it was not fitted, these are first estimates, without errors or a spectrum."""

    mass: float
    mass_error: float | None = None
    width: float
    """The Gaussian's σ, which includes the detector's resolution."""
    width_error: float | None = None
    events: float
    """The events under the peak that pass the selection."""
    events_error: float | None = None
    spectrum: Spectrum | None = None


class Resonance(PeakFit):
    """One distinct excess, with its peak."""

    z: float
    """The global significance."""
    local_z: float
    low: float
    high: float
    """With `low`, the window in which it is most significant."""
    efficiency: float | None
    """The cut that selects the fitted events. Null if the plain bump hunt found it, without any cut."""
    features: tuple[str, ...] = ()
    """The features that carry it, the most telling first."""
    description: str = ""
    """Its events in words."""
    checks: tuple[Check, ...] = ()


class WindowResult(Result):
    """One signal region."""

    low: float
    high: float
    events: int
    """The number of events analysed in the signal region."""
    status: Literal["analysed", "blinded", "failed", "skipped"] = "analysed"
    valid: bool
    """Whether the window passed validation. One that did not claims nothing."""
    problems: tuple[str, ...] = ()
    """Why it is not valid."""
    z: float | None = None
    """Its one local significance, from the events weighted by their scores."""
    inclusive_z: float | None = None
    """That of a plain bump hunt without any cut."""
    checks: tuple[Check, ...] = ()
    """The cross-examination, where `z` or `inclusive_z` called for one."""
    preparation: tuple[FeatureTreatment, ...] = ()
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

    @classmethod
    def silent(cls, sr: Band, events: int, status: str, reason: str | None) -> WindowResult:
        """A window that was not searched. Without a ``reason``, its steps did not finish."""
        problems = (reason or "Its steps did not finish.",)
        return cls(low=sr.low, high=sr.high, events=events, status=status, valid=False, problems=problems)

    @property
    def best(self) -> CutResult | None:
        """The cut with the highest calibrated significance."""
        return max(
            (cut for cut in self.cuts if cut.z is not None), key=lambda cut: cut.z or 0.0, default=None
        )


class GlobalResult(Result):
    """The most significant window, with every test counted as a trial. Null if there is none."""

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
    release: str = "0.1.0"
    """The release whose statistical method made these numbers. The first one did not write it."""
    global_: GlobalResult = Field(alias="global")
    excesses: tuple[Resonance, ...] = ()
    """Each distinct excess of at least 3σ global that passed its checks, the most significant first."""
    rejected: tuple[Resonance, ...] = ()
    """Those that failed a check. They claim nothing."""
    covered: tuple[tuple[float, float], ...] = ()
    """The ranges of mass that valid windows cover."""
    windows: tuple[WindowResult, ...]
    validation: tuple[WindowResult, ...] = ()
    """The same windows in the validation region, if there is one."""
    cutflow: dict[str, int]
    """The number of events left after each step of reading and injecting."""
    unblindings: tuple[Unblinding, ...] = ()
    classifier_needs: tuple[str, ...] = ()
    """What the classifier was given beyond the features, such as `truth`."""
    config: dict[str, Any]


def joined(windows: Iterable[WindowResult]) -> list[tuple[float, float]]:
    """The ranges of mass that these windows, in rising order, cover together."""
    ranges: list[tuple[float, float]] = []
    for window in windows:
        low = ranges.pop()[0] if ranges and window.low <= ranges[-1][1] else window.low
        ranges.append((low, window.high))
    return ranges
