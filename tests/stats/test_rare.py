import numpy as np
import pytest
from scipy.stats import binom

from curtains_hep.stats.rare import rare_chance, tail_rate
from curtains_hep.stats.weighting import ScoreTest
from tests.stats.test_background import BINS, MODEL


def test_a_chance_of_one_in_millions_is_measured_where_it_is_known():
    total = np.full(8, 1000)
    chance, error = rare_chance(
        lambda counts: counts.sum() >= 130, total, np.full(8, 0.01), np.full(8, 0.0163), 3000, 0
    )
    exact = binom.sf(129, 8000, 0.01)
    assert exact < 3e-7
    assert abs(chance - exact) < 3 * error < 0.2 * exact


@pytest.mark.parametrize("level", [5.0, 7.0])
def test_one_fixed_weighting_has_a_normal_tail(level):
    rate = tail_rate(ScoreTest(BINS, 20_000, MODEL), 20_000 * (BINS.highs - BINS.lows), level, 80, 0)
    assert 0.1 < rate.ratio < 3
