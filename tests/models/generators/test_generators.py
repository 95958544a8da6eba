from dataclasses import replace

import numpy as np
import pytest

from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.models import registry
from curtains_hep.models.contract import Checkpoint, Context, Request, TrainingData
from curtains_hep.models.contract.cases import WINDOW, generator_case, request_for, turning
from curtains_hep.stats.closure import closure_auc

TRAINED = ["curtains", "curtains-f4f", "cathode-local", "cathode-full"]
TINY_SPLINES = {"flow": "spline", "base_layers": 1, "couplings": 2, "blocks": 0, "learning_rate": 0.01}


def make(name, preset="fast", context=None, seed=0, **options):
    model = registry.load("generator", name)
    return model(model.Options(**model.presets.get(preset, {}) | options), seed=seed, context=context)


def template_and_data(generator, draw, events=60_000):
    data, sr = generator_case(generator, draw, events)
    generator.fit(data)
    return generator.sample(request_for(data, WINDOW.sr, 2 * len(sr))), sr


def sliding(position, rng):
    return rng.standard_normal((len(position), 2)) + np.outer(position, [2, -1])


def test_untransported_side_bands_miss_a_changing_correlation():
    template, sr = template_and_data(make("sidebands"), turning)
    assert closure_auc(sr, template, 0) > 0.56


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("curtains", {"max_steps": 800, "couplings": 2, "learning_rate": 0.01}),
        ("curtains-f4f", {}),
        ("cathode-local", {"layers": 4, "max_steps": 600}),
    ],
)
def test_the_flow_learns_a_changing_correlation(name, options, device):
    template, sr = template_and_data(make(name, context=Context(device), **options), turning)
    assert closure_auc(sr, template, 0) < 0.52


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (
            "curtains",
            {"couplings": 2, "blocks": 0, "batch_size": 128, "learning_rate": 0.02, "max_steps": 500},
        ),
        ("curtains-f4f", TINY_SPLINES | {"base_layers": 3, "couplings": 4, "max_steps": 300}),
        ("cathode-local", {"layers": 2, "learning_rate": 0.005, "anneal": True, "max_steps": 500}),
    ],
)
def test_a_small_paper_network_follows_a_drift_without_the_morph(name, options, device):
    template, _ = template_and_data(make(name, "paper", Context(device), compile=False, **options), sliding)
    # Side-band events lie one unit of the first feature to either side, which would widen it to 1.2.
    residuals = template.features - np.outer((template.mass - WINDOW.sr.centre) / 500, [2, -1])
    np.testing.assert_allclose(residuals.mean(0), 0, atol=0.1)
    np.testing.assert_allclose(residuals.std(0), 1, atol=0.1)


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("name", TRAINED)
def test_odd_features_give_a_finite_template_even_far_outside_the_training_range(name, preset):
    def odd(position, rng):
        counts = rng.poisson(5 + 2 * position)
        return np.column_stack([counts, np.full(len(position), 7), rng.standard_cauchy(len(position))])

    generator = make(name, preset, max_steps=4)
    data, _ = generator_case(generator, odd, 3000)
    generator.fit(data)
    sources = request_for(data, WINDOW.sr, 200).sources
    far = replace(sources, features=sources.features * np.geomspace(1, 1e6, 200)[:, None])
    template = generator.sample(Request(far, np.linspace(1000, 9000, 200), 0))
    assert np.isfinite(template.features).all()
    assert set(template.feature("x0")) <= set(data.events.feature("x0"))
    assert set(template.feature("x1")) == {7}


@pytest.mark.parametrize("features", [1, 64])
@pytest.mark.parametrize("name", TRAINED)
def test_one_to_many_features_on_few_events(name, features):
    generator = make(name, max_steps=4)
    template, sr = template_and_data(generator, lambda at, rng: rng.normal(size=(len(at), features)), 3000)
    assert template.features.shape == (2 * len(sr), features)
    assert template.features.std() == pytest.approx(1, abs=0.1)


def test_a_count_that_drifts_with_the_mass_is_followed_in_whole_numbers():
    template, sr = template_and_data(make("curtains-f4f"), lambda at, rng: rng.poisson(8 + 6 * at)[:, None])
    assert np.array_equal(template.features, template.features.round())
    assert template.features.std() == pytest.approx(sr.features.std(), rel=0.04)


