"""How a scan or a study keeps its plan in the run folder: samples of events, and a summary."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from curtains_hep.events import Events
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.tasks import Record

__all__ = ["StoredPlan", "pack_plan"]


def pack_plan(samples: Mapping[str, Events | None], summary: dict[str, Any]) -> dict[str, Record]:
    """A record for each sample that there is, and one for the summary."""
    records = {
        name: Record(arrays=sample.to_arrays()) for name, sample in samples.items() if sample is not None
    }
    return records | {"summary": Record(summary | {"samples": list(records)})}


class StoredPlan:
    """What :func:`pack_plan` made, read back from a run folder."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.config = folder, folder.config
        self.summary = folder.values("summary")

    @cached_property
    def samples(self) -> dict[str, Events]:
        return {name: Events.from_arrays(self.folder.load(name).arrays) for name in self.summary["samples"]}
