"""Any scikit-learn classifier, named by its import path."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from curtains_hep.config import Options
from curtains_hep.deferred import Deferred
from curtains_hep.errors import ConfigError, PluginError, suggest
from curtains_hep.events import Array, Arrays
from curtains_hep.models.contract import Classifier, Sample
from curtains_hep.models.weights import positive_weights

skops = Deferred("skops.io")

__all__ = ["Scikit", "ScikitOptions", "scikit_options"]

# Harmless containers that fitted estimators hold and that skops does not trust by itself.
_CONTAINERS = {"collections.OrderedDict", "collections.defaultdict", "functools.partial", "numpy.dtype"}


class ScikitOptions(Options):
    estimator: str = "sklearn.ensemble:HistGradientBoostingClassifier"
    """The classifier's import path."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """The arguments of its constructor."""


def scikit_options(estimator: Any, parameters: Mapping[str, Any], section: str) -> ScikitOptions:
    """The adapter's options, once the class itself has accepted the parameters."""
    known = inspect.signature(estimator).parameters
    for key in parameters:
        if key not in known:
            raise ConfigError(f"Unknown setting '{section}.{key}'. {suggest(key, known)}")
    try:
        model = estimator(**parameters)
        if hasattr(model, "_parameter_constraints"):
            model._validate_params()
    except (TypeError, ValueError) as error:
        raise ConfigError(f"Bad settings for {section!r}: {error}") from error
    if not hasattr(model, "decision_function") and not hasattr(model, "predict_proba"):
        raise ConfigError(f"{estimator.__name__} has neither decision_function nor predict_proba to cut on.")
    path = f"{estimator.__module__}:{estimator.__qualname__}"
    return ScikitOptions(estimator=path, parameters=dict(parameters))


class Scikit(Classifier):
    """A scikit-learn classifier, trained with balanced classes and stored with skops."""

    Options = ScikitOptions
    references = ("arXiv:1201.0490",)

    def describe(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.options.parameters.items())
        return f"{self.options.estimator.replace(':', '.')}({arguments}), trained with balanced classes."

    def fit(self, data: Sample, template: Sample) -> None:
        self.model = pkgutil.resolve_name(self.options.estimator)(**self.options.parameters)
        if self.model.get_params().get("random_state", 0) is None:
            self.model.set_params(random_state=self.seed)
        features = np.concatenate([data.features, template.features])
        targets = np.repeat([1, 0], [len(data), len(template)])
        parts = [positive_weights(part.features, part.weights) for part in (data, template)]
        weights = np.concatenate([part / part.sum() for part in parts])
        if "sample_weight" in inspect.signature(self.model.fit).parameters:
            self.model.fit(features, targets, sample_weight=weights * len(weights) / 2)
        elif np.ptp(data.weights) or np.ptp(template.weights):
            raise PluginError(f"{type(self.model).__name__} takes no weights, but these events are weighted.")
        else:
            # Unequal class sizes shift every score alike, which leaves their order as it is.
            self.model.fit(features, targets)

    def score(self, features: Array) -> Array:
        # Probabilities saturate, and would tie the very events that the tightest cuts must order.
        if hasattr(self.model, "decision_function"):
            return self.model.decision_function(features)
        return self.model.predict_proba(features)[:, 1]

    def state(self) -> Arrays:
        return {"model": np.frombuffer(skops.dumps(self.model), np.uint8)}

    def load_state(self, state: Arrays) -> None:
        stored = state["model"].tobytes()
        packages = {"sklearn", self.options.estimator.partition(":")[0].partition(".")[0]}
        types = skops.get_untrusted_types(data=stored)
        foreign = [
            name for name in types if name.partition(".")[0] not in packages and name not in _CONTAINERS
        ]
        if foreign:
            raise PluginError(
                f"The stored {self.options.estimator} holds {foreign[0]}, which is not trusted."
            )
        self.model = skops.loads(stored, trusted=types)
