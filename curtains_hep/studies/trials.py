"""What compare, calibrate and limits share: trials that repeat one window's analysis."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from curtains_hep.analysis.samples import require_windows
from curtains_hep.analysis.steps import analyse_windows, count_windows
from curtains_hep.analysis.window import Models, WindowData, stack_label
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError
from curtains_hep.events import Events
from curtains_hep.io.simulator import simulate
from curtains_hep.results.base import StudyResult
from curtains_hep.results.scan import WindowResult
from curtains_hep.runs.tasks import Task
from curtains_hep.studies.base import Study
from curtains_hep.windows import Window

__all__ = ["TrialStudy", "refuse_needs", "signal_window", "simulated_background"]

Outcome = TypeVar("Outcome", bound=StudyResult)

_NEEDS = {
    "truth": "truth labels",
    "background": "an extra background sample",
    "latent": "a generator's latent space",
    "density": "a generator's density",
}


def signal_window(config: Config, events: Events, signal: Events) -> Window:
    """The window that holds most of the signal. Of equals, as without any signal, the middle one."""
    windows = config.scan_windows(events.mass)
    require_windows(windows, len(events))
    counts = [signal.weights[window.sr.contains(signal.mass)].sum() for window in windows]
    fullest = [window for window, count in zip(windows, counts, strict=True) if count == max(counts)]
    return fullest[len(fullest) // 2]


def refuse_needs(config: Config, study: str, **refused: Sequence[str]) -> None:
    """Refuse a ``generator`` or ``classifier`` that needs what the study's pseudo-data cannot give."""
    models = Models.of(config)
    for kind, needs in refused.items():
        for need in getattr(models, kind).needs.intersection(needs):
            raise ConfigError(
                f"{study} cannot use the {kind} {getattr(config, kind)!r}, which needs {_NEEDS[need]}."
            )


def simulated_background(config: Config, size: int, seed: int) -> Events:
    """Events of the built-in simulator, with the configuration's features."""
    return simulate(size, seed=seed, features=config.features)


class TrialStudy(Study):
    """A study that repeats one window's analysis."""

    @cached_property
    def models(self) -> Models:
        return Models.of(self.config)

    def is_blinded(self, window: Window) -> bool:
        """Whether a hidden range touches its signal region or side-bands."""
        return self.config.hidden.overlaps(window.inner)

    def key(self, name: str) -> str:
        """Trials on blinded events have keys of their own, so that unblinding repeats them."""
        return f"blinded/{name}" if self.config.blind else name

    def trial(self, name: str, group: str, subset: Callable[[], WindowData], bare: bool = False) -> Task:
        """The task that searches one window and keeps the result alone. A ``bare`` one makes no checks."""
        stack = stack_label(self.config, "generator") or stack_label(self.config, "classifier")
        return Task(
            self.key(name), group, "trial", count_windows if bare else analyse_windows, subset, stack=stack
        )

    def result(self, name: str) -> WindowResult | None:
        """That of a finished trial."""
        key = self.key(name)
        return WindowResult(**self.folder.values(key)) if self.folder.has(key) else None

    def conclude(self, kind: type[Outcome], failures: Mapping[str, str], **fields: Any) -> Outcome:
        """Write ``results.json``."""
        result = kind(
            failures=dict(failures),
            cutflow=self.summary["cutflow"],
            unblindings=self.folder.unblindings,
            config=self.config.model_dump(mode="json"),
            **fields,
        )
        self.folder.write_results(result)
        return result
