"""RAD-OT (arXiv:2407.19818) as a curtains-hep generator."""

import os
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from curtains_hep import (
    Events,
    Generator,
    InputError,
    Options,
    Request,
    Template,
    TrainingData,
    positive_weights,
)

__all__ = ["RadOT", "RadOTOptions"]

_LEARNT = ("partners", "grid", "quantiles")
_LEVELS = np.linspace(0.005, 0.995, 41)


class RadOTOptions(Options):
    batch_size: Annotated[int, Field(ge=2, le=10_000)] = 1000
    """The events of the larger side-band in one transport problem. More match better, but cost more."""
    restore_marginals: bool = True
    """Undo the narrowing of each feature that comes from averaging an event with its partner."""


class RadOT(Generator):
    """Matches SB1 to SB2 by exact optimal transport, and moves events along the lines between partners."""

    Options = RadOTOptions
    presets: ClassVar = {"paper": {"restore_marginals": False}}
    references = ("arXiv:2407.19818",)

    def fit(self, data: TrainingData) -> None:
        columns = np.column_stack([data.events.features, data.events.mass])
        self.events = replace(data.events, weights=positive_weights(columns, data.events.weights))
        below = data.window.sb1.contains(self.events.mass)
        sides = [np.flatnonzero(side & (self.events.weights > 0)) for side in (below, ~below)]
        if not all(map(len, sides)):
            raise InputError(f"RAD-OT needs events in both side-bands of {data.window}.")
        spread = self.events.features.std(axis=0)
        points = self.events.features / np.where(spread > 0, spread, 1)
        rng = np.random.default_rng(self.seed)
        # An event without weight keeps the first event of the other side as its partner.
        self.partners = np.where(below, sides[1][0], sides[0][0])
        batches = min(-(-max(map(len, sides)) // self.options.batch_size), *map(len, sides))
        for low, high in zip(
            *(np.array_split(rng.permutation(side), batches) for side in sides), strict=True
        ):
            plan = _transport_plan(
                points[low], points[high], self.events.weights[low], self.events.weights[high]
            )
            self.partners[low] = high[_draw_columns(plan, rng)]
            self.partners[high] = low[_draw_columns(plan.T, rng)]
        self.grid = np.linspace(data.window.ob1.centre, data.window.ob2.centre, 17)
        self.quantiles = self._marginals(sides)

    def sample(self, request: Request) -> Template:
        sources = request.sources
        order = np.argsort(self.events.ids)
        rows = order.take(np.searchsorted(self.events.ids, sources.ids, sorter=order), mode="clip")
        if not np.array_equal(self.events.ids[rows], sources.ids):
            raise InputError("RAD-OT can move only the side-band events that it was fitted to.")
        features = self._along_lines(rows, request.masses)
        if self.options.restore_marginals:
            nearest = np.searchsorted((self.grid[1:] + self.grid[:-1]) / 2, request.masses)
            for cell, (found, wanted) in enumerate(self.quantiles):
                for values, old, new in zip(features.T, found.T, wanted.T, strict=True):
                    values[nearest == cell] += np.interp(values[nearest == cell], old, new - old)
        return request.moved(features)

    def state(self) -> dict[str, np.ndarray]:
        return self.events.to_arrays() | {name: getattr(self, name) for name in _LEARNT}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self.events = Events.from_arrays(state)
        self.partners, self.grid, self.quantiles = (state[name] for name in _LEARNT)

    def _along_lines(self, rows: np.ndarray, mass: np.ndarray | float) -> np.ndarray:
        events, partners = self.events[rows], self.events[self.partners[rows]]
        share = (mass - events.mass) / (partners.mass - events.mass)
        return events.features + share[:, None] * (partners.features - events.features)

    def _marginals(self, sides: list[np.ndarray]) -> np.ndarray:
        """At each mass of the grid: the quantiles that the lines give, and those between the side-bands'."""

        def quantiles(features: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return np.quantile(features, _LEVELS, 0, method="inverted_cdf", weights=self.events.weights[rows])

        low, high = (quantiles(self.events.features[side], side) for side in sides)
        start, end = (np.average(self.events.mass[side], weights=self.events.weights[side]) for side in sides)
        rows = np.concatenate(sides)[:: 1 + len(self.events) // 100_000]
        return np.array(
            [
                [
                    quantiles(self._along_lines(rows, mass), rows),
                    low + (high - low) * (mass - start) / (end - start),
                ]
                for mass in self.grid
            ]
        )


def _transport_plan(low: np.ndarray, high: np.ndarray, *weights: np.ndarray) -> np.ndarray:
    # POT would otherwise import TensorFlow, which zfit installs: seconds of start-up and a gigabyte.
    os.environ.setdefault("POT_BACKEND_DISABLE_TENSORFLOW", "1")
    import ot

    cost = ot.dist(low.astype(float), high.astype(float))
    return ot.emd(*(side / side.sum() for side in weights), cost, numItermax=100_000_000)


def _draw_columns(plan: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One column per row, in proportion to the weight that the plan sends there."""
    totals = plan.cumsum(axis=1)
    return (totals > rng.random((len(plan), 1)) * totals[:, -1:]).argmax(axis=1)
