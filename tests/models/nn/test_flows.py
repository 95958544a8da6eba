"""The stacked flows, held to stock nflows with the same weights."""

from functools import partial
from itertools import combinations

import pytest
import torch
from nflows import distributions, flows, transforms
from nflows.transforms.splines import unconstrained_rational_quadratic_spline

from curtains_hep.models.nn.flows import (
    AffineAutoregression,
    Flow,
    SplineAutoregression,
    SplineCoupling,
    coupling_mask,
)
from curtains_hep.models.nn.spline import Spline
from curtains_hep.models.nn.stack import seeded, stack
from tests.benchmarks import stock

SHAPE = {"conditions": 1, "hidden": 32, "bins": 4, "bound": 1.2}


def stock_autoregressions(layer):
    return transforms.CompositeTransform(
        part for _ in range(2) for part in (layer(), transforms.ReversePermutation(5))
    )


PAIRS = {
    "paper couplings": (
        lambda: Flow.of_couplings(5, 8, partial(SplineCoupling, blocks=3, **SHAPE)),
        stock.network,
    ),
    "affine": (
        lambda: Flow.of_autoregressions(5, 2, partial(AffineAutoregression, conditions=1, hidden=16)),
        lambda: stock_autoregressions(
            lambda: transforms.MaskedAffineAutoregressiveTransform(5, 16, 1, 0, use_residual_blocks=False)
        ),
    ),
    "spline autoregression": (
        lambda: Flow.of_autoregressions(5, 2, partial(SplineAutoregression, blocks=2, **SHAPE)),
        lambda: stock_autoregressions(
            lambda: transforms.MaskedPiecewiseRationalQuadraticAutoregressiveTransform(
                5, 32, 1, 4, "linear", 1.2
            )
        ),
    ),
}


def with_same_weights(name, device):
    """Two stock networks with unlike weights, and one stack of ours that holds both."""
    build, build_stock = PAIRS[name]
    references = [seeded(build_stock, seed) for seed in (1, 2)]
    copies = [build(), build()]
    for copy, reference in zip(copies, references, strict=True):
        for parameter in reference.parameters():
            parameter.data += 0.05 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(3))
        copy.load_state_dict(reference.state_dict())
    return stack(copies).to(device).double(), [reference.to(device).double() for reference in references]


def points(device):
    values = torch.randn(2, 6, 50, generator=torch.Generator().manual_seed(0), dtype=torch.double).to(device)
    return (0.8 * values[:, :5]).requires_grad_(), values[:, 5:]


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("name", PAIRS)
def test_values_and_gradients_are_those_of_nflows(name, inverse, device):
    ours, references = with_same_weights(name, device)
    inputs, context = points(device)
    outputs, log_determinant = (ours.inverse if inverse else ours)(inputs, context)
    gradients = torch.autograd.grad(outputs.sin().sum() + log_determinant.sum(), [inputs, *ours.parameters()])

    # Our knots are constants rounded to float32.
    close = partial(torch.testing.assert_close, rtol=1e-3, atol=1e-3)
    for model, reference in enumerate(references):
        expected, volume = (reference.inverse if inverse else reference)(inputs[model].T, context[model].T)
        close(outputs[model].T, expected, atol=1e-5)
        close(log_determinant[model], volume, atol=1e-4)
        wanted = torch.autograd.grad(expected.sin().sum() + volume.sum(), [inputs, *reference.parameters()])
        close(gradients[0][model], wanted[0][model])
        for gradient, stock_gradient in zip(gradients[1:], wanted[1:], strict=True):
            close(gradient[model].reshape(stock_gradient.shape), stock_gradient)


def test_the_density_is_that_of_nflows(device):
    ours, references = with_same_weights("affine", device)
    inputs, context = points(device)
    flow = flows.Flow(references[1], distributions.StandardNormal([5])).to(device)
    torch.testing.assert_close(ours.log_density(inputs, context)[1], flow.log_prob(inputs[1].T, context[1].T))


@pytest.mark.parametrize("inverse", [False, True])
def test_moving_skips_only_the_determinant(inverse, device):
    ours, _ = with_same_weights("paper couplings", device)
    inputs, context = points(device)
    assert torch.equal(
        ours.move(inputs, context, inverse), (ours.inverse if inverse else ours)(inputs, context)[0]
    )


@pytest.mark.parametrize("inverse", [False, True])
def test_the_spline_on_its_edges_and_far_outside(inverse):
    inputs = torch.tensor([-1e6, -2.0001, -2.0, -1.0, 0.0, 1.0, 2.0, 2.0001, 1e6])
    parameters = torch.randn(9, 11, generator=torch.Generator().manual_seed(0))
    outputs, _ = Spline(4, 2.0, 1.0)(inputs[None, None], parameters.T[None], inverse)
    expected, _ = unconstrained_rational_quadratic_spline(
        inputs, *parameters.split(4, 1), inverse, tail_bound=2.0
    )
    torch.testing.assert_close(outputs[0, 0], expected)


def test_the_inverse_stays_finite_for_extreme_parameters():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.rand(1, 1, 100_000, generator=generator) * 2 - 1
    parameters = (20 * torch.randn(1, 11, 100_000, generator=generator)).requires_grad_()
    outputs, log_determinant = Spline(4, 1.0, 1.0)(inputs, parameters, inverse=True)
    assert outputs.abs().max() <= 1.001
    assert log_determinant.isfinite().all()
    assert torch.autograd.grad(outputs.sum(), parameters)[0].isfinite().all()


def test_a_gated_flow_moves_nothing_untrained_or_by_a_step_of_zero():
    flow = stack([Flow.of_couplings(5, 4, partial(SplineCoupling, blocks=1, gated=True, **SHAPE))]).double()
    inputs, context = (values[:1].detach() for values in points("cpu"))
    torch.testing.assert_close(flow.move(inputs, context, False), inputs, atol=1e-5, rtol=0)
    for parameter in flow.parameters():
        parameter.data += 0.1
    torch.testing.assert_close(flow.move(inputs, 0 * context, False), inputs, atol=1e-5, rtol=0)
    assert not torch.allclose(flow.move(inputs, context, False), inputs, atol=1e-2)


@pytest.mark.parametrize("features", [2, 3, 5, 16])
def test_four_couplings_join_any_two_features_and_eight_do_so_both_ways(features):
    masks = [coupling_mask(features, layer) for layer in range(8)]
    for first, second in combinations(range(features), 2):
        assert {(0, 1), (1, 0)} <= {(mask[first], mask[second]) for mask in masks}
        assert any(mask[first] != mask[second] for mask in masks[:4])
