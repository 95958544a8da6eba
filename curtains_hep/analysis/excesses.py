"""From the findings of overlapping windows to a list of distinct excesses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from curtains_hep.analysis.findings import Finding
from curtains_hep.events import Array
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import EVIDENCE, PeakFit, Resonance
from curtains_hep.runs.tasks import Record
from curtains_hep.stats.peakfit import MassHistogram, fit_peak
from curtains_hep.stats.significance import to_global
from curtains_hep.windows import Band, Bands, Window

__all__ = ["Lead", "distinct", "fit_peaks"]

# In window widths. Peaks closer than the first are one; the second is how far the fit looks on each side.
_APART, _FITTED = 0.6, 2.5
# A rejected excess this near an accepted one is taken for its flank.
_FLANK = 2.0


@dataclass(frozen=True)
class Lead:
    """A finding, with its window."""

    window: Window
    finding: Finding

    @property
    def name(self) -> str:
        return f"{self.window}/peak-{'plain' if self.finding.efficiency is None else 'cut'}"

    @property
    def neighbourhood(self) -> Band:
        """A window beyond these masses seldom sees the same peak."""
        sr = self.window.sr
        return Band(sr.low - sr.width, sr.high + sr.width)

    def near(self, other: Lead, widths: float) -> bool:
        reach = max(widths * self.window.sr.width, self.finding.width + other.finding.width)
        return abs(self.finding.mass - other.finding.mass) < reach

    def fit_inputs(self, mass: Array, weights: Array) -> tuple[MassHistogram, float, float]:
        """What :func:`fit_peaks` needs, given the events that pass the finding's cut."""
        finding, width = self.finding, self.window.sr.width
        low, high = finding.span
        span = Band(max(low, finding.mass - _FITTED * width), min(high, finding.mass + _FITTED * width))
        gaps = Bands(Band(*gap) for gap in finding.gaps)
        return MassHistogram.of(mass, weights, span, gaps, width, finding.width), finding.mass, finding.width

    def resonance(self, fit: PeakFit | None, trials: int) -> Resonance:
        """Without a ``fit``, it has the first estimates and no errors."""
        finding = self.finding
        peak = fit or PeakFit(mass=finding.mass, width=finding.width, events=finding.events)
        found = finding.model_dump(include={"efficiency", "features", "description", "checks"})
        sr = self.window.sr
        return Resonance(
            z=to_global(finding.z, trials), local_z=finding.z, low=sr.low, high=sr.high, **dict(peak), **found
        )


def distinct(findings: Sequence[tuple[Window, Finding]], trials: int) -> tuple[list[Lead], list[Lead]]:
    """The excesses that passed their checks, and those that did not. The most significant come first."""
    leads = [
        Lead(window, finding) for window, finding in findings if to_global(finding.z, trials) >= EVIDENCE
    ]
    leads.sort(key=lambda lead: -lead.finding.z)
    accepted: list[Lead] = []
    rejected: list[Lead] = []
    for lead in leads:
        if lead.finding.passed and not any(lead.near(other, _APART) for other in accepted):
            accepted.append(lead)
    for lead in leads:
        explained = lead.finding.passed or lead.finding.elsewhere
        if not explained and not any(lead.near(other, _FLANK) for other in accepted + rejected):
            rejected.append(lead)
    return accepted, rejected


def fit_peaks(inputs: Sequence[tuple[MassHistogram, float, float]], context: Context) -> list[Record]:
    """A record's ``fit`` is a ``PeakFit``, or null if the fit did not converge or could not run."""
    try:
        fits = [fit_peak(*item) for item in inputs]
    except ImportError:
        # A GPU machine often lacks zfit, and must be able to finish a planned search all the same.
        fits = [None] * len(inputs)
    return [Record({"fit": fit and fit.model_dump(mode="json")}) for fit in fits]
