"""What ``limits`` decides before any training: the events, and each signal's window and cuts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from curtains_hep.analysis.findings import plain_hunt, spectrum_counts
from curtains_hep.analysis.samples import check_sample, hide, inject, split_signal
from curtains_hep.analysis.shuffle import Shuffler
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError, InputError, suggest
from curtains_hep.events import Array, Events
from curtains_hep.models import registry
from curtains_hep.models.weights import positive_weights
from curtains_hep.results.base import Result
from curtains_hep.runs.plan import pack_plan
from curtains_hep.runs.tasks import InputEvents, Record
from curtains_hep.seeds import derive_seed, event_draws
from curtains_hep.studies.trials import refuse_needs, signal_window
from curtains_hep.windows import Window

__all__ = ["UNNAMED", "Signal", "Variation", "add_signal", "make_plan", "plain_z"]

UNNAMED = "signal"
"""The name of a signal that was given none."""

# The root of a count is near enough to normal from here on.
_LEAST_BACKGROUND = 10
# Ten strengths a decade need this many events to give a handful of them.
_LEAST_STRENGTH = 10
# The share of a simulation's yield that may be lost because single events stand for more than one.
_MOST_OVERWEIGHT = 0.01
# Fewer events fill no window, and mean that the weights are cross sections or add up to 1.
_LEAST_PREDICTED = 200
# The plain bump hunt is followed beyond its +2σ limit and 5σ threshold, with room for systematics.
_INCLUSIVE_Z, _INCLUSIVE_STEP, _INCLUSIVE_POINTS = 10.0, 1.5, 20
_VARIED = re.compile(r"(?P<source>.+?)_?(?P<side>Up|Down|(?<=_)up|(?<=_)down)")


class Variation(Result):
    """A sample that varies a signal: one ``side`` of the uncertainty ``source``."""

    name: str
    source: str
    side: str
    selected: float
    """The share of its events that survive reading, over that of the nominal sample."""
    in_window: float
    """The share of those that are in the signal region, over that of the nominal sample."""

    @property
    def key(self) -> str:
        return _key(self.name)


class Signal(Result):
    """The plan for one signal."""

    name: str
    window: int
    """Its place among the plan's windows."""
    mass: float
    size: int
    most: int
    """The highest strength that its samples allow."""
    unit: float
    """The strength at which S/√B is 1."""
    cuts: tuple[float, ...]
    """Those that may be counted."""
    inclusive: dict[int, float]
    """How far each of some strengths moves the plain bump hunt's z."""
    variations: tuple[Variation, ...]

    @property
    def key(self) -> str:
        return _key(self.name)


def make_plan(config: Config, inputs: InputEvents) -> dict[str, Record]:
    """Check the inputs and plan each signal. No choice here depends on the data's features."""
    refuse_needs(config, "limits", generator=["truth", "background"], classifier=["truth"])
    registry.check_extra_samples(config, inputs.samples)
    weighted = bool(np.any(inputs.events.weights != 1))
    events, signals = _data_and_signals(config, inputs, weighted)
    families = _families(list(signals))
    _check_names(config, families)

    windows: list[Window] = []
    planned = []
    for name, varied in families.items():
        window = signal_window(config, events, signals[name])
        if not window.sr.contains(signals[name].mass).any():
            raise InputError(
                f"No signal event is in any window: the median {config.input.mass} of {name!r} is "
                f"{_quantiles(signals[name], 1)[0]:.4g}."
            )
        if window not in windows:
            _check_overweight(inputs.events, window)
            check_sample(config, events, [window], None)
            Shuffler(events, [window])
            windows.append(window)
        planned.append(_plan_signal(config, events, window, windows.index(window), name, varied, signals))

    samples = {"events": events} | {f"signals/{_key(name)}": sample for name, sample in signals.items()}
    samples |= {f"extra/{name}": inputs.samples[name] for name in registry.extra_samples(config)}
    kind = "weighted simulation" if weighted else "simulation" if config.limits.expected_only else "data"
    summary = [signal.model_dump(mode="json") for signal in planned]
    return pack_plan(samples, windows, cutflow=dict(events.cutflow), input=kind, signals=summary)


