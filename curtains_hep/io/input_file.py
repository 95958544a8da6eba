"""A first look at one input: its columns, and the settings that are still to be applied to it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

from curtains_hep.config import Config
from curtains_hep.config.expressions import Expression
from curtains_hep.config.inputs import InputOptions
from curtains_hep.events import Events
from curtains_hep.io.columns import Columns
from curtains_hep.io.dijet import QUANTITIES
from curtains_hep.io.files import open_table
from curtains_hep.io.particles import is_raw, with_jets
from curtains_hep.io.provenance import Provenance, remaining_for_events
from curtains_hep.io.selection import label_column, unnamed_weight
from curtains_hep.io.sources import Source
from curtains_hep.io.stored import Stored
from curtains_hep.io.table import Table

__all__ = ["InputFile"]


@dataclass
class InputFile:
    """A file, or a table in memory.

    Attributes:
        table: its description, without the chunks.
        options: the settings that it still needs.
        stored: its columns.
        earlier: the cutflow that it comes with.
        has_regions: whether it was converted with a validation region, whose rows it marks.
        raw: whether it holds particles, which are clustered into jets.
    """

    source: Source
    table: Table
    options: InputOptions
    stored: Stored
    earlier: dict[str, int] = field(default_factory=dict)
    has_regions: bool = False
    raw: bool = False

    @classmethod
    def inspect(cls, source: Source, config: Config, validation: bool) -> InputFile:
        """Open the source once. With ``validation``, it is that region which will be read."""
        options, earlier, has_regions = config.input, {}, False
        with open_table(source, options) as table:
            if isinstance(events := source.data, Events):
                options, earlier = remaining_for_events(events, options), dict(events.cutflow)
                if earlier and list(earlier.values())[-1] != len(events):
                    earlier["selected in Python"] = len(events)
            elif note := Provenance.find(table):
                options, has_regions = note.remaining(options, table.names), bool(note.validation)
                earlier = note.validation_cutflow if validation and has_regions else note.cutflow
                if validation and has_regions:
                    steps = [step for step in options.validation_steps() if step not in note.validation]
                    options = options.model_copy(update={"select": tuple(steps)})
            if has_regions or not validation:
                options = options.model_copy(update={"validation": ()})
            raw = is_raw(table.names)
            with _clustered(table, options, config) as table:
                # Its chunks would keep the arrays of a closed file in memory.
                table = replace(table, chunks=())
                return cls(source, table, options, Stored(table.names, options), earlier, has_regions, raw)

    @property
    def labelled(self) -> bool:
        return label_column(self.stored, self.options) is not None

    @property
    def unnamed_weight(self) -> str | None:
        return unnamed_weight(self.stored, self.options)

    def has(self, name: str) -> bool:
        """Whether a column is stored, has a default, comes from the jets, or is derived from such columns."""
        stored = self.stored
        return all(
            used in stored
            or stored.default(used) is not None
            or (stored.momentum is not None and (used in QUANTITIES or used.endswith(("j1", "j2"))))
            for used in stored.ingredients(name)
        )

    def count_rows(self) -> int:
        """The number of rows, for which text has to be read."""
        if self.table.counted:
            return self.table.rows
        with open_table(self.source, self.options) as table:
            return sum(chunk.rows for chunk in table.chunks)

    def change(self, **settings: object) -> None:
        """Read this file with other settings."""
        self.options = self.options.model_copy(update=settings)
        self.stored = Stored(self.table.names, self.options)

    @contextmanager
    def open(self, config: Config) -> Iterator[Iterator[Columns]]:
        """The chunks, for the features of ``config``. An error inside the block gets the file's name."""
        with open_table(self.source, config.input) as table, _clustered(table, self.options, config) as table:
            yield (Columns(chunk, self.options) for chunk in table.chunks)


@contextmanager
def _clustered(table: Table, options: InputOptions, config: Config) -> Iterator[Table]:
    names = [*config.features, *options.keep]
    names += [name for text in options.validation for name in Expression(text).names]
    with with_jets(table, options, names) if is_raw(table.names) else nullcontext(table) as readable:
        yield readable
