"""What the proof of a candidate's significance needs: a fixed family with honest costs."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import norm

from curtains_hep.models.classifiers.kernel import KernelScan
from curtains_hep.models.classifiers.kernel.family import (
    MEANS,
    MOST_SUMMED,
    PROFILE_COSTS,
    WIDTHS,
    Axes,
    log_values,
    sum_cost,
)
from curtains_hep.models.classifiers.kernel.histograms import AxisHistograms, pair_histograms
from curtains_hep.models.classifiers.kernel.points import Points
from curtains_hep.models.contract import Sample


def all_axes(features):
    unit = np.eye(features)
    diagonals = [(a + sign * b) / np.sqrt(2) for a, b in combinations(unit, 2) for sign in (1, -1)]
    return Axes(np.vstack([unit, *diagonals]))


def sample(features, weights=None):
    rows = len(features)
    return Sample(features.astype(np.float32), np.ones(rows) if weights is None else weights, np.arange(rows))


def test_the_profiles_probabilities_add_up_to_one():
    assert np.exp(-PROFILE_COSTS[1:]).sum() == pytest.approx(1)


@pytest.mark.parametrize("features", [1, 2, 3, 4])
def test_the_kernels_probabilities_add_up_to_one(features):
    """Every choice of axes, with one profile standing for all: the cost is a sum over the axes."""
    axes = all_axes(features)
    used = np.array(list(product((0, 1), repeat=len(axes.directions))))
    used = used[used[:, features:].sum(axis=1) <= 5]
    assert np.exp(PROFILE_COSTS[1] * used.sum(axis=1) - axes.cost(used)).sum() == pytest.approx(1)


def test_all_kernels_of_one_feature_add_up_to_one():
    assert np.exp(-all_axes(1).cost(np.arange(len(MEANS))[:, None])).sum() == pytest.approx(1)


def test_the_choices_among_many_features_add_up_to_their_share():
    used = (np.arange(2**17)[:, None] >> np.arange(17)) & 1
    total = np.exp(PROFILE_COSTS[1] * used.sum(axis=1) - Axes(np.eye(17)).cost(used)).sum()
    assert 0.85 < total < 0.88, "the rest is for kernels with diagonals"


def test_the_sums_probabilities_add_up_to_one():
    steps = (steps for count in range(MOST_SUMMED) for steps in product(range(-50, 51), repeat=count))
    assert sum(np.exp(-sum_cost(np.array(item))) for item in steps) == pytest.approx(1)


def test_a_kernel_is_a_product_of_ratios_of_normal_densities():
    rng = np.random.default_rng(0)
    axes, points = all_axes(3), rng.normal(size=(3, 50))
    profiles = rng.integers(40, size=len(axes.directions))
    x = axes.directions @ points
    expected = (norm.logpdf(x, MEANS[profiles, None], WIDTHS[profiles, None]) - norm.logpdf(x)).sum(axis=0)
    lifted = np.vstack([points, np.ones(50)])
    np.testing.assert_allclose((axes.form(profiles) @ lifted * lifted).sum(axis=0), expected)
    np.testing.assert_allclose(log_values(profiles[None], x)[0], expected, rtol=1e-4)


def test_a_candidate_holds_nothing_but_the_choices_that_it_pays_for():
    """Its function is read back from its values alone, and must be a member of the family, at full cost."""
    rng = np.random.default_rng(0)
    signal = rng.normal([0.43, 0, -1.37, 0], [0.17, 1, 0.4, 1], (400, 4))
    data = sample(np.concatenate([rng.normal(size=(20_000, 4)), signal]))
    candidate = KernelScan().candidates(data, sample(rng.normal(size=(60_000, 4))))[0]

    x = rng.uniform(-3, 3, (200, 4))
    terms = np.c_[x, x**2, np.ones(200)]
    values = candidate.log_ratio(x.astype(np.float32))
    fitted = np.linalg.lstsq(terms, values)[0]
    np.testing.assert_allclose(terms @ fitted, values, atol=1e-3)
    variances = 1 / (1 - 2 * fitted[4:8])
    distances = np.hypot(fitted[:4, None] * variances[:, None] - MEANS, np.sqrt(variances)[:, None] - WIDTHS)
    assert distances.min(axis=1).max() < 1e-4
    profiles = np.r_[distances.argmin(axis=1), np.zeros(12, int)]
    assert np.flatnonzero(profiles).tolist() == [0, 2]
    assert candidate.log_trials == pytest.approx(all_axes(4).cost(profiles) + sum_cost(np.empty(0)))


@pytest.mark.parametrize("axes", [2, 3, 8])
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_the_histograms_equal_numpys(axes, library, device):
    rng = np.random.default_rng(0)
    data, template = (
        sample(rng.normal(size=(900, axes)), rng.normal(1, 1, 900)),
        sample(rng.normal(size=(2000, axes))),
    )
    points = Points.build(data, template, np.tile(np.linspace(-4, 4, 41), (axes, 1)), use_mass=False)
    # Any other name than "cpu" takes the path of a GPU.
    tables = pair_histograms(
        points, range(axes), "cpu" if library == "numpy" else f"{device.split(':')[0]}:0"
    )
    assert list(tables) == list(combinations(range(axes), 2))
    singles, edges = AxisHistograms(points)([np.arange(len(points))])[0], np.linspace(-4, 4, 33)
    for pair, table in tables.items():
        for side, part in enumerate((data, template)):
            x, y = part.features[:, pair].T.clip(-3.99, 3.99)
            expected = np.histogram2d(x, y, edges, weights=part.counting_weights())[0]
            np.testing.assert_allclose(table[side], expected, atol=1e-4)
            np.testing.assert_allclose(singles[side, pair[0]], expected.sum(axis=1), atol=1e-4)


@pytest.mark.parametrize("axes", [1, 5, 70])
def test_chosen_rows_are_counted_along_every_axis(axes):
    rng = np.random.default_rng(axes)
    data, template = (sample(rng.normal(size=(size, axes))) for size in (3000, 20_000))
    points = Points.build(data, template, np.tile(np.linspace(-4, 4, 41), (axes, 1)), use_mass=False)
    selections = [np.flatnonzero(rng.random(len(points)) < share) for share in (0.9, 0.001)]
    for rows, counts in zip(selections, AxisHistograms(points)(selections), strict=True):
        for side, part in enumerate((rows[rows < 3000], rows[rows >= 3000])):
            expected = [np.bincount(codes[part] // 8, minlength=32) for codes in points.codes]
            np.testing.assert_allclose(counts[side], expected)
