"""NumPy's ``.npy`` and ``.npz`` files. Nothing is unpickled, so arrays of objects are left out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from curtains_hep.config.inputs import InputOptions
from curtains_hep.errors import InputError
from curtains_hep.events import Array
from curtains_hep.io.arrays import places_in, table_of
from curtains_hep.io.table import Table

__all__ = ["open_tables"]


@contextmanager
def open_tables(path: str, options: InputOptions) -> Iterator[dict[str, Table]]:
    """A table for each matrix or array of records and, for an archive, one of all its arrays."""
    with Path(path).open("rb") as file:
        single = file.read(1) == b"\x93"
        file.seek(0)
        if single:
            yield {"/": _matrix(_mapped(path))}
            return
        with np.load(file, allow_pickle=False) as archive:
            arrays = dict(_plain_arrays(archive))
    tables = {
        name: table_of(places_in(array))
        for name, array in arrays.items()
        if array.ndim == 2 or array.dtype.names
    }
    places = [place for name, array in arrays.items() for place in places_in(array, name)]
    yield tables if len(arrays) == len(tables) == 1 else tables | {"/": table_of(places)}


def _mapped(path: str) -> Array:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        if "Python objects" in str(error):
            raise InputError("The array holds pickled Python objects. Save it as plain numbers.") from None
        raise


def _matrix(array: Array) -> Table:
    if not (places := places_in(array)):
        raise InputError(
            f"The array has the shape {array.shape} and the type {array.dtype}, but a row of numbers is "
            "needed for each event."
        )
    return table_of(places)


def _plain_arrays(archive: np.lib.npyio.NpzFile) -> Iterator[tuple[str, Array]]:
    for name in archive.files:
        try:
            yield name, archive[name]
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
