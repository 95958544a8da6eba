"""What the user names to single files: globs, folders, URLs and ``file:tree``."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from glob import glob
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from curtains_hep.errors import InputError
from curtains_hep.events import Events

__all__ = ["Given", "Source", "as_list", "find_sources", "in_memory", "names_files", "suffix_of"]

Given = Any
"""A file, folder, glob or URL; a table in memory; or a list of these."""

_URL = re.compile(r"(?P<location>\w+://.+?\.root(\.\d+)?):(?P<key>[^:?]+)|(?P<whole>\w+://.+)")
_COMPRESSED = (".gz", ".bz2", ".xz", ".lz4", ".zip")
# What Spark, Dask and pyarrow put beside the parts of a data set.
_SIDE_FILE = re.compile(r"_(common_)?metadata|_SUCCESS|_(committed|started)_\d+|.*\.crc")
_DATA_SUFFIXES = {
    ".parquet",
    ".parq",
    ".pq",
    ".root",
    ".h5",
    ".hdf5",
    ".csv",
    ".tsv",
    ".npy",
    ".npz",
    ".lhco",
}


@dataclass(frozen=True)
class Source:
    """A file or URL, with the tree or key in it if one was named; or a table in memory, with a name."""

    location: str
    key: str | None = None
    data: Any = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.location if self.key is None else f"{self.location}:{self.key}"

    @property
    def is_url(self) -> bool:
        return _URL.fullmatch(self.location) is not None

    @property
    def is_file(self) -> bool:
        return self.data is None and not self.is_url


def in_memory(item: object) -> bool:
    """Whether it is Events, a DataFrame, an Awkward or NumPy array, an Arrow table or a dict of arrays."""
    marks = ("columns", "layout", "strides", "keys")
    return isinstance(item, Events) or any(hasattr(type(item), mark) for mark in marks)


def as_list(given: Given) -> list[Any]:
    """Nothing, one input or several, as a list."""
    several = isinstance(given, Iterable) and not isinstance(given, str) and not in_memory(given)
    return list(given) if several else [] if given is None else [given]


def find_sources(given: Given) -> list[Source]:
    """The files in the order given, with those of each glob or folder in alphabetical order."""
    items = as_list(given)
    sources: list[Source] = []
    for item in items:
        if in_memory(item):
            number = f" number {len(sources) + 1}" if len(items) > 1 else ""
            sources.append(Source(f"the {type(item).__name__}{number} from Python", data=item))
        elif isinstance(item, str | PathLike):
            sources += _expand(fspath(item))
        else:
            raise InputError(
                f"Give paths, Events, a DataFrame or an Awkward array, not {type(item).__name__}."
            )
    if not sources:
        raise InputError("No input file was given.")
    seen = set()
    for source in sources:
        identity = (Path(source.location).resolve() if source.is_file else source.location, source.key)
        if identity in seen:
            raise InputError(f"{source} is given twice, so its events would count twice.")
        seen.add(identity)
    return sources


def names_files(name: str) -> bool:
    """Whether some file or folder has this name or matches it."""
    return bool(_matches(name)[0])


def suffix_of(path: Path) -> str:
    """The suffix that tells the format, as ``.csv`` for ``a.CSV.gz`` and ``.root`` for ``a.root.1``."""
    suffixes = [suffix.lower() for suffix in path.suffixes]
    return next(
        (each for each in reversed(suffixes) if each not in _COMPRESSED and not each[1:].isdigit()), ""
    )


def _matches(name: str) -> tuple[list[Path], str | None]:
    before, _, after = name.rpartition(":")
    for pattern, key in ((name, None), (before, after or None)):
        path = Path(pattern).expanduser()
        # A name with brackets is taken as it is where such a file exists.
        matches = [str(path)] if path.exists() else sorted(glob(str(path), recursive=True))  # noqa: PTH207
        if pattern and matches:
            return list(map(Path, matches)), key
    return [], None


def _expand(name: str) -> list[Source]:
    if url := _URL.fullmatch(name):
        return [Source(url["location"] or url["whole"], url["key"])]
    matches, key = _matches(name)
    if not matches:
        cause = "No file matches this pattern" if set("*?[") & set(name) else "No such file"
        raise InputError(f"{name}: {cause}.")
    parts = [path for path in matches if not _SIDE_FILE.fullmatch(path.name)]
    matches = parts or [path.parent for path in matches]
    # 'folder/**' matches both a folder and the files in it.
    files = dict.fromkeys(
        file for path in matches for file in (_in_folder(path) if path.is_dir() else [path])
    )
    return [Source(str(file), key) for file in files]


def _in_folder(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if suffix_of(path) in _DATA_SUFFIXES
        and path.is_file()
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    kinds = sorted(set(map(suffix_of, files)))
    if len(kinds) != 1:
        found = (
            f"files of several kinds ({', '.join(kinds)})" if kinds else "no file with the suffix of a format"
        )
        raise InputError(
            f"The folder {folder} holds {found}. Pick the files with a pattern, such as "
            f"'{folder}/*{next(iter(kinds), '.root')}'."
        )
    return files
