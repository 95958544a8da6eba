"""What the plots are drawn from, read back from a run folder."""

from __future__ import annotations

from curtains_hep.events import Arrays, Events
from curtains_hep.models.contract.state import unnest
from curtains_hep.results.display import Display, PassFractions, RocCurve
from curtains_hep.results.scan import WindowResult
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.plan import StoredPlan
from curtains_hep.runs.previews import unpack_preview
from curtains_hep.windows import Band

__all__ = ["generator_region", "load_display", "load_events", "load_roc"]

_SAMPLES = ("OB1", "SB1", "SR", "SB2", "OB2", "selected")


def generator_region(folder: RunFolder) -> str:
    """Where a scan's generator learnt. It is ``none`` for an idealised template."""
    return str(folder.values("summary")["region"])


def load_events(folder: RunFolder) -> Events:
    """The analysed events. The features of blinded ones are NaN."""
    return StoredPlan(folder).samples["events"]


def load_display(folder: RunFolder, result: WindowResult) -> Display:
    """What the plots of one window are drawn from."""
    arrays: Arrays = {}
    for step in ("validation", "search"):
        key = f"{Band(result.low, result.high)}/{step}"
        for name in (key, f"{key}-blinded") if folder.config.blind else (key,):
            if folder.has(name):
                arrays |= folder.load(name).arrays

    def samples(kind: str) -> dict[str, Events]:
        parts = {name: unnest(f"{kind}/{name}", arrays) for name in _SAMPLES}
        return {name: unpack_preview(part) for name, part in parts.items() if part}

    data, template = samples("data"), samples("template")
    roc, fractions = unnest("roc", arrays), unnest("pass_fractions", arrays)
    return Display(
        selected_data=data.pop("selected", None),
        selected_template=template.pop("selected", None),
        data=data,
        template=template,
        roc=RocCurve(**roc) if roc else None,
        pass_fractions=PassFractions(**fractions) if fractions else None,
    )


def load_roc(folder: RunFolder, key: str) -> RocCurve | None:
    """The ROC curve of a finished trial, if its events had labels."""
    arrays = unnest("roc", folder.load(key).arrays)
    return RocCurve(**arrays) if arrays else None
