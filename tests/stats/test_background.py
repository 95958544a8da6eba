import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import binom

from curtains_hep.config.statistics import StatisticsOptions
from curtains_hep.stats.background import Background
from curtains_hep.stats.binning import Counts, MassBins, Scored
from curtains_hep.stats.regression import FREE, regress
from curtains_hep.stats.weighting import ScoreTest, ranked_tails
from curtains_hep.windows import Band, Window

WINDOW = Window(Band(3400, 3600), 200, 200, 600)
MODEL = StatisticsOptions()
BINS = MassBins.across(WINDOW, WINDOW.span, MODEL.fraction_priors)


def falling(rng, rows):
    return 2800 - 450 * np.log1p(-rng.random(rows) * (1 - np.exp(-1400 / 450)))


def background(mass, tails, weights=None):
    events = Scored(mass, np.ones(len(mass)) if weights is None else weights, tails)
    return Background.choose(Counts.of_cuts(BINS, events, [0.02]), MODEL.fraction_priors)


def z_of(*arguments):
    return background(*arguments).significances(MODEL.peak_width)[0]


@pytest.mark.parametrize(("on", "off", "ratio"), [(30, 40, 4.0), (8, 100, 5.0), (400, 300, 1.0)])
def test_one_bin_against_one_is_the_formula_of_li_and_ma(on, off, ratio):
    arguments = np.array([on, off], float), 1e7 * np.array([1, ratio]), np.ones((2, 1)), np.array([1e4])
    gain = regress(*arguments).cost - regress(*arguments, np.array([1.0, 0.0])).cost
    both = on + off
    li_ma = on * np.log((1 + ratio) * on / both) + off * np.log((1 + ratio) / ratio * off / both)
    assert gain[0] == pytest.approx(li_ma, rel=2e-3)


@pytest.mark.parametrize("height", [0.3, 40.0])
def test_the_regression_finds_the_minimum_that_scipy_does(height):
    total, peak, priors = np.full(32, 5000), BINS.peak(0.4), np.r_[FREE, MODEL.fraction_priors]

    def fractions(values):
        return expit(BINS.basis @ values[:-1] + np.log1p(np.expm1(values[-1]) * peak))

    truth = np.r_[-5, 0.5, 0.1, 0, 0, 0, np.log1p(height)]
    passed = np.random.default_rng(0).binomial(total, fractions(truth))
    scales = np.r_[priors, FREE]
    reference = minimize(
        lambda v: (v / scales) @ (v / scales) / 2 - binom.logpmf(passed, total, fractions(v)).sum(), truth
    )
    found = regress(passed.astype(float), total.astype(float), BINS.basis, priors, peak)
    np.testing.assert_allclose(found.values[0], reference.x, atol=2e-3)


@pytest.mark.parametrize("case", ["drifting", "weighted", "signed"])
def test_z_is_a_unit_normal_without_a_peak(case):
    rng = np.random.default_rng(0)
    zs = []
    for _ in range(150):
        mass, tails, weights = falling(rng, 30_000), rng.random(30_000), None
        x = (mass - 3500) / 700
        if case == "drifting":
            tails = tails / np.exp(0.5 * x + rng.normal(0, 0.15) * x**2)
        elif case == "weighted":
            weights = 1e-3 * rng.exponential(size=len(mass)) * np.exp(-x) * np.where(tails < 0.01, 3, 1)
        else:
            weights = np.where(rng.random(len(mass)) < 0.2, -1.0, 1.0)
        zs.append(z_of(mass, tails, weights))
    assert abs(np.mean(zs)) < 0.25
    assert 0.8 < np.std(zs) < 1.15


@pytest.mark.parametrize(("centre", "found"), [(3500, True), (3250, False), (3750, False)])
def test_a_peak_counts_only_in_its_own_window(centre, found):
    rng = np.random.default_rng(1)
    z = z_of(
        np.r_[falling(rng, 100_000), rng.normal(centre, 60, 400)], np.r_[rng.random(100_000), np.zeros(400)]
    )
    assert z > 8 if found else z < 2


