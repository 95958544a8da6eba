"""The dijet function: its unbinned fit to the side-bands, and masses drawn from it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from curtains_hep.errors import RunError
from curtains_hep.events import Array, Events
from curtains_hep.processes import portable_kernels
from curtains_hep.results.scan import MassFit
from curtains_hep.windows import Band, Window

__all__ = ["dijet_density", "draw_masses", "fit_masses", "solve_fits", "summarise_sidebands"]

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(24)
_GRID = 2049


def dijet_density(fit: MassFit, mass: Array) -> Array:
    """Events per GeV."""
    return np.exp(np.log(fit.p1) + _terms(mass, fit.sqrt_s) @ [fit.p3, fit.p2])


def draw_masses(fit: MassFit, band: Band, count: int, rng: np.random.Generator) -> Array:
    """Masses inside ``band`` that follow the fit."""
    grid = np.linspace(band.low, np.nextafter(band.high, 0), _GRID)
    cumulative = np.r_[0.0, np.cumsum(dijet_density(fit, (grid[1:] + grid[:-1]) / 2))]
    return np.interp(rng.random(count), cumulative / cumulative[-1], grid)


def fit_masses(events: Events, windows: Sequence[Window], sqrt_s: float) -> list[MassFit]:
    """Fit each window's two side-bands."""
    return solve_fits([summarise_sidebands(events, window, sqrt_s) for window in windows])


def summarise_sidebands(events: Events, window: Window, sqrt_s: float) -> dict[str, object]:
    """All that the unbinned likelihood needs of the events.

    The function's logarithm is linear in p₂ and p₃, so the events enter through two sums alone.
    """
    inside = window.in_sidebands(events.mass)
    weights = events.weights[inside]
    bands = (window.sb1, window.sb2)
    nodes = np.concatenate([band.centre + _NODES * band.width / 2 for band in bands])
    return {
        "sqrt_s": sqrt_s,
        "total": float(weights.sum()),
        "effective": float(weights.sum() ** 2 / (weights**2).sum()),
        "means": np.average(_terms(events.mass[inside], sqrt_s), axis=0, weights=weights).tolist(),
        "node_terms": _terms(nodes, sqrt_s).tolist(),
        "node_weights": np.concatenate([_NODE_WEIGHTS * band.width / 2 for band in bands]).tolist(),
    }


def solve_fits(summaries: Sequence[dict[str, object]]) -> list[MassFit]:
    """Minimise with zfit, in one short-lived process: TensorFlow would otherwise keep 1 GB of this one."""
    if not summaries:
        return []
    quiet = {"CUDA_VISIBLE_DEVICES": "", "TF_CPP_MIN_LOG_LEVEL": "3", "ZFIT_DISABLE_TF_WARNINGS": "1"}
    solver = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("zfit_solver.py")],
        input=json.dumps(summaries),
        capture_output=True,
        text=True,
        env=os.environ | quiet | portable_kernels(),
    )
    if solver.returncode:
        raise RunError(f"zfit could not fit the side-bands: {solver.stderr.strip().rpartition(chr(10))[2]}")
    return [MassFit(**values) for values in json.loads(solver.stdout.splitlines()[-1])]


def _terms(mass: Array, sqrt_s: float) -> Array:
    """``(n, 2)`` the factors of p₃ and p₂ in the function's logarithm."""
    z = np.asarray(mass) / sqrt_s
    return np.stack([np.log(z), np.log1p(-z)], axis=-1)
