import numpy as np
import pytest
from matplotlib.offsetbox import TextArea
from scipy.stats import norm, poisson

from curtains_hep import ConfigError, Events, load, load_config
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.plots import performance
from curtains_hep.pages.plots.binning import feature_edges, histogram
from curtains_hep.pages.plots.corner import corner
from curtains_hep.results.display import RocCurve
from curtains_hep.stats.significance import global_significance
from tests.pages import synthetic
from tests.pages.synthetic import resonance, unsearched, window

CONFIG = load_config(windows="3000:4000:200")
LABELS = Labels.of(CONFIG.model_dump())
REGIONS = synthetic.regions(3000, 5)


def test_the_sic_curve_is_the_median_of_its_repeats():
    background = np.geomspace(1, 1e-4, 400)
    repeats = [RocCurve(background**power, background) for power in (0.1, 0.25, 0.4)]
    rejection, sic = performance.sic({"a": repeats}).axes[0].lines[0].get_data()
    np.testing.assert_allclose(sic, rejection**0.25, rtol=1e-3)


def test_the_contours_of_a_normal_sample_have_its_radii():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    events = Events.from_columns(x, {"x": x, "y": y})
    paths = corner(events, events, "", 2, LABELS).axes[0].collections[-1].get_paths()
    unit = 0.94 / np.ptp(feature_edges([x], 24))
    radii = [np.ptp(path.vertices[:, 0]) / 2 / unit for path in paths[1:3]]
    assert radii == pytest.approx(np.sqrt(-2 * np.log([0.1, 0.5])), rel=0.05)


@pytest.mark.parametrize("values", [[0, 1], [3, 3], [0.25, 0.25], [0, 77], [1e-12, 3e-12], [-2e9, 5e9]])
def test_any_feature_gets_rising_bins_around_its_values(values):
    edges = feature_edges([np.repeat(np.float32(values), 100)], 30)
    assert np.all(np.diff(edges) > 0)
    assert 2 <= len(edges) <= 32
    assert edges[0] < min(values) <= max(values) < edges[-1]


@pytest.mark.parametrize("weighted", [False, True])
def test_a_histogram_in_chunks_is_that_of_the_whole(weighted):
    rng = np.random.default_rng(0)
    values, edges = rng.normal(size=1_200_000), np.linspace(-1, 1, 5)
    weights = rng.normal(1, 1, len(values)) if weighted else np.ones(len(values))
    inside = (values >= 0) & (values < 0.5)
    counts, errors = histogram(values, weights, edges)
    assert (counts[2], errors[2]) == pytest.approx((weights[inside].sum(), np.linalg.norm(weights[inside])))


def test_the_plot_of_an_excess_shows_its_counts_its_fit_and_its_residuals(folder_of):
    found = window(CONFIG, REGIONS[2], z=7)
    excess = resonance(found)
    top, bottom = load(folder_of(CONFIG, [found], excesses=[excess]).path).plots["excess-1"].axes
    observed, background, peak = (
        np.array(getattr(excess.spectrum, name)) for name in ("observed", "background", "peak")
    )
    curves = {line.get_label(): line.get_ydata() for line in top.lines}
    np.testing.assert_allclose(top.containers[0].lines[0].get_ydata().astype(float), observed)
    np.testing.assert_allclose(curves["Background + peak"], background + peak)
    ratio = poisson.logpmf(observed, observed) - poisson.logpmf(observed, background)
    np.testing.assert_allclose(
        bottom.patches[0].get_data().values, np.sign(observed - background) * np.sqrt(2 * ratio)
    )
    assert (top.get_ylabel(), bottom.get_xlabel()) == ("Events / 50 GeV", "$m_{JJ}$ [GeV]")


def test_a_window_that_touches_a_global_level_has_that_global_significance(folder_of):
    windows = [window(CONFIG, sr, z=index) for index, sr in enumerate(REGIONS)]
    (axes,) = load(folder_of(CONFIG, windows).path).plots["significance"].axes
    np.testing.assert_allclose(axes.lines[0].get_ydata(), norm.sf(range(5)))
    level = next(text.get_position()[1] for text in axes.texts if text.get_text() == "5σ global")
    touching = [window(CONFIG, REGIONS[0], z=norm.isf(level)), *windows[1:]]
    assert global_significance(touching).z == pytest.approx(5, abs=0.01)


def test_decades_of_mass_get_a_logarithmic_axis_and_a_huge_z_stays_in_view(folder_of):
    windows = [
        window(CONFIG, sr, z=150 if index == 9 else 0) for index, sr in enumerate(synthetic.decades(2, 120))
    ]
    plots = load(folder_of(CONFIG, windows).path).plots
    (inclusive,), (significance,) = plots["inclusive"].axes, plots["significance"].axes
    assert inclusive.get_xscale() == significance.get_xscale() == "log"
    assert significance.lines[0].get_ydata().min() > significance.get_ylim()[0]
    assert "150σ" in [text.get_text() for text in significance.texts]


def test_no_plot_holds_a_blinded_count(folder_of):
    config = load_config(CONFIG, blind="3430:3570")
    windows = [unsearched(sr, "blinded") if sr.low == 3400 else window(config, sr) for sr in REGIONS]
    plots = load(folder_of(config, windows).path).plots
    for name in ("inclusive", "selected"):
        masses, counts = plots[name].axes[0].containers[0].lines[0].get_xydata().T
        hidden = (masses > 3430) & (masses < 3570)
        assert hidden.any()
        assert np.isnan(counts[hidden]).all()
        assert np.isfinite(counts[masses < 3350]).all()
    assert "3200-3400/mass-fit" not in plots
    assert "3000-3200/mass-fit" in plots


@pytest.mark.parametrize("experiment, font", [("cms", "TeX Gyre Heros"), ("LHCb", "Tex Gyre Termes")])
def test_figures_carry_the_experiments_style_and_the_users_labels(folder_of, experiment, font):
    style = {"experiment": experiment, "label": "Preliminary", "luminosity": 138, "sqrt_s": 13.6}
    style |= {"labels": {"mjj": r"$m_{\mu\mu}$"}, "units": {"mjj": "MeV"}}
    figure = load(folder_of(CONFIG, [window(CONFIG, REGIONS[0])]).path, style=style).plots["inclusive"]
    name, *words = [area.get_text() for area in figure.findobj(TextArea)][:3]
    assert name.lower() == experiment.lower()
    assert words == ["Preliminary", "138 fb$^{-1}$, √s = 13.6 TeV"]
    assert figure.axes[0].get_xlabel() == r"$m_{\mu\mu}$ [MeV]"
    assert figure.axes[0].xaxis.label.get_fontfamily()[0] == font
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "style, message",
    [
        ({"labels": {"mjj": "$m_{x$"}}, "mathematics"),
        ({"sqrt_s": 13600}, "write 13.6"),
        ({"experiment": "CSM"}, "CMS"),
    ],
)
def test_a_style_that_cannot_be_drawn_is_refused_before_the_run(style, message):
    with pytest.raises(ConfigError, match=message):
        load_config(style=style)
