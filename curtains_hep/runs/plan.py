"""How a study keeps its plan in the run folder: samples of events, and a summary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from curtains_hep.events import Events
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.tasks import Record
from curtains_hep.windows import Band, Window

__all__ = ["StoredPlan", "pack_plan"]


def pack_plan(
    samples: Mapping[str, Events | None], windows: Sequence[Window], /, **summary: Any
) -> dict[str, Record]:
    """A record for each sample that there is, and one for the summary."""
    records = {
        name: Record(arrays=sample.to_arrays()) for name, sample in samples.items() if sample is not None
    }
    regions = [[window.sr.low, window.sr.high] for window in windows]
    return records | {"summary": Record(summary | {"samples": list(records), "regions": regions})}


class StoredPlan:
    """What :func:`pack_plan` made, read back from a run folder."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.config = folder, folder.config
        self.summary = folder.values("summary")

    @cached_property
    def windows(self) -> list[Window]:
        """The windows that were planned. Format 1 left them to the configuration."""
        if "regions" not in self.summary:
            return self.config.scan_windows()
        return [self.config.window(Band(*edges)) for edges in self.summary["regions"]]

    @cached_property
    def samples(self) -> dict[str, Events]:
        return self.map_samples()

    def map_samples(self) -> dict[str, Events]:
        """They stay on the disk: only the rows and columns that are used are read."""
        return {name: Events.from_arrays(self.folder.mapped(name)) for name in self.summary["samples"]}
