"""A record on disk: an ``.npz`` archive of plain arrays and one JSON member. Nothing is pickled."""

from __future__ import annotations

import json
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import SEEK_CUR, BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib.format import read_array, read_array_header_1_0, read_magic, write_array

from curtains_hep.atomic import atomic_path
from curtains_hep.errors import RunError
from curtains_hep.events import Array, Arrays
from curtains_hep.results.base import FORMAT
from curtains_hep.runs.tasks import Record

__all__ = [
    "as_stored",
    "check_format",
    "map_arrays",
    "read_record",
    "read_values",
    "write_archive",
    "write_record",
]

_VALUES = "values.json"
# Long columns of just these values, as ids and weights mostly are, take a third of a plan: they are named.
_TRIVIAL: dict[str, Callable[..., Array]] = {"arange": np.arange, "ones": np.ones}
_LONG = 100_000
# A smaller array is read at once, as a map would save next to nothing.
_MAPPED_BYTES = 100_000
# NumPy is slow on arrays that do not start at a multiple of their item size. Its own headers keep to this.
_ALIGNMENT = 64
# The bytes of a member's header in a zip file, before its name, and the size of the zip64 field.
_HEADER, _ZIP64 = 30, 20
# The field with which zipalign pads such a header.
_PADDING = 0xD935


def check_format(content: dict[str, Any], path: Path | BytesIO, newest: int = FORMAT) -> None:
    """Refuse a file that a later version wrote."""
    if content["format"] > newest:
        raise RunError(
            f"{path} has format {content['format']}, and this version of curtains-hep reads up to "
            f"format {newest}. Upgrade curtains-hep to use it."
        )


def write_record(path: Path, record: Record) -> None:
    with atomic_path(path) as partial, partial.open("wb") as file:
        write_archive(file, record)


def write_archive(file: BinaryIO, record: Record) -> None:
    arrays = {name: np.asarray(values) for name, values in record.arrays.items()}
    trivial = {name: recipe for name, values in arrays.items() if (recipe := _recipe(values))}
    content = {"format": FORMAT, "values": record.values, "trivial": trivial}
    with ZipFile(file, "w") as archive:
        archive.writestr(_VALUES, json.dumps(content, default=_plain))
        for name in [name for name in arrays if name not in trivial]:
            info = ZipInfo(f"{name}.npy")
            gap = -(file.tell() + _HEADER + len(info.filename.encode()) + _ZIP64 + 4) % _ALIGNMENT
            info.extra = struct.pack("<HH", _PADDING, gap) + bytes(gap)
            with archive.open(info, "w", force_zip64=True) as member:
                write_array(member, arrays[name], allow_pickle=False)


def read_record(file: Path | BytesIO) -> Record:
    with _opened(file) as (archive, content):
        arrays = _arrays(archive, content, lambda info: read_array(archive.open(info), allow_pickle=False))
        return Record(content["values"], arrays)


def map_arrays(path: Path) -> Arrays:
    """A record's arrays, of which the system reads what is used. Writing to one leaves the file as it is."""
    with _opened(path) as (archive, content), path.open("rb") as file:

        def mapped(info: ZipInfo) -> Array:
            if info.file_size < _MAPPED_BYTES or info.compress_type != ZIP_STORED:
                return read_array(archive.open(info), allow_pickle=False)
            file.seek(info.header_offset + _HEADER - 4)
            file.seek(sum(struct.unpack("<HH", file.read(4))), SEEK_CUR)
            read_magic(file)
            shape, fortran, dtype = read_array_header_1_0(file)
            if dtype.hasobject:
                raise ValueError("it holds objects")
            return np.asarray(np.memmap(path, dtype, "c", file.tell(), shape, "F" if fortran else "C"))

        return _arrays(archive, content, mapped)


def as_stored(values: dict[str, Any]) -> dict[str, Any]:
    """A record's values as they would be read back."""
    return json.loads(json.dumps(values, default=_plain))


def read_values(path: Path) -> dict[str, Any]:
    """A record's JSON values, without reading its arrays."""
    with _opened(path) as (_, content):
        return content["values"]


@contextmanager
def _opened(path: Path | BytesIO) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    try:
        with ZipFile(path) as archive:
            content = json.loads(archive.read(_VALUES))
            check_format(content, path)
            yield archive, content
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}.") from error
    except (BadZipFile, KeyError, ValueError) as error:
        raise RunError(f"{path} is damaged ({error}). Delete it, and repeat the command.") from error


def _recipe(values: Array) -> tuple[str, int, str] | None:
    if values.ndim == 1 and len(values) >= _LONG and values.dtype.kind in "if" and values[1] == 1:
        for name, make in _TRIVIAL.items():
            if np.array_equal(values, make(len(values), dtype=values.dtype)):
                return name, len(values), values.dtype.str
    return None


def _arrays(archive: ZipFile, content: dict[str, Any], read: Callable[[ZipInfo], Array]) -> Arrays:
    members = (info for info in archive.infolist() if info.filename != _VALUES)
    arrays = {info.filename.removesuffix(".npy"): read(info) for info in members}
    for name, (maker, size, dtype) in content.get("trivial", {}).items():
        arrays[name] = _TRIVIAL[maker](size, dtype=dtype)
    return arrays


def _plain(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a record's values must be JSON, not {type(value).__name__}")
