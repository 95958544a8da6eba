from dataclasses import replace

import numpy as np
import pytest

import curtains_hep
from curtains_hep import Context, PluginError, fit_generator, simulate
from curtains_hep.analysis import templates
from curtains_hep.analysis.views import classifier_view
from curtains_hep.models.classifiers.bdt import BoostedTrees
from curtains_hep.models.generators.sidebands import Sidebands
from curtains_hep.runs.previews import pack_preview, unpack_preview
from tests.analysis.windows import subset_for
from tests.models.contract.test_conformance import Forgetful

EVENTS = simulate(20_000, 300, seed=0)


def path(model):
    return f"{model.__module__}:{model.__name__}"


def test_a_record_is_small_and_gives_the_fitted_generators_template_and_curve():
    subset = subset_for(EVENTS, generator="cathode-local", options={"cathode-local": {"max_steps": 10}})
    (trained,) = templates.TrainedGenerator.fit([subset], Context())
    record = trained.record()
    assert sum(values.nbytes for values in record.arrays.values()) < 50_000
    assert record.arrays["losses.density"].shape == (10, 2)
    template, _ = templates.window_template(subset, record, Context())
    np.testing.assert_array_equal(template.features, trained.sample().features)


class Forgets(Forgetful):
    def fit(self, data):
        self.factor = 1.01


def test_a_generator_whose_state_is_incomplete_is_stopped():
    with pytest.raises(PluginError, match="another template after saving and loading"):
        templates.build_templates([subset_for(EVENTS, generator=path(Forgets))], Context())


class Thrice(Sidebands):
    extra_samples = ("simulation",)

    def sample(self, request):
        events = request.extra_samples["simulation"]
        events = events[np.flatnonzero(request.band.contains(events.mass)).repeat(3)]
        return request.weighted(events.features, events.mass, events.weights, groups=events.ids)


def test_a_templates_own_groups_each_stay_in_one_fold():
    trained = fit_generator(Thrice, EVENTS, "3400:3600", samples={"simulation": simulate(20_000, seed=1)})
    folds = trained.folds(trained.sample()).reshape(-1, 3)
    assert (folds == folds[:, :1]).all()
    assert np.ptp(np.bincount(folds[:, 0], minlength=5)) <= 1


def test_a_huge_window_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr(templates, "_MOST_EVENTS", 2000)
    monkeypatch.setattr(templates, "MOST_TRAINED", 2000)
    trained = fit_generator("curtains-f4f", EVENTS, "3400:3600")
    sources, outside = trained._sources, trained.subset.outside
    assert len(sources) == pytest.approx(2000, rel=0.1)
    assert sources.mass.mean() == pytest.approx(
        outside.mass[trained.subset.span.contains(outside.mass)].mean(), abs=30
    )
    assert len(trained.sample()) == 2000


def test_a_tied_feature_comes_back_in_its_own_values():
    features = EVENTS.features.copy()
    features[::3, 0] = -999
    template = fit_generator("curtains-f4f", replace(EVENTS, features=features), "3400:3600").sample()
    assert np.mean(template.features[:, 0] == -999) == pytest.approx(1 / 3, abs=0.04)


class Library(BoostedTrees):
    """Trains on a library of signals in place of the data, in the latent space and with the density."""

    needs = frozenset({"latent", "density"})
    extra_samples = ("library",)

    def fit(self, data, template):
        library = data.extra_samples["library"]
        assert library.features.shape[1] == 6
        np.testing.assert_allclose(template.features.std(axis=0), 1, atol=0.15)
        super().fit(library, template)


def test_a_view_holds_the_latent_space_and_the_density():
    subset = subset_for(EVENTS[EVENTS.labels == 0], classifier=path(Library))
    view = classifier_view(subset.models, templates.build_templates([subset], Context())[0], Context())
    seen = view(subset.data)
    assert seen.names[0] == "latent mj1" and seen.names[-1] == "log density"
    np.testing.assert_allclose(np.corrcoef(seen.features[:, :-1].T), np.eye(5), atol=0.1)


def test_a_classifier_with_a_signal_library_runs_in_a_scan():
    samples = {"library": simulate(0, 2000, seed=5)}
    settings = {
        "windows": "3400:3600:200",
        "folds": 2,
        "inject": 5,
        "workers": 0,
        "signal": simulate(0, 500, seed=6),
    }
    (window,) = curtains_hep.scan(EVENTS, classifier=path(Library), samples=samples, **settings).windows
    assert window.max_sic > 4


@pytest.mark.parametrize("size", [0, 1, 300])
def test_a_preview_keeps_three_digits_in_any_unit(size):
    events = EVENTS[:size]
    events = replace(
        events, features=events.features * np.float32([1e9, 1e-9, 1, 1, 0]), weights=events.mass - 3000
    )
    seen = unpack_preview(pack_preview(events, 1000))
    for ours, theirs in ((seen.features, events.features), (seen.weights, events.weights)):
        error = np.abs(np.sort(ours, axis=0) - np.sort(theirs, axis=0))
        assert (error <= 1e-3 * np.abs(theirs).max(axis=0, initial=0)).all()
