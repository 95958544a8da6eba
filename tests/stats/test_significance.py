import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from curtains_hep.results.scan import CutResult, WindowResult
from curtains_hep.stats.significance import calibrate_folds, global_significance

CUTS = np.array([0.05, 0.01, 0.001, 0.0003])


def window(low, zs):
    cuts = [
        CutResult(efficiency=cut, observed=0, expected=0, expected_error=0, z=z, z_poisson=0, bins=())
        for cut, z in zip(CUTS, zs, strict=True)
    ]
    return WindowResult(low=low, high=low + 1, events=1, valid=True, cuts=cuts)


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


@pytest.mark.parametrize("z", [1.0, 2.0, 3.0])
def test_the_global_p_matches_nested_cuts_thrown_at_random(z):
    slices = np.random.default_rng(1).normal(size=(200_000, 3, 4)) * np.sqrt(np.diff(CUTS[::-1], prepend=0))
    highest = (slices.cumsum(2) / np.sqrt(CUTS[::-1])).max((1, 2))
    found = global_significance([window(0, [0] * 4), window(1, [0, z, -1, 0]), window(2, [0] * 4)])
    assert found.p == pytest.approx((highest > z).mean(), rel=0.06)
    assert (found.low, found.efficiency, found.trials) == (1, 0.01, 12)
    assert found.z == pytest.approx(norm.isf(found.p))


@pytest.mark.parametrize("z", [-9.0, 8.0, 29.9, 30.1, 300.0])
def test_an_extreme_z_stays_finite(z):
    found = global_significance([window(low, [z] * 4) for low in range(15)])
    assert np.isfinite(found.z)
    assert found.z < z
    assert z < 0 or found.z > z - 0.6


def test_a_single_trial_costs_nothing_and_none_gives_nothing():
    assert global_significance([window(0, [2.5, None, None, None])]).z == pytest.approx(2.5)
    assert global_significance([window(0, [None] * 4)]).z is None