def test_a_strong_neighbour_does_not_hide_a_peak():
    rng = np.random.default_rng(2)
    mass, tails = (
        np.r_[falling(rng, 100_000), rng.normal(3500, 60, 200)],
        np.r_[rng.random(100_000), np.zeros(200)],
    )
    beside = z_of(np.r_[mass, rng.normal(3950, 40, 5000)], np.r_[tails, np.zeros(5000)])
    assert beside > 0.75 * z_of(mass, tails) > 6


def test_structure_that_the_curve_cannot_follow_widens_the_error():
    rng = np.random.default_rng(2)
    mass, tails = falling(rng, 400_000), rng.random(400_000)
    rippled, smooth = (
        background(mass, tails / (1 + 0.4 * np.cos((mass - 3500) / 30))),
        background(mass, tails),
    )
    assert rippled.expectation().relative_errors > 2 * smooth.expectation().relative_errors
    assert rippled.significances(MODEL.peak_width) < 3


def test_exclusive_classes_share_out_the_events_of_nested_cuts():
    rng = np.random.default_rng(3)
    events = Scored(falling(rng, 5000), np.ones(5000), rng.random(5000))
    nested, classes = (
        Counts.of_cuts(BINS, events, [0.3, 0.1, 0.01], exclusive) for exclusive in (False, True)
    )
    np.testing.assert_allclose(nested.passed.sum(1), [(events.tails < cut).sum() for cut in (0.3, 0.1, 0.01)])
    np.testing.assert_allclose(classes.passed[::-1].cumsum(0)[::-1], nested.passed)
    np.testing.assert_allclose(classes.total[0], nested.total[0] - nested.passed[1])


def test_weighting_by_the_true_ratio_beats_the_best_cut():
    rng = np.random.default_rng(4)
    test, gains = ScoreTest(BINS, 12_000, MODEL), []
    for _ in range(10):
        mass = np.r_[falling(rng, 100_000), rng.normal(3500, 80, 200)]
        log_ratios = 2 * np.r_[rng.normal(size=100_000), rng.normal(2, 1, 200)]
        scored = Scored(mass, np.ones(len(mass)), ranked_tails(log_ratios, rng.random(len(mass))))
        gains.append(test.by_ratio(scored, log_ratios) / test.at_cuts(scored, [0.05, 0.01, 0.001])[0].max())
    assert np.mean(gains) > 1.05


@pytest.mark.parametrize("events", [1e5, 1e6, 1e7, 1e8])
@pytest.mark.parametrize("turn_on", [lambda m: expit((m - 2850) / 70), lambda m: 1 - (2750 / m) ** 8])
def test_a_spectrum_that_turns_over_beside_the_window_fakes_no_peak_however_large_the_sample(events, turn_on):
    bins = MassBins.across(WINDOW, Band(2900, 4200), MODEL.spectrum_priors)
    mass, widths = 3500 + 200 * bins.offsets, bins.highs - bins.lows
    shape = widths * mass**-7.0 * turn_on(mass)
    counts = np.random.default_rng(0).poisson(events * shape / shape.sum(), (60, len(mass))).astype(float)
    spectra = Counts(bins, counts, np.tile(1e4 * events * widths, (60, 1)), np.ones(counts.shape))
    z = Background.choose(spectra, MODEL.spectrum_priors).significances(MODEL.peak_width)
    assert abs(z.mean()) < 1
    assert z.std() < 1.3


def test_a_fit_does_not_depend_on_those_beside_it():
    rng = np.random.default_rng(0)
    total = np.full(len(BINS.lows), 5000.0)
    passed = rng.binomial(5000, rng.uniform(1e-4, 0.3, (8, 1)) * (1 + 2 * BINS.peak(0.2))).astype(float)
    model = BINS.basis, np.full(BINS.basis.shape[1], FREE), BINS.peak(0.3)
    alone = [regress(row, total, *model).values[0] for row in passed]
    np.testing.assert_allclose(regress(passed, total, *model).values, alone, atol=1e-9)


def test_equal_scores_are_ranked_by_their_draws():
    rng = np.random.default_rng(0)
    scores, draws = rng.normal(size=5000).round(1), rng.random(5000)
    best = np.lexsort((draws, -scores))[:1000]
    np.testing.assert_allclose(ranked_tails(scores, draws)[best], (np.arange(1000) + 0.5) / 5000)
