"""A clump of events, and as many of negative weight in the same place, must look like no clump at all."""

from dataclasses import replace

import numpy as np
import pytest

from curtains_hep import Events, Sample, fit_generator, load_config
from curtains_hep.models import registry


def with_cancelled_clump(rng, size):
    features = np.r_[rng.normal(size=(size, 2)), rng.normal(1.5, 0.3, (size // 5, 2))]
    return features.astype(np.float32), np.r_[np.ones(size), np.tile([1.0, -1.0], size // 10)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("curtains-f4f", {}),
        ("curtains-f4f", {"flow": "spline", "base_layers": 1, "couplings": 1, "max_steps": 5}),
        ("curtains", {"couplings": 2, "max_steps": 50}),
        ("cathode-local", {"layers": 2, "max_steps": 200}),
        ("cathode-full", {"layers": 2, "max_steps": 200}),
        ("sidebands", {}),
        ("idealised-over", {}),
        ("curtains_radot:RadOT", {"batch_size": 200}),
    ],
)
def test_generators_in_a_negative_variable_of_small_units(name, options):
    rng = np.random.default_rng(0)
    features, weights = with_cancelled_clump(rng, 20_000)
    events = Events.from_columns(
        rng.uniform(-8e-5, -1e-5, len(weights)), dict(zip("ab", features.T, strict=True)), weights=weights
    )
    template = fit_generator(name, events, (-5e-5, -4e-5), background=events, **options).sample()
    in_clump = np.average((template.features > 1).all(axis=1), weights=template.weights)
    # A standard normal has 2.5% there. Without the negative weights it would be 11%.
    assert in_clump == pytest.approx(0.025, abs=0.02)


@pytest.mark.parametrize("name", ["bdt", "mlp", "sklearn.ensemble.HistGradientBoostingClassifier"])
def test_classifiers(name):
    rng = np.random.default_rng(0)
    features, weights = with_cancelled_clump(rng, 6000)
    features[:300] = rng.normal(-1.5, 0.3, (300, 2))
    data = Sample(features, weights, np.arange(len(weights)))
    template = replace(data, features=with_cancelled_clump(rng, 6000)[0] * np.float32([1, -1]))
    options = {"mlp": {"epochs": 8}, "bdt": {}}.get(name, {"max_iter": 20})
    model = registry.create("classifier", name, load_config(options={name: options}))
    model.fit(data, template)
    signal, *clumps = (
        model.score(rng.normal(centre, 0.2, (200, 2)).astype(np.float32)).mean()
        for centre in (-1.5, 1.5, [1.5, -1.5])
    )
    assert np.abs(clumps).max() < 0.5 * signal
