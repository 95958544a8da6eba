"""What was already applied to a converted file or to Events, so that one configuration serves throughout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ValidationError

from curtains_hep.config.expressions import Expression
from curtains_hep.config.inputs import InputOptions, normal_name
from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.io.columns import follows_unit
from curtains_hep.io.memory import LABEL, MASS, WEIGHT
from curtains_hep.io.stored import applicable
from curtains_hep.io.table import Table

__all__ = ["IN_VALIDATION", "Provenance", "remaining_for_events"]

FORMAT = 2
# The column that marks the rows of the validation region.
IN_VALIDATION = "in_validation"


class _Stamp(BaseModel):
    written_by: Literal["curtains-hep"]
    format: int = 1


class Provenance(_Stamp):
    """The note in a converted file.

    Attributes:
        weighted: whether its ``weight`` column counts. Otherwise that is just a copy of the inputs' column.
        in_gev: the columns whose unit was settled. The others are as they were in files of ``unit``.
        cutflow: that of the search region.
        validation_cutflow: that of the validation region, whose rows follow.
    """

    weighted: bool = False
    weight: str | None = None
    label: str | None = None
    derive: dict[str, str] = {}
    select: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    unit: str | None = None
    in_gev: tuple[str, ...] = ()
    cutflow: dict[str, int] = {}
    validation_cutflow: dict[str, int] = {}

    @classmethod
    def of(cls, options: InputOptions, weighted: bool, **more: object) -> Provenance:
        """The note for events to which these options were applied."""
        return cls.model_validate(
            options.model_dump(include={"derive", "select", "validation", "keep", "unit"})
            | {"weight": options.weight or None, "label": options.label or None, "weighted": weighted}
            # Release 0.1.0 reads format 1, and would search the validation region's rows too.
            | {"written_by": "curtains-hep", "format": FORMAT if options.validation else 1}
            | {"in_gev": tuple(options.units), **more}
        )

    @classmethod
    def find(cls, table: Table) -> Provenance | None:
        try:
            version = _Stamp.model_validate_json(table.note).format
        except ValidationError:
            return None
        if version > FORMAT:
            raise InputError(
                f"The file has format {version}, from a newer curtains-hep. This one reads {FORMAT}."
            )
        note = cls.model_validate_json(table.note)
        # A table that was filtered since may still carry the note.
        rows = sum(min(cutflow.values(), default=0) for cutflow in (note.cutflow, note.validation_cutflow))
        return (
            note if rows == table.rows else note.model_copy(update={"cutflow": {}, "validation_cutflow": {}})
        )

    def remaining(self, options: InputOptions, names: Sequence[str]) -> InputOptions:
        """The options without what was already applied to the table that has these columns."""
        present = set(map(normal_name, names))
        weight = options.weight
        if weight in (None, self.weight):
            weight = "weight" if self.weighted and "weight" in present else None
        if self.validation and options.validation not in ((), self.validation):
            raise InputError(
                "It was converted with another input.validation. Convert the original files again."
            )
        settled = [name for name in names if follows_unit(name, options)]
        left = {
            "unit": self.unit or "GeV",
            "units": options.units | dict.fromkeys([*settled, *self.in_gev, options.mass], "GeV"),
            "weight": weight,
            "label": None if options.label == self.label else options.label,
            "select": tuple(text for text in options.select if text not in self.select),
            "keep": tuple(
                dict.fromkeys([*options.keep, *(name for name in self.keep if normal_name(name) in present)])
            ),
            "derive": {
                name: text
                for name, text in options.derive.items()
                if normal_name(name) not in present or self.derive.get(name) != text
            },
            # A column that the map made is already there under its new name.
            "columns": {
                name: old for name, old in options.columns.items() if normal_name(name) not in present
            },
        }
        return applicable(options.model_copy(update=left), names)


def remaining_for_events(events: Events, options: InputOptions) -> InputOptions:
    """The options without what Events already have: their columns, units, weights and the cutflow's steps."""
    present = set(map(normal_name, [*events.names, *events.kept, options.mass]))
    derive = {name: text for name, text in options.derive.items() if normal_name(name) not in present}
    columns = {name: old for name, old in options.columns.items() if normal_name(name) not in present}
    left = options.model_copy(update={"derive": derive, "columns": columns | {options.mass: MASS}})
    known = present | set(map(normal_name, derive))

    def has_all(text: str) -> bool:
        return known.issuperset(map(normal_name, Expression(text).names))

    weight: str | bool = options.weight is not False and WEIGHT
    if options.weight and (events.weights == 1).all() and has_all(options.weight):
        weight = options.weight
    label: str | bool = options.label is not False and events.labels is not None and LABEL
    if options.label and events.labels is None and normal_name(options.label) in known:
        label = options.label
    update: dict[str, object] = {
        "unit": "GeV" if options.unit == "GeV" else None,
        "units": {},
        "weight": weight,
        "label": label,
        "select": tuple(text for text in options.select if text not in events.cutflow),
        "keep": tuple(dict.fromkeys([*options.keep, *events.kept])),
    }
    return applicable(left.model_copy(update=update), [*events.names, *events.kept, MASS])
