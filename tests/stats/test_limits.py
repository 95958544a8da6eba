"""The statistics of limits, on toy searches whose truth is known from many cheap experiments."""

import numpy as np
import pyhf
import pytest
from scipy.special import expit
from scipy.stats import norm, poisson

from curtains_hep.stats.limits import Background, cls_curve, equivalent_yield, expected_cls, missed
from curtains_hep.stats.response import Response
from curtains_hep.stats.strengths import Ladder, Trials, discovery
from curtains_hep.stats.workspace import workspace

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")

BACKGROUND = Background(75, 4)


def search(counts, rng, plateau=0.35):
    """Five folds that each learn the signal or not. The fitted model has no such steps."""
    evidence = 0.03 * counts + rng.normal(size=len(counts))
    learnt = (evidence[:, None] + 0.4 * rng.normal(size=(len(counts), 5)) > 4.5).mean(axis=1)
    passed = rng.binomial(counts, plateau * learnt) + rng.normal(75, 11, len(counts))
    return np.array([BACKGROUND.statistic(count) for count in passed])


def proved(statistics):
    """A significance that stays at 3 until a weaker test passes it."""
    return np.minimum(statistics, np.sqrt(np.maximum(statistics**2 - 12, 9)))


def place(ladder, unit, run):
    counts, values, new = np.array([], int), np.array([]), ladder.first(unit)
    while new and len(counts) < 100:
        counts, values = np.r_[counts, new], np.r_[values, run(np.array(new))]
        trials = Trials(counts, {0.01: values}, proved(values))
        new = ladder.for_expected(trials)
    return trials


@pytest.fixture(scope="module")
def truth():
    """At each of many strengths, the statistics of 1500 experiments."""
    rng = np.random.default_rng(0)
    return {mean: search(rng.poisson(mean, 1500), rng) for mean in np.geomspace(80, 400, 25)}


@pytest.fixture(scope="module")
def placed():
    rng = np.random.default_rng(1)
    return place(Ladder(2000, 8, 0.07), 420, lambda counts: search(counts, rng))


def crossing(truth, share, level):
    return np.interp(
        -level, -np.minimum.accumulate([share(values) for values in truth.values()]), list(truth)
    )


def test_the_expected_limit_is_that_of_many_experiments(truth, placed):
    limit = placed.expected[0.01].limit(placed.counts.min(), placed.counts.max())
    assert limit.error < 0.1 * limit.events
    assert limit.events == pytest.approx(
        crossing(truth, lambda t: np.mean(t < 0), 0.025), abs=2.5 * limit.error
    )


@pytest.mark.parametrize("z", [3.0, 5.0])
def test_a_threshold_is_where_half_of_all_experiments_reach_it(truth, placed, z):
    true = crossing(truth, lambda t: np.mean(proved(t) < z), 0.5)
    assert discovery(placed, z).crossing == pytest.approx(true, rel=0.1)


def test_a_true_signal_is_rarely_excluded_at_any_strength(truth, placed):
    statistics = np.arange(-3, 16, 1.5)
    limits = [cls_curve(placed.responses[0.01], value).crossing for value in statistics]
    assert limits == sorted(limits)
    excluded = [np.mean(np.interp(values, statistics, limits) < mean) for mean, values in truth.items()]
    assert 0.005 < max(excluded) < 0.065


def test_trials_gather_near_the_limit(placed):
    ratios = placed.counts / placed.expected[0.01].crossing
    assert np.mean((ratios > 0.55) & (ratios < 1.3)) > 0.7


def test_cls_never_rises_even_if_the_strongest_trials_found_least():
    response = Response.fit([100] * 3 + [200] * 3 + [400] * 3, [0, 1, -1, 6, 7, 8, 0, 12, 1])
    for statistic in (-3, 0, 5):
        assert np.all(np.diff(cls_curve(response, statistic, [(1.2, 0.9)]).values) <= 0)
    assert expected_cls(response).limit(100, 400).position == "above"


def test_a_signal_that_is_never_learnt_is_never_excluded():
    rng = np.random.default_rng(2)
    trials = place(Ladder(2000, 6, 0.07), 100, lambda counts: rng.normal(0, 1.1, len(counts)))
    assert trials.counts.max() == 2000
    assert len(trials.counts) < 40
    for statistic in (-2, 0):
        assert cls_curve(trials.responses[0.01], statistic).limit(1, 2000).position == "above"


