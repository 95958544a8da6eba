import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp, spearmanr
from sklearn.ensemble import HistGradientBoostingClassifier

from curtains_hep.config.features import FEATURE_SETS
from curtains_hep.config.inputs import DIJET_FEATURES
from curtains_hep.errors import ConfigError
from curtains_hep.io.simulator import SHAPES, simulate
from curtains_hep.windows import Band
from tests.io.samples import read, table_of

REGION = Band(3300, 3700)


@pytest.fixture(scope="module")
def background():
    return simulate(400_000, seed=1)


def improvement(qcd, signal):
    """The significance improvement of supervised trees that keep 1% of the background."""
    trees = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    trees.fit(np.vstack([qcd[:10_000], signal[:2000]]), np.arange(12_000) >= 10_000)
    threshold = np.quantile(trees.decision_function(qcd[10_000:]), 0.99)
    return np.mean(trees.decision_function(signal[2000:]) > threshold) / 0.01**0.5


def test_a_seed_fixes_the_events_and_the_background_ignores_the_signal():
    events = simulate(300, 20, seed=3, noise=2)
    assert events.names == (*DIJET_FEATURES, "noise1", "noise2")
    assert_array_equal(events.labels, [0] * 300 + [1] * 20)
    assert_array_equal(events.ids, np.arange(320))
    assert_array_equal(table_of(events), table_of(simulate(300, 20, seed=3, noise=2)))
    assert_array_equal(
        table_of(events[:300]), table_of(simulate(300, 5, seed=3, noise=2, shape="broad")[:300])
    )
    assert not np.isin(events.mass, simulate(300, 20, seed=4).mass).any()


@pytest.mark.parametrize(
    ("shape", "total"),
    [("two-prong", 156692.717), ("broad", 125283.176), ("two-modes", 120886.429), ("correlation", 81896.493)],
)
def test_a_seed_gives_the_events_that_it_gave_in_the_first_release(shape, total):
    events = simulate(30_000, 300, seed=3, shape=shape, noise=2)
    assert events.features[-300:].sum(dtype=float) == pytest.approx(total, abs=0.01)
    assert events.feature("mj1")[:-300].sum(dtype=float) == pytest.approx(3607388.09, abs=0.1)


@pytest.mark.parametrize("shape", ["four-prong", "correlation"])
def test_a_feature_is_the_same_whatever_the_others(shape):
    full = simulate(300, 20, seed=3, shape=shape, features="substructure-full", noise=1)
    assert full.names == (*FEATURE_SETS["substructure-full"], "noise1")
    assert np.isfinite(full.features).all()
    for names in (DIJET_FEATURES, ("noise1", "n_j2", "delta_r")):
        some = simulate(300, 20, seed=3, shape=shape, features=names, noise=1)
        assert some.names[: len(names)] == names
        assert_array_equal(table_of(some), table_of(full.with_features(some.names)))


@pytest.mark.parametrize(
    ("file", "arguments"),
    [
        ("qcd_1", {"background": 40_000}),
        ("signal_3500_500_100_22", {}),
        ("signal_3500_500_100_33", {"shape": "three-prong"}),
        ("signal_3200_250_250_44", {"shape": "four-prong", "mass": 3200, "daughters": (250, 250)}),
        ("signal_4000_400_170_42", {"prongs": (4, 2), "mass": 4000, "daughters": (400, 170)}),
    ],
)
def test_the_substructure_is_that_of_a_full_simulation(shared_data, file, arguments):
    sizes = {"background": 0, "signal": 0 if "background" in arguments else 4000}
    simulated = simulate(seed=1, features="substructure-full", **sizes | arguments)
    full = read(shared_data / "substructure" / f"{file}.parquet", features="substructure-full")
    mass = arguments.get("mass", 3500)
    ours, theirs = (
        events.features[Band(mass - 200, mass + 200).contains(events.mass)][:6000]
        for events in (simulated, full)
    )
    distance = ks_2samp(ours, theirs, method="asymp").statistic
    assert np.median(distance) < 0.09 and distance.max() < 0.3
    assert np.std(spearmanr(ours).statistic - spearmanr(theirs).statistic) < 0.15


@pytest.mark.parametrize("shape", ["three-prong", "four-prong"])
def test_more_prongs_show_in_the_substructure(shape):
    features = [*DIJET_FEATURES, "substructure-full"]
    qcd = simulate(150_000, seed=1, features=features)
    qcd = qcd.features[REGION.contains(qcd.mass)]
    signal = simulate(0, 4000, seed=2, shape=shape, daughters=(250, 250), features=features).features
    assert improvement(qcd, signal) > improvement(qcd[:, :5], signal[:, :5]) + 0.5


def test_the_background_is_smooth_above_the_threshold(background):
    counts, edges = np.histogram(background.mass, np.arange(2800, 5001, 25))
    fitted = np.exp(
        np.polynomial.Polynomial.fit(np.log(edges[1:]), np.log(counts), 4, w=counts**0.5)(np.log(edges[1:]))
    )
    assert np.mean((counts - fitted) ** 2 / fitted) < 1.4
    assert REGION.contains(background.mass).mean() == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize("low", [2800, 3400, 4200])
def test_features_move_with_the_mass_as_in_a_full_simulation(background, shared_data, low):
    full = read(shared_data / "sim" / "qcd_extra.features.h5")
    ours, theirs = (
        events.features[Band(low, low + 400).contains(events.mass)] for events in (background, full)
    )
    assert_allclose(*(np.quantile(values, [0.25, 0.5, 0.75], axis=0) for values in (ours, theirs)), rtol=0.15)
    assert_allclose(np.median(ours[:, 4]), np.median(theirs[:, 4]), atol=0.02)
    assert_allclose(np.corrcoef(ours.T), np.corrcoef(theirs.T), atol=0.15)


def test_the_signal_has_the_masses_asked_for():
    signal = simulate(0, 2000, seed=1, mass=4100, daughters=(80, 300))
    assert_allclose(np.median(table_of(signal)[:, :3], axis=0), [4100, 80, 220], rtol=0.08)


@pytest.mark.parametrize("shape", SHAPES)
def test_trees_can_tell_each_signal_from_the_background(background, shape):
    signal = simulate(0, 4000, seed=2, shape=shape)
    assert REGION.contains(signal.mass).mean() > 0.7
    assert improvement(background.features[REGION.contains(background.mass)], signal.features) > 2.5


def test_the_correlation_signal_hides_in_every_marginal(background):
    signal = simulate(0, 3000, seed=2, shape="correlation")
    ours, qcd = (events.features[Band(3450, 3550).contains(events.mass)] for events in (signal, background))
    assert ks_2samp(ours, qcd).pvalue.min() > 0.002
    assert np.corrcoef(ours.T)[2, 3] > 0.8 > 0.2 > np.corrcoef(qcd.T)[2, 3]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"shape": "bread"}, "Did you mean 'broad'"),
        ({"mass": 900}, "trigger"),
        ({"mass": 550}, "cannot decay"),
        ({"noise": -1}, "negative"),
        ({"prongs": (2, 5)}, "2, 3 or 4 for each"),
        ({"prongs": 3}, "must be a pair"),
        ({"prongs": (3, 3), "shape": "broad"}, "no prongs"),
        ({"features": ["tau32_j3"]}, "no feature 'tau32_j3'. Did you mean"),
    ],
)
def test_an_impossible_request_is_refused(arguments, cause):
    with pytest.raises(ConfigError, match=cause):
        simulate(10, 10, seed=0, **arguments)
