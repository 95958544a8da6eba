"""The records in the ``results.json`` of ``calibrate``."""

from __future__ import annotations

from typing import Literal

from curtains_hep.results.base import Result, StudyResult
from curtains_hep.results.scan import GlobalResult

__all__ = ["CalibrateResult", "CutCalibration", "Pulls", "TailRate"]


class Pulls(Result):
    """Background-only significances, held against a unit normal."""

    mean: float
    width: float
    above_2: int
    above_3: int
    values: tuple[float, ...]


class CutCalibration(Result):
    """One cut, over every window and pseudo-experiment. Null where it gave fewer than two significances."""

    efficiency: float
    z: Pulls | None
    z_poisson: Pulls | None


class TailRate(Result):
    """How often background makes one fixed test reach `z`, over how often a unit normal does."""

    z: float
    ratio: float
    ratio_error: float


class CalibrateResult(StudyResult):
    """Background-only pseudo-experiments."""

    mode: Literal["scan", "tail"]
    source: Literal["simulator", "input"]
    experiments: int
    """The number that finished in every window."""
    events: int
    """The events in each."""
    windows: int
    """The number of windows analysed, over all of them."""
    invalid: int
    """How many of those failed validation."""
    z: Pulls | None = None
    """The windows' significances."""
    inclusive_z: Pulls | None = None
    """Those of the plain bump hunt. Shuffling keeps the masses, so only simulated scans have them."""
    unshuffled: GlobalResult | None = None
    """The scan of the input as it is, which keeps any structure that shuffling removes."""
    tail_rates: tuple[TailRate, ...] = ()
    """In the mode `tail`, the test's own tail, measured by importance sampling."""
    cuts: tuple[CutCalibration, ...]
    global_p: tuple[float, ...]
    """Each pseudo-experiment's global p-value."""
    ks_p: float | None
    """The p-value of the Kolmogorov–Smirnov test of those against a uniform."""
    overstated: tuple[str, ...]
    """Each way in which the significances are clearly too large."""
    understated: tuple[str, ...]
    """Each way in which they are clearly too small."""
