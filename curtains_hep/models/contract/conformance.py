"""Checks that a plugin keeps its contract: at run time, and in its author's tests."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any, Generic, TypeVar

import numpy as np

from curtains_hep.config import Options, validate
from curtains_hep.errors import PluginError
from curtains_hep.events import Array, Template
from curtains_hep.models.contract import cases
from curtains_hep.models.contract.base import Context, Plugin
from curtains_hep.models.contract.classifier import Classifier
from curtains_hep.models.contract.generator import Generator, Request
from curtains_hep.windows import Band

__all__ = ["check_classifier", "check_generator", "check_template"]

Model = TypeVar("Model", bound=Plugin)

_WORST_CLOSURE = 0.55
_LEAST_SEPARATION = 0.8


def check_template(template: Template, request: Request, band: Band, name: str) -> None:
    """Raise a :class:`PluginError` that names the generator unless ``template`` answers ``request``."""
    if problem := _template_problem(template, request, band):
        raise PluginError(f"The generator {name!r} returned {problem}.")


def check_generator(
    generator: type[Generator], options: Options | Mapping[str, Any] | None = None, *, device: str = "cpu"
) -> None:
    """Raise a :class:`PluginError` unless the class keeps the generator contract.

    On three features that do not change with the mass, it checks the templates of the SR and of the outer
    bands, their source ids, closure, that inputs are left as they were, saving and loading, and seeding.
    """
    from curtains_hep.stats.closure import closure_auc

    check = _Check("generator", generator, options, device)
    model = check.new()
    data, sr = cases.generator_case(model)
    request = cases.request_for(data, data.window.sr, len(sr))
    inputs = [array for events in (data.events, request.sources) for array in (events.features, events.mass)]
    before = [array.copy() for array in inputs]
    model.fit(data)
    template = model.sample(request)
    check_template(template, request, data.window.sr, generator.__name__)
    check.require(all(map(np.array_equal, inputs, before)), "changed the events that it was handed")

    if model.region != "none":
        for band in (data.window.ob1, data.window.ob2):
            outward = cases.request_for(data, band, 100)
            check_template(model.sample(outward), outward, band, generator.__name__)
        # Folds keep copies of one source together, which they can do only if the template names it.
        if template.source_ids is None:
            others = Request(request.sources[::-1], request.masses, request.seed)
            same = check.same(model.sample(others).features, template.features)
            check.require(same, "uses the sources but gives no source ids: return request.moved(...)")
    auc = closure_auc(sr, template, seed=0)
    check.require(auc < _WORST_CLOSURE, f"does not close on an easy case: the AUC is {auc:.3f}")
    check.repeatable(
        model, lambda many: generator.fit_many(many, [data]), lambda one: one.sample(request).features
    )


def check_classifier(
    classifier: type[Classifier], options: Options | Mapping[str, Any] | None = None, *, device: str = "cpu"
) -> None:
    """Raise a :class:`PluginError` unless the class keeps the classifier contract.

    It checks the scores' shape and values, that they single out a plain signal in new events and do not
    depend on which others are scored with them, saving and loading, and seeding.
    """
    from sklearn.metrics import roc_auc_score

    check = _Check("classifier", classifier, options, device)
    data, template, _ = cases.classifier_case(classifier.needs, seed=0)
    unseen, _, truth = cases.classifier_case(classifier.needs, seed=1)
    model = check.new()
    model.fit(data, template)
    scores = model.score(unseen.features)
    check.require(
        np.shape(scores) == truth.shape, f"gave scores of shape {np.shape(scores)}, not {truth.shape}"
    )
    check.require(np.isfinite(scores).all(), "gave NaN or infinite scores")
    check.require(np.isfinite(model.score(100 * unseen.features[:50])).all(), "gave outliers no finite score")
    auc = roc_auc_score(truth, scores)
    check.require(auc > _LEAST_SEPARATION, f"does not rank a plain signal high: the AUC is {auc:.3f}")
    alone = np.allclose(model.score(unseen.features[:7]), scores[:7], atol=1e-3 * np.ptp(scores))
    check.require(alone, "gives scores that depend on which other events are scored")
    check.repeatable(
        model,
        lambda many: classifier.fit_many(many, [data], [template]),
        lambda one: one.score(unseen.features),
    )


class _Check(Generic[Model]):
    """What the checks of both kinds share."""

    def __init__(
        self, kind: str, model: type[Model], options: Options | Mapping[str, Any] | None, device: str
    ) -> None:
        self.kind, self.model, self.device = kind, model, device
        self.options = options if isinstance(options, Options) else validate(model.Options, options or {})

    def new(self) -> Model:
        return self.model(self.options, seed=7, context=Context(self.device))

    def require(self, condition: Any, problem: str) -> None:
        if not condition:
            raise PluginError(f"The {self.kind} {self.model.__name__!r} {problem}.")

    def same(self, first: Array, second: Array) -> bool:
        exact = self.device == "cpu"
        return np.array_equal(first, second) if exact else np.allclose(first, second, rtol=1e-3, atol=1e-3)

    def repeatable(
        self, fitted: Model, fit: Callable[[list[Model]], None], use: Callable[[Model], Array]
    ) -> None:
        expected = use(fitted)
        self.require(self.same(use(fitted), expected), "answers the same question differently each time")

        stored = BytesIO()
        try:
            np.savez(stored, allow_pickle=False, **fitted.state())
        except (TypeError, ValueError):
            self.require(False, "has a state that is not a mapping of names to arrays of numbers or text")
        restored = self.new()
        restored.load_state(dict(np.load(BytesIO(stored.getvalue()))))
        self.require(self.same(use(restored), expected), "behaves differently after saving and loading")

        twin = self.new()
        fit([twin])
        # A GPU adds in no fixed order, and training amplifies the rounding.
        if self.device == "cpu":
            self.require(self.same(use(twin), expected), "differs between two fits with the same seed")


def _template_problem(template: Template, request: Request, band: Band) -> str | None:
    if not isinstance(template, Template):
        return f"a {type(template).__name__}, where a Template is needed"
    if template.names != request.sources.names:
        return f"the features {template.names}, where {request.sources.names} are needed"
    # Real events of the band itself cannot be made to order, so there may be fewer of them.
    real = template.source_mass is not None and np.array_equal(template.source_mass, template.mass)
    asked = len(request.masses)
    if len(template) != asked and not (real and 0 < len(template) < asked):
        return f"{len(template):,} events, where {asked:,} were asked for"
    for column in ("features", "weights"):
        if bad := np.count_nonzero(~np.isfinite(getattr(template, column))):
            return f"{column} with {bad:,} NaN or infinite values"
    if outside := np.count_nonzero(~band.contains(template.mass)):
        return f"{outside:,} events with a mass outside {band} GeV"
    if (template.weights < 0).any() or (asked and not template.weights.any()):
        return "negative weights, or none above zero"
    if template.source_ids is None or real or np.array_equal(template.source_ids, request.sources.ids):
        return None
    if not np.isin(template.source_ids, request.sources.ids).all():
        return "source ids that belong to none of the events it was asked to move"
    return None
