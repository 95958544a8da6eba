"""The names and units of a run's variables, for text, tables and axes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from curtains_hep.config.style import StyleOptions
from curtains_hep.pages.content import region

__all__ = ["Labels", "literal"]

_LONGEST_NAME = 36
_SYMBOLS = {
    "mjj": "$m_{JJ}$",
    "mj1": "$m_{J1}$",
    "mj2": "$m_{J2}$",
    "delta_mj": "Δ$m_J$",
    "delta_r": "Δ$R_{JJ}$",
    **{f"tau{n + 1}{n}_j{jet}": f"τ$_{{{n + 1}{n}}}$ of jet {jet}" for n in (1, 2, 3) for jet in (1, 2)},
}
_IN_GEV = ("mjj", "mj1", "mj2", "delta_mj", "pt_lead", "pt_sublead")


@dataclass(frozen=True)
class Labels:
    """How one run's variables are written.

    A variable has a unit only where one is known: the user's ``style.units``, or GeV for the dijet
    variables and for a mass that ``input.unit`` has converted.

    Attributes:
        variable: the column of the resonant variable.
        style: the run's ``style`` settings.
        units: the unit of each column that has one.

    Example:
        >>> labels = Labels.of({"input": {"mass": "pmra"}, "style": {"units": {"pmra": "mas/yr"}}})
        >>> labels.range(-14, -12.5), labels.axis()
        ('−14 to −12.5 mas/yr', 'pmra [mas/yr]')
    """

    variable: str
    style: StyleOptions
    units: Mapping[str, str]

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Labels:
        """The labels for a result's ``config``."""
        inputs, style = config["input"], StyleOptions.model_validate(config.get("style", {}))
        in_gev = (*_IN_GEV, inputs["mass"]) if inputs.get("unit") else _IN_GEV
        return cls(inputs["mass"], style, dict.fromkeys(in_gev, "GeV") | style.units)

    @property
    def unit(self) -> str:
        """The unit of the resonant variable, or nothing."""
        return self.units.get(self.variable, "")

    def with_unit(self, number: str) -> str:
        """A value of the resonant variable, such as ``3500 GeV``."""
        return f"{number} {self.unit}".rstrip()

    def range(self, low: float, high: float) -> str:
        """A range of the resonant variable, such as ``3400–3600 GeV``."""
        return self.with_unit(region(low, high))

    def header(self, title: str) -> str:
        """The heading of a column of such values, such as ``Window [GeV]``."""
        return f"{title} [{self.unit}]" if self.unit else title

    def axis(self, name: str | None = None) -> str:
        """A figure's label for a feature or, by default, for the resonant variable."""
        name = name or self.variable
        symbol = self.style.labels.get(name) or _SYMBOLS.get(name) or literal(name)
        return f"{symbol} [{unit}]" if (unit := self.units.get(name)) else symbol


def literal(text: str) -> str:
    """A user's name, shortened to fit a figure and never read as mathematics."""
    half = _LONGEST_NAME // 2
    short = text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"
    return short.replace("$", r"\$")
