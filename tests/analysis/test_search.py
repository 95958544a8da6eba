from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import curtains_hep
from curtains_hep import Events, PluginError, simulate
from curtains_hep.models.classifiers.bdt import BoostedTrees
from curtains_hep.models.contract import Candidate
from curtains_hep.models.generators.sidebands import Sidebands
from tests.analysis.windows import analyse


def calibrated(zs):
    return abs(np.mean(zs)) < 0.3 and 0.75 < np.std(zs) < 1.2 and np.max(zs) < norm.isf(0.01 / len(zs))


def test_without_signal_z_is_a_unit_normal_and_the_papers_is_not():
    """With the paper's kind of template: many copies of few side-band events."""
    settings = {"generator": "curtains-f4f", "cuts": [0.2, 0.05, 0.01], "reach": 200, "oversampling": 9}
    windows = [
        analyse(simulate(15_000, seed=seed), windows=f"{low}:{low + 400}:400", seed=seed, **settings)
        for seed in range(30)
        for low in (3000, 3500)
    ]
    assert all(window.valid for window in windows)
    assert calibrated([cut.z for window in windows for cut in window.cuts])
    assert calibrated([window.z for window in windows])
    assert np.max([window.inclusive_z for window in windows]) < 3
    assert not calibrated([cut.z_poisson for window in windows for cut in window.cuts])


@pytest.fixture(scope="module")
def with_signal():
    return simulate(100_000, 300, seed=1)


def test_a_signal_is_found_described_and_counted(with_signal):
    window = analyse(with_signal)
    assert window.z >= window.best.z > 5
    assert all(check.passed for check in window.checks)
    assert window.excess.description.startswith("jet masses near")
    assert 0.2 * window.signal_events < window.excess.events < 1.2 * window.signal_events
    for cut in window.cuts:
        assert sum(half.observed for half in cut.bins) == cut.observed
        assert sum(half.events for half in cut.bins) == window.events
    assert window.cuts[-1].z is None, "0.03% of this window is two events"


@pytest.mark.parametrize("windows", ["3150:3350:200", "3650:3850:200"])
def test_a_signal_in_a_side_band_fakes_nothing(windows):
    assert analyse(simulate(100_000, 1500, seed=2), windows=windows).z < 3


def test_a_signal_as_large_as_the_background_does_not_veto_itself():
    window = analyse(simulate(60_000, 6000, seed=3))
    assert window.closure_auc > 0.6
    assert window.valid
    assert window.best.z > 10


class Shifted(Sidebands):
    def sample(self, request):
        template = super().sample(request)
        return replace(template, features=template.features * 1.2)


def test_a_template_that_fails_claims_nothing():
    window = analyse(simulate(50_000, seed=1), generator=f"{__name__}:Shifted")
    assert not window.valid
    assert "does not close" in window.problems[0]
    assert [window.z, *(cut.z for cut in window.cuts)] == [None] * 5


@pytest.mark.parametrize("windows", ["2400:2600:200", "2550:2750:200"])
def test_the_triggers_turn_on_is_no_excess(with_signal, windows):
    window = analyse(with_signal, windows=windows)
    assert max(window.z or 0, window.inclusive_z) <= 3


def test_a_classifier_without_candidates_passes_3_sigma_by_the_sequence_of_folds():
    assert analyse(simulate(60_000, 500, seed=8), classifier="bdt").z > 6


def test_the_seed_does_not_decide_a_discovery():
    events = simulate(100_000, 130, seed=9)
    zs = [analyse(events, seed=seed).z for seed in range(3)]
    assert min(zs) > 3
    assert np.ptp(zs) < 0.3


@pytest.mark.parametrize(("name", "value", "spread"), [("mj1", 300, 15), ("delta_r", 4.1, 0.05)])
def test_a_signal_that_shows_in_one_feature_is_found(name, value, spread):
    events, rng = simulate(100_000, seed=10), np.random.default_rng(0)
    signal = events[np.flatnonzero(np.abs(events.mass - 3500) < 100)[:300]]
    features = rng.permuted(signal.features, axis=0)
    features[:, events.names.index(name)] = rng.normal(value, spread, 300)
    signal = replace(signal, features=features, mass=rng.normal(3500, 70, 300), ids=signal.ids + len(events))
    assert analyse(Events.concatenate([events, signal])).z > 5


