"""Templates of true background: what a perfect generator would give."""

import numpy as np

from curtains_hep.errors import InputError
from curtains_hep.events import Arrays, Events, Template
from curtains_hep.models.contract import Generator, Region, Request, TrainingData

__all__ = ["IdealisedEqual", "IdealisedOver"]


class _Idealised(Generator):
    """Hands back the true background of the SR: at most as many events as asked for, none twice."""

    @property
    def region(self) -> Region:
        return "none"

    def fit(self, data: TrainingData) -> None:
        if data.background is None or not len(data.background):
            raise InputError(f"An idealised template needs true background in {data.window}; there is none.")
        self.background = data.background.without_labels()

    def sample(self, request: Request) -> Template:
        order = np.random.default_rng(request.seed).permutation(len(self.background))
        events = self.background[np.sort(order[: len(request.masses)])]
        return Template.from_arrays(
            events.to_arrays()
            | {"ids": np.arange(len(events)), "source_ids": events.ids, "source_mass": events.mass}
        )

    def state(self) -> Arrays:
        return self.background.to_arrays()

    def load_state(self, state: Arrays) -> None:
        self.background = Events.from_arrays(state)


class IdealisedEqual(_Idealised):
    """True background from the half of the signal region that is not analysed."""

    needs = frozenset({"truth"})


class IdealisedOver(_Idealised):
    """True background from an extra sample, as many events as an oversampled template."""

    needs = frozenset({"background"})
