"""A finished run as HTML: its self-contained page, and its short form for a notebook."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Any, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from curtains_hep.atomic import atomic_path, write_text
from curtains_hep.pages.content import Plot, Row, Section, Summary, Table, count
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.method import inputs_section, method_paragraphs
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.manifest import Kind, Manifest

__all__ = ["notebook_html", "write_page"]

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(
    folder: RunFolder,
    result: Any,
    summary: Summary,
    draw: Callable[[Any, RunFolder, Gallery], Iterator[Section]],
) -> Path:
    """Write ``report.html`` and ``plots/`` in place of the last ones.

    Args:
        folder: the run's.
        result: its result, whose ``config`` holds the style.
        summary: the verdict.
        draw: makes the sections under the verdict.

    Returns:
        The page's path.
    """
    gallery, path = Gallery(Labels.of(result.config)), folder.path / "report.html"
    sections = list(draw(result, folder, gallery))
    sections.append(Section("Method", "\n\n".join(method_paragraphs(folder.manifest))))
    sections.append(inputs_section(folder.manifest))
    if result.cutflow:
        rows = [Row([step, count(events)]) for step, events in result.cutflow.items()]
        sections.append(Section("Cutflow", tables=[Table(["Step", "Events left"], rows)]))
    files = {name: gallery.render(name, "pdf", "svg") for name in gallery}
    page = _TEMPLATES.get_template("page.html").render(
        manifest=folder.manifest,
        summary=summary,
        sections=sections,
        images={name: _data_uri(svg) for name, (_, svg) in files.items()},
        config=_settings(folder, gallery.labels),
    )
    _remove_plots(path)
    write_text(path, page)
    for name, (pdf, _) in files.items():
        with atomic_path(folder.path / "plots" / f"{name}.pdf") as partial:
            partial.write_bytes(pdf)
    return path


def notebook_html(manifest: Manifest, summary: Summary, plots: Sequence[Plot], gallery: Gallery) -> str:
    """The verdict, some plots and the table, as a fragment whose style touches nothing around it."""
    images = {plot.name: _data_uri(*gallery.render(plot.name, "svg")) for plot in plots}
    return _TEMPLATES.get_template("notebook.html").render(
        manifest=manifest, summary=summary, plots=plots, images=images
    )


def _data_uri(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"


def _remove_plots(page: Path) -> None:
    """Remove the plots that the last page links to. Any other file there is the user's."""
    linked = (
        re.findall(r'href="(plots/[^"]+\.pdf)"', page.read_text("utf-8", "replace")) if page.exists() else []
    )
    for file in list(page.parent.glob("plots/**/*.pdf")):
        if file.relative_to(page.parent).as_posix() in linked:
            file.unlink()
            with suppress(OSError):
                file.parent.rmdir()


def _settings(folder: RunFolder, labels: Labels) -> str:
    """The configuration as a file that repeats the run, without the sections of other studies."""
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    config = folder.config.model_copy(update={"style": labels.style})
    yaml.dump(config.model_dump(mode="json", exclude=set(get_args(Kind)) - {folder.kind}), text)
    return text.getvalue()
