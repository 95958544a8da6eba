"""The containers that every stage shares: events and templates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from curtains_hep.errors import InputError, suggest

__all__ = ["FEWEST_EVENTS", "Array", "Arrays", "Events", "Template", "join_exactly"]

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
_KEPT = "kept."


@dataclass(frozen=True, kw_only=True, eq=False)
class Events:
    """A table of ``n`` events. Indexing with a mask, a slice or row numbers gives a new table.

    Attributes:
        ids: ``(n,)`` numbers that stay with an event through every selection.
        mass: ``(n,)`` the resonant variable. A mass is in GeV.
        features: ``(n, d)`` what the classifier may look at.
        names: the ``d`` feature names.
        weights: ``(n,)``, all 1 for unweighted events. They may be negative.
        labels: ``(n,)`` truth, 1 for signal, or ``None``.
        cutflow: the number of events left after each step that made this table, in order.
        kept: ``(n,)`` columns that are only carried along, such as event numbers, each in its own type.
            No model sees them.
    """

    ids: Array
    mass: Array
    features: Array
    names: tuple[str, ...]
    weights: Array
    labels: Array | None = None
    cutflow: Mapping[str, int] = field(default_factory=dict)
    kept: Mapping[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
        rows = np.size(self.mass)
        for name, values in self._columns().items():
            column: Array = np.ascontiguousarray(values, dtype=_DTYPES[name])
            shape = (rows, len(self.names)) if name == "features" else (rows,)
            if column.shape != shape:
                raise InputError(f"{name} has shape {column.shape}, where {shape} is needed.")
            object.__setattr__(self, name, column)
        kept = {name: np.ascontiguousarray(values) for name, values in self.kept.items()}
        for name, values in kept.items():
            if values.shape != (rows,) or values.dtype.kind not in "biuf":
                raise InputError(f"The kept column {name!r} must hold one number for each of {rows} events.")
        object.__setattr__(self, "kept", kept)

    @classmethod
    def from_columns(
        cls,
        mass: ArrayLike,
        features: Mapping[str, ArrayLike],
        *,
        weights: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        cutflow: Mapping[str, int] | None = None,
        kept: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """Events from one array per feature, numbered in the order given.

        Args:
            mass: the resonant variable.
            features: an array under each feature's name.
            weights: by default, 1 for every event.
            labels: the truth, 1 for signal.
            cutflow: by default, one step that reads all events.
            kept: columns to carry along.

        Example:
            >>> events = Events.from_columns([3100, 3500], {"mj1": [80, 95]}, kept={"event": [7, 2**60 + 1]})
            >>> events[events.mass > 3300].kept["event"].tolist()
            [1152921504606846977]
        """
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
            kept={name: np.asarray(values) for name, values in (kept or {}).items()},
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The parts in order, with their ids unchanged.

        Labels are left out if some part has none. In a kept column that a part lacks, its events get NaN or,
        among whole numbers, 0. Cutflows with the same steps are added up.
        """
        first, *others = parts
        parts = [first, *(part.with_features(first.names) for part in others)]
        columns = [part._columns() for part in parts]
        shared: dict[str, Any] = {
            name: np.concatenate([column[name] for column in columns])
            for name in columns[0]
            if all(name in column for column in columns)
        }
        names = dict.fromkeys(name for part in parts for name in part.kept)
        kept = {name: join_exactly(name, _filled(name, parts)) for name in names}
        return cls(names=first.names, cutflow=_added_cutflows(parts), kept=kept, **shared)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The inverse of :meth:`to_arrays`."""
        columns: dict[str, Any] = {
            item.name: arrays[item.name] for item in fields(cls) if item.name in arrays
        }
        kept = {name.removeprefix(_KEPT): arrays[name] for name in arrays if name.startswith(_KEPT)}
        columns.update(names=arrays["names"].tolist(), kept=kept)
        return cls(**columns)

    def to_arrays(self) -> Arrays:
        """Plain arrays, for storing without a pickle. The cutflow is not among them."""
        kept = {_KEPT + name: values for name, values in self.kept.items()}
        return self._columns() | kept | {"names": np.array(self.names)}

    def __len__(self) -> int:
        return len(self.mass)

    def __getitem__(self, rows: Array | slice) -> Self:
        where = rows
        if not isinstance(rows, slice) and rows.dtype == bool:
            if rows.shape != self.mass.shape:
                raise IndexError(f"The mask has shape {rows.shape}, but there are {len(self)} events.")
            # Taking by number is several times faster than masking each column.
            where = np.flatnonzero(rows)

        def taken(columns: Mapping[str, Array]) -> dict[str, Any]:
            return {
                name: values[where] if isinstance(where, slice) else values.take(where, axis=0)
                for name, values in columns.items()
            }

        return replace(self, **taken(self._columns()), kept=taken(self.kept))

    def feature(self, name: str) -> Array:
        """One feature's ``(n,)`` values."""
        if name not in self.names:
            raise InputError(f"The events have no feature {name!r}. {suggest(name, self.names)}")
        return self.features[:, self.names.index(name)]

    def with_features(self, names: Sequence[str]) -> Self:
        """The same events with only these features, in this order."""
        if tuple(names) == self.names:
            return self
        return replace(
            self, features=np.column_stack([self.feature(name) for name in names]), names=tuple(names)
        )

    def without_labels(self) -> Self:
        """The same events with the truth removed."""
        return replace(self, labels=None)

    def without_kept(self) -> Self:
        """The same events without the columns that are only carried along, as a model must get them."""
        return replace(self, kept={})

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


def join_exactly(name: str, parts: Sequence[Array]) -> Array:
    """The parts of a kept column as one, in a type that changes none of their values."""
    common = np.result_type(*parts)
    # NumPy joins signed and unsigned 64-bit integers as floats, which would round event numbers.
    for dtype in (np.uint64, np.int64, common) if common.kind == "f" else (common,):
        if all(_fits(values, np.dtype(dtype)) for values in parts):
            return np.concatenate(parts, dtype=dtype, casting="unsafe")
    raise InputError(f"The kept column {name!r} has different types in different inputs, and none holds all.")


def _fits(values: Array, dtype: np.dtype[Any]) -> bool:
    if values.dtype.kind == "f" or values.dtype == dtype:
        return values.dtype.kind == dtype.kind
    largest = 2 ** (np.finfo(dtype).nmant + 1) if dtype.kind == "f" else np.iinfo(dtype).max
    smallest = 0 if dtype.kind == "u" else -largest
    return smallest <= int(values.min(initial=0)) and int(values.max(initial=0)) <= largest


def _filled(name: str, parts: Sequence[Events]) -> list[Array]:
    dtype = next(part.kept[name].dtype for part in parts if name in part.kept)
    blank = np.nan if dtype.kind == "f" else 0
    return [part.kept[name] if name in part.kept else np.full(len(part), blank, dtype) for part in parts]


def _added_cutflows(parts: Sequence[Events]) -> dict[str, int]:
    steps = list(parts[0].cutflow)
    # A table that was indexed still has the cutflow of the whole, which must not count twice.
    if steps and all(list(part.cutflow) == steps and part.cutflow[steps[-1]] == len(part) for part in parts):
        return {step: sum(part.cutflow[step] for part in parts) for step in steps}
    return {}
