import numpy as np
import pytest
import torch

from curtains_hep.models.classifiers.bdt import BoostedTrees
from curtains_hep.models.classifiers.hybrid import Hybrid
from curtains_hep.models.classifiers.kernel import KernelScan
from curtains_hep.models.classifiers.kernel.forms import average_last_axis, evaluate, gaussians, lift
from curtains_hep.models.contract import Context, Sample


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


def test_forms_are_the_logarithms_of_gaussians():
    torch.manual_seed(0)
    centres, sharpness, points = torch.randn(4, 3), torch.rand(4, 3) * 3, torch.randn(50, 3)
    expected = -(((points - centres[:, None]) * sharpness[:, None]) ** 2).sum(2) / 2
    torch.testing.assert_close(
        evaluate(gaussians(centres, sharpness), lift(points)), expected, atol=1e-4, rtol=1e-4
    )


def test_averaging_over_the_mass_equals_quadrature():
    torch.manual_seed(1)
    root = torch.randn(2, 3, 3) * 0.6
    forms, points = -root @ root.mT, torch.randn(20, 1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    values = sum(
        weight
        / weights.sum()
        * evaluate(forms, lift(torch.cat([points, torch.full_like(points, node)], 1))).exp()
        for node, weight in zip(nodes, weights, strict=True)
    )
    torch.testing.assert_close(
        evaluate(average_last_axis(forms), lift(points)).exp(), values, atol=1e-5, rtol=1e-3
    )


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
