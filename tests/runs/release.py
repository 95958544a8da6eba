"""The run folders of release 0.1.0, and the calls that made them."""

import tarfile
from pathlib import Path

_COMMON = {
    "windows": "3200:3600:200",
    "features": ["mj1", "delta_mj"],
    "oversampling": 1,
    "folds": 2,
    "seed": 7,
}
CALLS = {
    "scan": ("scan", _COMMON | {"inject": 150}),
    "blind": ("scan", _COMMON | {"inject": 150, "blind": "3400:3600"}),
    "compare": ("compare", _COMMON | {"injections": [150], "seeds": 1, "classifiers": ["bdt"]}),
    "calibrate": ("calibrate", _COMMON | {"experiments": 2, "windows": "3200:3400:200"}),
    "limits": ("limits", _COMMON | {"inject": 0, "strengths": [20, 80], "draws": 3}),
}


def unpack(name, into):
    """Write the folder ``name`` and the files beside it, and return the folder."""
    with tarfile.open(Path(__file__).with_name("release-0.1.0") / "folders.tar.xz") as archive:
        for member in archive:
            if member.isfile() and member.name.split("/")[0] in (name, "events.parquet", "tails.npy"):
                (into / member.name).parent.mkdir(parents=True, exist_ok=True)
                (into / member.name).write_bytes(archive.extractfile(member).read())
    return into / name
