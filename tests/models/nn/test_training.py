from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import binary_cross_entropy_with_logits

from curtains_hep.models.classifiers.mlp import Mlp
from curtains_hep.models.contract import Context
from curtains_hep.models.generators.curtains import Curtains
from curtains_hep.models.nn import gpu
from curtains_hep.models.nn.batches import Feed, Training, draw_batches
from curtains_hep.models.nn.options import TrainingOptions
from curtains_hep.models.nn.perceptron import Perceptron
from curtains_hep.models.nn.stack import FlatParameters, seeded, stack
from curtains_hep.models.nn.training import differentiate, train_stack

build = partial(Perceptron, 3, 8, 2)


def training(seed, events):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(events, 3))
    table = np.column_stack([features, features[:, 0] > features[:, 1], rng.uniform(0.5, 2, events)])
    return Training(table.astype(np.float32), partial(draw_batches, np.ones(events), 16), seed)


def loss(network, batch):
    logits = network(batch[:, :3])
    return binary_cross_entropy_with_logits(logits, batch[:, 3:4], batch[:, 4:], reduction="none").mean(
        (1, 2)
    )


def trained_by_torch(one, options):
    """One model on its own, with torch's optimiser, schedule and clipping."""
    network, feed = seeded(build, one.seed), Feed(one, options)
    optimiser = torch.optim.Adam(
        network.parameters(), options.learning_rate, weight_decay=options.weight_decay
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, feed.steps)
    losses = []
    for rows in feed.rows(0, feed.steps):
        features, targets, weights = torch.from_numpy(one.table[rows]).split([3, 1, 1], 1)
        optimiser.zero_grad()
        value = binary_cross_entropy_with_logits(network(features), targets, weights)
        value.backward()
        losses.append(value.item())
        torch.nn.utils.clip_grad_norm_(network.parameters(), options.clip)
        optimiser.step()
        schedule.step()
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach().numpy(), losses


@pytest.mark.parametrize("gradient", [differentiate(loss), Perceptron.gradient], ids=["autograd", "by hand"])
def test_each_model_of_a_stack_trains_as_torch_would_train_it_alone(gradient, device):
    options = TrainingOptions(epochs=6, learning_rate=0.003, clip=0.2, weight_decay=0.01)
    trainings, models = (
        [training(1, 100), training(2, 230)],
        [Mlp(options, context=Context(device)) for _ in "ab"],
    )
    trained = train_stack(models, build, [gradient], trainings, "test")
    for one, model, parameters in zip(trainings, models, trained, strict=True):
        expected, losses = trained_by_torch(one, options)
        np.testing.assert_allclose(parameters, expected, atol=1e-4)
        np.testing.assert_allclose(model.loss_curves["test"], list(enumerate(losses, 1)), atol=1e-4)


@pytest.mark.parametrize("features", range(1, 9))
def test_every_parameter_is_aligned_as_torch_compile_assumes(features):
    networks = [Curtains()._build(features) for _ in range(3)]
    network = stack(networks)
    flat = FlatParameters(network, 3)
    assert {model.data_ptr() % 16 for parameter in network.parameters() for model in parameter} == {0}
    expected = torch.nn.utils.parameters_to_vector(networks[2].parameters())
    np.testing.assert_array_equal(flat.read()[2], expected.detach())


def test_the_perceptron_gradient_is_that_of_autograd():
    network = stack([seeded(build, seed) for seed in (1, 2)])
    batch = torch.from_numpy(np.stack([training(seed, 40).table.T for seed in (1, 2)]))
    for ours, expected in zip(
        network.gradient(batch)[1], differentiate(loss)(network, batch)[1], strict=True
    ):
        torch.testing.assert_close(ours.flatten(), expected.flatten())


def test_training_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    train_stack([Mlp(TrainingOptions(epochs=1))], build, [Perceptron.gradient], [training(1, 50)], "test")
    assert torch.equal(torch.get_rng_state(), before)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.floats(0, 100), min_size=1, max_size=50).filter(lambda w: sum(w) > 0.1), st.integers(1, 20)
)
def test_rows_are_drawn_in_proportion_to_their_weights(weights, steps):
    weights = np.array(weights)
    rows = draw_batches(weights, 8, np.random.default_rng(0), steps)
    counts = np.bincount(rows.ravel(), minlength=len(weights))
    assert rows.shape == (steps, 8)
    assert np.abs(counts - weights / weights.sum() * rows.size).max() < 1 + 1e-6
    assert not counts[weights == 0].any()


def test_an_epoch_holds_every_row():
    assert set(draw_batches(np.ones(100), 16, np.random.default_rng(0)).ravel()) == set(range(100))


def test_without_a_compiler_the_steps_run_eagerly_from_the_same_state(monkeypatch, caplog):
    def no_compiler(function, **options):
        raise RuntimeError("no C++ compiler")

    monkeypatch.setattr(torch, "compile", no_compiler)
    state = torch.zeros(2)
    step = gpu.fusable(lambda: state.add_(1))
    assert gpu.warm_up([step], [state], fuse=True) is False
    assert not state.any()
    assert "no C++ compiler" in caplog.text
    with pytest.raises(ZeroDivisionError):
        gpu.warm_up([lambda: 1 / 0], [state], fuse=True)
