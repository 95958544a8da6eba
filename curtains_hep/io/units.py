"""Guards against values that are a thousand times too large or too small."""

from __future__ import annotations

import re

import numpy as np

from curtains_hep.config import Config
from curtains_hep.config.expressions import Expression
from curtains_hep.config.inputs import InputOptions, normal_name
from curtains_hep.errors import InputError
from curtains_hep.events import Array
from curtains_hep.io.columns import Columns, follows_unit
from curtains_hep.io.dijet import QUANTITIES

__all__ = ["check_units"]

_JET_MASSES = ("mj1", "mj2", "delta_mj")
_DIJET_MASS = re.compile(r"m_?jj|.*dijet.*", re.IGNORECASE)
_ANY_MASS = re.compile(r"m(_.+|inv|\d.*|(\w+)\2)?|.*mass.*|.+_m", re.IGNORECASE)
_PURE_NUMBER = re.compile(
    r"(.*_)?(abs|d|delta)?(eta|phi|theta|tau\d+|dr|rapidity|charge|weight|score|run|event|lumi\w*)"
    r"(number)?(_?j?\d|_.*)?|delta_r.*"
)


def check_units(columns: Columns, config: Config, *, converts: bool = True) -> None:
    """Refuse a chunk whose masses cannot be in GeV, and expressions on columns whose unit is in doubt.

    Args:
        columns: the chunk.
        config: the settings.
        converts: whether ``input.unit`` would convert these columns. It leaves Events as they are.
    """
    _check_masses(columns, config, converts)
    options = config.input
    if options.unit in ("MeV", "TeV"):
        for text in (*options.select, *options.validation):
            for condition in Expression(text).conditions():
                _check_expression(condition, columns, options, cut=True)
        for name in config.features:
            if formula := columns.stored.formula(name):
                _check_expression(formula, columns, options, cut=False)


def _check_expression(text: str, columns: Columns, options: InputOptions, cut: bool) -> None:
    """A column that was not converted must not meet one that was or, in a cut, a number other than 0."""
    declared = set(map(normal_name, options.units))
    numbers, converted, doubtful = set(), False, {}
    expressions = [Expression(text)]
    seen: set[str] = set()
    for expression in expressions:
        numbers.update(expression.numbers)
        for name in sorted(set(expression.names) - seen):
            seen.add(name)
            key, formula = normal_name(name), columns.stored.formula(name)
            if formula and key not in declared:
                expressions.append(Expression(formula))
            elif key in declared or follows_unit(name, options):
                converted = True
            elif key not in QUANTITIES and not _is_pure_number(key, columns[name]):
                doubtful[name] = options.unit
    by_hand = numbers & {1000, 0.001}
    if doubtful and not by_hand and (converted or (cut and numbers - {0})):
        entries = ", ".join(f"{name}: {unit}" for name, unit in doubtful.items())
        raise InputError(
            f"{text!r} is taken to be in GeV, but the unit of {', '.join(map(repr, doubtful))} is not known: "
            f"input.unit converts only the resonant variable and the jets. Set 'input.units: {{{entries}}}', "
            "with 'none' for a column that is to stay as it is."
        )


def _is_pure_number(key: str, values: Array) -> bool:
    """Whether it is named like an angle or an identifier, or holds small whole numbers as a count does."""
    values = values[np.isfinite(values)]
    return bool(_PURE_NUMBER.fullmatch(key) or np.all((np.abs(values) < 1000) & (values == np.round(values))))


def _check_masses(columns: Columns, config: Config, converts: bool) -> None:
    """A resonant variable that is no mass may have any value."""
    name = config.input.mass
    unit = config.input.units.get(name, config.input.unit)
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
        raise InputError(
            f"{read_as}, above sqrt_s = {config.sqrt_s:g} GeV. {_advice(likely, unit, converts)}"
        )
    if unit == "GeV":
        return
    # Automatic windows follow the values, but no pair of jets is as light as a thousandth of the beams.
    start = getattr(config.windows, "start", np.inf if dijet else 0)
    if high < config.sqrt_s / 1000 < start:
        likely = "GeV" if unit == "MeV" else "TeV"
        below = "too light for two jets" if dijet else "far below the windows"
        raise InputError(f"{read_as}, {below}. {_advice(likely, unit, converts)}")
    for feature in (feature for feature in _JET_MASSES if dijet and feature in config.features):
        values = columns[feature][usable]
        # What rounding leaves of a massless jet says nothing of the unit.
        values = values[np.isfinite(values) & (values > 1e-5 * typical)]
        if len(values) >= 20 and not (np.median(values) < typical < 1000 * np.quantile(values, 0.99)):
            raise InputError(
                f"{read_as} and a typical {feature} {np.median(values):.4g} GeV, so one is probably in TeV "
                "or MeV. Give all masses one unit, or set input.unit to GeV if the values are right."
            )


def _advice(likely: str, unit: str | None, converts: bool) -> str:
    if not converts:
        return (
            f"They are probably in {likely}. Convert Events to GeV, or hand over a DataFrame with input.unit."
        )
    if likely == unit:
        return "input.unit converts only stored masses and jet momenta: list a derived one under input.units."
    vouch = ", or to GeV if the values are right" if (likely, unit) == ("TeV", None) else ""
    return f"The file is probably in {likely}: set input.unit to {likely}{vouch}."
