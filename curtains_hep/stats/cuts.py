"""The counts, expectation and significances of a signal region at each cut."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from curtains_hep.results.display import PassFractions
from curtains_hep.results.scan import BinResult, CutResult
from curtains_hep.stats.background import Background
from curtains_hep.stats.binning import Counts, Scored
from curtains_hep.stats.significance import poisson_z
from curtains_hep.stats.weighting import ScoreTest
from curtains_hep.windows import Band

__all__ = ["count_cuts"]

# With less background than this, a single cut's likelihood ratio is too coarse to be normal.
_FEWEST_EXPECTED = 3.0


def count_cuts(
    test: ScoreTest, events: Scored, sr: Band, efficiencies: Sequence[float]
) -> tuple[list[CutResult], PassFractions]:
    """One record per cut, and the pass fractions behind them. Their ``z`` ignores the folds' dependence."""
    counts = Counts.of_cuts(test.bins, events, efficiencies)
    background = Background.choose(counts, test.model.fraction_priors)
    expectation, z = background.expectation(), background.significances(test.model.peak_width)
    expected = (expectation.fractions * counts.total * counts.unit)[:, test.bins.inside].sum(1)
    halves = [(half, events[half.contains(events.mass)]) for half in sr.halves()]

    cuts = []
    for row, efficiency in enumerate(efficiencies):
        bins = tuple(_count_bin(half, inside, efficiency) for half, inside in halves)
        observed = sum(item.observed for item in bins)
        cuts.append(
            CutResult(
                efficiency=efficiency,
                observed=observed,
                expected=expected[row],
                expected_error=expectation.relative_errors[row] * expected[row],
                z=z[row] if efficiency * test.events >= _FEWEST_EXPECTED else None,
                z_poisson=poisson_z(observed, sum(item.expected for item in bins)),
                bins=bins,
            )
        )
    seen = np.divide(counts.passed, counts.total, out=np.zeros(counts.total.shape), where=counts.total > 0)
    return cuts, PassFractions(test.bins.edges, counts.total[0], seen, expectation.fractions)


def _count_bin(band: Band, events: Scored, efficiency: float) -> BinResult:
    before, observed = float(events.weights.sum()), float(events.weights[events.tails < efficiency].sum())
    return BinResult(
        low=band.low,
        high=band.high,
        events=before,
        observed=observed,
        expected=efficiency * before,
        z_poisson=poisson_z(observed, efficiency * before),
    )
