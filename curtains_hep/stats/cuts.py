"""The counts, expectation and significances of a signal region at each cut."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from curtains_hep.results.display import PassFractions
from curtains_hep.results.scan import BinResult, CutResult
from curtains_hep.stats.binning import Binning, Scored
from curtains_hep.stats.significance import calibrate_folds, poisson_z
from curtains_hep.windows import Band

__all__ = ["FEWEST_EXPECTED", "count_cuts"]

FEWEST_EXPECTED = 3.0


def count_cuts(
    binning: Binning, sr: Band, efficiencies: tuple[float, ...], agreements: Sequence[float]
) -> tuple[list[CutResult], PassFractions]:
    """One record per cut, and the pass fractions behind them.

    ``agreements`` says, for each cut, how far the folds' classifiers select the same events.
    """
    in_sr = binning.peak > 0
    data = binning.events[in_sr[binning.number]]
    total = binning.sums(binning.events.weights)
    halves = [(half, data[half.contains(data.mass)]) for half in sr.halves()]

    cuts, observed, fitted = [], [], []
    for efficiency, agreement, counts in zip(
        efficiencies, agreements, binning.counts(efficiencies), strict=True
    ):
        expectation = binning.expectation(counts)
        expected = float(expectation.curve[in_sr] @ total[in_sr])
        enough = efficiency * counts.total[in_sr].sum() >= FEWEST_EXPECTED
        cuts.append(
            CutResult(
                efficiency=efficiency,
                observed=data.passing(efficiency),
                expected=expected,
                expected_error=expectation.relative_error * expected,
                z=calibrate_folds(expectation.z, agreement) if enough else None,
                z_poisson=poisson_z(data.passing(efficiency), efficiency * float(data.weights.sum())),
                bins=tuple(_count_bin(half, events, efficiency) for half, events in halves),
            )
        )
        observed.append(np.divide(counts.passed, counts.total, out=np.zeros(len(total)), where=total > 0))
        fitted.append(expectation.curve)
    return cuts, PassFractions(binning.edges, counts.total, np.array(observed), np.array(fitted))


def _count_bin(band: Band, events: Scored, efficiency: float) -> BinResult:
    before, observed = float(events.weights.sum()), events.passing(efficiency)
    return BinResult(
        low=band.low,
        high=band.high,
        events=before,
        observed=observed,
        expected=efficiency * before,
        z_poisson=poisson_z(observed, efficiency * before),
    )
