import numpy as np
import pytest

from curtains_hep import Events
from curtains_hep.stats.wasserstein import sliced_wasserstein


def events(values, weights=None):
    return Events.from_columns(
        np.zeros(len(values)), dict(zip("abc", values.T, strict=False)), weights=weights
    )


def test_a_shift_is_measured_in_standard_deviations_whatever_the_unit():
    a, b = np.random.default_rng(0).normal(size=(2, 10_000, 1))
    distance, _ = sliced_wasserstein(events(np.exp(5 * a)), events(np.exp(5 * (b + 0.2))), 0)
    assert distance == pytest.approx(0.2, abs=0.03)
    weighted = events(b + 0.2, np.exp(-0.2 * b[:, 0]))
    assert sliced_wasserstein(events(a), weighted, 0)[0] < 0.04


def test_the_floor_is_what_chance_gives():
    rng = np.random.default_rng(0)
    found = [
        sliced_wasserstein(events(rng.normal(size=(500, 3))), events(rng.normal(size=(2000, 3))), seed)
        for seed in range(20)
    ]
    distance, floor = np.mean(found, axis=0)
    assert distance == pytest.approx(floor, rel=0.15)
