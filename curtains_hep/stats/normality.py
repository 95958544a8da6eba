"""Background-only significances against a unit normal, and global p-values against a uniform."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from curtains_hep.deferred import Deferred
from curtains_hep.results.calibrate import Pulls

stats = Deferred("scipy.stats")

__all__ = ["overstated", "pulls", "understated", "uniformity"]

_MEAN = 0.25
_WIDTHS = (0.8, 1.15)
# Each of the twenty or so checks must be this unlikely by chance, so that few sound runs are faulted.
_CHANCE = 0.002


def pulls(values: Iterable[float | None]) -> Pulls | None:
    z = np.array([value for value in values if value is not None])
    if len(z) < 2:
        return None
    return Pulls(
        mean=z.mean(),
        width=z.std(ddof=1),
        above_2=int(np.sum(z > 2)),
        above_3=int(np.sum(z > 3)),
        values=z.round(3).tolist(),
    )


def uniformity(p_values: Sequence[float], alternative: str = "two-sided") -> float | None:
    """The Kolmogorov–Smirnov p-value. ``greater`` asks whether there are too many small values."""
    return float(stats.kstest(p_values, "uniform", alternative=alternative).pvalue) if p_values else None


def overstated(named: Mapping[str, Pulls], global_p: Sequence[float]) -> Iterator[str]:
    """Each way in which z is too large, both by more than the tolerance and by more than chance."""
    for name, z in named.items():
        if z.mean > _MEAN and _mean_tail(z) < _CHANCE:
            yield f"{name} has a mean of {z.mean:.2f}"
        if z.width > _WIDTHS[1] and _width_tail(z) < _CHANCE:
            yield f"{name} has a width of {z.width:.2f}"
        for level, found in ((2, z.above_2), (3, z.above_3)):
            if stats.binom.sf(found - 1, len(z.values), stats.norm.sf(level)) < _CHANCE:
                yield f"{name} is above {level} in {found} of {len(z.values)} windows"
    if _skewed(global_p, "greater"):
        yield "the global p is too often small"


def understated(named: Mapping[str, Pulls], global_p: Sequence[float]) -> Iterator[str]:
    """Each way in which z is too small, which costs sensitivity but fakes nothing."""
    for name, z in named.items():
        if z.mean < -_MEAN and _mean_tail(z) > 1 - _CHANCE:
            yield f"{name} has a mean of {z.mean:.2f}"
        if z.width < _WIDTHS[0] and _width_tail(z) > 1 - _CHANCE:
            yield f"{name} has a width of {z.width:.2f}"
    if _skewed(global_p, "less"):
        yield "the global p is too often large"


def _mean_tail(z: Pulls) -> float:
    return stats.norm.sf(z.mean * np.sqrt(len(z.values)))


def _width_tail(z: Pulls) -> float:
    freedom = len(z.values) - 1
    return stats.chi2.sf(freedom * z.width**2, freedom)


def _skewed(p_values: Sequence[float], alternative: str) -> bool:
    chance = uniformity(p_values, alternative)
    return chance is not None and chance < _CHANCE