def test_a_pile_up_whose_features_fix_its_mass_is_rejected():
    """Back-to-back pairs just above a trigger's threshold, among random ones."""
    rng = np.random.default_rng(0)
    pt = 6.5 + rng.exponential(0.2, 80)
    mass = np.r_[rng.uniform(9, 18, 20_000), 2 * pt + rng.normal(0, 0.1, 80)]
    pt, pair_pt = np.r_[rng.gamma(12, 0.4, 20_000), pt], np.r_[rng.gamma(4, 2, 20_000), rng.uniform(0, 2, 80)]
    events = Events.from_columns(mass, {"pt": pt, "pair_pt": pair_pt})
    window = analyse(events, windows="12.9:13.7:0.8", features=events.names)
    assert window.z == 0
    assert "Do its features leave its mass free?" in [
        check.question for check in window.checks if not check.passed
    ]


class OneCorner(BoostedTrees):
    def candidates(self, data, template):
        return [Candidate(lambda x: -((x[:, 0] / 0.15) ** 2) - (x[:, 1] - 2.6).clip(max=0) ** 2 / 0.1, 0)]


@pytest.mark.parametrize("resonance", [False, True])
def test_a_peak_that_moves_with_its_cut_is_rejected(resonance):
    """A corner of the features holds a few events: at one mass, or at masses that a feature gives away."""
    rng = np.random.default_rng(0)
    offsets = rng.normal(0, 0.4, 40) if resonance else rng.uniform(-3.5, 3.5, 200)
    x = rng.normal(0, 0.1, 40) if resonance else 0.3 * offsets + rng.normal(0, 0.03, 200)
    columns = {"x": np.r_[rng.normal(size=20_000), x], "y": np.r_[rng.normal(size=20_000), x * 0 + 5]}
    columns["y"] += rng.normal(0, 0.01, len(columns["y"]))
    events = Events.from_columns(3500 + 200 * np.r_[rng.uniform(-3.5, 3.5, 20_000), offsets], columns)
    settings = {"classifier": f"{__name__}:OneCorner", "statistics": {"placebo_limit": 30}}
    window = analyse(events, features=events.names, **settings)
    (moved,) = (check for check in window.checks if "when the cut is moved" in check.question)
    assert moved.passed == resonance
    assert (window.z > 5) == resonance


def test_the_scale_of_the_weights_changes_the_counts_alone(with_signal):
    plain, scaled = analyse(with_signal), analyse(replace(with_signal, weights=with_signal.weights / 1024))
    assert scaled.best.z == pytest.approx(plain.best.z, rel=0.02)
    assert scaled.best.expected_error == pytest.approx(plain.best.expected_error / 1024, rel=0.02)


def test_weights_can_make_or_hide_an_excess(with_signal):
    muted = replace(with_signal, weights=np.where(with_signal.labels == 1, 1e-3, 1.0))
    assert analyse(muted).best.z < 3


def test_another_resonant_variable_with_one_coarse_feature():
    rng = np.random.default_rng(4)
    mass = np.r_[100 + rng.exponential(40, 60_000), rng.normal(125, 1.5, 150)]
    events = Events.from_columns(mass, {"jets": np.r_[rng.poisson(1.0, 60_000), np.full(150, 5)]})
    settings = {"features": ["jets"], "input": {"mass": "myy"}}
    assert analyse(events, windows="122:128:6", **settings).best.z > 5
    assert analyse(events, windows="160:166:6", **settings).best.z < 3


@pytest.mark.parametrize("generator", ["idealised-eq", "idealised-over"])
@pytest.mark.parametrize("classifier", ["bdt", "supervised"])
def test_idealised_templates_need_no_side_bands(generator, classifier):
    events = simulate(100_000, 1000, seed=5)
    events = events[(events.mass >= 3400) & (events.mass < 3600)]
    window = analyse(events, generator=generator, classifier=classifier, background=simulate(200_000, seed=6))
    assert window.events == pytest.approx(len(events) / (2 if generator == "idealised-eq" else 1), rel=0.05)
    assert window.best.z > 5
    assert window.best.expected == pytest.approx(window.best.efficiency * window.events, rel=0.25)


class Broken(BoostedTrees):
    def score(self, features):
        return np.full(len(features), np.nan)


def test_a_classifier_that_returns_nan_is_named():
    with pytest.raises(PluginError, match=r"Broken.*NaN"):
        analyse(simulate(10_000, seed=7), classifier=f"{__name__}:Broken")


def test_real_events_show_an_injected_signal_at_its_mass(shared_data):
    result = curtains_hep.scan(
        shared_data / "lhco" / "rd_100k.features.h5", inject=1000, windows="3200:3800:200", workers=0
    )
    assert (result.global_.low, result.global_.high) == (3400, 3600)
    assert result.global_.z > 5
    assert all(window.valid for window in result.windows)
