"""The warnings that any kind of run may carry."""

from __future__ import annotations

from curtains_hep.pages.content import plural, region
from curtains_hep.results.base import StudyResult
from curtains_hep.results.scan import ScanResult

__all__ = ["blinding", "injection", "study_caveats"]


def injection(result: ScanResult | StudyResult) -> list[str]:
    injected = result.config.get("inject")
    return [f"This is a test: the data hold {plural(injected, 'injected signal event')}."] if injected else []


def blinding(result: ScanResult | StudyResult) -> list[str]:
    """What is hidden now, and what was opened and when."""
    opened = [
        f"{region(item.low, item.high)} GeV was unblinded at {item.time}." for item in result.unblindings
    ]
    if blind := result.config.get("blind"):
        return [
            f"Blinded: the features of events at {region(blind['low'], blind['high'])} GeV are hidden.",
            *opened,
        ]
    return opened


def study_caveats(result: StudyResult) -> list[str]:
    """Blinding, and the trials that are missing."""
    if not result.failures:
        return blinding(result)
    error = next(iter(result.failures.values()))
    lacking = f"The numbers lack {plural(len(result.failures), 'failed step')}, which 'resume' tries again"
    return [f"{lacking}. The first error: {error}", *blinding(result)]
