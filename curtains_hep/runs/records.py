"""A record on disk: an ``.npz`` archive of plain arrays and one JSON member. Nothing is pickled."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib.format import read_array, write_array

from curtains_hep.atomic import atomic_path
from curtains_hep.errors import RunError
from curtains_hep.results.base import FORMAT
from curtains_hep.runs.tasks import Record

__all__ = ["check_format", "read_record", "read_values", "write_archive", "write_record"]

_VALUES = "values.json"


def check_format(content: dict[str, Any], path: Path | BytesIO) -> None:
    """Refuse a file that a later version wrote."""
    if content["format"] > FORMAT:
        raise RunError(
            f"{path} has format {content['format']}, and this version of curtains-hep reads up to "
            f"format {FORMAT}. Upgrade curtains-hep to use it."
        )


def write_record(path: Path, record: Record) -> None:
    with atomic_path(path) as partial:
        write_archive(partial, record)


def write_archive(file: Path | BytesIO, record: Record) -> None:
    with ZipFile(file, "w") as archive:
        archive.writestr(_VALUES, json.dumps({"format": FORMAT, "values": record.values}, default=_plain))
        for name, values in record.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, np.asarray(values), allow_pickle=False)


def read_record(file: Path | BytesIO) -> Record:
    with _opened(file) as (archive, values):
        arrays = {
            name.removesuffix(".npy"): read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
            if name != _VALUES
        }
    return Record(values, arrays)


def read_values(path: Path) -> dict[str, Any]:
    """A record's JSON values, without reading its arrays."""
    with _opened(path) as (_, values):
        return values


@contextmanager
def _opened(path: Path | BytesIO) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    try:
        with ZipFile(path) as archive:
            content = json.loads(archive.read(_VALUES))
            check_format(content, path)
            yield archive, content["values"]
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}.") from error
    except (BadZipFile, KeyError, ValueError) as error:
        raise RunError(f"{path} is damaged ({error}). Delete it, and repeat the command.") from error


def _plain(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a record's values must be JSON, not {type(value).__name__}")
