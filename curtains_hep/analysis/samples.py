"""From the inputs to the events that are analysed: injection, checks of the bands, and blinding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from curtains_hep.analysis.window import Models
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.events import FEWEST_EVENTS, Events
from curtains_hep.runs.tasks import InputEvents
from curtains_hep.seeds import derive_seed
from curtains_hep.windows import Band, Bands, Window

__all__ = ["check_sample", "extra_background", "hide", "inject", "split_signal"]


def split_signal(inputs: InputEvents) -> tuple[Events, Events]:
    """The background, and the signal to draw from: ``--signal`` if it is given, or else the labelled rows.

    Both are labelled, and no id is in both. Rows without a label count as background.
    """
    events = inputs.events
    labels = np.zeros(len(events), np.int8) if events.labels is None else events.labels
    events = replace(events, labels=labels)
    signal = inputs.signal
    if signal is None:
        return events[labels == 0], events[labels == 1]
    # A file with labels may hold background too, but one whose labels are all 0 has none worth the name.
    if signal.labels is not None and signal.labels.any():
        signal = signal[signal.labels == 1]
    first = events.ids.max(initial=-1) + 1
    return events[labels == 0], replace(
        signal, ids=first + np.arange(len(signal)), labels=np.ones(len(signal))
    )


def inject(background: Events, signal: Events, count: int, seed: int) -> tuple[Events, Events]:
    """The background with ``count`` random signal events after it, and the signal events that are left."""
    if count > len(signal):
        raise InputError(
            f"Cannot inject {count:,} signal events: there are only {len(signal):,}. "
            "They come from --signal, or else from the rows labelled 1."
        )
    order = np.random.default_rng(derive_seed(seed, "inject")).permutation(len(signal))
    events = Events.concatenate([background, signal[np.sort(order[:count])]])
    steps = {"background kept": len(background), f"with {count:,} signal injected": len(events)}
    return replace(events, cutflow={**background.cutflow, **steps}), signal[order[count:]]


def extra_background(inputs: InputEvents, windows: Sequence[Window]) -> Events | None:
    """The background rows of ``--background`` that lie among the signal regions."""
    extra = inputs.background
    if extra is None:
        return None
    kept = Band(windows[0].sr.low, windows[-1].sr.high).contains(extra.mass)
    return extra[kept if extra.labels is None else kept & (extra.labels == 0)].without_labels()


def hide(events: Events, hidden: Bands) -> Events:
    """The events, with NaN for the features of those at ``hidden`` masses."""
    return replace(events, features=np.where(hidden.contains(events.mass)[:, None], np.nan, events.features))


def check_sample(
    config: Config, events: Events, windows: Sequence[Window], background: Events | None
) -> None:
    """Refuse events that cannot serve these windows and models."""
    models = Models.of(config)
    for kind, model in (("generator", models.generator), ("classifier", models.classifier)):
        if "truth" in model.needs and events.labels is None:
            raise InputError(
                f"The {kind} {getattr(config, kind)!r} needs truth labels, and the events have none."
            )
    if "background" in models.generator.needs and background is None:
        raise ConfigError(
            f"The generator {config.generator!r} needs an extra sample: give it with --background."
        )
    if not len(events):
        raise InputError("No events are left to analyse.")

    masses = np.sort(events.mass[events.weights > 0])
    for window in windows:
        for name in ("SR",) if models.region == "none" else ("SR", "SB1", "SB2"):
            band = window.bands[name]
            count = int(np.diff(np.searchsorted(masses, [band.low, band.high]))[0])
            if count < FEWEST_EVENTS:
                raise InputError(_sparse_band(window, name, count, events))


def _sparse_band(window: Window, name: str, count: int, events: Events) -> str:
    low, middle, high = np.quantile(events.mass, [0.001, 0.5, 0.999])
    band = window.bands[name]
    if not count and name == "SR" and not low <= band.centre <= high:
        problem = f"The window {window} GeV lies outside the data"
    else:
        state = f"holds only {count} events, where {FEWEST_EVENTS} are needed" if count else "is empty"
        problem = f"{name} ({band} GeV) of the window {window} GeV {state}"
    advice = "Choose other --windows."
    for unit, factor in (("TeV", 1e3), ("MeV", 1e-3)):
        if 0.1 < middle * factor / window.sr.centre < 10:
            advice = f"If the input is in {unit}, set input.unit; --windows is in GeV."
    return f"{problem}: nearly all masses are between {low:.4g} and {high:.4g}. {advice}"
