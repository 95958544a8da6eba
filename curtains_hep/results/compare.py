"""The records in the ``results.json`` of ``compare``."""

from __future__ import annotations

from curtains_hep.results.base import Result, Spread, StudyResult

__all__ = ["CompareResult", "CutComparison", "Method"]


class CutComparison(Result):
    """One method at one cut."""

    efficiency: float
    sic: Spread | None
    z: Spread | None


class Method(Result):
    """One generator with one classifier at one injection, over its repeats."""

    generator: str | None
    """Null for a classifier that learns from truth labels, whatever the template."""
    classifier: str
    injected: int | None
    records: tuple[str, ...]
    """The keys, in the run folder, of the repeats that finished."""
    valid: int
    """How many of them passed validation. Only these have a z."""
    signal_events: Spread | None
    """True signal among the events analysed."""
    closure_auc: Spread | None
    max_sic: Spread | None
    z: Spread | None
    """The calibrated local significance of each repeat's best cut."""
    cuts: tuple[CutComparison, ...]
    template_ratio: Spread | None
    """Template events for each event of data."""
    template_seconds: Spread | None
    seconds: Spread | None
    """The time of the template and the search together."""

    @property
    def label(self) -> str:
        return " + ".join(filter(None, [self.generator, self.classifier]))


class CompareResult(StudyResult):
    """Methods side by side in one signal region."""

    low: float
    high: float
    half_data: bool
    """Whether every method analysed the same half of the signal region."""
    methods: tuple[Method, ...]
