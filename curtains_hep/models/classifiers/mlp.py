"""The classifier of the CURTAINs paper (arXiv:2203.09470)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from curtains_hep.events import Array, Arrays
from curtains_hep.models import nn
from curtains_hep.models.contract import Classifier, Sample
from curtains_hep.models.nn import options as types
from curtains_hep.models.nn.batches import Training, draw_batches
from curtains_hep.models.weights import positive_weights

__all__ = ["Mlp", "MlpOptions"]


class MlpOptions(types.TrainingOptions):
    layers: types.Count = 3
    """The number of hidden layers."""
    hidden: types.Width = 32
    batch_size: types.BatchSize = 128
    clip: types.Clip = 0.0


class Mlp(Classifier):
    """The paper's small neural network, with balanced classes. The folds train as one stack."""

    Options = MlpOptions
    on_gpu = True
    references = ("arXiv:2203.09470",)

    moments: Array
    parameters: Array

    def describe(self) -> str:
        return f"A neural network with {self.options.layers} hidden layers of {self.options.hidden} nodes."

    def fit(self, data: Sample, template: Sample) -> None:
        self.fit_many([self], [data], [template])

    @classmethod
    def fit_many(
        cls, classifiers: Sequence[Self], data: Sequence[Sample], templates: Sequence[Sample]
    ) -> None:
        trainings = [
            model._training(*classes) for model, *classes in zip(classifiers, data, templates, strict=True)
        ]
        trained = nn.train_stack(
            classifiers, classifiers[0]._build, [nn.Perceptron.gradient], trainings, "mlp"
        )
        for classifier, parameters in zip(classifiers, trained, strict=True):
            classifier.parameters = parameters

    def score(self, features: Array) -> Array:
        network = nn.restore(self._build, [self.parameters], self.context.device)
        return nn.evaluate(network, self.context.device, self._standardise(features))[:, 0]

    def state(self) -> Arrays:
        return {"moments": self.moments, "parameters": self.parameters}

    def load_state(self, state: Arrays) -> None:
        self.moments, self.parameters = state["moments"], state["parameters"]

    def _build(self) -> Any:
        return nn.Perceptron(self.moments.shape[1], self.options.hidden, self.options.layers)

    def _standardise(self, features: Array) -> Array:
        return (features - self.moments[0]) / self.moments[1]

    def _training(self, data: Sample, template: Sample) -> Training:
        data, template = (
            replace(sample, weights=positive_weights(sample.features, sample.weights))
            for sample in (data, template)
        )
        mean = np.average(data.features, axis=0, weights=data.weights)
        spread = np.sqrt(np.average((data.features - mean) ** 2, axis=0, weights=data.weights))
        self.moments = np.array([mean, np.where(spread > 1e-7 * np.abs(mean), spread, 1)], np.float32)
        rows = len(data) + len(template)
        table = np.empty((rows, len(mean) + 2), np.float32)
        for target, part, sample in ((1, table[: len(data)], data), (0, table[len(data) :], template)):
            part[:, :-2] = self._standardise(sample.features)
            part[:, -2] = target
            part[:, -1] = sample.weights * (rows / 2 / sample.weights.sum())
        return Training(
            table, partial(draw_batches, np.broadcast_to(1.0, rows), self.options.batch_size), self.seed
        )
