"""The warnings that any kind of run may carry."""

from __future__ import annotations

from curtains_hep.config.schema import blinded_ranges
from curtains_hep.pages.content import listed, plural
from curtains_hep.pages.labels import Labels
from curtains_hep.results.base import StudyResult
from curtains_hep.results.scan import ScanResult
from curtains_hep.windows import Bands

__all__ = ["blinding", "hidden_masses", "injection", "study_caveats"]


def hidden_masses(result: ScanResult | StudyResult) -> Bands:
    """The masses that were blinded when the result was made."""
    return Bands(item.band for item in blinded_ranges(result.config.get("blind")))


def injection(result: ScanResult | StudyResult) -> list[str]:
    """That the data hold injected signal, if they do."""
    injected = result.config.get("inject")
    return [f"This is a test: the data hold {plural(injected, 'injected signal event')}."] if injected else []


def blinding(result: ScanResult | StudyResult) -> list[str]:
    """What is hidden now, and what was opened and when."""
    labels = Labels.of(result.config)
    opened = [
        f"{labels.range(item.low, item.high)} was unblinded at {item.time}." for item in result.unblindings
    ]
    if hidden := [labels.range(band.low, band.high) for band in hidden_masses(result)]:
        return [f"Blinded: the events at {listed(hidden)} are hidden.", *opened]
    return opened


def study_caveats(result: StudyResult) -> list[str]:
    """Blinding, and the trials that are missing."""
    if not result.failures:
        return blinding(result)
    error = next(iter(result.failures.values()))
    lacking = f"The numbers lack {plural(len(result.failures), 'failed step')}, which 'resume' tries again"
    return [f"{lacking}. The first error: {error}", *blinding(result)]
