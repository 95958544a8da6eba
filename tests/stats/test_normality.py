import numpy as np
import pytest

from curtains_hep.stats.normality import overstated, pulls, understated


def judge(z, p=()):
    named = {"z": pulls(z)}
    return " ".join(overstated(named, list(p))), " ".join(understated(named, list(p)))


def test_pulls_skip_missing_values():
    found = pulls([None, -1, 1, 2.5, 3.5])
    assert (found.mean, found.above_2, found.above_3) == (1.5, 2, 1)
    assert pulls([None, 1]) is None


def test_a_unit_normal_is_seldom_faulted():
    rng = np.random.default_rng(0)
    assert sum(any(judge(rng.normal(size=200), rng.random(25))) for _ in range(200)) <= 6


@pytest.mark.parametrize(
    "shift, width, side, word",
    [(0.5, 1, 0, "mean"), (0, 1.5, 0, "width"), (-0.5, 1, 1, "mean"), (0, 0.6, 1, "width")],
)
def test_a_shift_or_a_wrong_width_is_named(shift, width, side, word):
    verdict = judge(np.random.default_rng(0).normal(shift, width, 200))
    assert word in verdict[side]
    assert not verdict[1 - side]


def test_a_heavy_tail_and_small_global_p_are_named():
    rng = np.random.default_rng(0)
    too_large, _ = judge([*rng.normal(size=5000), *[3.5] * 20], rng.random(25) ** 4)
    assert "above 3" in too_large
    assert "global p" in too_large
