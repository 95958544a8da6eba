from dataclasses import replace

import numpy as np
import pytest

from curtains_hep import Candidate, Classifier, PluginError, check_classifier, check_generator
from curtains_hep.models import registry
from curtains_hep.models.contract.cases import WINDOW, generator_case, request_for
from curtains_hep.models.contract.checks import check_template
from curtains_hep.models.generators.f4f import FlowsForFlows
from curtains_hep.models.generators.sidebands import Sidebands

CHECKS = {"generator": check_generator, "classifier": check_classifier}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in CHECKS for name in registry.names(kind)])
def test_everything_registered_keeps_the_contract(kind, name, device):
    model = registry.load(kind, name)
    CHECKS[kind](
        model, {"max_steps": 200} if "max_steps" in model.Options.model_fields else None, device=device
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.features, "a ndarray, where a Template is needed"),
        (lambda t: t[:0], "no events in 3400-3600"),
        (lambda t: t.with_features(["x1", "x0", "x2"]), "the features"),
        (lambda t: replace(t, features=t.features * [1, np.nan, 1]), "features with 10 NaN"),
        (lambda t: replace(t, weights=-t.weights), "weights whose sum is not above zero"),
        (lambda t: replace(t, mass=t.mass + 200), "10 events with a mass outside 3400-3600"),
        (lambda t: replace(t, source_ids=t.source_ids + 10**6), "source ids"),
    ],
)
def test_a_bad_template_is_stopped_with_the_generators_name(spoil, message):
    request = request_for(generator_case(Sidebands(), events=100)[0], WINDOW.sr, 10)
    with pytest.raises(PluginError, match=f"'mine' returned {message}"):
        check_template(spoil(Sidebands().sample(request)), request, "mine")


class Shifted(Sidebands):
    def sample(self, request):
        return request.moved(request.sources.features * 1.05)


class Anonymous(Sidebands):
    def sample(self, request):
        return request.drawn(request.sources.features)


class Overwriting(Sidebands):
    def fit(self, data):
        data.events.features[:] += 1


class Forgetful(Sidebands):
    factor = 1

    def fit(self, data):
        self.factor = 1.0001

    def sample(self, request):
        return request.moved(request.sources.features * self.factor)


class Pickling(Sidebands):
    def state(self):
        return {"model": object()}


class Unseeded(Forgetful):
    def fit(self, data):
        self.factor = np.random.default_rng().uniform(0.999, 1.001, 3)

    def state(self):
        return {"factor": self.factor}

    def load_state(self, state):
        self.factor = state["factor"]


class Greedy(Sidebands):
    needs = frozenset({"backgrund"})


class Grouped(Sidebands):
    def sample(self, request):
        sources = request.sources
        return request.weighted(sources.features, request.masses, sources.weights, sources.ids)


class Unweighted(Sidebands):
    extra_samples = ("simulation",)

    def sample(self, request):
        events = request.extra_samples["simulation"]
        events = events[request.band.contains(events.mass)]
        return request.weighted(events.features, events.mass, events.weights)


class Stretched(FlowsForFlows):
    def latent(self, events):
        return 2 * super().latent(events)


class WithoutJacobian(FlowsForFlows):
    def log_density(self, events):
        return -(self.latent(events) ** 2 + np.log(2 * np.pi)).sum(axis=1) / 2


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        (Shifted, "does not close"),
        (Greedy, "needs 'backgrund', which is unknown. Did you mean 'background'"),
        (Grouped, "no source ids"),
        (Unweighted, "does not close"),
        (Stretched, "latent space that is not standard normal"),
        (WithoutJacobian, "log density that is off"),
        (Anonymous, "no source ids"),
        (Overwriting, "changed the events"),
        (Forgetful, "after saving and loading"),
        (Pickling, "not a mapping of names to arrays"),
        (Unseeded, "two fits with the same seed"),
    ],
)
def test_each_breach_of_a_generator_is_named(generator, message):
    with pytest.raises(PluginError, match=f"'{generator.__name__}' .*{message}"):
        check_generator(generator)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda x: x[:, :1], "shape"),
        (lambda x: np.where(x[:, 0] > 100, np.nan, 0), "NaN"),
        (lambda x: -x[:, 0], "does not rank"),
        (lambda x: x[:, 0] - x[:, 0].mean(), "depend on which other events"),
    ],
)
def test_each_breach_of_a_classifier_is_named(score, message):
    methods = dict.fromkeys(["fit", "load_state"], lambda *_: None) | {
        "state": dict,
        "score": staticmethod(score),
    }
    with pytest.raises(PluginError, match=f"'Mine' .*{message}"):
        check_classifier(type("Mine", (Classifier,), methods))


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([Candidate(lambda x: x[:, 0], 0.1)] * 2, "add up to 1.81"),
        ([Candidate(lambda x: x, 3)], "candidates' ratios of shape"),
        ([(lambda x: x[:, 0], 3)], "of another type"),
    ],
)
def test_each_breach_of_its_candidates_is_named(candidates, message):
    methods = dict.fromkeys(["fit", "load_state"], lambda *_: None) | {
        "state": dict,
        "score": lambda self, x: x[:, 0],
        "candidates": lambda *_: candidates,
    }
    with pytest.raises(PluginError, match=f"'Mine' .*{message}"):
        check_classifier(type("Mine", (Classifier,), methods))
