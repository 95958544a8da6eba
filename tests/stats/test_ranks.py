import numpy as np
import pytest
from scipy.stats import kstest

from curtains_hep.stats.ranks import Ranks

SIZE = 20_000
RNG = np.random.default_rng(0)
COLUMNS = {
    "smooth": RNG.lognormal(size=SIZE),
    "flag": np.where(RNG.random(SIZE) < 0.05, -999, RNG.random(SIZE)),
    "small tie at the edge": RNG.normal(size=SIZE).clip(max=2.6),
    "spike": np.where(RNG.random(SIZE) < 0.05, RNG.normal(0.5, 1e-5, SIZE), RNG.random(SIZE)),
    "integers": RNG.poisson(2, SIZE),
    "constant": np.zeros(SIZE),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_any_feature_becomes_a_unit_normal_and_comes_back(name):
    values = COLUMNS[name].astype(np.float32)
    ranks = Ranks.fit(values[:, None], np.ones(SIZE))
    scores = ranks.scores(0, values, lambda: np.random.default_rng(1).random(SIZE))
    assert kstest(scores, "norm").statistic < 0.012
    assert np.isclose(ranks.values(0, scores), values, atol=1e-4).mean() > 0.99
    assert ranks.rough(SIZE)[0] == (name != "smooth")


def test_values_beyond_all_that_were_seen_keep_their_order():
    ranks = Ranks.fit(COLUMNS["smooth"][:, None], np.ones(SIZE))
    beyond = ranks.scores(0, COLUMNS["smooth"].max() * np.array([1, 1.2, 1.5]), lambda: None)
    assert 3.5 < beyond[0] < beyond[1] < beyond[2]
