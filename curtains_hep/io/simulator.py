"""A seeded stand-in for simulated dijet events, for the demo and for tests.

It draws the four-vectors and τ of two jets from smooth shapes, triggers on the leading jet, and computes the
features as the readers do. The shapes follow a Pythia sample made to the LHC Olympics recipe. It is no event
generator: use it to test methods, not to predict rates.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from curtains_hep.config.features import FEATURE_SETS
from curtains_hep.config.inputs import DIJET_FEATURES
from curtains_hep.errors import ConfigError, suggest
from curtains_hep.events import Array, Events
from curtains_hep.io.dijet import QUANTITIES, Dijet
from curtains_hep.io.simulated_substructure import draw_substructure
from curtains_hep.seeds import derive_seed

__all__ = ["SHAPES", "TRIGGER_PT", "simulate"]

SHAPES = ("two-prong", "three-prong", "four-prong", "broad", "two-modes", "correlation")
TRIGGER_PT = 1200.0

_BATCH = 20_000
_MIN_ACCEPTANCE = 5e-4

_PRONGS = {"two-prong": 2, "three-prong": 3, "four-prong": 4, "two-modes": 2}
# By prongs: the mean τ21 of a wide jet, its rise as the prongs merge, and the sharpness of its distribution.
_TAU21 = {2: (0.2, 0.38, 7.5), 3: (0.38, 0.25, 10), 4: (0.5, 0.04, 13)}

Random = np.random.Generator


@dataclass(frozen=True)
class _Jets:
    """``(2, n)`` properties of the two jets, and ``(n,)`` gaps in η between them. A QCD jet has one prong."""

    pt: Array
    mass: Array
    tau21: Array
    gap: Array
    prongs: tuple[int, int] = (1, 1)


_Observe = Callable[[_Jets], Events]


def simulate(
    background: int,
    signal: int = 0,
    *,
    seed: int,
    shape: str = "two-prong",
    mass: float = 3500,
    daughters: tuple[float, float] = (500, 100),
    prongs: tuple[int, int] | None = None,
    features: str | Sequence[str] = DIJET_FEATURES,
    noise: int = 0,
) -> Events:
    """Labelled dijet events: first the background, then the signal.

    The background of one seed is the same whatever the signal, and a feature the same whatever the others.

    Args:
        background: the number of QCD events that pass the trigger.
        signal: the number of signal events that pass it.
        seed: what every draw derives from.
        shape: the signal's features. ``two-prong``, ``three-prong`` and ``four-prong`` are decays to two
            ``daughters`` that each make a jet with so many prongs. ``two-modes`` is ``two-prong``, but decays
            half of the time to two daughters of 250 GeV. ``broad`` has heavy jets of no particular mass, with
            a high τ21. ``correlation`` has the background's distribution in each feature, but both τ21 rise
            with the lighter jet's mass.
        mass: the signal's mass, in GeV.
        daughters: the masses of its daughters, in GeV.
        prongs: those of each daughter, from 2 to 4, in place of the number that ``shape`` gives both.
        features: names of features, or of a set such as ``substructure``. By default the usual five.
        noise: the number of useless features to append, named ``noise1``, ``noise2`` and so on.

    Example:
        >>> events = simulate(1000, 50, seed=1, prongs=(4, 2), features=["mj1", "tau43_j2"])
        >>> events.features.shape, int(events.labels.sum())
        ((1050, 2), 50)
    """
    if shape not in SHAPES:
        raise ConfigError(f"Unknown signal shape {shape!r}. {suggest(shape, SHAPES)}")
    if min(background, signal, noise) < 0:
        raise ConfigError("The numbers of events and of noise features cannot be negative.")
    if not (min(daughters) > 0 and sum(daughters) < mass):
        raise ConfigError(f"A parent of {mass:g} GeV cannot decay to daughters of {daughters} GeV.")
    decay = partial(_decay, shape=shape, parent=mass, daughters=daughters, prongs=_prongs(shape, prongs))
    useless = [f"noise{number + 1}" for number in range(noise)]
    names = _names(features, useless)
    extra = [name for name in names if name not in (*DIJET_FEATURES, *useless)]

    def streams(part: str) -> tuple[Random, _Observe]:
        # The substructure has draws of its own, so that asking for it changes no other feature.
        rng, detail = (
            np.random.default_rng(derive_seed(seed, key)) for key in (part, f"{part} substructure")
        )
        return rng, partial(_observe, rng, detail, extra)

    (qcd, observe_qcd), (peak, observe_peak) = streams("background"), streams("signal")
    if shape == "correlation":
        resonance = _correlate(peak, _collect(signal, lambda: _thin(peak, observe_peak(_qcd(peak)), mass)))
    else:
        resonance = _collect(signal, lambda: observe_peak(decay(peak)))
    events = Events.concatenate([_collect(background, lambda: observe_qcd(_qcd(qcd))), resonance])
    draws = np.random.default_rng(derive_seed(seed, "noise")).standard_normal(
        (len(events), noise), np.float32
    )
    events = replace(
        events,
        ids=np.arange(len(events)),
        features=np.hstack([events.features, draws]),
        names=(*events.names, *useless),
        labels=np.arange(len(events)) >= background,
        cutflow={"simulated": len(events)},
    )
    return events if events.names == names else events.with_features(names)


def _prongs(shape: str, given: tuple[int, int] | None) -> tuple[int, int]:
    if given is None:
        return (_PRONGS.get(shape, 1),) * 2
    if shape not in _PRONGS:
        raise ConfigError(f"The jets of a {shape!r} signal have no prongs to choose.")
    if np.shape(given) != (2,) or not set(given) <= _TAU21.keys():
        raise ConfigError(f"prongs must be a pair, with 2, 3 or 4 for each daughter, not {given!r}.")
    return int(given[0]), int(given[1])


def _names(features: str | Sequence[str], useless: list[str]) -> tuple[str, ...]:
    asked = [features] if isinstance(features, str) else features
    names = [member for name in asked for member in FEATURE_SETS.get(name, [name])]
    if unknown := [name for name in names if name not in (*QUANTITIES, *useless)]:
        hint = suggest(unknown[0], [*FEATURE_SETS, *QUANTITIES])
        raise ConfigError(f"The built-in simulator has no feature {unknown[0]!r}. {hint}")
    if not names and not useless:
        raise ConfigError("Name at least one feature to simulate.")
    return tuple(dict.fromkeys([*names, *useless]))


def _collect(count: int, batch: Callable[[], Events]) -> Events:
    """Draw batches until ``count`` events have passed."""
    parts = [batch()]
    passed = len(parts[0])
    while passed < count:
        if len(parts) >= 5 and passed < _MIN_ACCEPTANCE * _BATCH * len(parts):
            raise ConfigError(
                f"Hardly any simulated event has this mass and a jet above the trigger's {TRIGGER_PT:g} GeV. "
                "Choose a mass between 2600 and 6000 GeV."
            )
        parts.append(batch())
        passed += len(parts[-1])
    return Events.concatenate(parts)[:count]


def _observe(rng: Random, detail: Random, extra: Sequence[str], jets: _Jets) -> Events:
    """Give the jets directions, compute the usual features and the ``extra`` ones, and apply the trigger."""
    boost = rng.normal(0, 0.47, _BATCH)
    azimuth = rng.uniform(-np.pi, np.pi, _BATCH)
    # Radiation that unbalances the jets also bends them away from back to back.
    bend = rng.standard_normal(_BATCH) * (0.015 + 0.85 * np.abs(np.log(jets.pt[0] / jets.pt[1])))
    eta = np.stack([boost + jets.gap / 2, boost - jets.gap / 2])
    phi = np.stack([azimuth, azimuth + np.pi + bend])
    if extra:
        stored = draw_substructure(detail, jets.pt, jets.mass, jets.tau21, np.array(jets.prongs)[:, None])
    else:
        stored = {"tau1": np.ones_like(jets.tau21), "tau2": jets.tau21}
    dijet = Dijet(Dijet.cartesian(jets.pt, eta, phi), jets.mass, stored.__getitem__)
    events = Events.from_columns(
        dijet.mjj, {name: QUANTITIES[name](dijet) for name in (*DIJET_FEATURES, *extra)}
    )
    return events[QUANTITIES["pt_lead"](dijet) >= TRIGGER_PT]


def _qcd(rng: Random) -> _Jets:
    leading = 1170 * np.exp(rng.gamma(1.7, 0.108, _BATCH))
    pt = leading * np.exp(np.array([[0], [-0.095]]) * rng.standard_exponential(_BATCH))
    # The proton's momentum leaves less room for a wide gap as pT rises.
    gap = (
        1.95
        * (TRIGGER_PT / leading) ** 0.55
        * rng.gamma(1.37, 1, _BATCH) ** 0.37
        * rng.uniform(-1, 1, _BATCH)
    )
    mass = _qcd_mass(rng, pt)
    return _Jets(pt, mass, _fraction(rng, 0.2 + 0.42 / (1 + (mass / pt / 0.28) ** 2.6), 7.5), gap)


def _qcd_mass(rng: Random, pt: Array) -> Array:
    return 1350 * (pt / 1350) ** 0.8 * np.exp(-4.6 + 4.3 * rng.beta(4.8, 3.8, pt.shape))


def _fraction(rng: Random, mean: Array, sharpness: Array | float) -> Array:
    return rng.beta(mean * sharpness, (1 - mean) * sharpness)


def _decay(
    rng: Random, shape: str, parent: float, daughters: tuple[float, float], prongs: tuple[int, int]
) -> _Jets:
    pair = (2, _BATCH)
    if shape == "broad":
        true_mass = parent * np.exp(rng.normal(-2.4, 0.3, pair))
    else:
        other_mode = rng.random(_BATCH) < (0.5 if shape == "two-modes" else 0)
        true_mass = np.where(other_mode, 250.0, np.array(daughters)[:, None])
    total, difference = true_mass.sum(axis=0), true_mass[0] - true_mass[1]
    momentum = np.sqrt(np.maximum((parent**2 - total**2) * (parent**2 - difference**2), 1)) / (2 * parent)
    cosine = 0.9 * rng.random(_BATCH) ** 0.88
    # The response has a narrow core and tails from radiation, into the jet and out of it.
    response = rng.normal(0, np.where(rng.random(pair) < 0.2, 0.14, 0.04))
    pt = momentum * np.sqrt(1 - cosine**2) * np.exp(response)
    mass = true_mass * np.exp(rng.normal(0, np.where(rng.random(pair) < 0.15, 0.2, 0.04)))
    mass = np.hypot(mass, 0.75 * _qcd_mass(rng, pt) * (rng.random(pair) < 0.35))
    if shape == "broad":
        tau21 = _fraction(rng, np.full(pair, 0.7), 14)
    else:
        wide, rise, sharpness = np.transpose([_TAU21[count] for count in prongs])[..., None]
        tau21 = _fraction(rng, wide + rise * np.exp(-true_mass / pt / 0.1), sharpness)
    return _Jets(pt, mass, tau21, 2 * np.arctanh(cosine), prongs)


def _thin(rng: Random, events: Events, mass: float) -> Events:
    """Keep so many of the events that they peak at ``mass``."""
    return events[rng.random(len(events)) < np.exp(-0.5 * ((events.mass / mass - 1) / 0.028) ** 2)]


def _correlate(rng: Random, events: Events) -> Events:
    """Deal each τ21 out again, nearly in the order of the lighter jet's mass. No marginal changes."""
    features = events.features.copy()
    rank = events.feature("mj1").argsort().argsort()
    for name in ("tau21_j1", "tau21_j2"):
        order = np.argsort(rank + rng.normal(0, 0.06 * len(events), len(events)))
        features[order, events.names.index(name)] = np.sort(events.feature(name))
    return replace(events, features=features)
