"""What every study is: a plan, tasks, a result and a page."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from curtains_hep.analysis.templates import template_size
from curtains_hep.analysis.window import most_outside
from curtains_hep.config import Config
from curtains_hep.errors import RunError
from curtains_hep.events import Events
from curtains_hep.models import registry
from curtains_hep.pages.content import Section, Summary
from curtains_hep.pages.data import DataTable
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.page import write_page
from curtains_hep.results.base import Result
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.plan import StoredPlan
from curtains_hep.runs.records import check_format
from curtains_hep.runs.tasks import InputEvents, Record, Task
from curtains_hep.windows import Band

__all__ = ["Study"]

# A little above workers' peak memory with the default models, on samples of one to a hundred million events.
# A worker that has fitted a peak holds TensorFlow too.
_LIBRARIES_GB, _EVENT_BYTES, _FEATURE_BYTES = 1.0, 100, 28


class Study(StoredPlan, ABC):
    """One kind of run. An instance stands for a planned run folder.

    Attributes:
        result_type: what ``results.json`` holds.
        summarise: turns that into the verdict and its table.
        sections: turns it into the rest of the page.
        tables: turns it into tables of numbers.
    """

    result_type: ClassVar[type[Result]]
    summarise: ClassVar[staticmethod[[Any], Summary]]
    sections: ClassVar[staticmethod[[Any, RunFolder, Gallery], Iterator[Section]]]
    tables: ClassVar[staticmethod[[Any], Iterator[DataTable]]]

    @classmethod
    def model_names(cls, config: Config) -> list[tuple[registry.Kind, str]]:
        """The generators and classifiers that a run uses."""
        return [("generator", config.generator), ("classifier", config.classifier)]

    @classmethod
    @abstractmethod
    def plan(cls, config: Config, inputs: InputEvents) -> dict[str, Record]:
        """Check the inputs and return, by key, all that the tasks will need."""

    @classmethod
    def upgrade_plan(cls, old: StoredPlan) -> dict[str, Record] | None:
        """The plan with which an unfinished run of an earlier release goes on, unless its own will do."""
        return None

    def memory_gb(self) -> float:
        """What a worker needs for the largest task. By default, judged by the fullest window's events."""
        largest, samples = 0, self.samples.values()
        idealised = self.summary.get("region", "none") == "none"
        for window in self.windows:
            inside, near = (
                sum(_count(sample, band) for sample in samples) for band in (window.sr, window.span)
            )
            outside = min(near - inside, most_outside(inside))
            largest = max(largest, inside + outside + template_size(self.config, inside, idealised))
        per_event = _EVENT_BYTES + _FEATURE_BYTES * len(self.config.features)
        return _LIBRARIES_GB + largest * per_event / 2**30

    @abstractmethod
    def tasks(self) -> list[Task]:
        """Every task of the run, finished or not. It does not need the input files.

        The driver asks again whenever all are done or have failed, until no new one comes. A study may
        therefore choose later tasks by the stored results of earlier ones.
        """

    def early_tasks(self) -> list[Task]:
        """Those of the later tasks that the records so far make certain, and that need not wait."""
        return []

    @abstractmethod
    def finish(self, failures: Mapping[str, str]) -> Result:
        """Write ``results.json`` from the stored records. ``failures`` maps a task's key to its error."""

    @classmethod
    def read_result(cls, folder: RunFolder) -> Any:
        """The content of a finished run's ``results.json``."""
        path = folder.results_path
        try:
            content = json.loads(path.read_bytes())
            check_format(content, path)
            return cls.result_type.model_validate(content)
        except FileNotFoundError:
            raise RunError(f"{folder.path} has no results yet. Finish the run with 'resume'.") from None
        except (KeyError, TypeError, ValueError) as error:
            raise RunError(f"{path} is damaged. 'resume' writes it again from the finished steps.") from error

    @classmethod
    def write_report(cls, folder: RunFolder) -> Path:
        """Write a finished run's ``report.html`` and its plots, and return the page's path."""
        result = cls.read_result(folder)
        return write_page(folder, result, cls.summarise(result), cls.sections)


def _count(events: Events, band: Band) -> int:
    """About how many lie in the band. Fifty thousand masses give the share well enough."""
    masses = events.mass[:: max(len(events) // 50_000, 1)]
    return len(events) * int(np.count_nonzero(band.contains(masses))) // max(len(masses), 1)
