import numpy as np
import pytest
from scipy.stats import norm

from curtains_hep.events import Events, Template
from curtains_hep.results.scan import CutResult
from curtains_hep.stats.binning import Scored
from curtains_hep.stats.closure import closure_auc
from curtains_hep.stats.excess import describe_excess
from curtains_hep.stats.roc import roc_curve


def normal_events(rng, rows, shift=0.0):
    return Events.from_columns(np.ones(rows), {"a": rng.normal(shift, 1, rows), "b": rng.normal(0, 1, rows)})


@pytest.mark.parametrize("shift", [0.0, 0.5])
def test_the_judge_finds_the_auc_of_two_gaussians(shift):
    rng = np.random.default_rng(0)
    auc = closure_auc(normal_events(rng, 20_000, shift), normal_events(rng, 30_000), seed=0)
    assert auc == pytest.approx(norm.cdf(shift / 2**0.5), abs=0.012)


def test_copies_of_one_source_do_not_give_a_template_away():
    rng = np.random.default_rng(1)
    copies = normal_events(rng, 400)[np.arange(20_000) % 400]
    template = Template.from_arrays(copies.to_arrays() | {"ids": np.arange(20_000), "source_ids": copies.ids})
    assert closure_auc(normal_events(rng, 20_000), template, seed=0) < 0.55


def test_the_roc_curve_of_two_gaussians():
    rng = np.random.default_rng(2)
    signal, background = (
        Scored(np.ones(50_000), np.ones(50_000), norm.sf(rng.normal(shift, 1, 50_000))) for shift in (2, 0)
    )
    curve = roc_curve(signal, background)
    np.testing.assert_allclose(curve.signal, norm.sf(norm.isf(curve.background) - 2), atol=0.03)


def test_an_excess_is_described_in_physical_terms():
    rng = np.random.default_rng(3)

    def events(rows, lighter, gap, tau):
        return Events.from_columns(
            np.ones(rows), {"mj1": lighter, "delta_mj": gap, "tau": tau, "other": rng.random(rows)}
        )

    everything = events(9000, rng.gamma(2, 60, 9000), rng.exponential(150, 9000), rng.random(9000))
    selected = events(100, rng.normal(80, 2, 100), rng.normal(320, 5, 100), rng.uniform(0, 0.2, 100))
    cut = CutResult(efficiency=0.01, observed=100, expected=40, expected_error=5, z=6, z_poisson=9, bins=())
    excess = describe_excess(selected, everything).counted(cut, selected.weights)
    assert excess.description.startswith("jet masses near 80 and 400 GeV, low tau")
    assert "other" not in excess.description
    assert (excess.events, excess.events_error) == pytest.approx((60, 125**0.5))
