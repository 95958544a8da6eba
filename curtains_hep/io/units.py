"""A guard against masses that are a thousand times too large or too small."""

from __future__ import annotations

import re

import numpy as np

from curtains_hep.config import Config
from curtains_hep.errors import InputError
from curtains_hep.io.columns import Columns

__all__ = ["check_units"]

_JET_MASSES = ("mj1", "mj2", "delta_mj")
_DIJET_MASS = re.compile(r"m_?jj|.*dijet.*", re.IGNORECASE)
_ANY_MASS = re.compile(r"m(_.+|inv|\d.*|(\w+)\2)?|.*mass.*|.+_m", re.IGNORECASE)


def check_units(columns: Columns, config: Config) -> None:
    """Refuse a chunk whose masses cannot be in GeV. A variable that is no mass may have any value."""
    name, unit = config.input.mass, config.input.unit
    mass = columns[name]
    dijet = columns.jets is not None or _DIJET_MASS.fullmatch(name)
    if name in config.style.units or not (unit or dijet or _ANY_MASS.fullmatch(name)):
        return
    usable = np.isfinite(mass) & (mass > 0) & (columns.jets.complete if columns.jets else True)
    # A mass may have a flag or two below 0, such as -1 and -999, but no spread of values there.
    if not usable.any() or len(np.unique(mass[mass < 0])) > 2:
        return
    typical, high = np.quantile(mass[usable], [0.5, 0.99])
    read_as = f"Read as {unit or 'GeV'}, a typical {name} is {typical:.4g} GeV"
    if typical > config.sqrt_s:
        likely = "GeV" if unit == "TeV" else "MeV"
        raise InputError(f"{read_as}, above sqrt_s = {config.sqrt_s:g} GeV. {_advice(likely, unit)}")
    if unit == "GeV":
        return
    # Automatic windows follow the values, but no pair of jets is as light as a thousandth of the beams.
    start = getattr(config.windows, "start", np.inf if dijet else 0)
    if high < config.sqrt_s / 1000 < start:
        likely = "GeV" if unit == "MeV" else "TeV"
        below = "too light for two jets" if dijet else "far below the windows"
        raise InputError(f"{read_as}, {below}. {_advice(likely, unit)}")
    for feature in (feature for feature in _JET_MASSES if dijet and feature in config.features):
        values = columns[feature][usable]
        # What rounding leaves of a massless jet says nothing of the unit.
        values = values[np.isfinite(values) & (values > 1e-5 * typical)]
        if len(values) >= 20 and not (np.median(values) < typical < 1000 * np.quantile(values, 0.99)):
            raise InputError(
                f"{read_as} and a typical {feature} {np.median(values):.4g} GeV, so one is probably in TeV "
                "or MeV. Give all masses one unit, or set input.unit to GeV if the values are right."
            )


def _advice(likely: str, unit: str | None) -> str:
    if likely == unit:
        return f"input.unit converts only masses and jet momenta: convert others from {unit} yourself."
    vouch = ", or to GeV if the values are right" if (likely, unit) == ("TeV", None) else ""
    return f"The file is probably in {likely}: set input.unit to {likely}{vouch}."
