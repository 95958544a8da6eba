"""Names to values for one chunk: stored columns, quantities of the two jets, and derived ones."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

import numpy as np

from curtains_hep.config.expressions import Expression
from curtains_hep.config.inputs import DIJET_FEATURES, GEV_PER_UNIT, InputOptions, normal_name
from curtains_hep.deferred import Deferred
from curtains_hep.errors import InputError
from curtains_hep.events import Array
from curtains_hep.io.dijet import QUANTITIES, Dijet
from curtains_hep.io.stored import CARTESIAN, POLAR, MissingColumn, Stored, as_numbers, as_stored
from curtains_hep.io.table import Chunk

__all__ = ["Columns", "follows_unit"]

ak = Deferred("awkward")

_MASSES_AND_MOMENTA = re.compile(r"mjj|msd_jj|delta_mj|pt_(sub)?lead|(m|e|p[xyzt]|msd|msoftdrop)_?j[12]")
_OF_ONE_JET = re.compile(r"(?P<part>\w+?)(?P<ordered>_?)j(?P<jet>[12])")


def follows_unit(name: str, options: InputOptions) -> bool:
    """Whether ``input.unit`` converts a stored column of this name."""
    key = normal_name(name)
    return key == normal_name(options.mass) or _MASSES_AND_MOMENTA.fullmatch(key) is not None


class Columns:
    """Every value that a configuration can name, as ``(n,)`` float64, with masses and momenta in GeV.

    Where the chunk holds jets, ``j1`` is always the lighter of the two leading ones.

    Attributes:
        jets: the two jets, once some value has come from them. A diphoton search needs none.
    """

    def __init__(self, chunk: Chunk, options: InputOptions) -> None:
        self.rows, self.stored = chunk.rows, Stored(chunk.names, options)
        self.jets: Dijet | None = None
        self._chunk, self._options = chunk, options
        self._units = {normal_name(name): unit for name, unit in options.units.items()}
        self._known: dict[str, Array] = {}
        self._pairs: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._known:
            with np.errstate(all="ignore"):
                self._known[name] = as_numbers(name, self._compute(name))
        return self._known[name]

    def exact(self, name: str) -> Array:
        """A column in the type that it is stored in. A missing value is NaN or, among whole numbers, 0."""
        with np.errstate(all="ignore"):
            values = self._compute(name)
        values = np.ma.filled(values, np.nan if values.dtype.kind == "f" else 0)
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def evaluate(self, text: str) -> Array:
        return np.broadcast_to(Expression(text)(self.__getitem__), self.rows)

    def _compute(self, name: str) -> Array:
        key, stored = normal_name(name), self.stored
        if formula := stored.formula(name):
            return self._scaled(self.evaluate(formula), self._units.get(key))
        one_jet = _OF_ONE_JET.fullmatch(key)
        # A stored 'tau1j1' is one of a pair that has yet to be ordered, but 'tau1_j1' is in order.
        unordered = one_jet and not one_jet["ordered"]
        if stored.momentum and (unordered or not stored.is_renamed(key)):
            try:
                if key in QUANTITIES:
                    return QUANTITIES[key](self._dijet(stored.momentum))
                if one_jet and (unordered or key not in stored):
                    values = self._dijet(stored.momentum).stored(one_jet["part"])[int(one_jet["jet"]) - 1]
                    converted = unordered or follows_unit(key, self._options)
                    return values if converted else self._scaled(values, self._units.get(key))
            except MissingColumn as error:
                elsewhere = key in stored or stored.default(key) is not None
                if not elsewhere or (key in QUANTITIES and unordered):
                    raise MissingColumn(self._why_not(name, str(error)), name) from None
        try:
            return self._flat(name)
        except MissingColumn as error:
            if key not in QUANTITIES:
                raise
            raise MissingColumn(self._why_not(name, str(error)), name) from None

    def _why_not(self, name: str, cause: str) -> str:
        stored = self.stored
        offered = [feature for feature in DIJET_FEATURES if stored.offers(feature)]
        instead = f" To search without it, set 'features: [{', '.join(offered)}]'."
        if stored.momentum and not stored.offers(name):
            return f"{name!r} needs N-subjettiness (τ), which the jets in this file lack.{instead}"
        if stored.momentum:
            # A column that is spelt nearly alike is another quantity.
            cause = cause.partition(" Did you mean")[0] if name in QUANTITIES else cause
            return f"{name!r} cannot be computed. {cause}"
        pairs = [f"{part}j{jet}" for jet in "12" for part in CARTESIAN]
        if len(missing := [column for column in pairs if column not in stored]) < len(pairs):
            return f"{name!r} cannot be computed without the column {' and '.join(map(repr, missing))}."
        if collections := stored.collections():
            return (
                f"There is no column {name!r}, and no collection {self._options.jets!r} to compute it from. "
                f"The file's jets are {', '.join(collections)}. Pick one with input.jets."
            )
        if name in DIJET_FEATURES and offered:
            return cause + instead
        return (
            f"{cause} Nor are there jets to compute it from (pxj1, ... or {self._options.jets}_pt, ...). "
            "See input.mass, input.derive, input.columns and input.jets."
        )

    def _flat(self, name: str) -> Array:
        if (default := self.stored.default(name)) is not None:
            return np.full(self.rows, default)
        known = [*self._options.derive, *(QUANTITIES if self.stored.momentum else ())]
        column = self._chunk.read(self.stored.spelling(name, known))
        if (index := self.stored.item(name)[1]) is not None:
            if column.ndim < 2:
                raise InputError(
                    f"{name!r} picks from a list, but the column holds one value for each event."
                )
            column = ak.firsts(ak.from_regular(column)[:, index : index + 1])
        values = as_stored(name, column)
        if values.size != self.rows:
            raise InputError(
                f"The column {name!r} holds several values for each event. Pick one, as in '{name}[0]'."
            )
        return self._in_gev(name, values.reshape(self.rows))

    def _in_gev(self, name: str, values: Array) -> Array:
        unit = self._options.unit if follows_unit(name, self._options) else None
        return self._scaled(values, self._units.get(normal_name(name), unit))

    @staticmethod
    def _scaled(values: Array, unit: str | None) -> Array:
        return values if unit in (None, "GeV") else values.astype(np.float64) * GEV_PER_UNIT[unit]

    def _dijet(self, parts: tuple[str, str, str]) -> Dijet:
        if self.jets is None:
            first, second, third = map(self._pair, parts)
            momentum = (first, second, third) if parts is CARTESIAN else Dijet.cartesian(first, second, third)
            if self.stored.has_for_jets("e") and not self.stored.has_for_jets("m"):
                squared = self._pair("e") ** 2 - sum(part**2 for part in momentum)
                mass = np.sign(squared) * np.sqrt(np.abs(squared))
            else:
                mass = self._pair("m")
            self.jets = Dijet(momentum, mass, self._pair)
        return self.jets

    def _pair(self, part: str) -> Array:
        """A property of the two jets of highest pT, as ``(2, n)``. A missing jet has 0."""
        if part not in self._pairs:
            names = self.stored.jet_columns(part)
            if self.stored.listed:
                self._pairs[part] = self._in_gev(f"{part}j1", self._two_leading(names[0], self._list(part)))
            else:
                self._pairs[part] = np.stack([as_numbers(name, self._flat(name)) for name in names])
        return self._pairs[part]

    def _two_leading(self, name: str, lists: Any) -> Array:
        counts, present, places = self._leading
        if not np.array_equal(ak.num(lists).to_numpy(), counts):
            raise InputError(f"The column {name!r} does not hold one number for each jet.")
        pair = np.zeros((2, self.rows))
        pair[present] = as_numbers(name, ak.flatten(lists))[places]
        return pair

    @cached_property
    def _leading(self) -> tuple[Array, Array, Array]:
        """Each event's number of jets; ``(2, n)``, whether it has a first and a second; and their places."""
        polar = self.stored.momentum is POLAR
        pt = self._list("pt") if polar else np.hypot(self._list("px"), self._list("py"))
        counts = ak.num(pt).to_numpy()
        present = np.arange(2)[:, None] < counts
        places = (np.cumsum(counts) - counts + np.arange(2)[:, None])[present]
        # Most files have their jets in order already.
        if not ak.all(pt[:, :-1] >= pt[:, 1:]):
            order = ak.flatten(ak.argsort(ak.fill_none(pt, np.nan), ascending=False)).to_numpy()
            places += order[places] - np.nonzero(present)[0]
        return counts, present, places

    def _list(self, part: str) -> Any:
        # Delphes keeps τ1 to τ5 in one array for each jet.
        if re.fullmatch("tau[1-5]", part) and self.stored.has_for_jets("tau"):
            return self._list("tau")[:, :, int(part[3]) - 1]
        # It keeps the groomed jet as a four-vector, which is 0 unless its card asked for it.
        if (
            part == "msd"
            and not self.stored.has_for_jets("msd")
            and self.stored.has_for_jets("softdroppedjet")
        ):
            jet = self._list("softdroppedjet")
            # coffea renames the parts that ROOT stores.
            renamed = "t" in jet.fields
            energy, *momentum = ak.unzip(jet[[*"txyz"]]) if renamed else (jet["fE"], *ak.unzip(jet["fP"]))
            squared = energy**2 - sum(part**2 for part in momentum)
            return ak.where(energy > 0, np.sqrt(np.maximum(squared, 0)), np.nan)
        (name,) = self.stored.jet_columns(part)
        values = ak.Array(self._chunk.read(self.stored.spelling(name)))
        if values.ndim < 2:
            raise InputError(f"The column {name!r} must hold a list of jets for each event.")
        return ak.from_regular(ak.fill_none(values, [], axis=0))
