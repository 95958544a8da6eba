"""The containers that every stage shares: events and templates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from curtains_hep.errors import InputError, suggest

__all__ = ["FEWEST_EVENTS", "Array", "Arrays", "Events", "Template"]

Array = NDArray[Any]
Arrays = dict[str, Array]

FEWEST_EVENTS = 20
"""A band with fewer is too thin to learn from: five folds would hold four events each."""

_DTYPES: dict[str, type] = {
    "ids": np.int64,
    "mass": np.float64,
    "features": np.float32,
    "weights": np.float64,
    "labels": np.int8,
    "source_ids": np.int64,
    "source_mass": np.float64,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Events:
    """A table of ``n`` events. Indexing with a mask, a slice or row numbers gives a new table.

    Attributes:
        ids: ``(n,)`` numbers that stay with an event through every selection.
        mass: ``(n,)`` the resonant variable, in GeV.
        features: ``(n, d)`` what the classifier may look at.
        names: the ``d`` feature names.
        weights: ``(n,)``, all 1 for unweighted events.
        labels: ``(n,)`` truth, 1 for signal, or ``None``.
        cutflow: the number of events left after each step that made this table, in order.
    """

    ids: Array
    mass: Array
    features: Array
    names: tuple[str, ...]
    weights: Array
    labels: Array | None = None
    cutflow: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
        rows = np.size(self.mass)
        for name, values in self._columns().items():
            column: Array = np.ascontiguousarray(values, dtype=_DTYPES[name])
            shape = (rows, len(self.names)) if name == "features" else (rows,)
            if column.shape != shape:
                raise InputError(f"{name} has shape {column.shape}, where {shape} is needed.")
            object.__setattr__(self, name, column)

    @classmethod
    def from_columns(
        cls,
        mass: ArrayLike,
        features: Mapping[str, ArrayLike],
        *,
        weights: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        cutflow: Mapping[str, int] | None = None,
    ) -> Self:
        """Events from one array per feature, numbered in the order given."""
        rows = np.size(mass)
        for name, values in features.items():
            if np.shape(values) != (rows,):
                raise InputError(
                    f"Feature {name!r} has shape {np.shape(values)}, but there are {rows} masses."
                )
        return cls(
            ids=np.arange(rows),
            mass=np.asarray(mass),
            features=np.column_stack([np.asarray(values, np.float32) for values in features.values()]),
            names=tuple(features),
            weights=np.ones(rows) if weights is None else np.asarray(weights),
            labels=None if labels is None else np.asarray(labels),
            cutflow=dict(cutflow or {"read": rows}),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The parts in order, with their ids unchanged. A column that some part lacks is left out."""
        columns = [part._columns() for part in parts]
        shared: dict[str, Any] = {
            name: np.concatenate([column[name] for column in columns])
            for name in columns[0]
            if all(name in column for column in columns)
        }
        return cls(names=parts[0].names, **shared)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The inverse of :meth:`to_arrays`."""
        columns: dict[str, Any] = {
            item.name: arrays[item.name] for item in fields(cls) if item.name in arrays
        }
        return cls(**columns | {"names": arrays["names"].tolist()})

    def to_arrays(self) -> Arrays:
        """Plain arrays, for storing without a pickle. The cutflow is not among them."""
        return self._columns() | {"names": np.array(self.names)}

    def __len__(self) -> int:
        return len(self.mass)

    def __getitem__(self, rows: Array | slice) -> Self:
        if isinstance(rows, slice):
            taken: dict[str, Any] = {name: values[rows] for name, values in self._columns().items()}
        else:
            # Taking by number is several times faster than masking each column.
            numbers = np.flatnonzero(rows) if rows.dtype == bool else rows
            taken = {name: values.take(numbers, axis=0) for name, values in self._columns().items()}
        return replace(self, **taken)

    def feature(self, name: str) -> Array:
        """One feature's ``(n,)`` values."""
        if name not in self.names:
            raise InputError(f"The events have no feature {name!r}. {suggest(name, self.names)}")
        return self.features[:, self.names.index(name)]

    def with_features(self, names: Sequence[str]) -> Self:
        """The same events with only these features, in this order."""
        return replace(
            self, features=np.column_stack([self.feature(name) for name in names]), names=tuple(names)
        )

    def without_labels(self) -> Self:
        """The same events with the truth removed."""
        return replace(self, labels=None)

    def _columns(self) -> Arrays:
        present = ((item.name, getattr(self, item.name)) for item in fields(self) if item.name in _DTYPES)
        return {name: values for name, values in present if values is not None}


@dataclass(frozen=True, kw_only=True, eq=False)
class Template(Events):
    """Events that stand for a band's background.

    Attributes:
        source_ids: ``(n,)`` the id of the real event that each was made from, or ``None`` for draws
            from a density. Copies of one source always share a fold.
        source_mass: ``(n,)`` that event's mass.
    """

    source_ids: Array | None = None
    source_mass: Array | None = None
