"""The two formats that ``convert`` writes. The first chunk sets the columns and their types."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Any

from curtains_hep.deferred import Deferred
from curtains_hep.events import Arrays
from curtains_hep.io.table import NOTE_KEY

__all__ = ["WRITERS"]

pa = Deferred("pyarrow")
uproot = Deferred("uproot")

TREE = "events"


class _ParquetWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._writer: Any = None

    def append(self, columns: Arrays) -> None:
        table = pa.table(columns)
        if self._writer is None:
            parquet = import_module("pyarrow.parquet")
            self._writer = parquet.ParquetWriter(
                self._file, table.schema, use_dictionary=False, store_schema=False
            )
        self._writer.write_table(table)

    def annotate(self, note: str) -> None:
        self._writer.add_key_value_metadata({NOTE_KEY: note})

    def close(self) -> None:
        with self._file:
            if self._writer is not None:
                self._writer.close()


class _RootWriter:
    def __init__(self, path: Path) -> None:
        self._file = uproot.recreate(path.open("w+b"))
        self._tree: Any = None

    def append(self, columns: Arrays) -> None:
        if self._tree is None:
            self._tree = self._file.mktree(TREE, {name: values.dtype for name, values in columns.items()})
        self._tree.extend(columns)

    def annotate(self, note: str) -> None:
        self._file[NOTE_KEY] = note

    def close(self) -> None:
        self._file.close()


WRITERS: dict[str, type[_ParquetWriter | _RootWriter]] = {".parquet": _ParquetWriter, ".root": _RootWriter}
