import numpy as np
import pytest

from curtains_hep.events import Events
from curtains_hep.pages.plots import performance
from curtains_hep.pages.plots.binning import feature_edges
from curtains_hep.pages.plots.corner import corner
from curtains_hep.results.display import RocCurve


def test_the_sic_curve_is_the_median_of_its_repeats():
    background = np.geomspace(1, 1e-4, 400)
    repeats = [RocCurve(background**power, background) for power in (0.1, 0.25, 0.4)]
    rejection, sic = performance.sic({"a": repeats}).axes[0].lines[0].get_data()
    np.testing.assert_allclose(sic, rejection**0.25, rtol=1e-3)


def test_the_contours_of_a_normal_sample_have_its_radii():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    events = Events.from_columns(x, {"x": x, "y": y})
    paths = corner(events, events, "", 2).axes[0].collections[-1].get_paths()
    unit = 0.94 / np.ptp(feature_edges([x], 24))
    radii = [np.ptp(path.vertices[:, 0]) / 2 / unit for path in paths[1:3]]
    assert radii == pytest.approx(np.sqrt(-2 * np.log([0.1, 0.5])), rel=0.05)


@pytest.mark.parametrize("values", [[0, 1], [3, 3], [0.25, 0.25], [0, 77], [1e-12, 3e-12], [-2e9, 5e9]])
def test_any_feature_gets_rising_bins_around_its_values(values):
    edges = feature_edges([np.repeat(np.float32(values), 100)], 30)
    assert np.all(np.diff(edges) > 0)
    assert 2 <= len(edges) <= 32
    assert edges[0] < min(values) <= max(values) < edges[-1]
