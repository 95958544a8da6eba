"""Background-only pseudo-experiments of a configuration, with everything retrained in each."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, lru_cache, partial

import numpy as np

from curtains_hep.analysis.samples import check_sample, hide, sorted_masses, split_signal, thin_band
from curtains_hep.analysis.shuffle import Shuffler
from curtains_hep.analysis.window import WindowData
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.events import Events
from curtains_hep.models import registry
from curtains_hep.pages import calibrate as pages
from curtains_hep.results.calibrate import CalibrateResult, CutCalibration
from curtains_hep.results.scan import EVIDENCE, GlobalResult, WindowResult
from curtains_hep.runs.plan import pack_plan
from curtains_hep.runs.tasks import InputEvents, Record, Task
from curtains_hep.seeds import derive_seed
from curtains_hep.stats import normality
from curtains_hep.stats.significance import global_significance
from curtains_hep.studies import tail
from curtains_hep.studies.trials import TrialStudy, refuse_needs, simulated_background
from curtains_hep.windows import Window

__all__ = ["Calibrate"]

# The defaults of `calibrate.experiments` and `calibrate.events`.
_SCANS, _SIMULATED_EVENTS = 25, 200_000
# A simulated window needs this many times the fewest events, so that no other experiment finds it thin.
_THIN_MARGIN = 3
# The tail is too heavy where it surely exceeds a normal's by this factor.
_HEAVY_TAIL = 3.0


class Calibrate(TrialStudy):
    """Pseudo-experiments, whose events are made again from seeds when needed and never stored."""

    result_type = CalibrateResult
    summarise = staticmethod(pages.summarise)
    sections = staticmethod(pages.sections)
    tables = staticmethod(pages.tables)

    @classmethod
    def plan(cls, config: Config, inputs: InputEvents) -> dict[str, Record]:
        """Without input events, the pseudo-experiments are simulated."""
        if inputs.signal is not None or inputs.background is not None:
            raise ConfigError(
                "calibrate makes its own background-only samples, and takes no --signal or --background."
            )
        refuse_needs(config, "calibrate", classifier=["truth"])
        if names := registry.extra_samples(config):
            raise ConfigError(f"calibrate cannot make pseudo-data for the extra sample {names[0]!r}.")
        events, cutflow = None, {}
        # An input that the selection has emptied is still an input, and must not turn into a simulation.
        if any(inputs.events.cutflow.values()):
            events = split_signal(inputs)[0]
            cutflow = {**inputs.events.cutflow, "background kept": len(events)}
            if config.blind:
                events = hide(events, config.hidden)
        source = "simulator" if events is None else "input"
        if config.calibrate.mode == "tail":
            refuse_needs(config, "calibrate --mode tail", classifier=["latent", "density"])
            window, pool, size = tail.choose_pool(config, events)
            return pack_plan({"pool": pool}, [window], source=source, events=size, cutflow=cutflow)

        refuse_needs(config, "calibrate", generator=["background"])
        size = config.calibrate.events or (_SIMULATED_EVENTS if events is None else len(events))
        if events is not None and size != len(events):
            if size > len(events):
                raise InputError(
                    f"calibrate.events is {size:,}, but the input has {len(events):,} background events."
                )
            events = events[np.sort(np.random.default_rng(config.seed).permutation(len(events))[:size])]
            cutflow["drawn for calibrate.events"] = size
        sample = simulated_background(config, size, _seed(config, 0)) if events is None else events
        windows = config.scan_windows(sample.mass)
        check_sample(config, sample, windows, None)
        masses = sorted_masses(sample)[:: 1 if events else _THIN_MARGIN]
        windows = [window for window in windows if not thin_band(window, masses)] or windows
        return pack_plan({"events": events}, windows, source=source, events=size, cutflow=cutflow)

    def tasks(self) -> list[Task]:
        return tail.tasks(self) if self.config.calibrate.mode == "tail" else self._scan_tasks()

    def finish(self, failures: Mapping[str, str]) -> CalibrateResult:
        mode = self.config.calibrate.mode
        experiments = tail.experiments(self) if mode == "tail" else self._experiments()
        windows = [window for experiment in experiments for window in experiment]
        cuts = [
            CutCalibration(
                efficiency=efficiency,
                z=normality.pulls(window.cuts[index].z for window in windows),
                z_poisson=normality.pulls(window.cuts[index].z_poisson for window in windows),
            )
            for index, efficiency in enumerate(self.config.cuts)
        ]
        global_p = [p for experiment in experiments if (p := global_significance(experiment).p) is not None]
        z = normality.pulls(window.z for window in windows)
        inclusive_z = normality.pulls(window.inclusive_z for window in windows)
        named = {"z": z, "inclusive_z": inclusive_z} | {
            f"z at ε = {100 * cut.efficiency:.3g}%": cut.z for cut in cuts
        }
        judged = {name: pulls for name, pulls in named.items() if pulls}
        overstated = list(normality.overstated(judged, global_p))
        rates, unshuffled = tail.rates(self) if mode == "tail" else [], self._unshuffled()
        overstated += [
            f"one fixed test reaches {rate.z:g} {rate.ratio:.1f} times too often"
            for rate in rates
            if rate.ratio - 2 * rate.ratio_error > _HEAVY_TAIL
        ]
        if unshuffled and (unshuffled.z or 0) >= EVIDENCE:
            overstated.append(
                f"the input as it is gives {unshuffled.z:.1f}σ global at {unshuffled.low:g} to "
                f"{unshuffled.high:g}, which is a false discovery unless it holds a resonance there"
            )
        return self.conclude(
            CalibrateResult,
            failures,
            mode=mode,
            source=self.summary["source"],
            experiments=len(experiments),
            events=self.summary["events"],
            windows=len(windows),
            invalid=sum(not window.valid for window in windows),
            cuts=cuts,
            global_p=global_p,
            ks_p=normality.uniformity(global_p),
            z=z,
            inclusive_z=inclusive_z,
            unshuffled=unshuffled,
            tail_rates=rates,
            overstated=overstated,
            understated=list(normality.understated(judged, global_p)),
        )

    def _scan_tasks(self) -> list[Task]:
        # Tasks of equal cost start in this order, so a scan's windows follow one another.
        events = lru_cache(maxsize=2)(self._events)

        def subset(number: int, window: Window) -> WindowData:
            config = self.config.model_copy(update={"seed": _seed(self.config, number), "blind": None})
            return WindowData.build(config, window, events(number))

        unshuffled = [
            self.trial(
                f"unshuffled/{window}",
                str(window),
                partial(WindowData.build, self.config, window, self.samples["events"]),
            )
            for window in self._visible_windows()
        ]
        return unshuffled + [
            self.trial(_name(number, window), str(window), partial(subset, number, window))
            for number in range(_scans(self.config))
            for window in self.windows
        ]

    def _visible_windows(self) -> list[Window]:
        """Those in which the input can be searched as it is."""
        if "events" not in self.samples:
            return []
        return [window for window in self.windows if not self.is_blinded(window)]

    def _unshuffled(self) -> GlobalResult | None:
        results = [
            result for window in self._visible_windows() if (result := self.result(f"unshuffled/{window}"))
        ]
        return global_significance(results) if results else None

    def _experiments(self) -> list[list[WindowResult]]:
        """The scans that finished in every window."""
        windows = self.windows
        scans = (
            [result for window in windows if (result := self.result(_name(number, window)))]
            for number in range(_scans(self.config))
        )
        # Shuffling leaves the masses alone, so the plain bump hunt would be the same in every experiment.
        update = {"inclusive_z": None} if self.samples else {}
        return [[w.model_copy(update=update) for w in scan] for scan in scans if len(scan) == len(windows)]

    @cached_property
    def _shuffler(self) -> Shuffler:
        return Shuffler(self.samples["events"], self.windows)

    def _events(self, number: int) -> Events:
        seed = _seed(self.config, number)
        return (
            self._shuffler.draw(seed)
            if self.samples
            else simulated_background(self.config, self.summary["events"], seed)
        )


def _scans(config: Config) -> int:
    return config.calibrate.experiments or _SCANS


def _seed(config: Config, number: int) -> int:
    return derive_seed(config.seed, "calibrate", number)


def _name(number: int, window: Window) -> str:
    return f"scan-{number}/{window}"
