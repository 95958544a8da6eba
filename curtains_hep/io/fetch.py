"""The official LHC Olympics 2020 R&D files, by G. Kasieczka, B. Nachman and D. Shih (CC-BY-4.0)."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from curtains_hep.deferred import Deferred
from curtains_hep.errors import InputError, suggest

__all__ = ["DATASETS", "Dataset", "fetch"]

pooch = Deferred("pooch")

ZENODO = "https://zenodo.org/records/6466204/files/"
CACHE_VARIABLE = "CURTAINS_HEP_CACHE"
MIRROR_VARIABLE = "CURTAINS_HEP_MIRROR"


@dataclass(frozen=True)
class Dataset:
    """A file to download, with its size in bytes."""

    file: str
    size: int
    md5: str
    description: str


# The sizes and sums are second-hand: they have not been checked against Zenodo itself.
DATASETS = {
    "features": Dataset(
        "events_anomalydetection_v2.features.h5",
        74_315_238,
        "271cf5e71fc756b2a8d2b32730689bdb",
        "The two leading jets of the QCD events and the two-prong signal",
    ),
    "raw": Dataset(
        "events_anomalydetection_v2.h5",
        2_908_260_409,
        "629789d55813be3860781b084ae7f1de",
        "The particles of the same events",
    ),
    "qqq": Dataset(
        "events_anomalydetection_Z_XY_qqq.features.h5",
        5_176_081,
        "1e729f7dff225451182c28afaa4bb411",
        "The two leading jets of the three-prong signal",
    ),
}


def fetch(names: str | Sequence[str] = (), cache: str | PathLike[str] | None = None) -> list[Path]:
    """Download the files that the cache lacks, check their sums, and return their paths.

    Args:
        names: keys of ``DATASETS``, or the files' own names. By default, ``features``.
        cache: the folder. By default ``$CURTAINS_HEP_CACHE``, or else the user's cache folder.

    ``$CURTAINS_HEP_MIRROR`` is the URL of a folder to download from instead of Zenodo.
    """
    known = DATASETS | {dataset.file: dataset for dataset in DATASETS.values()}
    wanted = [names] if isinstance(names, str) else list(names) or ["features"]
    for name in wanted:
        if name not in known:
            raise InputError(f"Unknown data set {name!r}. {suggest(name, DATASETS)}")
    folder = Path(cache or os.environ.get(CACHE_VARIABLE) or pooch.os_cache("curtains-hep")).expanduser()
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=2**20)

    def download(dataset: Dataset) -> Path:
        url = f"{(os.environ.get(MIRROR_VARIABLE) or ZENODO).rstrip('/')}/{dataset.file}"
        try:
            return Path(
                pooch.retrieve(url, f"md5:{dataset.md5}", dataset.file, folder, downloader=downloader)
            )
        except OSError as error:
            raise InputError(f"Cannot download {url} to {folder}: {error}") from error
        except ValueError as error:
            raise InputError(
                f"{url} does not have the MD5 sum {dataset.md5}, so it was discarded. Try again. Our "
                "sums are second-hand: if Zenodo's page shows another, download the file by hand."
            ) from error

    return [download(known[name]) for name in wanted]
