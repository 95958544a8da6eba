"""A file's own columns, under the names that the rest of the package uses."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np

from curtains_hep.config.expressions import Expression
from curtains_hep.config.inputs import InputOptions, normal_name
from curtains_hep.errors import InputError
from curtains_hep.events import Array

__all__ = ["CARTESIAN", "POLAR", "MissingColumn", "Stored", "applicable", "as_numbers", "as_stored"]

CARTESIAN, POLAR = ("px", "py", "pz"), ("pt", "eta", "phi")

_MAX_LISTED = 40
_ITEM = re.compile(r"(?P<column>.+)\[(?P<index>\d+)\]")


class MissingColumn(InputError):
    """The file lacks a column, whose name is ``column``."""

    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


def as_stored(name: str, column: Any) -> Array:
    """A NumPy or Awkward column in its own type. It is a masked array if values are missing."""
    with suppress(ValueError):
        values = column if isinstance(column, np.ndarray) else column.to_numpy()
        if values.dtype.kind in "biuf":
            return values
    raise InputError(f"The column {name!r} does not hold one number for each event.")


def as_numbers(name: str, column: Any) -> Array:
    """A NumPy or Awkward column as float64, with NaN for a missing value."""
    return np.ma.filled(as_stored(name, column).astype(np.float64, copy=False), np.nan)


def applicable(options: InputOptions, names: Iterable[str]) -> InputOptions:
    """The options with only those entries of the column map that name one of these columns."""
    stored = Stored(names, InputOptions())
    columns = {name: column for name, column in options.columns.items() if column in stored}
    return options.model_copy(update={"columns": columns})


class Stored:
    """The names of a file's columns, in any letter case and as the column map renames them.

    Attributes:
        names: as the file spells them.
        momentum: the three parts in which the jets' momenta are stored, or ``None`` without jets.
        listed: whether each event has a list of jets, not columns for two of them.
    """

    def __init__(self, names: Iterable[str], options: InputOptions) -> None:
        self.names, self._options = list(names), options
        self._spellings: dict[str, list[str]] = {}
        for name in self.names:
            self._spellings.setdefault(normal_name(name), []).append(name)
        self._renamed = {normal_name(name): column for name, column in options.columns.items()}
        self._derived = {normal_name(name): text for name, text in options.derive.items()}
        self._defaults = {normal_name(name): value for name, value in options.defaults.items()}
        self.momentum: tuple[str, str, str] | None
        for self.listed in (False, True):
            complete = (parts for parts in (CARTESIAN, POLAR) if all(map(self.has_for_jets, parts)))
            self.momentum = next(complete, None)
            if self.momentum:
                break

    def __contains__(self, name: str) -> bool:
        return self.is_renamed(name) or normal_name(self.item(name)[0]) in self._spellings

    def item(self, name: str) -> tuple[str, int | None]:
        """For a name such as ``weights[0]``, the column of lists and the index. For others, no index."""
        name = self._renamed.get(normal_name(name), name)
        match = None if normal_name(name) in self._spellings else _ITEM.fullmatch(name)
        return (match["column"], int(match["index"])) if match else (name, None)

    def formula(self, name: str) -> str | None:
        """The expression of a derived column."""
        return self._derived.get(normal_name(name))

    def default(self, name: str) -> float | None:
        """The value that stands in for a column that the file lacks, if one is set."""
        return None if name in self else self._defaults.get(normal_name(name))

    def ingredients(self, name: str) -> set[str]:
        """The columns that a derived one is made from in the end, or else the column itself."""
        found, waiting = set(), [name]
        while waiting:
            if (used := waiting.pop()) not in found:
                found.add(used)
                waiting += Expression(text).names if (text := self.formula(used)) else []
        return {used for used in found if not self.formula(used)}

    def collections(self) -> list[str]:
        """The collections that seem to hold jets, as ``input.jets`` would name them."""
        found = [
            spellings[0][: -len("_pt")].rstrip(":.")
            for key, spellings in self._spellings.items()
            if key.endswith(("_pt", "_px"))
            and any(key[:-2] + part in self._spellings for part in ("m", "mass", "e"))
            and any(key[:-2] + part in self._spellings for part in ("eta", "pz"))
        ]
        # ATLAS keeps further four-vectors inside a collection.
        outer = [name for name in found if name.rpartition(".")[0] not in found]
        return [name for name in outer if re.search(r"(?i)jet|ak\d", name)]

    def is_renamed(self, name: str) -> bool:
        return normal_name(name) in self._renamed

    def jet_columns(self, part: str) -> list[str]:
        """The names under which a property of the jets, such as ``tau1``, is looked for."""
        if not self.listed:
            return [f"{part}j1", f"{part}j2"]
        # NanoAOD spells out the mass, and ATLAS names τ after its winner-takes-all axes.
        spellings = (part, "mass") if part == "m" else (part, f"{part}_wta")
        names = [f"{self._options.jets}_{spelling}" for spelling in spellings]
        return [next(filter(self.__contains__, names), names[part == "m"])]

    def has_for_jets(self, part: str) -> bool:
        return all(name in self for name in self.jet_columns(part))

    def offers(self, name: str) -> bool:
        """Whether a dijet quantity is stored, derived, or of a kind that the jets can give."""
        if name in self or self.formula(name) or self.default(name) is not None:
            return True
        taus = (column for part in ("tau", "tau1", "tau2") for column in self.jet_columns(part))
        return self.momentum is not None and (not name.startswith("tau") or any(map(self.__contains__, taus)))

    def spelling(self, name: str, also_known: Iterable[str] = ()) -> str:
        """The file's own name for a column."""
        name = self.item(name)[0]
        spellings = self._spellings.get(normal_name(name))
        if not spellings:
            raise MissingColumn(f"There is no column {name!r}. {self._hint(name, also_known)}", name)
        if len(spellings) > 1 and spellings.count(name) != 1:
            raise InputError(
                f"{name!r} could mean {' or '.join(map(repr, spellings))}. Pick one under input.columns."
            )
        return name if len(spellings) > 1 else spellings[0]

    def _hint(self, name: str, also_known: Iterable[str]) -> str:
        # The other jet's column, or the next τ, is near in spelling but never what was meant.
        family = re.compile(r"mj[12j]|(p[xyz]|msd|n|ptd|groomed|tau\d+(b05|b2)?)_?j[12j]|delta_(mj|r)")
        known = {*self._spellings, *also_known} - {normal_name(name)}
        if family.fullmatch(normal_name(name)):
            known = {other for other in known if not family.fullmatch(other)}
        if nearest := get_close_matches(normal_name(name), known, n=1):
            return f"Did you mean {self._spellings.get(nearest[0], nearest)[0]!r}?"
        own = [spellings[0] for spellings in self._spellings.values()]
        if all(map(str.isdigit, own)) and own:
            return f"The file's {len(own)} columns have no names. List them in order under input.columns."
        widths = {match["column"]: match["index"] for match in map(_ITEM.fullmatch, own) if match}
        own = [
            f"{name}[0 to {widths[name]}]" if name in widths else name
            for name in own
            if not _ITEM.fullmatch(name)
        ]
        more = f" and {len(own) - _MAX_LISTED} more" if len(own) > _MAX_LISTED else ""
        return f"The file has {', '.join(own[:_MAX_LISTED]) or 'no numeric column'}{more}."
