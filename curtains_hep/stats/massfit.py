"""The dijet function: its unbinned fit to the side-bands, and masses drawn from it."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from curtains_hep.events import Array, Events
from curtains_hep.results.scan import MassFit
from curtains_hep.windows import Band, Window

__all__ = ["dijet_density", "draw_masses", "fit_sidebands"]

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(24)
_GRID = 2049
# In standard deviations of the log-density over the side-bands; no spectrum falls this steeply.
_BOUND = 30.0
# The largest logarithm of p₁ that a float holds with room to spare.
_LARGEST_LOG = 600.0


def dijet_density(fit: MassFit, mass: Array) -> Array:
    """Events per unit of mass."""
    return np.exp(np.log(fit.p1) + _terms(mass, fit.sqrt_s) @ [fit.p3, fit.p2])


def draw_masses(fit: MassFit, band: Band, count: int, rng: np.random.Generator) -> Array:
    """Masses inside ``band`` that follow the fit."""
    grid = np.linspace(band.low, np.nextafter(band.high, -np.inf), _GRID)
    cumulative = np.r_[0.0, np.cumsum(dijet_density(fit, (grid[1:] + grid[:-1]) / 2))]
    return np.interp(rng.random(count), cumulative / cumulative[-1], grid)


def fit_sidebands(events: Events, window: Window, sqrt_s: float) -> MassFit | None:
    """The maximum-likelihood dijet function of the two side-bands, if it can describe them at all."""
    inside = window.in_sidebands(events.mass)
    weights = events.weights[inside]
    if window.sb1.low <= 0 or window.sb2.high >= sqrt_s or weights.sum() <= 0:
        return None
    bands = (window.sb1, window.sb2)
    terms = _terms(np.concatenate([band.centre + _NODES * band.width / 2 for band in bands]), sqrt_s)
    node_weights = np.concatenate([_NODE_WEIGHTS * band.width / 2 for band in bands])
    # p₂ and p₃ are nearly degenerate over a narrow range, so the fit is of two orthogonal mixtures of them.
    centre = np.average(terms, axis=0, weights=node_weights)
    mixing = np.linalg.inv(np.linalg.qr(terms - centre, mode="r")) * np.sqrt(len(terms))
    # The function's logarithm is linear in p₂ and p₃, so the events enter through two means alone.
    means = (np.average(_terms(events.mass[inside], sqrt_s), axis=0, weights=weights) - centre) @ mixing
    nodes = (terms - centre) @ mixing
    slope, bend = minimize(
        lambda values: logsumexp(nodes @ values, b=node_weights) - means @ values,
        np.zeros(2),
        bounds=[(-_BOUND, _BOUND)] * 2,
    ).x
    # Far below √s, a slight bend takes an enormous p₂; it is given up before p₁ overflows.
    for share in (1.0, 0.1, 0.0):
        p3, p2 = mixing @ [slope, share * bend]
        log_scale = np.log(weights.sum()) - logsumexp(terms @ [p3, p2], b=node_weights)
        if abs(log_scale) < _LARGEST_LOG:
            return MassFit(p1=np.exp(log_scale), p2=p2, p3=p3, sqrt_s=sqrt_s)
    return None


def _terms(mass: Array, sqrt_s: float) -> Array:
    """``(n, 2)`` the factors of p₃ and p₂ in the function's logarithm."""
    z = np.asarray(mass) / sqrt_s
    return np.stack([np.log(z), np.log1p(-z)], axis=-1)
