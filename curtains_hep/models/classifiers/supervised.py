"""`supervised`: the upper bound, trained on the truth."""

from typing import Annotated

from pydantic import Field

from curtains_hep.errors import InputError
from curtains_hep.models.classifiers.bdt import BoostedTrees, Pairs, TrainingSet, TreeOptions
from curtains_hep.models.contract import Sample

__all__ = ["Supervised", "SupervisedOptions"]

_FEWEST = 10
"""With fewer events in a true class, each half that a model trains on would hold next to none."""


class SupervisedOptions(TreeOptions):
    pairs: Pairs = 1
    """The ensemble's pairs of models. The two of a pair train on opposite random halves of the events."""
    trees: Annotated[int, Field(ge=1, le=5000)] = 100
    """The trees in each model."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The share of each tree's correction that is applied."""


class Supervised(BoostedTrees):
    """Boosted trees that tell true signal, the part that was not injected too, from true background."""

    Options = SupervisedOptions
    needs = frozenset({"truth"})

    def describe(self) -> str:
        return "Boosted trees that were trained on the truth labels: an upper bound, and not a search."

    def fit(self, data: Sample, template: Sample) -> None:
        if data.labels is None:
            raise InputError("The classifier 'supervised' needs truth labels.")
        signal, background = data[data.labels == 1], data[data.labels == 0]
        if min(len(signal), len(background)) < _FEWEST:
            # A scan has windows that the signal does not reach, and they still need a cut.
            super().fit(data, template)
        else:
            self.boost(TrainingSet.of(signal, background))
