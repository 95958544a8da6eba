"""A finished run of any kind, with all that can be made from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curtains_hep.config import load_config
from curtains_hep.errors import RunError
from curtains_hep.pages.content import Section, Summary
from curtains_hep.pages.data import Column, DataTable
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.page import write_page
from curtains_hep.runs.folder import PathName, RunFolder
from curtains_hep.studies.base import Study
from curtains_hep.studies.kinds import STUDIES

__all__ = ["FinishedRun"]

# What repeating a command may change without touching a number.
_INCIDENTAL: Any = {"config": {"style", "device", "input"}, "sources": True, "versions": True}


@dataclass(frozen=True)
class FinishedRun:
    """A run folder with its result.

    Attributes:
        result: the content of ``results.json``. Its ``config`` holds the style that is wanted now.
    """

    folder: RunFolder
    result: Any

    @classmethod
    def open(cls, path: PathName, style: Mapping[str, Any] | None = None) -> FinishedRun:
        """Read a run, with ``style`` settings over its own. Nothing in the folder changes."""
        folder = RunFolder(Path(path).expanduser().absolute())
        result = STUDIES[folder.kind].read_result(folder)
        if style:
            merged = load_config({"style": result.config.get("style", {})}, style=style).style
            result = result.model_copy(
                update={"config": result.config | {"style": merged.model_dump(mode="json")}}
            )
        return cls(folder, result)

    @property
    def study(self) -> type[Study]:
        """The kind of run."""
        return STUDIES[self.folder.kind]

    def current(self) -> RunFolder:
        """The folder, unless another command has since made it that of another result."""
        then, now = (
            run.manifest.model_dump(exclude=_INCIDENTAL) for run in (self.folder, RunFolder(self.folder.path))
        )
        if then != now:
            raise RunError(
                f"The run in {self.folder.path} was unblinded or changed after this result. Load it again."
            )
        return self.folder

    def summary(self) -> Summary:
        """The verdict and its table."""
        return self.study.summarise(self.result)

    def tables(self) -> list[DataTable]:
        """The study's tables of numbers, and the cutflow."""
        steps = Column("step", "Step", list(self.result.cutflow))
        left = Column("events", "Events", list(self.result.cutflow.values()))
        cutflow = DataTable("cutflow", "The events left after each step.", [steps], [left])
        return [*self.study.tables(self.result), cutflow]

    def plots(self, every: bool = False) -> tuple[Gallery, list[Section]]:
        """The page's figures, or ``every`` one that there can be, and the sections that hold them."""
        config = self.result.config
        style = config.get("style", {}) | ({"plots": "all"} if every else {})
        gallery = Gallery(Labels.of(config | {"style": style}))
        return gallery, list(self.study.sections(self.result, self.current(), gallery))

    def write_page(self) -> Path:
        """Write ``report.html`` and its plots, and return the page's path."""
        return write_page(self.current(), self.result, self.summary(), self.study.sections)
