"""What was done to each feature, gathered over a scan's windows."""

from __future__ import annotations

from collections import defaultdict

from curtains_hep.pages.content import Row, Table, fixed, listed, percent
from curtains_hep.results.scan import FeatureTreatment, ScanResult

__all__ = ["describe_preparation", "preparation_table"]

# Stored to seven digits, the values of any large sample hold a few chance ties, which are no news.
_NOTABLY_TIED = 0.005


def describe_preparation(result: ScanResult) -> list[str]:
    """A paragraph that names every feature under what was done to it, if the scan prepared any."""
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, treatments in _by_feature(result).items():
        steps = {
            "had ties broken at random": any(item.tied >= _NOTABLY_TIED for item in treatments),
            "was ranked among events of like mass": any(item.follows_mass for item in treatments),
            "was blurred with noise": any(item.blur for item in treatments),
        }
        groups[tuple(step for step, taken in steps.items() if taken)].append(name)
    if not groups:
        return []
    plain = groups.pop((), None)
    sentences = [
        "Each feature was ranked.",
        *(
            f"{'Each of ' * (len(names) > 1)}{listed(names)} also {listed(done)}."
            for done, names in groups.items()
        ),
        *([f"Nothing more was done to {listed(plain)}."] if plain else []),
    ]
    return [" ".join(sentences)]


def preparation_table(result: ScanResult) -> Table:
    """A row for each feature. It has none if the scan prepared no feature."""
    rows = [
        Row(
            [
                name,
                percent(round(max(item.tied for item in treatments), 3)),
                fixed(max(item.drift for item in treatments), 2),
                f"{sum(item.follows_mass for item in treatments)} of {len(treatments)}",
                f"{sum(item.blur > 0 for item in treatments)} of {len(treatments)}",
                fixed(max(item.blur for item in treatments), 2),
            ]
        )
        for name, treatments in _by_feature(result).items()
    ]
    headers = [
        "Feature",
        "Tied",
        "Drift [σ]",
        "Windows ranked\nat like mass",
        "Windows\nblurred",
        "Noise [σ]",
    ]
    caption = (
        "The highest value in any window. Tied events share their value with others. The drift is how far "
        "the feature's distribution moves from one window to the next."
    )
    return Table(headers, rows, caption)


def _by_feature(result: ScanResult) -> dict[str, list[FeatureTreatment]]:
    treatments: dict[str, list[FeatureTreatment]] = defaultdict(list)
    for window in result.windows:
        for treatment in window.preparation:
            treatments[treatment.name].append(treatment)
    return treatments
