import numpy as np
import pytest
from scipy.special import expit

from curtains_hep.analysis.findings import examine_shape
from curtains_hep.stats.background import Background
from curtains_hep.stats.binning import Counts
from tests.stats.test_background import BINS, MODEL, WINDOW

X = BINS.offsets


def bump(place, width):
    return np.exp(-0.5 * ((X - place) / width) ** 2)


def examined(shape, seed=0, usual=100):
    """``usual`` events pass in a bin of the signal region where ``shape`` is 1."""
    total = np.rint(1e6 * (BINS.highs - BINS.lows) * np.exp(-0.45 * X))[None]
    passed = np.random.default_rng(seed).binomial(total.astype(int), shape * usual * 8e-6).astype(float)
    background = Background.choose(Counts(BINS, passed, total, np.ones(total.shape)), MODEL.fraction_priors)
    return examine_shape(background.significances(0.4)[0], background, MODEL.fraction_priors, WINDOW.sr)


@pytest.mark.parametrize(
    ("shape", "usual", "place"),
    [
        (1 + 0.5 * bump(0, 0.4), 100, 0),
        (1 + 8 * bump(0.1, 0.45), 0.5, 0.1),
        (np.exp(0.3 * X) * (1 + bump(-0.3, 0.15)), 100, -0.3),
        (1 + 30 / (1 + ((X - 0.17) / 0.2) ** 2), 1000, 0.17),
    ],
)
def test_a_peak_passes_whatever_its_strength(shape, usual, place):
    finding = examined(shape, usual=usual)
    assert finding.passed
    assert finding.mass == pytest.approx(3500 + 200 * place, abs=35)


@pytest.mark.parametrize(
    "shape",
    [
        0.2 + expit((X + 0.5) / 0.1),
        0.1 + expit((X + 0.6) / 0.4),
        expit((X + 0.4) / 0.2) * np.exp(-0.3 * X),
        1 + 3 * bump(0, 1.5),
        1 + 2 * bump(0.9, 0.45),
    ],
)
def test_a_step_a_turn_on_a_swell_or_a_neighbour_fails(shape):
    for seed in range(2):
        finding = examined(shape, seed, usual=300)
        assert not finding.passed
        assert finding.claim == 0