def add_signal(events: Events, signal: Events, count: int, seed: int) -> Events:
    """The events, without labels, and ``count`` of the signal's, drawn in proportion to their weights.

    An event's luck goes with its row number, so a varied copy of a sample gives the same events.
    """
    luck = np.random.default_rng(derive_seed(seed, "inject")).random(signal.ids.max() + 1)[signal.ids]
    drawn = signal[np.argsort(luck / signal.weights)[:count]]
    drawn = replace(drawn, ids=events.ids.max() + 1 + np.arange(count), weights=np.ones(count))
    return Events.concatenate([events.without_labels(), drawn])


def _data_and_signals(
    config: Config, inputs: InputEvents, weighted: bool
) -> tuple[Events, dict[str, Events]]:
    """Unweighted events without labels, and by name the signal samples, which share no event with them."""
    if inputs.signal is None and config.inject is None:
        raise ConfigError("limits needs --signal, the sample to set limits on.")
    background, pooled = split_signal(inputs)
    if not len(pooled):
        raise InputError("There is no signal to set limits on: give a sample with --signal.")
    signals = dict(inputs.signals) or {UNNAMED: replace(pooled, ids=np.arange(len(pooled)))}

    # Real data are analysed as they are, whatever a label says.
    plain = weighted or config.limits.expected_only or config.inject is not None
    events = background if plain else inputs.events
    if weighted:
        events = _unweighted(events, config.seed)
    if config.inject:
        events = inject(events, pooled, config.inject, config.seed)[0]
        injected = event_draws(events[np.asarray(events.labels == 1)], 0)
        signals = {name: item[~np.isin(event_draws(item, 0), injected)] for name, item in signals.items()}
    events = (hide(events, config.hidden) if config.blind else events).without_labels().without_kept()
    return events, {name: _drawable(name, sample) for name, sample in signals.items()}


def _positive(events: Events) -> Array:
    return positive_weights(np.column_stack([events.mass, events.features]), events.weights)


def _unweighted(simulation: Events, seed: int) -> Events:
    """A sample like the data that a simulation predicts, whose weights are expected numbers of events."""
    kept = simulation[event_draws(simulation, seed, "unweight") < _positive(simulation)]
    if len(kept) < _LEAST_PREDICTED:
        raise InputError(
            f"The weights predict only {simulation.weights.sum():.3g} events. A weighted input is taken as "
            "a simulation, so scale its weights to the expected numbers of events at your luminosity."
        )
    cutflow = {**simulation.cutflow, "drawn in proportion to their weights": len(kept)}
    return replace(kept, weights=np.ones(len(kept)), cutflow=cutflow)


def _check_overweight(events: Events, window: Window) -> None:
    weights = events.weights[window.span.contains(events.mass)]
    if np.maximum(weights - 1, 0).sum() > _MOST_OVERWEIGHT * np.abs(weights).sum():
        raise InputError(
            f"Weights near the window {window} reach {weights.max():.3g}, but none may be over 1. "
            "Limits count events, so real data cannot be weighted, and a simulation must hold more events "
            "than the data that it predicts. Simulate more, or scale the weights down to a lower luminosity."
        )


def _drawable(name: str, signal: Events) -> Events:
    if signal.weights.sum() <= 0:
        raise InputError(f"The signal {name!r} has no events left to draw, or its weights add up to nothing.")
    signal = replace(signal, weights=_positive(signal)).without_labels().without_kept()
    return signal[signal.weights > 0]


def _families(names: list[str]) -> dict[str, dict[str, tuple[str, str]]]:
    """Each nominal signal, with the source and side of each sample named NOMINAL_SOURCEUp or …Down."""
    families: dict[str, dict[str, tuple[str, str]]] = {name: {} for name in names}
    for name in names:
        for nominal in sorted(families, key=len, reverse=True):
            if name.startswith(f"{nominal}_") and (found := _VARIED.fullmatch(name[len(nominal) + 1 :])):
                variation = found["source"], found["side"].lower()
                if variation in families[nominal].values():
                    raise ConfigError(f"Two samples vary {variation[0]!r} {variation[1]} for {nominal!r}.")
                families[nominal][name] = variation
                break
    varied = {name for family in families.values() for name in family}
    return {name: family for name, family in families.items() if name not in varied}


