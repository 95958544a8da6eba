"""The substructure of the simulator's jets, given their pT, mass, τ21 and number of prongs.

Each property is drawn on a scale on which it is roughly normal, about a linear function of log(m / pT) and of
up to three that were drawn before it. The coefficients are least-squares fits to jets from Pythia 8.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from curtains_hep.events import Array, Arrays
from curtains_hep.io.dijet import MOST_AXES

__all__ = ["draw_substructure"]

_ByProngs = tuple[float, float, float, float]


class _Fit(NamedTuple):
    """The first three are for a QCD jet, then for two, three and four prongs."""

    offset: _ByProngs
    slope: _ByProngs
    spread: _ByProngs
    follows: dict[str, float]


# The m / pT at which the offsets hold, and the multiplicity that is 0 on its scale.
_TYPICAL_RATIO, _TYPICAL_COUNT = 0.15, 45
# The quantiles of groomed over plain mass in QCD, by normal score. Some jets lose all, and some nothing.
_GROOMED = {-2.75: 0, -1.5: 0.036, -1: 0.084, -0.5: 0.194, 0: 0.424, 0.5: 0.752, 1: 0.965, 1.4: 1}

# fmt: off
_FITS = {
    "tau1": _Fit((-0.68, -0.5, -0.37, -0.32), (0.16, -0.06, -0.07, 0.05), (0.34, 0.26, 0.23, 0.18),
                 {"tau21": -0.15}),
    "groomed": _Fit((1.28, 1.52, 1.47, 1.3), (0.09, 0.12, 0.16, 0.3), (0.61, 0.65, 0.63, 0.59),
                    {"tau1": 1.58, "tau21": -0.23}),
    "tau32": _Fit((0.97, 0.61, 0.49, 0.4), (-0.21, -0.08, -0.3, -0.29), (0.64, 0.72, 0.64, 0.56), {}),
    "tau43": _Fit((1.46, 1.22, 1.16, 0.87), (-0.05, 0.04, -0.09, -0.35), (0.57, 0.62, 0.59, 0.61), {}),
    "tau54": _Fit((1.54, 1.38, 1.41, 1.32), (0.1, 0.11, 0.06, -0.23), (0.5, 0.51, 0.52, 0.57),
                  {"tau43": 0.16}),
    "n": _Fit((0.36, 0.23, 0.33, 0.22), (0.61, 0.53, 0.58, 0.51), (0.2, 0.22, 0.2, 0.21),
              {"tau21": 0.28, "tau1": 0.61, "tau32": 0.18}),
    "ptd": _Fit((-1.0, -1.04, -1.0, -1.0), (0.04, 0.08, 0.14, 0.11), (0.37, 0.32, 0.3, 0.26),
                {"n": -0.61, "tau1": -0.57, "tau21": -0.1}),
    "tau1b05": _Fit((-0.14, -0.14, -0.15, -0.15), (-0.09, -0.03, -0.03, -0.03), (0.09, 0.08, 0.07, 0.06),
                    {"tau1": 0.36, "ptd": -0.11, "tau21": 0.04}),
    "tau21b05": _Fit((-0.16, -0.07, -0.15, -0.18), (0.03, -0.08, -0.14, -0.08), (0.47, 0.29, 0.28, 0.29),
                     {"tau21": 0.78, "tau1b05": -2.3, "ptd": -0.49}),
    "tau32b05": _Fit((0.9, 0.79, 0.86, 0.83), (0.06, 0.11, 0.11, -0.01), (0.67, 0.51, 0.42, 0.39),
                     {"tau32": 0.82}),
    "tau1b2": _Fit((0.08, 0.11, 0.08, 0.09), (0.0, -0.01, 0.0, -0.03), (0.06, 0.1, 0.08, 0.08),
                   {"tau21": -0.06, "groomed": 0.02}),
    "tau21b2": _Fit((0.56, 0.4, 0.45, 0.47), (-0.26, -0.06, -0.1, -0.17), (0.39, 0.41, 0.34, 0.3),
                    {"tau21": 2.53, "tau21b05": -1.7, "tau1": -0.68}),
    "tau32b2": _Fit((0.82, 0.78, 0.66, 0.67), (-0.27, 0.0, -0.04, -0.2), (0.51, 0.48, 0.42, 0.39),
                    {"tau32": 2.52, "tau32b05": -1.58, "tau1": -0.35}),
}
# fmt: on


def draw_substructure(
    rng: np.random.Generator, pt: Array, mass: Array, tau21: Array, prongs: Array
) -> Arrays:
    """Every property that the raw reader computes, as ``(2, n)`` arrays under the same names.

    Args:
        rng: the source of the draws.
        pt: ``(2, n)`` in GeV.
        mass: ``(2, n)`` in GeV.
        tau21: ``(2, n)``, which the τ that are drawn keep.
        prongs: ``(2, 1)``, from 1 for QCD to 4.
    """
    ratio = np.log(mass / pt / _TYPICAL_RATIO)
    # The fits saw the ratios no nearer to 0 or 1 than this.
    inside = np.clip(tau21, 0.02, 0.98)
    drawn = {"tau21": np.log(inside / (1 - inside))}
    for name, fit in _FITS.items():
        offset, slope, spread = (np.take(values, prongs - 1) for values in fit[:3])
        drawn[name] = offset + slope * ratio + spread * rng.standard_normal(pt.shape)
        drawn[name] += sum(weight * drawn[earlier] for earlier, weight in fit.follows.items())

    def fraction(name: str) -> Array:
        return 1 / (1 + np.exp(-drawn[name]))

    jets = {"tau1": mass * np.exp(drawn["tau1"])}
    jets["tau1b05"] = np.sqrt(jets["tau1"] * pt) * np.exp(drawn["tau1b05"])
    jets["tau1b2"] = mass**2 / pt * np.exp(drawn["tau1b2"])
    for beta, most in MOST_AXES.items():
        for n in range(2, most + 1):
            name = f"tau{n}{n - 1}{beta}"
            jets[f"tau{n}{beta}"] = jets[f"tau{n - 1}{beta}"] * (tau21 if name == "tau21" else fraction(name))
    jets["n"] = np.ceil(_TYPICAL_COUNT * np.exp(drawn["n"]))
    jets["ptd"] = fraction("ptd")
    jets["msd"] = mass * np.interp(drawn["groomed"], list(_GROOMED), list(_GROOMED.values()))
    return jets
