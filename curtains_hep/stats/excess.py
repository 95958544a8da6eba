"""What a cut selected, in physical terms."""

from dataclasses import dataclass

import numpy as np

from curtains_hep.events import Array, Events
from curtains_hep.results.scan import CutResult, Excess, FeatureRange

__all__ = ["describe_excess"]

# A random selection's central 68% holds 68% of all events; a narrower one says something.
_NARROW = 0.3
_OFF_CENTRE = 0.2
_JET_MASSES = ("mj1", "delta_mj")


@dataclass(frozen=True)
class Portrait:
    """Where selected events lie in each feature, in words and in numbers."""

    description: str
    features: tuple[FeatureRange, ...]

    def counted(self, cut: CutResult, weights: Array) -> Excess:
        """With the size of the excess after ``cut``, whose events have these ``weights``."""
        return Excess(
            efficiency=cut.efficiency,
            events=cut.observed - cut.expected,
            events_error=float(np.sqrt(weights @ weights + cut.expected_error**2)),
            description=self.description,
            features=self.features,
        )


def describe_excess(selected: Events, everything: Events) -> Portrait:
    """Compare the events that pass a cut with all those of the signal region."""
    ranges, phrases = [], {}
    for name in selected.names:
        low, median, high = np.quantile(selected.feature(name), [0.16, 0.5, 0.84]).tolist()
        below, middle, above = ((everything.feature(name) <= edge).mean() for edge in (low, median, high))
        ranges.append(FeatureRange(name=name, low=low, median=median, high=high, share=above - below))
        off_centre = abs(middle - 0.5) > _OFF_CENTRE
        if above - below < _NARROW and (not off_centre or high - low < 0.25 * abs(median)):
            phrases[name] = f"{name} near {_rounded(median)}"
        elif off_centre:
            phrases[name] = f"{'low' if middle < 0.5 else 'high'} {name} (about {_rounded(median)})"

    if set(_JET_MASSES) <= set(selected.names):
        lighter = selected.feature("mj1")
        jets = [
            np.quantile(mass, [0.16, 0.5, 0.84]) for mass in (lighter, lighter + selected.feature("delta_mj"))
        ]
        if all(high - low < 0.4 * median for low, median, high in jets):
            others = {name: phrase for name, phrase in phrases.items() if name not in _JET_MASSES}
            phrases = {
                "jets": f"jet masses near {_rounded(jets[0][1])} and {_rounded(jets[1][1])} GeV"
            } | others
    return Portrait(", ".join(phrases.values()) or "no single feature stands out", tuple(ranges))


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"
