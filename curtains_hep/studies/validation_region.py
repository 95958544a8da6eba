"""A scan's windows, searched again in events that should hold no signal."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from curtains_hep.analysis.samples import sorted_masses, thin_band
from curtains_hep.analysis.steps import analyse_windows
from curtains_hep.analysis.window import WindowData, stack_label
from curtains_hep.results.scan import EVIDENCE, WindowResult
from curtains_hep.runs.plan import StoredPlan
from curtains_hep.runs.tasks import Task
from curtains_hep.windows import Window

__all__ = ["ValidationRegion"]


class ValidationRegion:
    """The tasks and results of a plan's sample ``validation``. Without that sample there are none.

    Args:
        plan: the scan's.
        subset: gives a window's events in the region.
    """

    def __init__(self, plan: StoredPlan, subset: Callable[[Window], WindowData]) -> None:
        self._plan, self._subset = plan, subset
        self._thin: dict[Window, str | None] = {}
        if "validation" in plan.samples:
            self._masses = sorted_masses(plan.samples["validation"])
            sidebands = plan.summary["region"] != "none"
            self._thin = {
                window: thin_band(window, self._masses, sidebands=sidebands) for window in plan.windows
            }

    def tasks(self) -> Iterator[Task]:
        config = self._plan.config
        for window in (window for window, thin in self._thin.items() if not thin):
            stack = stack_label(config, "generator") or stack_label(config, "classifier")
            subset = partial(self._subset, window)
            yield Task(_key(window), str(window), "validation region", analyse_windows, subset, stack=stack)

    def results(self, failures: Mapping[str, str]) -> Iterator[WindowResult]:
        folder = self._plan.folder
        for window, thin in self._thin.items():
            if folder.has(key := _key(window)):
                yield _judged(WindowResult(**folder.values(key)))
            else:
                size = int(window.sr.contains(self._masses).sum())
                yield WindowResult.silent(
                    window.sr, size, "skipped" if thin else "failed", thin or failures.get(key)
                )


def _key(window: Window) -> str:
    return f"{window}/validation-region"


def _judged(result: WindowResult) -> WindowResult:
    """A window fails if it shows an excess, since the region should hold none."""
    z = max(result.z or 0.0, result.inclusive_z or 0.0)
    if z < EVIDENCE:
        return result
    problem = f"It has an excess of {z:.1f}σ local in the validation region."
    return result.model_copy(update={"valid": False, "problems": (*result.problems, problem)})
