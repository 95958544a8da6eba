from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

from curtains_hep.models.classifiers.bdt import BoostedTrees
from curtains_hep.models.classifiers.hybrid import Hybrid
from curtains_hep.models.classifiers.kernel import KernelScan
from curtains_hep.models.contract import Context, Sample
from curtains_hep.models.contract.state import unnest


def sample(rng, features):
    rows = len(features)
    return Sample(features.astype(np.float32), np.ones(rows), np.arange(rows), mass=rng.random(rows))


def efficiency(model, draw_signal, injected, axes, device, cut=0.003):
    """The signal's efficiency after training on 30,000 normal events with some of it among them."""
    rng = np.random.default_rng(0)
    data = np.concatenate([rng.normal(size=(30_000, axes)), draw_signal(rng, injected, axes)])
    classifier = model(context=Context(device))
    classifier.fit(sample(rng, data), sample(rng, rng.normal(size=(90_000, axes))))
    threshold = np.quantile(classifier.score(rng.normal(size=(100_000, axes)).astype(np.float32)), 1 - cut)
    return (classifier.score(draw_signal(rng, 5000, axes).astype(np.float32)) > threshold).mean()


def blob(rng, rows, axes):
    features = rng.normal(size=(rows, axes))
    features[:, [0, -2, -1]] = rng.normal([0.4, 1.2, -1.3], [0.15, 0.15, 0.5], (rows, 3))
    return features


def two_blobs(rng, rows, axes):
    return blob(rng, rows, axes) * rng.choice([-1, 1], (rows, 1))


def chequerboard(rng, rows, axes):
    features = rng.normal(size=(rows * 8, axes))
    return features[np.sin(2.5 * features[:, 0]) * np.sin(2.5 * features[:, 1]) > 0.4][:rows]


@pytest.mark.parametrize("axes", [3, 12])
def test_the_kernel_scan_nears_the_best_possible_cut(axes, device):
    rng = np.random.default_rng(1)

    def true_log_ratio(features):
        used = features[:, [0, -2, -1]]
        return (used**2 - ((used - [0.4, 1.2, -1.3]) / [0.15, 0.15, 0.5]) ** 2).sum(1)

    threshold = np.quantile(true_log_ratio(rng.normal(size=(300_000, axes))), 0.997)
    best = (true_log_ratio(blob(rng, 5000, axes)) > threshold).mean()
    assert efficiency(KernelScan, blob, 150, axes, device) > 0.85 * best


def test_both_modes_of_a_signal_are_kept(device):
    assert efficiency(KernelScan, two_blobs, 400, 4, device, cut=0.01) > 0.7


def test_the_hybrid_keeps_the_strength_of_each_part(device):
    for signal, injected, cut, expert in (
        (blob, 150, 0.003, KernelScan),
        (chequerboard, 4000, 0.2, BoostedTrees),
    ):
        assert efficiency(Hybrid, signal, injected, 4, device, cut) > 0.9 * efficiency(
            expert, signal, injected, 4, device, cut
        )


def test_the_state_that_release_0_1_0_stored_scores_as_it_did():
    stored = dict(np.load(Path(__file__).with_name("hybrid_0.1.0.npz")))
    model = Hybrid()
    model.load_state(unnest("state", stored))
    assert model.trust > 0
    np.testing.assert_allclose(model.score(stored["features"]), stored["scores"], atol=1e-4)
    np.testing.assert_allclose(
        model.kernels.score(stored["features"]), stored["kernel_scores"], atol=1e-4, rtol=1e-5
    )


def evidence(candidates, data, template):
    """The best candidate's log-likelihood ratio of which events are data, less its trials."""
    best, share = -np.inf, len(data) / (len(data) + len(template))
    for candidate in candidates:
        ours, theirs = (candidate.log_ratio(part.features).astype(float) for part in (data, template))
        ratios = np.exp(np.r_[ours, theirs] - ours.max())
        gains = (
            np.log1p(height * ratios[: len(data)]).sum() - np.log1p(height * share * ratios).sum()
            for height in np.geomspace(0.1, 1e5, 30)
        )
        best = max(best, max(gains) - candidate.log_trials)
    return best


def searched(signal, axes, events=20_000, seed=0):
    rng = np.random.default_rng(seed)
    data = sample(rng, np.concatenate([rng.normal(size=(events, axes)), signal(rng)]))
    template = sample(rng, rng.normal(size=(4 * events, axes)))
    return KernelScan().candidates(data, template), data, template


def shifted(rng):
    return rng.normal([1.1, -1.1] * 5 + [0] * 6, 1, (130, 16))


def correlated(rng):
    features = rng.normal(size=(450, 6))
    features[:, [2, 5]] = features[:, [0]] * [1, -1] + rng.normal(0, 0.2, (450, 2))
    return features


