"""A source to an open table: its format, the tree with the events, and what to say when it is no good."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from curtains_hep.config.inputs import InputOptions
from curtains_hep.deferred import Deferred
from curtains_hep.errors import CurtainsError, InputError, suggest
from curtains_hep.io.dijet import QUANTITIES
from curtains_hep.io.memory import table_in_memory
from curtains_hep.io.particles import is_raw
from curtains_hep.io.sources import Source, suffix_of
from curtains_hep.io.stored import Stored, applicable
from curtains_hep.io.table import Chunk, Table

__all__ = ["open_table"]

h5py = Deferred("h5py")

_BY_FIRST_BYTES = {b"PAR1": "parquet", b"\x93NUMPY": "npy", b"root\0": "root"}
_BY_SUFFIX = {".lhco": "lhco", ".npz": "npy"} | dict.fromkeys(
    (".csv", ".tsv", ".txt", ".dat", ".tab"), "delimited"
)
# The trees in which CMS and ATLAS describe runs and jobs. A skim that kept no event may have only these.
_BOOKKEEPING = re.compile(
    r"Runs|LuminosityBlocks|MetaData\w*|ParameterSets|Parentage|POOL\w+|##\w+|DataHeader|EventTag|sumWeights"
)


@contextmanager
def open_table(source: Source, options: InputOptions) -> Iterator[Table]:
    """The events of a file. What goes wrong in reading it becomes an error that names it."""
    try:
        with ExitStack() as stack:
            with _blaming(source):
                tables = stack.enter_context(_open(source, options))
            table = Table(0, [], []) if tables is None else _choose(tables, source.key, options)
            yield replace(table, chunks=_guarded(table.chunks, source))
    except InputError as error:
        raise InputError(f"{source}: {error}") from error.__cause__


def _guarded(chunks: Iterable[Chunk], source: Source) -> Iterator[Chunk]:
    with _blaming(source):
        for chunk in chunks:
            yield replace(chunk, read=_blaming(source)(chunk.read))


@contextmanager
def _blaming(source: Source) -> Iterator[None]:
    """Each library has errors of its own for damaged bytes, down to failed assertions."""
    try:
        yield
    except (CurtainsError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        if source.is_url:
            raise InputError(f"Cannot read a ROOT file at this URL ({detail}).") from error
        if not source.is_file:
            raise InputError(f"Cannot read its columns ({detail}).") from error
        if isinstance(error, PermissionError):
            raise InputError("Permission denied.") from error
        raise InputError(f"The file is probably cut off or damaged ({detail}).") from error


def _open(source: Source, options: InputOptions) -> AbstractContextManager[dict[str, Table] | None]:
    """The tables by name, or ``None`` for a file to which nothing was written."""
    if source.data is not None:
        return nullcontext({"": table_in_memory(source.data)})
    if not (kind := "root" if source.is_url else _format(Path(source.location))):
        return nullcontext()
    # A reader's library takes up to a second to load, so only the one that is needed is imported.
    return import_module(f"curtains_hep.io.{kind}").open_tables(source.location, options)


def _format(path: Path) -> str | None:
    if not path.is_file():
        raise InputError("This is not a regular file. Save what a pipe gives before it is read.")
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        return None
    if start.startswith(b"version https://git-lfs"):
        raise InputError("This is a Git LFS pointer, not the data. Run 'git lfs pull' in its repository.")
    for magic, kind in _BY_FIRST_BYTES.items():
        if start.startswith(magic):
            return kind
    if h5py.is_hdf5(path):
        return "hdf5"
    if suffix_of(path) in (".xlsx", ".xls", ".ods"):
        raise InputError("This is a spreadsheet. Save it as CSV.")
    if suffix_of(path) not in _BY_SUFFIX:
        raise InputError(
            f"This is not a ROOT, HDF5, Parquet or NumPy file: it starts with {start[:20]!r}. "
            "The name of a text table must end in .csv, .tsv, .txt, .dat or .lhco."
        )
    return _BY_SUFFIX[suffix_of(path)]


def _choose(tables: dict[str, Table], wanted: str | None, options: InputOptions) -> Table:
    """The table that was named, or else the only one that has the resonant variable."""
    key = None if wanted is None else wanted.strip("/") or "/"
    if key in tables:
        return tables[key]
    if not tables:
        raise InputError("The file holds no tree or table of events.")
    if not (candidates := [name for name in tables if not _BOOKKEEPING.fullmatch(name)]):
        return Table(0, [], [], why_empty=f"has no tree of events, only {', '.join(tables)}")
    if key is not None:
        raise InputError(f"There is no tree or key {wanted!r}. {suggest(key, tables)}")
    fitting = [name for name in candidates if _has_mass(tables[name], options)]
    # The top of a file has all of its columns, so it gives the most useful message.
    fitting = fitting or (["/"] if "/" in tables else candidates)
    if len(fitting) > 1:
        raise InputError(
            f"The file holds several trees or keys: {', '.join(fitting)}. "
            f"Pick one by adding it to the file's name, as in ':{fitting[0]}'."
        )
    return tables[fitting[0]]


def _has_mass(table: Table, options: InputOptions) -> bool:
    names = [name for name in table.names if name not in table.borrowed]
    stored = Stored(names, applicable(options, names))
    return is_raw(names) or all(
        name in stored or (name in QUANTITIES and stored.momentum)
        for name in stored.ingredients(options.mass)
    )
