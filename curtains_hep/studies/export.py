"""``export``: a finished run's events, tables and plots, for a paper and for HEPData."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from curtains_hep.atomic import atomic_path, write_text
from curtains_hep.errors import RunError
from curtains_hep.pages.export.hepdata import to_hepdata
from curtains_hep.pages.export.latex import to_latex
from curtains_hep.pages.export.spreadsheet import to_csv
from curtains_hep.pages.method import method_paragraphs
from curtains_hep.runs.folder import PathName
from curtains_hep.studies.finished import FinishedRun
from curtains_hep.studies.scan_objects import ScanObjects

__all__ = ["export"]

_LIST = "export.json"


def export(folder: PathName, out: PathName, *, style: Mapping[str, Any] | None = None) -> Path:
    """Write a finished run's results in the formats that a publication needs.

    ``out`` gets ``tables/`` as CSV and LaTeX, ``hepdata/``, ``plots/`` as PDF, ``method.txt`` and, for a
    scan, ``events.parquet`` with the events of each excess. Nothing that is blinded is written.

    Args:
        folder: the run folder.
        out: where to write. An earlier export there is replaced, and every other file is left alone.
        style: ``style`` settings over those of the run, such as ``{"experiment": "CMS"}``.

    Returns:
        The path of ``out``.

    Raises:
        RunError: if the run is not finished, or a file that is not an earlier export's is in the way.
    """
    run, target = FinishedRun.open(folder, style), Path(out).expanduser()
    try:
        _replace(target, _files(run))
    except OSError as error:
        raise RunError(f"Cannot export to {error.filename or target}: {error.strerror}.") from error
    return target


def _files(run: FinishedRun) -> dict[str, bytes]:
    tables, summary = run.tables(), run.summary()
    paragraphs = method_paragraphs(run.folder.manifest)
    # The warnings travel with the numbers: that signal was injected, say, or that a range is blinded.
    comment = " ".join([f"{summary.headline}.", *summary.findings, *summary.warnings, *paragraphs])
    texts = {"method.txt": "\n\n".join(paragraphs) + "\n"}
    for table in tables:
        texts |= {f"tables/{table.name}.csv": to_csv(table), f"tables/{table.name}.tex": to_latex(table)}
    gallery, _ = run.plots()
    texts |= {
        f"hepdata/{name}": text for name, text in to_hepdata(tables, comment, gallery.labels.style).items()
    }
    files = {name: text.encode() for name, text in texts.items()}
    files |= {f"plots/{name}.pdf": gallery.render(name, "pdf")[0] for name in gallery}
    if run.folder.kind == "scan":
        files["events.parquet"] = ScanObjects(run).excess_events().to_parquet(index=False)
    return files


def _replace(target: Path, files: Mapping[str, bytes]) -> None:
    """Write the files in place of the last export's. The list of checksums tells which those are."""
    earlier = _earlier_files(target)
    for name, content in files.items():
        path = target / name
        if path.exists() and path not in earlier and not (path.is_file() and path.read_bytes() == content):
            raise RunError(
                f"{path} is in the way, and is not as an earlier export left it. "
                "Move it, or choose another --out."
            )
    for path in earlier:
        path.unlink()
        for parent in path.relative_to(target).parents[:-1]:
            with suppress(OSError):
                (target / parent).rmdir()
    sums = {name: sha256(content).hexdigest() for name, content in files.items()}
    write_text(target / _LIST, json.dumps({"sha256": sums}, indent=2) + "\n")
    for name, content in files.items():
        with atomic_path(target / name) as partial:
            partial.write_bytes(content)


def _earlier_files(target: Path) -> set[Path]:
    """The files of the last export that nobody has changed since."""
    if not (target / _LIST).exists():
        return set()
    try:
        sums = dict(json.loads((target / _LIST).read_bytes())["sha256"])
    except (KeyError, TypeError, ValueError):
        raise RunError(
            f"{target / _LIST} is not an export's list. Move it, or choose another --out."
        ) from None
    paths = {target / name: digest for name, digest in sums.items()}
    return {
        path
        for path, digest in paths.items()
        if path.resolve().is_relative_to(target.resolve())
        and path.is_file()
        and sha256(path.read_bytes()).hexdigest() == digest
    }
