"""HDF5 files, from pandas or plain h5py. They are read through h5py alone, so nothing is unpickled."""

from __future__ import annotations

import pickletools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  (registers Blosc and the other compression filters)
import numpy as np

from curtains_hep.config.inputs import InputOptions
from curtains_hep.errors import InputError
from curtains_hep.events import Array
from curtains_hep.io.arrays import Place, Places, commonest_length, places_in, table_of
from curtains_hep.io.table import PARTICLES, Table

__all__ = ["open_tables"]

_MAX_DEPTH = 8
# In a file with more groups and datasets, letting each reach all the others would take minutes.
_MOST_JOINED = 1000
_PICKLED_NAMES = {"UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "STRING", "SHORT_BINSTRING", "INT", "LONG"}


@contextmanager
def open_tables(path: str, options: InputOptions) -> Iterator[dict[str, Table] | None]:
    """The tables by key, or ``None`` if nothing was ever written to the file.

    A group's table joins all the datasets under it, as ``muon1/px``. It can also reach those elsewhere in
    the file, by their whole paths.
    """
    with h5py.File(path, "r", locking=False) as file:
        nodes = dict(_walk(file))
        datasets = {key: node for key, node in nodes.items() if isinstance(node, h5py.Dataset)}
        under: dict[str, Places] = defaultdict(list)
        for key, dataset in datasets.items():
            for name, place in [] if _is_raw(dataset) else places_in(dataset, key):
                for group in PurePosixPath("/", key).parents:
                    prefix = str(group).lstrip("/")
                    under[prefix or "/"].append((name[len(prefix) :].lstrip("/"), place))
        shared = under["/"] if len(nodes) <= _MOST_JOINED else []
        tables = {key: table for key, node in nodes.items() if (table := _table(node, under[key], shared))}
        # A file that is one matrix is that matrix.
        if len(datasets) == 1 and datasets.keys() <= tables.keys():
            tables = {key: tables[key] for key in tables if key != "/"}
        yield tables if len(file) else None


def _table(node: Any, own: Places, shared: Places) -> Table | None:
    if isinstance(node, h5py.Dataset):
        own = places_in(node) if node.ndim == 2 or node.dtype.names else []
    elif _text(node.attrs.get("pandas_type")) in ("frame", "frame_table"):
        return table_of(_table_format(node["table"]) if "table" in node else _fixed_format(node), _rows)
    if not own:
        return None
    rows = commonest_length([(name, place) for name, place in own if "/" not in name] or own)
    names = {name for name, _ in own}
    elsewhere = [(name, place) for name, place in shared if name not in names and place.array is not node]
    others = [(name, place) for name, place in elsewhere if place.rows == rows]
    return table_of(own + others, _rows, rows=rows, borrowed={name for name, _ in others})


def _rows(dataset: h5py.Dataset, start: int, stop: int) -> Array:
    stored = dataset.id.get_type()
    as_bits = stored.detect_class(h5py.h5t.BITFIELD)
    if not as_bits or dataset.dtype.hasobject or stored.get_size() != dataset.dtype.itemsize:
        return dataset[start:stop]
    # pandas stores booleans as bit fields, which h5py cannot convert, so they are read as they are.
    values = np.empty((stop - start, *dataset.shape[1:]), dataset.dtype)
    region = dataset.id.get_space()
    region.select_hyperslab((start, *[0] * (dataset.ndim - 1)), values.shape)
    dataset.id.read(h5py.h5s.create_simple(values.shape), region, values, stored)
    return values


def _walk(group: h5py.Group, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each group and dataset with its key, but not the parts of a pandas object."""
    yield key or "/", group
    if "pandas_type" in group.attrs or depth > _MAX_DEPTH:
        return
    # A link could lead to any other file, so it is not followed.
    for name in (name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)):
        member, inner = group[name], f"{key}/{name}".lstrip("/")
        yield from _walk(member, inner, depth + 1) if isinstance(member, h5py.Group) else [(inner, member)]


def _is_raw(dataset: h5py.Dataset) -> bool:
    """Whether it has the width of raw events, which need no column names."""
    return dataset.ndim == 2 and dataset.shape[1] - 3 * PARTICLES in (0, 1)


def _fixed_format(frame: h5py.Group) -> Places:
    """pandas stores a ``(rows, columns)`` block for each dtype. One of objects is a pickle, so it is left."""
    places: Places = []
    for number in range(frame.attrs["nblocks"]):
        block = frame[f"block{number}_values"]
        # An array without rows is stored as a stand-in, with its real shape in an attribute.
        if block.ndim == 2 and block.dtype.kind in "biuf" and "shape" not in block.attrs:
            names = map(_text, frame[f"block{number}_items"][:])
            places += [(name, Place(block, position=index)) for index, name in enumerate(names)]
    return places


def _table_format(table: h5py.Dataset) -> Places:
    places: Places = []
    for field in table.dtype.names[1:]:
        # A categorical column holds codes, not its values.
        if table.dtype[field].base.kind in "biuf" and b"category" not in table.attrs.get(
            f"{field}_meta", b""
        ):
            names = _pickled_names(table.attrs[f"{field}_kind"])
            wide = table.dtype[field].shape
            if len(names) != (wide[0] if wide else 1):
                raise InputError(f"The names in {table.name}/{field} are not plain text or whole numbers.")
            places += [
                (name, Place(table, field, index if wide else None)) for index, name in enumerate(names)
            ]
    return places


def _pickled_names(pickled: bytes) -> list[str]:
    """The items of a pickled list, found by disassembling it. No opcode is run."""
    return [
        str(value) for code, value, _ in pickletools.genops(bytes(pickled)) if code.name in _PICKLED_NAMES
    ]


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes | np.bytes_) else str(value)
