import os

import numpy as np
import pytest
import torch

from curtains_hep.models.nn.sinkhorn import sinkhorn_loss, temperatures
from tests.benchmarks import stock


def clouds(events, features, device, shift=0.2):
    x, y = 0.3 * torch.randn(2, 2, features, events, generator=torch.Generator().manual_seed(0)).to(device)
    return x.requires_grad_(), y + shift


def sinkhorn_divergence(x, y, schedule):
    """The loss of a cloud against itself is OT(y, y)/2, the term that training leaves out."""
    return sinkhorn_loss(x, y, schedule) - sinkhorn_loss(y, y, schedule)


def pot_divergence(x, y, epsilon):
    """The value from POT's converged plans, and its gradient by autograd through POT's iterations."""
    os.environ.setdefault("POT_BACKEND_DISABLE_TENSORFLOW", "1")
    import ot

    def transport(a, b):
        weights = torch.full((len(a),), 1 / len(a), dtype=a.dtype)
        cost = (a[:, None] - b).square().sum(2) / 2
        plan = ot.sinkhorn(
            weights, weights, cost, epsilon, "sinkhorn_log", numItermax=500, stopThr=1e-7, warn=False
        )
        return (plan * cost).sum() + epsilon * torch.xlogy(plan, plan * len(a) ** 2).sum()

    value = transport(x, y) - transport(x, x) / 2 - transport(y, y) / 2
    return value, torch.autograd.grad(value, x)[0]


@pytest.mark.parametrize("blur", [0.5, 0.2])
def test_converged_values_and_gradients_are_those_of_pot(blur, device):
    x, y = clouds(40, 3, device)
    schedule = torch.cat([temperatures(4, blur, 0.7), torch.full((300,), blur**2)]).to(device)
    values = sinkhorn_divergence(x, y, schedule)
    (gradients,) = torch.autograd.grad(values.sum(), x)
    for model in range(2):
        cloud = x[model].T.detach().cpu().double().requires_grad_()
        value, gradient = pot_divergence(cloud, y[model].T.cpu().double(), blur**2)
        assert values[model].item() == pytest.approx(value.item(), rel=1e-4)
        np.testing.assert_allclose(gradients[model].T.cpu(), gradient, atol=3e-5)


@pytest.mark.parametrize("shift", [0.0, 0.2, 1.0])
def test_the_paper_schedule_gives_the_stock_value_and_gradient(shift, device):
    x, y = clouds(256, 5, device, shift)
    schedule = temperatures(2 * 5**0.5, 0.01, 0.7).to(device)
    expected = stock.sinkhorn(x[1].T, y[1].T)
    assert sinkhorn_divergence(x, y, schedule)[1].item() == pytest.approx(expected.item(), rel=1e-4)
    (gradient,), (wanted,) = (
        torch.autograd.grad(loss, x) for loss in (sinkhorn_loss(x, y, schedule)[1], expected)
    )
    assert (gradient - wanted).norm() < 2e-3 * wanted.norm()


def test_a_far_outlier_is_pulled_back(device):
    x, y = clouds(64, 2, device)
    x.data[0, 0, 0] = 300
    (gradient,) = torch.autograd.grad(sinkhorn_loss(x, y, temperatures(3, 0.01, 0.7).to(device)).sum(), x)
    assert gradient.isfinite().all()
    assert gradient[0, 0, 0].item() == pytest.approx(300 / 64, rel=0.02)
