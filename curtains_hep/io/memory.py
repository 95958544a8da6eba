"""Tables in memory, so that they take the path that files take."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from itertools import starmap
from typing import Any

import numpy as np

from curtains_hep.config.inputs import normal_name
from curtains_hep.deferred import Deferred
from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.io.arrays import places_in, table_of
from curtains_hep.io.table import Chunk, Table, row_ranges

__all__ = ["LABEL", "MASS", "WEIGHT", "branches", "table_in_memory"]

ak = Deferred("awkward")
pa = Deferred("pyarrow")

# What the columns of Events are called beside their features.
MASS, WEIGHT, LABEL = "Events.mass", "Events.weights", "Events.labels"


def table_in_memory(data: Any) -> Table:
    """The table of Events, a DataFrame, an Awkward or NumPy array, an Arrow table or a dict of arrays."""
    if isinstance(data, np.ndarray):
        return table_of(places_in(data))
    if isinstance(data, Events):
        own = {MASS: data.mass, WEIGHT: data.weights} | ({} if data.labels is None else {LABEL: data.labels})
        data = dict(zip(data.names, data.features.T, strict=True)) | dict(data.kept) | own
    if hasattr(data, "iloc"):
        frame = data.reset_index(allow_duplicates=True) if any(data.index.names) else data
        positions = {str(name): index for index, name in enumerate(frame.columns)}
        names = list(map(str, frame.columns))
        return _table(len(frame), names, cache(lambda name: _series(frame.iloc[:, positions[name]])))
    if isinstance(data, Mapping):
        columns = {str(name): _array(values) for name, values in data.items()}
        if len(lengths := set(map(len, columns.values()))) > 1:
            raise InputError(f"Its columns differ in length: {', '.join(map(str, sorted(lengths)))}.")
        data, rows = columns, max(lengths, default=0)
    else:
        array = data if isinstance(data, ak.Array) else ak.from_arrow(pa.table(data))
        data, rows = {name: array[name] for name in array.fields}, len(array)
    found = branches(data)
    return _table(rows, list(found), lambda name: found[name]())


def branches(fields: Mapping[str, Any]) -> dict[str, Callable[[], Any]]:
    """What reads each column, under the name of its branch: the ``pt`` of ``FatJet`` is ``FatJet_pt``."""
    found: dict[str, tuple[str, Callable[[], Any]]] = {}
    for name, array in fields.items():
        for part in getattr(array, "fields", None) or [None]:
            # coffea's Delphes schema calls 'Tau[5]' 'Tau_5', and has both 'PT' and 'pt'. The later is kept.
            branch = name if part is None else f"{name}_{'Tau' if part == 'Tau_5' else part}"
            found[normal_name(branch) if part else name] = branch, _reader(array, part)
    return dict(found.values())


def _reader(array: Any, part: str | None) -> Callable[[], Any]:
    if isinstance(array, np.ndarray):
        return lambda: array
    if not isinstance(array, ak.Array):
        # A Dask array stays lazy.
        return lambda: array if part is None else array[part]
    return lambda: ak.without_parameters(ak.materialize(array if part is None else array[part]))


def _table(rows: int, names: list[str], column: Callable[[str], Any]) -> Table:
    def chunk(start: int, stop: int) -> Chunk:
        return Chunk(stop - start, names, lambda name: column(name)[start:stop])

    return Table(rows, names, starmap(chunk, row_ranges(rows)))


def _array(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return values
    return _series(values) if hasattr(values, "iloc") else ak.Array(values)


def _series(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return series.to_numpy()
    # Arrow keeps whole numbers with gaps exact, and understands a list in each cell.
    return ak.from_arrow(pa.array(series, from_pandas=True))
