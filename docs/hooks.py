"""Lets MkDocs build the site from Markdown and docstrings that are written to be read as they are."""

import os
import re
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
OUTSIDE = {
    "index.md": ROOT / "README.md",
    "changelog.md": ROOT / "CHANGELOG.md",
    "contributing.md": ROOT / "CONTRIBUTING.md",
}
LINK = re.compile(r"\[(?P<text>[^\[\]]*)\]\((?P<path>[\w./-]+)(?P<anchor>#[\w-]+)?\)")


def on_files(files: Files, config: MkDocsConfig) -> None:
    for name, path in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(path)))


def on_page_markdown(markdown: str, page: Page, files: Files, **_: object) -> str:
    """Links lead through the repository. One to a file that the site lacks is left as its text."""
    in_site = {Path(file.abs_src_path).resolve(): file.src_uri for file in files if file.abs_src_path}

    def relink(link: re.Match[str]) -> str:
        target = (Path(page.file.abs_src_path).parent / link["path"]).resolve()
        if target not in in_site:
            return link["text"] if target.exists() else link[0]
        path = os.path.relpath(in_site[target], Path(page.file.src_uri).parent)
        return f"[{link['text']}]({path}{link['anchor'] or ''})"

    return LINK.sub(relink, markdown)


class PlainDocstrings(griffe.Extension):
    """Drops the roles of reStructuredText, and gives an example the heading that griffe knows."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            text = re.sub(r":(?:class|func|meth|attr|data|mod):`", "`", obj.docstring.value)
            obj.docstring.value = re.sub(r"^Example:$", "Examples:", text, flags=re.M)
