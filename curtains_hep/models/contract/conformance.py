"""The checks that tell a plugin's author whether it keeps its contract."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.metrics import roc_auc_score

from curtains_hep.config import Options, validate
from curtains_hep.errors import PluginError
from curtains_hep.events import Array, Events
from curtains_hep.models import registry
from curtains_hep.models.contract import cases
from curtains_hep.models.contract.base import Context, Plugin
from curtains_hep.models.contract.checks import check_template, checked_offer, checked_state
from curtains_hep.models.contract.classifier import Candidate, Classifier, Sample
from curtains_hep.models.contract.generator import Generator
from curtains_hep.stats.closure import closure_auc

__all__ = ["check_classifier", "check_generator"]

Model = TypeVar("Model", bound=Plugin)

# The cases are easy, and these bounds loose: they catch a broken model, and pass one that is trained briefly.
_WORST_CLOSURE = 0.55
_LEAST_SEPARATION = 0.8
_LATENT_ERROR = 0.25
_DENSITY_ERROR = 0.5


def check_generator(
    generator: type[Generator], options: Options | Mapping[str, Any] | None = None, *, device: str = "cpu"
) -> None:
    """Check a generator on three features that do not change with the mass.

    It checks the templates of the SR and of the outer bands, their source ids, closure, the latent space and
    the density if there are any, that inputs are left as they were, saving and loading, and seeding. Each
    extra sample is stood in for by a slightly wrong simulation of the background.

    Args:
        generator: the class.
        options: those to check it with, such as a short training. By default, the ``fast`` preset.
        device: ``"cpu"`` or ``"cuda"``.

    Raises:
        PluginError: it names the first breach of the contract.

    Examples:
        >>> from curtains_hep.models.generators.sidebands import Sidebands
        >>> check_generator(Sidebands)
    """
    check = _Check("generator", generator, options, device)
    model = check.new()
    data, sr = cases.generator_case(model)
    request = cases.request_for(data, data.window.sr, len(sr))
    handed = (data.events, request.sources, *data.extra_samples.values())
    inputs = [array for events in handed for array in (events.features, events.mass, events.weights)]
    before = [array.copy() for array in inputs]
    model.fit(data)
    template = model.sample(request)
    check_template(template, request, generator.__name__)
    check.require(all(map(np.array_equal, inputs, before)), "changed the events that it was handed")

    if model.region != "none":
        for band in (data.window.ob1, data.window.ob2):
            outward = cases.request_for(data, band, 100)
            check_template(model.sample(outward), outward, generator.__name__)
        # Folds keep copies of one source together, which they can do only if the template names it.
        if template.source_ids is None or template.source_ids[0] < 0:
            others = replace(request, sources=request.sources[::-1])
            same = check.same(model.sample(others).features, template.features)
            check.require(same, "uses the sources but gives no source ids: return request.moved(...)")
    auc = closure_auc(sr, template, seed=0)
    check.require(auc < _WORST_CLOSURE, f"does not close on an easy case: the AUC is {auc:.3f}")
    _check_offers(check, model, sr)

    def use(one: Generator) -> Array:
        made = one.sample(request)
        offered = [checked_offer(one, offer, sr[:100]) for offer in sorted(one.offers())]
        return np.concatenate([made.features, made.weights, *offered], axis=None)

    check.repeatable(model, lambda many: generator.fit_many(many, [data]), use)


def check_classifier(
    classifier: type[Classifier], options: Options | Mapping[str, Any] | None = None, *, device: str = "cpu"
) -> None:
    """Check a classifier on data of which a tenth is a compact signal.

    It checks the scores' shape and values, that they single out the signal in new events and do not depend
    on which others are scored with them, any candidates, saving and loading, and seeding. Each extra sample
    is stood in for by more of that signal.

    Args:
        classifier: the class.
        options: those to check it with, such as a short training. By default, the ``fast`` preset.
        device: ``"cpu"`` or ``"cuda"``.

    Raises:
        PluginError: it names the first breach of the contract.

    Examples:
        >>> from curtains_hep.models.classifiers.bdt import BoostedTrees
        >>> check_classifier(BoostedTrees, {"pairs": 1})
    """
    check = _Check("classifier", classifier, options, device)
    data, template, _ = cases.classifier_case(classifier.needs, 0, extra_samples=classifier.extra_samples)
    unseen, _, truth = cases.classifier_case(classifier.needs, 1)
    model = check.new()
    model.fit(data, template)
    auc = roc_auc_score(truth, _checked_scores(check, model.score, unseen.features, "scores"))
    check.require(auc > _LEAST_SEPARATION, f"does not rank a plain signal high: the AUC is {auc:.3f}")
    _check_candidates(check, data, template, unseen.features)
    check.repeatable(
        model,
        lambda many: classifier.fit_many(many, [data], [template]),
        lambda one: one.score(unseen.features),
    )


class _Check(Generic[Model]):
    """What the checks of both kinds share."""

    def __init__(
        self,
        kind: registry.Kind,
        model: type[Model],
        options: Options | Mapping[str, Any] | None,
        device: str,
    ) -> None:
        self.model, self.device = registry.check_class(kind, model.__name__, model), device
        self.title = f"{kind} {model.__name__!r}"
        self.options = options if isinstance(options, Options) else validate(model.Options, options or {})

    def new(self) -> Model:
        return self.model(self.options, seed=7, context=Context(self.device))

    def require(self, condition: Any, problem: str) -> None:
        if not condition:
            raise PluginError(f"The {self.title} {problem}.")

    def same(self, first: Array, second: Array) -> bool:
        if self.device == "cpu" or np.shape(first) != np.shape(second):
            return np.array_equal(first, second)
        return np.allclose(first, second, rtol=1e-3, atol=1e-3)

    def repeatable(
        self, fitted: Model, fit: Callable[[list[Model]], None], use: Callable[[Model], Array]
    ) -> None:
        expected = use(fitted)
        self.require(self.same(use(fitted), expected), "answers the same question differently each time")

        restored = self.new()
        restored.load_state({name: part.copy() for name, part in checked_state(fitted, self.title).items()})
        self.require(self.same(use(restored), expected), "behaves differently after saving and loading")

        twin = self.new()
        fit([twin])
        # A GPU adds in no fixed order, and training amplifies the rounding.
        if self.device == "cpu":
            self.require(self.same(use(twin), expected), "differs between two fits with the same seed")


def _check_offers(check: _Check[Generator], model: Generator, events: Events) -> None:
    check.require(
        "latent" in model.offers() or not model.classify_latent, "defines no latent() to classify in"
    )
    for offer in sorted(model.offers()):
        values = checked_offer(model, offer, events)
        checked_offer(model, offer, replace(events[:50], features=100 * events.features[:50]))
        alone = np.allclose(checked_offer(model, offer, events[7:14]), values[7:14], atol=1e-3)
        check.require(alone, f"gives a {offer} that depends on which other events it is asked about")
        if offer == "latent":
            error = np.abs([values.mean(axis=0), *(np.cov(values.T) - np.eye(values.shape[1]))]).max()
            check.require(error < _LATENT_ERROR, "has a latent space that is not standard normal")
        else:
            error = np.median(np.abs(values - cases.steady_log_density(events.features)))
            check.require(error < _DENSITY_ERROR, f"has a log density that is off by {error:.1f}")


def _checked_scores(
    check: _Check[Classifier], score: Callable[[Array], Array], features: Array, what: str
) -> Array:
    scores, shape = score(features), (len(features),)
    check.require(np.shape(scores) == shape, f"gave {what} of shape {np.shape(scores)}, not {shape}")
    check.require(np.isfinite(scores).all(), f"gave NaN or infinite {what}")
    check.require(np.isfinite(score(100 * features[:50])).all(), f"gave outliers no finite {what}")
    alone = np.allclose(score(features[:7]), scores[:7], atol=1e-3 * np.ptp(scores))
    check.require(alone, f"gives {what} that depend on which other events are scored")
    return scores


def _check_candidates(check: _Check[Classifier], data: Sample, template: Sample, features: Array) -> None:
    """That their family was fixed beforehand cannot be checked; that they pay for each other can."""
    candidates = list(check.new().candidates(data, template))
    check.require(all(isinstance(one, Candidate) for one in candidates), "gave candidates of another type")
    share = sum(np.exp(-one.log_trials) for one in candidates)
    check.require(share <= 1 + 1e-9, f"gave candidates whose exp(-log_trials) add up to {share:.3g}, over 1")
    ratios = [_checked_scores(check, one.log_ratio, features, "candidates' ratios") for one in candidates]
    if candidates and check.device == "cpu":
        again = [one.log_ratio(features) for one in check.new().candidates(data, template)]
        check.require(np.array_equal(ratios, again), "gives other candidates with the same seed")
