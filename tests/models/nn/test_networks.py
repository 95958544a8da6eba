import numpy as np
import pytest
import torch
from torch import nn

from curtains_hep import Context, PluginError, TrainingOptions, apply_network, network_state, train_network
from curtains_hep.models.classifiers.bdt import BoostedTrees
from curtains_hep.models.classifiers.mlp import Mlp
from tests.models.generators.test_generators import Evicted, Unlucky

X = np.random.default_rng(0).normal(size=(200, 3))


def build():
    return nn.Sequential(nn.Linear(3, 5), nn.BatchNorm1d(5), nn.Dropout(0.2), nn.Linear(5, 1))


def noisy_loss(network, x, y):
    return (network(x + 0.1 * torch.randn_like(x))[:, 0] - y) ** 2


def test_a_module_with_buffers_and_random_draws_resumes_bit_for_bit():
    options, checkpoint = TrainingOptions(epochs=20, batch_size=20, learning_rate=0.02), Unlucky()
    before, whole = torch.get_rng_state(), Mlp(options)
    network = train_network(whole, build, noisy_loss, X, X[:, 0])
    resumed = Mlp(options, context=Context("cpu", checkpoint))
    for _ in range(2):
        with pytest.raises(Evicted):
            train_network(resumed, build, noisy_loss, X, X[:, 0])
    np.testing.assert_equal(
        network_state(train_network(resumed, build, noisy_loss, X, X[:, 0])), network_state(network)
    )
    np.testing.assert_equal(resumed.loss_curves, whole.loss_curves)
    assert torch.equal(torch.get_rng_state(), before)
    assert apply_network(whole, network, X)[:, 0] == pytest.approx(X[:, 0], abs=0.7)


def test_signed_weights_give_the_weighted_mean(device):
    values = np.random.default_rng(0).choice([0.0, 1.0], 4000)
    weights = np.where((values == 1) & (np.arange(4000) % 4 == 0), -1.0, 1.0)
    model = Mlp(TrainingOptions(learning_rate=0.05), context=Context(device))
    mean = train_network(
        model, lambda: nn.Linear(1, 1), lambda line, x: (line.bias - x) ** 2, values, weights=weights
    )
    assert mean.bias.item() == pytest.approx(np.average(values, weights=weights), abs=0.02)


def test_options_without_a_schedule_are_named():
    with pytest.raises(PluginError, match="must extend TrainingOptions"):
        train_network(BoostedTrees(), build, noisy_loss, X, X[:, 0])
