"""The substructure of jets, from their particles: N-subjettiness, multiplicity, pTD and soft-drop mass."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from curtains_hep.deferred import Deferred
from curtains_hep.events import Array, Arrays
from curtains_hep.io.dijet import MOST_AXES

ak = Deferred("awkward")
fastjet = Deferred("fastjet")

__all__ = ["PROPERTIES", "substructure"]

_BETA = {"": 1.0, "b05": 0.5, "b2": 2.0}
# The number of axes and the angular exponent of each τ.
_TAUS = {
    f"tau{n}{suffix}": (n, _BETA[suffix]) for suffix, most in MOST_AXES.items() for n in range(1, most + 1)
}
PROPERTIES = (*_TAUS, "n", "ptd", "msd")

# So wide that reclustering joins all of a jet's particles.
_WHOLE_JET = 10.0
# CMS's choice, with β = 0.
_SOFT_DROP_CUT = 0.1
# FastJet's one-pass axes stop at this mean shift in ΔR or after this many steps. The official τ use them.
_PRECISION, _MOST_STEPS = 1e-4, 1000


def substructure(constituents: Any, phi: Array, names: Collection[str]) -> Arrays:
    """Some properties of ``n`` jets, as ``(n,)`` arrays. Work that none of them needs is not done.

    Args:
        constituents: for each jet, a list of massless particles with ``px``, ``py``, ``pz`` and ``E``.
        phi: ``(n,)`` the jets' azimuths.
        names: members of ``PROPERTIES``.
    """
    jets = _Jets(constituents, phi)
    return {name: jets.tau(*_TAUS[name]) if name in _TAUS else getattr(jets, name) for name in names}


@dataclass(frozen=True)
class _Particles:
    """The particles of several jets, jet after jet. ``counts`` has the number in each."""

    counts: Array
    pt: Array
    rapidity: Array
    phi: Array

    def of(self, jets: Array) -> _Particles:
        """Those of the jets in a mask."""
        kept = jets.repeat(self.counts)
        return _Particles(self.counts[jets], self.pt[kept], self.rapidity[kept], self.phi[kept])

    @cached_property
    def jet(self) -> Array:
        return np.arange(len(self.counts)).repeat(self.counts)

    def sum(self, values: Array) -> Array:
        return np.bincount(self.jet, values, len(self.counts))

    def nearest(self, axes: Array) -> tuple[Array, Array]:
        """Which of ``(2, k, jets)`` axes is nearest to each particle, and the squared distance to it."""
        which, least = np.zeros(len(self.pt), np.intp), np.full(len(self.pt), np.inf)
        for number, (rapidity, phi) in enumerate(zip(*axes, strict=True)):
            squared = (self.rapidity - rapidity.repeat(self.counts)) ** 2
            squared += (self.phi - phi.repeat(self.counts)) ** 2
            np.maximum(which, number * (squared < least), out=which)
            np.minimum(least, squared, out=least)
        return which, least

    def settle(self, axes: Array) -> Array:
        """Move ``(2, k, jets)`` axes to the nearest minimum of Σ pT ΔR, by Weiszfeld's iteration."""
        settled, moving, particles = axes.copy(), np.arange(len(self.counts)), self
        for _ in range(_MOST_STEPS):
            if not len(moving):
                break
            which, squared = particles.nearest(axes)
            weight = particles.pt / np.sqrt(squared + _PRECISION**2)
            total, *pull = (
                np.bincount(which * len(moving) + particles.jet, weight * part, axes[0].size)
                for part in (1, particles.rapidity, particles.phi)
            )
            moved = np.divide(pull, total, out=axes.reshape(2, -1).copy(), where=total > 0).reshape(
                axes.shape
            )
            settled[..., moving] = moved
            restless = np.hypot(*(moved - axes)).mean(axis=0) > _PRECISION
            axes, moving, particles = moved[..., restless], moving[restless], particles.of(restless)
        return settled


class _Jets:
    """Each property is computed when it is first asked for, and the τ share their axes."""

    def __init__(self, constituents: Any, phi: Array) -> None:
        self._constituents, self._phi = constituents, phi
        self.n = ak.num(constituents).to_numpy()
        self._particles = _Particles(self.n, *self._polar(constituents))
        self._squared_distances: dict[int, Array] = {}

    @property
    def ptd(self) -> Array:
        particles = self._particles
        return np.sqrt(particles.sum(particles.pt**2)) / particles.sum(particles.pt)

    @property
    def msd(self) -> Array:
        momenta = np.column_stack(_flat(self._constituents))
        return np.array([_soft_drop_mass(jet) for jet in np.split(momenta, self.n.cumsum()[:-1])])

    def tau(self, axes: int, beta: float) -> Array:
        """Unnormalised, and about the axes that minimise it for β = 1. It is 0 without particles to spare."""
        spare = self.n > axes
        particles = self._particles.of(spare)
        if axes not in self._squared_distances:
            with warnings.catch_warnings():
                # fastjet means this warning for other algorithms, but gives it for kt too.
                warnings.filterwarnings("ignore", "dcut and exclusive jets")
                subjets = self._kt.exclusive_jets_up_to(axes)
            seeds = np.stack(self._polar(subjets)[1:])[:, spare.repeat(np.minimum(self.n, axes))]
            settled = particles.settle(seeds.reshape(2, -1, axes).transpose(0, 2, 1))
            self._squared_distances[axes] = particles.nearest(settled)[1]
        # An axis often ends on a hard particle. Without a floor, a small β would measure how near it got.
        squared = self._squared_distances[axes] + (_PRECISION**2 if beta < 1 else 0)
        values = np.zeros(len(spare))
        values[spare] = particles.sum(particles.pt * squared ** (beta / 2))
        return values

    @cached_property
    def _kt(self) -> Any:
        definition = fastjet.JetDefinition(fastjet.kt_algorithm, _WHOLE_JET)
        return fastjet.ClusterSequence(self._constituents, definition)

    def _polar(self, lists: Any) -> tuple[Array, Array, Array]:
        """Flat pT, rapidity and φ. That is measured from each jet's own, so no jet lies across ±π."""
        px, py, pz, energy = _flat(lists)
        turned = np.arctan2(py, px) - self._phi.repeat(ak.num(lists).to_numpy())
        pt = np.hypot(px, py)
        transverse_mass = np.sqrt(np.maximum(energy**2 - pz**2, pt**2))
        return pt, np.arcsinh(pz / transverse_mass), (turned + np.pi) % (2 * np.pi) - np.pi


def _flat(lists: Any) -> list[Array]:
    return [ak.flatten(lists[part]).to_numpy() for part in ("px", "py", "pz", "E")]


def _soft_drop_mass(momenta: Array) -> float:
    """Of one jet. This loop takes a third of the time of fastjet's own soft drop for arrays."""
    tree = fastjet.ClusterSequence(
        [fastjet.PseudoJet(*momentum) for momentum in momenta.tolist()],
        fastjet.JetDefinition(fastjet.cambridge_algorithm, _WHOLE_JET),
    )
    (jet,) = tree.exclusive_jets(1)
    while jet.has_pieces():
        softer, harder = sorted(jet.pieces(), key=lambda piece: piece.pt())
        if softer.pt() >= _SOFT_DROP_CUT * (softer.pt() + harder.pt()):
            return max(jet.m(), 0.0)
        jet = harder
    return 0.0
