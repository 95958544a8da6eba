"""From the inputs to the events that are analysed: injection, checks of the bands, and blinding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from curtains_hep.analysis.window import Models
from curtains_hep.config import Config
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.events import FEWEST_EVENTS, Array, Events
from curtains_hep.runs.tasks import InputEvents
from curtains_hep.seeds import derive_seed
from curtains_hep.windows import Band, Bands, Window

__all__ = [
    "check_sample",
    "effective_size",
    "extra_background",
    "hide",
    "inject",
    "require_windows",
    "sorted_masses",
    "split_signal",
    "thin_band",
]


def split_signal(inputs: InputEvents) -> tuple[Events, Events]:
    """The background, and the signal to draw from: ``--signal`` if it is given, or else the labelled rows.

    Both are labelled, and no id is in both. Rows without a label count as background.
    """
    events = inputs.events
    labels = np.zeros(len(events), np.int8) if events.labels is None else events.labels
    events = replace(events, labels=labels)
    background = events[labels == 0] if labels.any() else events
    if (signal := inputs.signal) is None:
        return background, events[labels == 1]
    first = events.ids.max(initial=-1) + 1
    return background, replace(signal, ids=first + np.arange(len(signal)), labels=np.ones(len(signal)))


def effective_size(events: Events) -> int:
    """The number of unweighted events that would be as precise, (Σw)²/Σw². It is the most to inject."""
    total = events.weights.sum()
    return round(total**2 / (events.weights @ events.weights)) if total > 0 else 0


def inject(background: Events, signal: Events, count: int, seed: int) -> tuple[Events, Events]:
    """The background with ``count`` events' worth of signal after it, and the signal events that are left.

    The signal's weights set its shape alone. Events are drawn in proportion to the size of their weights
    and then weigh 1, or −1 if theirs was negative, so the injected weights add up to ``count``. Only when
    most of the sample is needed does a heavy event weigh more. The weights of those left average 1 in size.
    """
    if count > (most := effective_size(signal)):
        weighted = f" (the effective size of {len(signal):,} weighted events)" if most < len(signal) else ""
        raise InputError(
            f"Cannot inject {count:,} signal events: there are only {most:,}{weighted}. "
            "They come from --signal, or else from the rows labelled 1."
        )
    drawn, left = _draw(signal, count, np.random.default_rng(derive_seed(seed, "inject")))
    events = Events.concatenate([background, drawn])
    steps = {"background kept": len(background), f"with {count:,} signal injected": len(events)}
    return replace(events, cutflow={**background.cutflow, **steps}), left


def _draw(signal: Events, count: int, rng: np.random.Generator) -> tuple[Events, Events]:
    """Priority sampling: each event's priority is its weight over a uniform number, and the highest win."""
    signal = signal[rng.permutation(np.flatnonzero(signal.weights))]
    sizes, signs = np.abs(signal.weights), np.sign(signal.weights)
    # An event's place in the shuffled table serves as its uniform number.
    priority = sizes * len(signal) / np.arange(1, len(signal) + 1)
    order = np.argsort(-priority, kind="stable")
    net = np.cumsum([0, *signs[order]])
    taken = int(np.argmax(net == count)) if net.max() >= count else len(signal)
    threshold = priority[order[taken]] if taken < len(signal) else 0.0

    rows = order[:taken][np.argsort(signal.ids[order[:taken]])]
    weights = signs[rows] * np.maximum(sizes[rows], threshold)
    if count:
        weights /= np.abs(weights).min()
        weights *= count / weights.sum()
    # A heavy event was likelier to be drawn, so each one that is left stands for more of its kind.
    left = order[taken:]
    stayed = np.maximum(1 - sizes[left] / threshold, 1 / max(len(signal), 1))
    spare = signal.weights[left] / stayed
    if len(spare):
        spare /= np.abs(spare).min()
        spare /= np.abs(spare).mean()
    return replace(signal[rows], weights=weights), replace(signal[left], weights=spare)


def extra_background(inputs: InputEvents, windows: Sequence[Window]) -> Events | None:
    """The background rows of ``--background`` that lie among the signal regions."""
    extra = inputs.background
    if extra is None:
        return None
    kept = Bands(window.sr for window in windows).contains(extra.mass)
    return extra[kept if extra.labels is None else kept & (extra.labels == 0)].without_labels().without_kept()


def hide(events: Events, hidden: Bands) -> Events:
    """The events, with NaN for the features of those at ``hidden`` masses, whose kept columns are blank."""
    inside = hidden.contains(events.mass)
    kept = {name: values.copy() for name, values in events.kept.items()}
    for values in kept.values():
        values[inside] = np.nan if values.dtype.kind == "f" else 0
    return replace(events, features=np.where(inside[:, None], np.nan, events.features), kept=kept)


def sorted_masses(events: Events) -> Array:
    """The masses that :func:`thin_band` counts: those of positive weight, in rising order."""
    masses = events.mass[events.weights > 0]
    masses.sort()
    return masses


def require_windows(windows: Sequence[Window], events: int) -> None:
    if not windows:
        raise InputError(f"The {events:,} events are too few to fill any window.")


def thin_band(window: Window, masses: Array, *, sidebands: bool = True) -> str | None:
    """Why a window has too few events to be analysed, or ``None`` if it has enough.

    Args:
        window: the window.
        masses: what :func:`sorted_masses` gives.
        sidebands: whether the side-bands are needed too. An idealised generator does without.
    """
    for name in ("SR", "SB1", "SB2") if sidebands else ("SR",):
        band = window.bands[name]
        count = int(np.diff(np.searchsorted(masses, [band.low, band.high]))[0])
        if count < FEWEST_EVENTS:
            state = f"holds only {count} of the {FEWEST_EVENTS} events that it needs" if count else "is empty"
            return f"{name} ({band}) {state}."
    return None


def check_sample(
    config: Config, events: Events, windows: Sequence[Window], background: Events | None
) -> None:
    """Refuse events that cannot serve these models, or any of these windows."""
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
    if events.weights.sum() <= 0:
        raise InputError(f"The weights add up to {events.weights.sum():g}, but a yield must be positive.")
    require_windows(windows, len(events))

    masses, sidebands = sorted_masses(events), models.region != "none"
    causes = [thin_band(window, masses, sidebands=sidebands) for window in windows]
    if all(causes):
        raise InputError(_no_window(config.input.mass, windows, masses, causes))


def _no_window(variable: str, windows: Sequence[Window], masses: Array, causes: Sequence[str | None]) -> str:
    low, middle, high = np.quantile(masses, [0.001, 0.5, 0.999])
    searched = Band(windows[0].sr.low, windows[-1].sr.high)
    where = f"Nearly all values of {variable} are between {low:.4g} and {high:.4g}."
    if searched.overlaps(Band(low, high)):
        nearest = min(range(len(windows)), key=lambda index: abs(windows[index].sr.centre - middle))
        problem = f"In the window {windows[nearest]}, {causes[nearest]}"
        return f"No window has enough events. {problem} {where} Choose other --windows."
    ratio, advice = middle / searched.centre if searched.centre else 1, "Choose other --windows."
    if 100 < ratio < 10_000:
        advice = "--windows is in GeV, not in TeV. If it is the input that is in MeV, set input.unit."
    elif 1e-4 < ratio < 1e-2:
        advice = "--windows is in GeV, not in MeV. If it is the input that is in TeV, set input.unit."
    return f"The range of the windows, {searched}, lies outside the data. {where} {advice}"