def test_the_ladder_goes_down_to_a_signal_that_is_found_at_once():
    rng = np.random.default_rng(3)
    trials = place(
        Ladder(2000, 6, 0.2), 1000, lambda counts: np.sqrt(counts) * 0.8 + rng.normal(size=len(counts))
    )
    assert trials.expected[0.01].limit(trials.counts.min(), trials.counts.max()).events < 20


def test_an_excess_draws_trials_to_its_own_limit(placed):
    assert min(Ladder(2000, 6, 0.01).for_observed(placed, 12.0)) > 1.5 * placed.expected[0.01].crossing


def test_the_cut_with_the_best_expected_limit_is_chosen():
    rng, counts = np.random.default_rng(4), np.repeat([50, 100, 200, 400], 5)
    slopes = {0.05: 0.01, 0.01: 0.03, 0.001: 0.015}
    statistics = {cut: slope * counts + rng.normal(size=20) for cut, slope in slopes.items()}
    assert Trials(counts, statistics, statistics[0.05]).best_cut == 0.01


@pytest.mark.parametrize("statistic", [-1.5, 0, 2])
def test_a_proportional_signal_gets_the_textbook_cls(statistic):
    curve = cls_curve(Response.known([100_000], [10]), statistic)
    assert curve.at(25_000) == pytest.approx(norm.cdf(statistic - 2.5) / norm.cdf(statistic), rel=0.01)


def test_a_search_without_background_needs_three_events():
    """One event is enough to be seen, so only the Poisson chance of none is left."""
    curve = cls_curve(Response.known([0.5, 0.52, 100], [0, 50, 50]), 0)
    assert curve.crossing == pytest.approx(-np.log(0.05), rel=0.03)
    assert curve.at(5) == pytest.approx(poisson.pmf(0, 5), rel=0.1)


def test_an_asymmetric_systematic_is_marginalised():
    plain, rng = Response.known([100_000], [10]), np.random.default_rng(5)
    pulls = rng.normal(size=200_000)
    yields = np.where(pulls > 0, 1.05**pulls, 0.7**-pulls)
    direct = norm.cdf(-3 * yields).mean() / 0.5
    assert expected_cls(plain, 0, [(1.05, 0.7)]).at(30_000) == pytest.approx(direct, rel=0.03)
    limits = [
        expected_cls(plain, 0, item).crossing for item in ([(1.3, 0.98)], [], [(1.02, 0.98)], [(1.02, 0.7)])
    ]
    assert limits == sorted(set(limits))


def test_a_threshold_without_learning_is_proportional():
    assert missed(Response.known([100_000], [10]), 5).crossing == pytest.approx(50_000, rel=0.005)


def test_a_varied_sample_that_acts_like_fewer_events_is_measured_so():
    def mean(counts):
        return 6 * (counts / 200) ** 0.7 * expit(np.log(counts / 130) / 0.25)

    rng, counts = np.random.default_rng(6), np.repeat([60, 100, 130, 160, 200, 320, 500], 6)
    response = Response.fit(counts, mean(counts) + rng.normal(size=len(counts)))
    pairs = np.full(6, 160)
    factor, error = equivalent_yield(response, pairs, mean(0.8 * pairs) - mean(pairs) + rng.normal(0, 0.2, 6))
    assert factor == pytest.approx(0.8, abs=2 * error)
    assert 0 < error < 0.06


def test_the_statistic_and_the_count_are_inverses():
    assert BACKGROUND.count(BACKGROUND.statistic(112)) == pytest.approx(112)
    assert Background(1e6, 1000).statistic(1e6 + 2828.4) == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    "observed, expected, cls",
    [(75, 75, 0.05), (160, 75, 0.8), (0, 12, 0.3), (9700, 10_000, 0.94), (80, 75, 1e-9)],
)
def test_pyhf_finds_the_wanted_cls_in_a_workspace(observed, expected, cls):
    written = pyhf.Workspace(
        workspace(observed, expected, (0.8 * expected**0.5, 5), {"jes": (1.2, 0.9)}, cls)
    )
    model = written.model()
    assert pyhf.infer.hypotest(1, written.data(model), model) == pytest.approx(cls, rel=0.01)
