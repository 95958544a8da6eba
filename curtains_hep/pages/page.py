"""The self-contained page of a finished run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from io import StringIO
from pathlib import Path
from typing import Any, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from curtains_hep.atomic import write_text
from curtains_hep.pages.content import Row, Section, Summary, Table, count
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.labels import Labels
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.manifest import Kind

__all__ = ["write_page"]


def write_page(
    folder: RunFolder,
    result: Any,
    summary: Summary,
    draw: Callable[[Any, RunFolder, Gallery], Iterator[Section]],
) -> Path:
    """Write ``report.html`` with the sections that ``draw`` makes, and return its path."""
    gallery = Gallery(Labels.of(result.config))
    sections = list(draw(result, folder, gallery))
    images = {
        plot.name: gallery.save(plot.name, folder.path) for section in sections for plot in section.plots
    }
    if result.cutflow:
        rows = [Row([step, count(events)]) for step, events in result.cutflow.items()]
        sections.append(Section("Cutflow", tables=[Table(["Step", "Events left"], rows)]))
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        kind=folder.kind,
        summary=summary,
        sections=sections,
        images=images,
        config=_settings(folder),
        versions=folder.manifest.versions,
    )
    path = folder.path / "report.html"
    write_text(path, page)
    return path


def _settings(folder: RunFolder) -> str:
    """The configuration as a file that repeats the run, without the sections of other studies."""
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(folder.config.model_dump(mode="json", exclude=set(get_args(Kind)) - {folder.kind}), text)
    return text.getvalue()
