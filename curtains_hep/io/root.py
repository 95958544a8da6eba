"""ROOT files, with TTrees or RNTuples, on disk or at a URL."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import uproot

from curtains_hep.config.inputs import InputOptions
from curtains_hep.errors import InputError
from curtains_hep.io.table import NOTE_KEY, Chunk, Table, row_ranges

__all__ = ["open_tables"]

_TREES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
_NUMBERS = re.compile(r"([\w:]+<)*(float|double|bool|std::u?int\d+_t)[\d,>]*")


@contextmanager
def open_tables(location: str, options: InputOptions) -> Iterator[dict[str, Table] | None]:
    """The trees by name, or ``None`` if nothing was ever written to the file."""
    # uproot and fsspec both give a meaning to colons in a name, so a local file is handed over open.
    remote = "://" in location
    with (
        nullcontext({location: None}) if remote else Path(location).open("rb") as source,
        # Without a cache, memory stays flat.
        uproot.open(source, array_cache=None) as file,
    ):
        size = file.file.source.num_bytes if remote else Path(location).stat().st_size
        if size < (expected := file.file.fEND):
            raise InputError(f"The file is cut off: it has {size:,} of its {expected:,} bytes.")
        # A name without a cycle number gives the newest copy of a tree.
        kinds = file.classnames(cycle=False)
        note = str(file[NOTE_KEY]) if kinds.get(NOTE_KEY) == "TObjString" else ""
        tables = {name: _table(file[name], note) for name, kind in kinds.items() if kind in _TREES}
        yield tables if kinds else None


def _table(tree: Any, note: str) -> Table:
    if isinstance(tree, uproot.TTree):
        # Release 0.1.0 kept its note in the title.
        paths, note = _branches(tree), note or tree.title
    else:
        paths = {path: path for path in _fields(tree)}

    names = list(paths)
    held: dict[str, tuple[range, Any]] = {}

    def read(start: int, stop: int, name: str) -> Any:
        # A basket is decompressed whole, so what it holds beyond this chunk is kept for the next ones.
        if name not in held or start not in held[name][0] or stop - 1 not in held[name][0]:
            column = tree[paths[name]]
            end = min((end for end in _basket_ends(column) if end >= stop), default=stop)
            held[name] = range(start, end), column.array(entry_start=start, entry_stop=end)
        entries, values = held[name]
        return values[start - entries.start : stop - entries.start]

    def chunk(start: int, stop: int) -> Chunk:
        return Chunk(stop - start, names, partial(read, start, stop))

    return Table(tree.num_entries, names, starmap(chunk, row_ranges(tree.num_entries)), note)


def _basket_ends(column: Any) -> list[int]:
    if isinstance(column, uproot.TBranch):
        return column.entry_offsets
    return [cluster.num_first_entry + cluster.num_entries for cluster in column.ntuple.cluster_summaries]


def _branches(tree: Any) -> dict[str, str]:
    """The path of each branch that holds values, by its name. A shared name gets those of its parents."""
    own = {path: branch.name.partition("[")[0] for path, branch in tree.iteritems() if not branch.branches}
    uses = Counter(own.values())
    return {name if uses[name] == 1 else path.replace("/", "."): path for path, name in own.items()}


def _fields(parent: Any) -> Iterator[str]:
    """An RNTuple's paths. uproot's listing looks for fields inside each number: seconds, on NanoAOD."""
    for field in parent.fields:
        if _NUMBERS.fullmatch(field.typename) or not field.fields:
            yield from filter(None, [field.path])
        else:
            yield from _fields(field)
