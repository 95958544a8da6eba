import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from curtains_hep.results.scan import WindowResult
from curtains_hep.stats.significance import (
    after_trials,
    best_of,
    calibrate_folds,
    global_significance,
    local_level,
    median_of,
)


def window(low, z, inclusive_z=None):
    return WindowResult(low=low, high=low + 1, events=1, valid=True, z=z, inclusive_z=inclusive_z)


@settings(derandomize=True)
@given(st.floats(0.01, 200), st.floats(0, 1))
def test_the_correction_keeps_the_order_and_never_raises_z(z, agreement):
    assert z / 2**0.5 - 1e-6 <= calibrate_folds(z, agreement) < z
    assert calibrate_folds(z, agreement) < calibrate_folds(z * 1.01, agreement)


def test_folds_that_all_learn_one_direction_are_tamed():
    """The worst case: each fold tests whichever of five regions is highest in the other folds."""
    noise = np.random.default_rng(0).normal(size=(100_000, 5, 5))
    chosen = (noise.sum(2, keepdims=True) - noise).argmax(1)
    naive = np.take_along_axis(noise, chosen[:, None], 1).sum((1, 2)) / 5**0.5
    agreement = ((chosen[:, :, None] == chosen[:, None]).sum((1, 2)) - 5) / 20
    high = naive > 2
    calibrated = np.array([calibrate_folds(*pair) for pair in zip(naive[high], agreement[high], strict=True)])
    for level in (2, 3):
        assert (naive > level).mean() > 2 * norm.sf(level)
        assert (calibrated > level).sum() / len(naive) < 1.1 * norm.sf(level)


def test_folds_in_sequence_need_no_correction():
    """The same game, but each fold tests the region that is highest in the earlier ones."""
    noise = np.random.default_rng(1).normal(size=(200_000, 5, 5))
    chosen = noise.cumsum(2)[..., :-1].argmax(1)
    z = np.take_along_axis(noise[..., 1:], chosen[:, None], 1).sum((1, 2)) / 2
    assert (z > 3).mean() == pytest.approx(norm.sf(3), rel=0.2)


@pytest.mark.parametrize("z", [1.0, 2.0, 3.0])
def test_the_best_of_a_chain_matches_one_thrown_at_random(z):
    correlations = np.array([[1, 0.7, 0.49], [0.7, 1, 0.7], [0.49, 0.7, 1]])
    highest = np.random.default_rng(1).multivariate_normal(np.zeros(3), correlations, 400_000).max(1)
    found = best_of(np.array([0, z, -1]), np.array([0.7, 0.7]))
    assert norm.sf(found) == pytest.approx((highest > z).mean(), rel=0.08)


@pytest.mark.parametrize("correlation", [0, 0.7, 1])
def test_the_median_of_three_tests_is_never_too_significant(correlation):
    covariance = correlation + (1 - correlation) * np.eye(3)
    draws = np.random.default_rng(2).multivariate_normal(np.zeros(3), covariance, 4000)
    assert np.mean([median_of(draw) > 1.5 for draw in draws]) < norm.sf(1.5)


def test_trials_multiply_the_p_value():
    assert norm.sf(after_trials(6.0, np.log(1000))) == pytest.approx(1000 * norm.sf(6.0))
    assert after_trials(1.0, 10) == 0


def test_both_tests_of_every_window_are_trials():
    windows = [window(0, 0.0, 1.0), window(1, None, 3.0), window(2, 2.0, -1.0)]
    found = global_significance(windows)
    assert (found.low, found.local_z, found.efficiency, found.trials) == (1, 3.0, None, 5)
    assert found.p == pytest.approx(1 - norm.cdf(3) ** 5)
    assert local_level(windows, found.z) == pytest.approx(3.0)


@pytest.mark.parametrize("z", [-9.0, 5.9, 6.1, 30.0, 300.0])
def test_an_extreme_z_stays_finite(z):
    found = global_significance([window(low, z) for low in range(15)])
    assert np.isfinite(found.z)
    assert found.z < z
    assert z < 0 or found.z > z - 0.6


def test_a_single_trial_costs_nothing_and_none_gives_nothing():
    assert global_significance([window(0, 2.5)]).z == pytest.approx(2.5)
    assert global_significance([window(0, None)]).z is None
