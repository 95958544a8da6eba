import numpy as np
import pytest

from curtains_hep.lookup import interpolate, places


@pytest.fixture(params=[1, 2, 7, 8, 63, 515])
def case(request):
    """Edges with ties, and values that lie on them, between them and beyond them."""
    rng = np.random.default_rng(request.param)
    edges = np.sort(rng.normal(size=request.param).round(2))
    return edges, np.r_[rng.normal(0, 2, 40_000).astype(np.float32), edges, -np.inf, np.inf]


@pytest.mark.parametrize("side", ["left", "right"])
def test_places_are_numpys(case, side):
    np.testing.assert_array_equal(places(*case, side), np.searchsorted(*case, side))


def test_interpolation_is_numpys(case):
    edges, values = case
    edges, levels = np.r_[edges[0] - 1, edges], np.arange(len(edges) + 1) ** 2.0
    values = np.r_[values, np.nan]
    np.testing.assert_allclose(interpolate(values, edges, levels), np.interp(values, edges, levels))


def test_no_edges_and_no_values():
    assert places(np.empty(0), np.ones(3)).tolist() == [0, 0, 0]
    assert places(np.ones(3), np.empty(0)).tolist() == []
