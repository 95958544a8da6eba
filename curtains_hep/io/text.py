"""Opening a text file, which may be compressed."""

from __future__ import annotations

from functools import partial

import charset_normalizer
from fsspec.core import OpenFile
from fsspec.implementations.local import LocalFileSystem

__all__ = ["open_text"]


def open_text(path: str) -> OpenFile:
    """The file, to be opened by ``with``. Numbers are ASCII, so of the encodings only UTF-16 differs."""
    opener = partial(OpenFile, LocalFileSystem(), path, compression="infer")
    with opener("rb") as file:
        match = charset_normalizer.from_bytes(file.read(2**12), cp_isolation=["utf_8", "utf_16"]).best()
    wide = match is not None and match.encoding == "utf_16"
    return opener("rt", encoding="utf-16" if wide else "utf-8-sig", errors="replace")
