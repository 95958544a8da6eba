"""The two leading jets, and what is computed from them. Every reader, the simulator and coffea share this."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from curtains_hep.events import Array
from curtains_hep.io.stored import MissingColumn

__all__ = ["MOST_AXES", "NEGATIVE_MASS_LIMIT", "QUANTITIES", "Dijet", "properties_behind"]

# Rounding gives a massless jet a slightly negative mass. Anything lower, such as -999, marks a missing value.
NEGATIVE_MASS_LIMIT = -5.0
# The highest N of τ_N, by the suffix of its angular exponent: β = 1, 0.5 and 2.
MOST_AXES = {"": 5, "b05": 3, "b2": 3}


class Dijet:
    """Pairs of jets, ordered so that the lighter one comes first. Arrays have shape ``(2, n)``.

    Args:
        momentum: ``px``, ``py`` and ``pz``, in GeV.
        mass: in GeV.
        stored: gives another property of the jets, such as ``tau1``, in the order of ``mass``.

    Attributes:
        clipped: ``(n,)`` marks the events in which a slightly negative mass was set to 0.
        complete: ``(n,)`` marks the events with two jets. A missing jet is stored as one without momentum.
    """

    def __init__(
        self, momentum: tuple[Array, Array, Array], mass: Array, stored: Callable[[str], Array]
    ) -> None:
        pt = np.sqrt(momentum[0] ** 2 + momentum[1] ** 2)
        self.clipped = ((mass >= NEGATIVE_MASS_LIMIT) & (mass < 0)).any(axis=0)
        self.complete = (pt != 0).all(axis=0)
        mass = _clipped(mass)
        # A tie goes by pT, so that the order in the file never matters.
        swap = (mass[0] > mass[1]) | ((mass[0] == mass[1]) & (pt[0] > pt[1]))
        self._order = np.arange(len(swap)) + len(swap) * np.stack([swap, ~swap])
        self._stored = stored
        self.px, self.py, self.pz, self.pt, self.mass = map(self._ordered, (*momentum, pt, mass))

    @staticmethod
    def cartesian(pt: Array, eta: Array, phi: Array) -> tuple[Array, Array, Array]:
        return pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)

    def stored(self, name: str) -> Array:
        return self._ordered(self._stored(name))

    @cached_property
    def eta(self) -> Array:
        return np.arcsinh(self.pz / self.pt)

    @cached_property
    def phi(self) -> Array:
        return np.arctan2(self.py, self.px)

    @property
    def mjj(self) -> Array:
        energy = np.sqrt(self.pt**2 + self.pz**2 + self.mass**2)
        squared = energy.sum(axis=0) ** 2 - sum(part.sum(axis=0) ** 2 for part in (self.px, self.py, self.pz))
        return np.sqrt(np.maximum(squared, 0))

    @property
    def delta_eta(self) -> Array:
        return np.abs(self.eta[0] - self.eta[1])

    @property
    def delta_phi(self) -> Array:
        return np.pi - np.abs(np.abs(self.phi[0] - self.phi[1]) - np.pi)

    def tau(self, axes: int, beta: str = "") -> Array:
        """τ_N, for β = 1 or for the exponent that ``b05`` or ``b2`` names. A negative one is missing."""
        values = self.stored(f"tau{axes}{beta}")
        return np.where((values >= 0) & (values < np.inf), values, np.nan)

    def tau_ratio(self, more: int, fewer: int, beta: str = "") -> Array:
        """The ratio of two τ. It is 0 in a jet with so few particles that both are 0."""
        upper, lower = self.tau(more, beta), self.tau(fewer, beta)
        too_few = (lower == 0) & (upper == 0)
        if fewer == 1:
            # One particle has no mass. In a heavier jet, a τ1 of 0 was never computed.
            too_few &= self.mass < -NEGATIVE_MASS_LIMIT
        return np.divide(upper, lower, out=np.where(too_few, 0, np.nan), where=lower > 0)

    @property
    def constituents(self) -> Array:
        """The number of particles, under our name for it, NanoAOD's or Delphes'."""
        return _positive(self._first_stored(["n"], ["nconstituents"], ["ncharged", "nneutrals"]))

    @property
    def ptd(self) -> Array:
        """√(Σ pT²) / Σ pT of the particles."""
        return _positive(self.stored("ptd"))

    @cached_property
    def soft_drop_mass(self) -> Array:
        """CMS writes −1 for a jet that is groomed to one particle, whose mass is 0."""
        return _clipped(self._first_stored(["msd"], ["msoftdrop"]))

    @property
    def groomed(self) -> Array:
        """The fraction of the mass that soft drop leaves, or 0 for a massless jet."""
        return self.soft_drop_mass / np.where(self.mass == 0, np.inf, self.mass)

    def _first_stored(self, *choices: list[str]) -> Array:
        """The sum of the first choice of properties that the jets have. If none, the first is missed."""
        for names in choices:
            with suppress(MissingColumn):
                return np.sum([self.stored(name) for name in names], axis=0)
        return self.stored(choices[0][0])

    def _ordered(self, values: Array) -> Array:
        return np.take(values, self._order)


def _clipped(mass: Array) -> Array:
    return np.where(mass >= NEGATIVE_MASS_LIMIT, np.maximum(mass, 0), np.nan)


def _positive(values: Array) -> Array:
    """Delphes writes 0 for a property that its card did not ask for."""
    return np.where(values > 0, values, np.nan)


def _of_each_jet(name: str, values: Callable[[Dijet], Array]) -> dict[str, Callable[[Dijet], Array]]:
    """The two quantities that a ``(2, n)`` property gives."""
    return {f"{name}j1": lambda jets: values(jets)[0], f"{name}j2": lambda jets: values(jets)[1]}


def _geometric_mean(values: Callable[[Dijet], Array], jets: Dijet) -> Array:
    return np.sqrt(values(jets).prod(axis=0))


_SUBSTRUCTURE: dict[str, Callable[[Dijet], Array]] = {
    "n": lambda jets: jets.constituents,
    "ptd": lambda jets: jets.ptd,
    "msd": lambda jets: jets.soft_drop_mass,
    "groomed": lambda jets: jets.groomed,
    **{
        f"tau{axes}{beta}": partial(Dijet.tau, axes=axes, beta=beta)
        for beta, most in MOST_AXES.items()
        for axes in range(1, most + 1)
    },
    **{
        f"tau{more}{fewer}{beta}": partial(Dijet.tau_ratio, more=more, fewer=fewer, beta=beta)
        for beta, most in MOST_AXES.items()
        for fewer, more in combinations(range(1, most + 1), 2)
    },
}

QUANTITIES: dict[str, Callable[[Dijet], Array]] = {
    "mjj": lambda jets: jets.mjj,
    "delta_mj": lambda jets: jets.mass[1] - jets.mass[0],
    "delta_eta": lambda jets: jets.delta_eta,
    "delta_phi": lambda jets: jets.delta_phi,
    "delta_r": lambda jets: np.sqrt(jets.delta_eta**2 + jets.delta_phi**2),
    "pt_lead": lambda jets: jets.pt.max(axis=0),
    "pt_sublead": lambda jets: jets.pt.min(axis=0),
    **_of_each_jet("m", lambda jets: jets.mass),
    **_of_each_jet("pt_", lambda jets: jets.pt),
    **_of_each_jet("eta_", lambda jets: jets.eta),
    **_of_each_jet("phi_", lambda jets: jets.phi),
}
for _name, _values in _SUBSTRUCTURE.items():
    QUANTITIES |= _of_each_jet(f"{_name}_", _values) | {f"{_name}_jj": partial(_geometric_mean, _values)}


def properties_behind(name: str) -> set[str]:
    """The properties of the jets that a name is made from: ``tau1`` and ``tau2`` for ``tau21_j1``."""
    if name not in QUANTITIES:
        return set(re.findall(r"^(\w+?)_?j[12]$", name))
    asked, no_jets = set(), np.empty((2, 0))

    def note(part: str) -> Array:
        asked.add(part)
        return no_jets

    QUANTITIES[name](Dijet((no_jets, no_jets, no_jets), no_jets, note))
    return asked