@pytest.mark.parametrize(("name", "options"), [("curtains-f4f", {}), ("cathode-local", {"layers": 2})])
def test_weights_decide_what_is_learnt(name, options):
    """The correlation changes with the mass only once the events are weighted."""
    generator = make(name, **options)
    data, _ = generator_case(generator, lambda at, rng: rng.normal(size=(len(at), 2)), 60_000)
    a, b = data.events.features.T
    weights = 1 + np.sign(a * b) * (data.events.mass - 3000) / 1000
    data = replace(data, events=replace(data.events, weights=weights))
    generator.fit(data)
    template = generator.sample(request_for(data, WINDOW.sb2, 20_000))
    product = np.average(template.features.prod(axis=1), weights=template.weights)
    assert product == pytest.approx(0.7 * 2 / np.pi, abs=0.06)


@pytest.mark.parametrize("name", TRAINED)
def test_empty_side_bands_are_named(name):
    with pytest.raises(InputError, match="Only 0 events lie beside the window"):
        make(name).fit(TrainingData(WINDOW, Events.from_columns([], {"x": []})))


def test_a_curtains_epoch_joins_the_side_bands_and_then_the_halves_of_each():
    generator = make("curtains", batch_size=50)
    mass = np.repeat([3250, 3350, 3650, 3750], [400, 300, 100, 50])
    epoch = generator._epoch(TrainingData(WINDOW, Events.from_columns(mass, {"x": mass})))
    rng = np.random.default_rng(0)
    across, within = np.split(mass[epoch(rng)], [3])
    assert (across[:, 0] < 3400).all() and (across[:, 1] > 3600).all()
    assert sorted(map(tuple, within.mean(axis=2))) == [(3250, 3350)] * 6 + [(3650, 3750)]
    # The larger side-band is not cut down to the size of the smaller.
    assert len(np.unique([epoch(rng)[:3] for _ in range(60)])) == len(mass)


@pytest.mark.parametrize("name", ["idealised-eq", "idealised-over"])
@pytest.mark.parametrize("size", [100, 100_000])
def test_an_idealised_template_is_the_true_background_without_repeats(name, size):
    generator = make(name)
    data, _ = generator_case(generator, events=3000)
    generator.fit(data)
    template = generator.sample(request_for(data, WINDOW.sr, size))
    assert len(set(template.source_ids)) == len(template) == min(size, len(data.background))
    assert np.array_equal(template.features, data.background.features[template.source_ids])
    assert np.array_equal(template.mass, data.background.mass[template.source_ids])


class Evicted(Exception):
    pass


class Unlucky(Checkpoint):
    """Keeps every checkpoint, and ends the attempt straight after each."""

    def __init__(self):
        self.kept = {}

    def load(self, name):
        return self.kept.get(name)

    def due(self):
        return True

    def save(self, name, state):
        self.kept[name] = state
        raise Evicted


@pytest.mark.parametrize(
    ("name", "options", "evictions"), [("curtains", {"couplings": 2}, 2), ("curtains-f4f", TINY_SPLINES, 4)]
)
def test_an_interrupted_training_ends_bit_for_bit_the_same(name, options, evictions):
    options = options | {"max_steps": 140, "batch_size": 32}
    whole, checkpoint = make(name, **options), Unlucky()
    data, _ = generator_case(whole, turning, 3000)
    whole.fit(data)
    for _ in range(evictions):
        with pytest.raises(Evicted):
            make(name, context=Context("cpu", checkpoint), **options).fit(data)
    resumed = make(name, context=Context("cpu", checkpoint), **options)
    resumed.fit(data)
    assert np.array_equal(resumed.state()["parameters"], whole.state()["parameters"])


@pytest.mark.parametrize(
    ("name", "options"), [("curtains", {}), ("curtains-f4f", TINY_SPLINES), ("cathode-local", {})]
)
def test_stacked_windows_of_unlike_size_learn_what_each_would_alone(name, options, device):
    def generators():
        return [make(name, context=Context(device), seed=seed, epochs=2, **options) for seed in (1, 2)]

    stacked, alone = generators(), generators()
    data = [generator_case(stacked[0], *case)[0] for case in ((turning, 2000), (sliding, 4000))]
    type(stacked[0]).fit_many(stacked, data)
    for together, single, window_data in zip(stacked, alone, data, strict=True):
        single.fit(window_data)
        request = request_for(window_data, WINDOW.sr, 100)
        np.testing.assert_allclose(
            together.sample(request).features, single.sample(request).features, atol=0.01
        )