SIGNALS = {
    "a little displaced in ten of 16 features": (shifted, 16),
    "a correlation alone": (correlated, 6),
    "a line in one feature of eight": (
        lambda rng: rng.normal([0] * 7 + [1.5], [1] * 7 + [0.08], (330, 8)),
        8,
    ),
    "one feature in all": (lambda rng: rng.normal(1.5, 0.08, (300, 1)), 1),
    "two features in all": (lambda rng: rng.normal([1, -1], 0.15, (220, 2)), 2),
    "three of 64 features": (lambda rng: blob(rng, 130, 64), 64),
    "beyond all of the background": (lambda rng: rng.normal([0, 0, 9], 1, (25, 3)), 3),
    "three times the background": (lambda rng: blob(rng, 60_000, 4), 4),
}


@pytest.mark.parametrize("name", SIGNALS)
def test_a_candidate_repays_the_trials_of_five_sigma(name):
    assert evidence(*searched(*SIGNALS[name])) > -norm.logsf(5)


def test_two_modes_together_are_worth_more_than_either():
    candidates, data, template = searched(lambda rng: two_blobs(rng, 320, 4), 4)
    summed = max(candidates, key=lambda candidate: candidate.log_trials)
    alone = [candidate for candidate in candidates if candidate is not summed]
    assert evidence([summed], data, template) > evidence(alone, data, template) + 10


def test_background_alone_repays_no_trials():
    for seed in range(10):
        assert evidence(*searched(lambda rng: np.empty((0, 5)), 5, 5000, seed)) < 4


def test_a_few_hundred_events_are_enough():
    assert evidence(*searched(lambda rng: blob(rng, 80, 4), 4, events=500)) > -norm.logsf(5)


@pytest.mark.parametrize("events", [1, 4, 20])
def test_a_handful_of_events_and_a_constant_feature_give_finite_scores(events):
    rng = np.random.default_rng(0)
    data, template = (sample(rng, rng.normal(size=(rows, 3)) * [1, 0, 1e6]) for rows in (events, 3 * events))
    model = Hybrid()
    model.fit(data, template)
    assert np.isfinite(model.score(data.features)).all()
    assert evidence(model.candidates(data, template), data, template) < 4


@pytest.mark.parametrize("seed", range(12))
def test_odd_samples_give_finite_scores_and_costs(seed):
    """Flags, copies of a feature, heavy tails, one mass for all, and weights of either sign."""
    rng = np.random.default_rng(seed)
    axes, rows = rng.integers(1, 7), int(rng.choice([30, 300, 3000]))
    features = rng.standard_cauchy((4 * rows, axes))
    features[: rows // 5] = features[0]
    features[:, rng.integers(axes)] = features[:, rng.integers(axes)]
    features[:, rng.integers(axes)] = rng.random(4 * rows) < 0.1
    both = sample(rng, features)
    both = replace(both, weights=rng.normal(1, seed % 3, 4 * rows), mass=both.mass * (seed % 2))
    data, template, model = both[:rows], both[rows:], KernelScan()
    model.fit(data, template)
    assert np.isfinite(model.score(both.features)).all()
    for candidate in model.candidates(data, template):
        assert 0 < candidate.log_trials < np.inf
        assert np.isfinite(candidate.log_ratio(both.features)).all()


def test_a_flaw_of_the_template_does_not_hide_a_signal():
    rng = np.random.default_rng(0)
    signal = rng.normal([1, -1, 1.5, 1.5, 0, 0], [0.12, 0.12, 1, 1, 1, 1], (70, 6))
    flaw = rng.normal([0, 0, 0, 0, 1, -1], [1, 1, 1, 1, 0.5, 0.5], (1500, 6))
    candidates, data, _ = searched(lambda rng: np.concatenate([flaw, signal]), 6)
    tops = [np.argsort(candidate.log_ratio(data.features))[-50:] for candidate in candidates]
    assert max((top >= len(data) - len(signal)).sum() for top in tops) > 30


def test_negative_weights_cancel():
    rng = np.random.default_rng(0)
    real, cancelled = blob(rng, 150, 4), -blob(rng, 300, 4)
    features = np.concatenate([rng.normal(size=(20_000, 4)), real, cancelled, cancelled])
    data = replace(sample(rng, features), weights=np.r_[np.ones(20_450), -np.ones(300)])
    template = sample(rng, rng.normal(size=(80_000, 4)))
    model = KernelScan()
    model.fit(data, template)
    for score in (model.score, model.candidates(data, template)[0].log_ratio):
        assert np.median(score(real)) > np.median(score(cancelled)) + 3


def test_a_peak_in_the_mass_helps_to_find_a_signal():
    rng = np.random.default_rng(0)
    signal = rng.normal([1, -1], 0.2, (130, 2))
    data = sample(rng, np.concatenate([rng.normal(size=(40_000, 2)), signal]))
    data.mass[-130:] = rng.normal(0.6, 0.02, 130)
    template = sample(rng, rng.normal(size=(120_000, 2)))
    scores = []
    for use_mass in (True, False):
        model = KernelScan(KernelScan.Options(use_mass=use_mass))
        model.fit(data, template)
        scores.append((model.score(signal) > np.quantile(model.score(template.features), 0.95)).mean())
    assert scores[0] > 0.6
    assert scores[0] > scores[1]
