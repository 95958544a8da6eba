import numpy as np
import pytest

from curtains_hep.lookup import interpolate, interpolate_each, places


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


@pytest.mark.parametrize(
    "edges",
    [[-np.inf, 0, 1, np.inf], [np.inf], [3.0] * 5, [0, 5e-324], [-1e308, 1e308], np.geomspace(1e-30, 1, 200)],
    ids=["infinite", "no finite", "equal", "tiny", "huge", "crowded"],
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_edges_that_suit_no_grid(edges, side):
    edges = np.array(edges)
    values = np.r_[edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), -1, 0.5, 4]
    np.testing.assert_array_equal(places(edges, values, side), np.searchsorted(edges, values, side))


@pytest.mark.parametrize("count", [2, 7, 8, 27])
def test_each_value_follows_its_own_curve(count):
    rng = np.random.default_rng(count)
    points, levels = np.sort(rng.normal(size=(2, 5, count)))
    values, curves = np.r_[rng.normal(0, 2, 20_000), 1e30, -1e30], rng.integers(5, size=20_002)
    expected = np.choose(curves, [np.interp(values, *curve) for curve in zip(points, levels, strict=True)])
    np.testing.assert_allclose(interpolate_each(values, curves, points, levels), expected, atol=1e-12)


def test_no_edges_and_no_values():
    assert places(np.empty(0), np.ones(3)).tolist() == [0, 0, 0]
    assert places(np.ones(3), np.empty(0)).tolist() == []
