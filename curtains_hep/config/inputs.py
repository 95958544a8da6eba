"""Settings that say how files become events."""

from __future__ import annotations

import re
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from curtains_hep.config.base import Listed, Options
from curtains_hep.config.expressions import Expression

__all__ = ["DIJET_FEATURES", "GEV_PER_UNIT", "InputOptions", "normal_name"]

DIJET_FEATURES = ("mj1", "delta_mj", "tau21_j1", "tau21_j2", "delta_r")
GEV_PER_UNIT = {None: 1.0, "GeV": 1.0, "TeV": 1e3, "MeV": 1e-3}


@cache
def normal_name(name: str) -> str:
    """One spelling for ``FatJet.PT`` and ``FatJet_pt``, and for ATLAS's ``JetsAuxDyn.pt`` and ``Jets_pt``."""
    joined = "_".join(filter(None, re.split(r"[\s.:/\[\]()]+", name.lower())))
    return re.sub(r"(?<=[a-z0-9])aux(dyn)?(?=_)", "", joined)


def _names(text: str) -> set[str]:
    return set(map(normal_name, Expression(text).names))


def _parsed(text: str) -> str:
    Expression(text)
    return text


Formula = Annotated[str, AfterValidator(_parsed)]


def _any_case(unit: Any) -> Any:
    return {"gev": "GeV", "tev": "TeV", "mev": "MeV", "none": None}.get(str(unit).lower(), unit)


def _one_or_several(items: Any) -> Any:
    return (items,) if isinstance(items, str) else items


Unit = Annotated[Literal["GeV", "TeV", "MeV"] | None, BeforeValidator(_any_case)]
Conditions = Annotated[tuple[Formula, ...], Field(max_length=32), BeforeValidator(_one_or_several)]


class InputOptions(Options):
    """How files become events."""

    mass: str = "mjj"
    """The column that holds the resonant variable."""
    unit: Unit = None
    """The unit of masses and jet momenta. By default GeV, and a file that looks otherwise is refused."""
    units: dict[str, Unit] = Field(default_factory=dict)
    """The units of other columns, as `met: MeV`, to convert them to GeV too. `none` leaves one as it is."""
    columns: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=dict)
    """Names to give to the files' columns, as `name: column`. A list names an array's columns in order."""
    defaults: dict[str, int | float] = Field(default_factory=dict)
    """The value of a column in the files that lack it, as `HLT_AK8PFJet450: 0`."""
    jets: str = "FatJet"
    """The collection that holds the jets, in files that have a list of jets for each event."""
    derive: Annotated[dict[str, Formula], Field(max_length=64)] = Field(default_factory=dict)
    """New columns, as `name: expression`."""
    select: Conditions = ()
    """Expressions that an event must pass. Each is a step of the cutflow."""
    validation: Conditions = ()
    """The selection of a validation region. It replaces the conditions of `select` on the same columns."""
    keep: Listed[str] = ()
    """Columns to carry along exactly, such as run and event numbers. No model sees them."""
    weight: Formula | Literal[False] | None = None
    """The column or expression that weights each event, or `false`. Weighted files must have it set."""
    label: str | Literal[False] | None = None
    """The column of truth labels, 1 for signal, or `false` for none. By default `label`, if there is one."""
    master_key: str | None = None
    """A text file with one truth label a line, for a black box of the LHC Olympics."""
    duplicates: Literal["refuse", "drop", "keep"] = "refuse"
    """What to do with events that are copies of others."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of CSV files. It is needed only where the numbers leave it open, as `1,234` does."""
    workers: Annotated[int, Field(ge=1, le=256)] | None = None
    """The number of processes that cluster raw events. By default up to one for each core."""

    def validation_steps(self) -> list[str]:
        """The conditions of ``select`` that share no column with ``validation``, and then the latter's."""
        replaced = set().union(*map(_names, self.validation))
        steps = []
        for text in self.select:
            conditions = Expression(text).conditions() if _names(text) & replaced else [text]
            steps += [condition for condition in conditions if not _names(condition) & replaced]
        return [*steps, *self.validation]

    @field_validator("columns", mode="before")
    @classmethod
    def _in_order(cls, columns: Any) -> Any:
        if not isinstance(columns, list | tuple):
            return columns
        if len(set(map(str, columns))) < len(columns):
            raise ValueError("each column needs a name of its own")
        return {name: str(index) for index, name in enumerate(columns)}

    @field_validator("derive")
    @classmethod
    def _not_circular(cls, derive: dict[str, str]) -> dict[str, str]:
        uses = {normal_name(name): _names(text) for name, text in derive.items()}
        try:
            TopologicalSorter(uses).prepare()
        except CycleError as error:
            raise ValueError(
                f"{error.args[1][0]!r} is derived from itself; give the result a new name"
            ) from None
        return derive