def _check_names(config: Config, families: Mapping[str, Mapping[str, tuple[str, str]]]) -> None:
    options = config.limits
    known = [*families, *(name for family in families.values() for name in family)]
    acceptances = options.acceptance if isinstance(options.acceptance, dict) else {}
    for setting, names in (("acceptance", acceptances), ("masses", options.masses)):
        for name in names.keys() - set(known):
            raise ConfigError(f"limits.{setting} names {name!r}, which is no signal. {suggest(name, known)}")
    for name, family in families.items():
        if acceptances and name not in acceptances:
            raise ConfigError(f"limits.acceptance lacks the signal {name!r}.")
        for source in options.systematics.keys() & {source for source, _ in family.values()}:
            raise ConfigError(f"{source!r} is both in limits.systematics and a varied sample of {name!r}.")


def _plan_signal(
    config: Config,
    events: Events,
    window: Window,
    place: int,
    name: str,
    varied: Mapping[str, tuple[str, str]],
    samples: Mapping[str, Events],
) -> Signal:
    def in_window(sample: Events) -> float:
        return float(np.average(window.sr.contains(sample.mass), weights=sample.weights))

    def selected(sample: Events) -> float:
        steps = list(sample.cutflow.values()) or [1]
        return steps[-1] / steps[0]

    signal, count = samples[name], int(window.sr.contains(events.mass).sum())
    unit = np.sqrt(count) / in_window(signal)
    variations = [
        Variation(
            name=other,
            source=source,
            side=side,
            selected=selected(samples[other]) / selected(signal),
            in_window=in_window(samples[other]) / in_window(signal),
        )
        for other, (source, side) in varied.items()
    ]
    return Signal(
        name=name,
        window=place,
        mass=_quantiles(signal, 1)[0],
        size=len(signal),
        most=min(_most(config, other, samples[other]) for other in (name, *varied)),
        unit=unit,
        cuts=_cuts(config, name, count // 2 if config.half_data else count),
        inclusive=_inclusive_shifts(config, events, window, signal, unit),
        variations=tuple(variations),
    )


def _most(config: Config, name: str, signal: Events) -> int:
    """Half of what the sample gives once it is unweighted, or the draws would all be alike."""
    size = round(signal.weights.sum() / signal.weights.max())
    if (needed := max(config.limits.strengths, default=_LEAST_STRENGTH)) > size // 2:
        raise InputError(
            f"A strength of {needed:,} needs a signal sample twice as large, and {name!r} has "
            f"{size:,} unweighted events."
        )
    return size // 2


def _cuts(config: Config, name: str, count: int) -> tuple[float, ...]:
    offered = (config.limits.cut,) if config.limits.cut else config.cuts
    if not (ample := tuple(cut for cut in offered if cut * count >= _LEAST_BACKGROUND)):
        raise InputError(
            f"The cut at {offered[0]:g} leaves {offered[0] * count:.2g} of the {count:,} events in the "
            f"window of {name!r}, and limits need {_LEAST_BACKGROUND}. Set a looser limits.cut."
        )
    return ample


def _inclusive_shifts(
    config: Config, events: Events, window: Window, signal: Events, unit: float
) -> dict[int, float]:
    """The plain bump hunt learns nothing, so one signal without fluctuations serves for each strength."""
    near = events[window.span.contains(events.mass)]
    start, shifts = plain_z(config, near, window), {}
    for step in range(_INCLUSIVE_POINTS):
        count = int(np.ceil(unit * _INCLUSIVE_STEP**step))
        mass = np.concatenate([near.mass, _quantiles(signal, count)])
        z = plain_z(config, Events.from_columns(mass, {"unused": mass}), window)
        if start is None or z is None:
            break
        shifts[count] = z - start
        if shifts[count] > _INCLUSIVE_Z + max(start, 0) or count > len(near):
            break
    return shifts


def plain_z(config: Config, events: Events, window: Window) -> float | None:
    """The plain bump hunt's z before its checks, since an excess that fails one may still be the signal."""
    spectrum = spectrum_counts(events, window, config.model_copy(update={"blind": None}))
    z, finding = plain_hunt(spectrum, window, config)
    return finding.z if finding else z


def _quantiles(signal: Events, count: int) -> Array:
    """The masses of ``count`` events that are spread evenly over the signal's distribution."""
    levels = (np.arange(count) + 0.5) / count
    return np.quantile(signal.mass, levels, weights=signal.weights, method="inverted_cdf")


def _key(name: str) -> str:
    """A name for files, which two signals never share, even where case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]", "-", name.lower())[:40]
    return name if plain == name else f"{plain}-{derive_seed(name):08x}"
