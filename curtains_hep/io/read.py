"""Files, and tables in memory, to events."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from curtains_hep.config import load_config
from curtains_hep.config.expressions import Expression
from curtains_hep.config.loading import ConfigSource
from curtains_hep.errors import InputError, suggest
from curtains_hep.events import Array, Events
from curtains_hep.io.columns import Columns
from curtains_hep.io.cutflow import Stage, Tally
from curtains_hep.io.duplicates import find_copies, fingerprints
from curtains_hep.io.input_file import InputFile
from curtains_hep.io.input_set import InputSet
from curtains_hep.io.joining import Growing, join
from curtains_hep.io.provenance import IN_VALIDATION
from curtains_hep.io.selection import require_weight_choice, select_events
from curtains_hep.io.sources import Given
from curtains_hep.io.stored import MissingColumn
from curtains_hep.io.units import check_units

__all__ = ["EventStream", "read_events"]


def read_events(paths: Given, config: ConfigSource = None) -> Events:
    """The selected events of all inputs, with the configured features, numbered in input order.

    Args:
        paths: files, folders, globs or URLs, each with an optional ``:tree`` or ``:key``; or a DataFrame, an
            Awkward array or a dict of arrays.
        config: a :class:`Config`, a mapping or a YAML file. Its ``features`` and ``input`` apply.

    Raises:
        InputError: an input cannot be read, or no event is left.

    Example:
        >>> table = {"m": [88.0, 91.5, 60.2], "pt": [12.0, 48.0, 30.0]}
        >>> events = read_events(table, {"features": ["pt"], "input": {"mass": "m", "select": "pt > 20"}})
        >>> events.cutflow
        {'read': 3, 'pt > 20': 2}
    """
    return EventStream(InputSet(paths, load_config(config))).read()


class EventStream:
    """One pass over a sample, chunk by chunk.

    Args:
        inputs: the sample.
        copy_weight: keep a weight column that the settings do not name, and do not refuse it.

    Attributes:
        tally: what has been read and dropped so far.
        copies: after the last batch, the events to drop as duplicates. The tally has them as dropped.
    """

    def __init__(self, inputs: InputSet, *, copy_weight: bool = False) -> None:
        self.tally = Tally()
        self._inputs, self._copy_weight = inputs, copy_weight
        self._expected = sum(file.table.rows for file in inputs.files)
        self.copies = np.empty(0, int)
        self._ends: list[int] = []

    def read(self) -> Events:
        """All selected events as one table."""
        events = join(self.batches(), self._expected)
        wanted = np.ones(len(events), bool)
        wanted[self.copies] = False
        if self._inputs.role == "signal" and events.labels is not None:
            # A labelled file may hold background too, but labels that are all 0 are no truth.
            signal = np.concatenate([part >= part.any() for part in np.split(events.labels, self._ends[:-1])])
            if background := int(np.count_nonzero(wanted & ~signal)):
                self.tally.dropped[Stage.JOINED, "labelled as signal"] = background
            events, wanted = replace(events, labels=np.ones(len(events))), wanted & signal
        if not wanted.all():
            events = replace(events[wanted], ids=np.arange(np.count_nonzero(wanted)))
        return replace(events, cutflow=self.tally.cutflow())

    def batches(self) -> Generator[Events, None, None]:
        """Each chunk's selected events."""
        inputs, key = self._inputs, self._inputs.settle_labels()
        prints = Growing(np.empty(0, np.uint64), self._expected)
        for file in inputs.files:
            self.tally += Tally.before(file.earlier)
            with file.open(inputs.config) as chunks:
                for number, columns in enumerate(chunks):
                    events = self._select(file, columns, first=number == 0)
                    if key is not None and not file.labelled:
                        events, key = replace(events, labels=key[events.ids]), key[columns.rows :]
                    prints.append(fingerprints(events, prints.rows))
                    yield events
            self._ends.append(prints.rows)
        self.tally.note_left_out(inputs.left_out)
        if not prints.rows and inputs.role == "validation":
            raise InputError(
                f"{self.tally.why_none(f'the validation region of {inputs}')} Its events must fail "
                "input.select, and come from the original files or from one converted with input.validation."
            )
        if not prints.rows:
            raise InputError(self.tally.why_none(str(inputs)))
        if inputs.config.input.duplicates != "keep":
            self._find_copies(prints.finish())

    def _find_copies(self, prints: Array) -> None:
        copies, originals = find_copies(prints)
        if len(copies) and self._inputs.config.input.duplicates == "refuse":
            later, earlier = np.searchsorted(self._ends, [copies[0], originals[0]], "right")
            repeated = "its own" if later == earlier else self._inputs.files[earlier].source
            raise InputError(
                f"{len(copies):,} events are copies of others, and would count twice: "
                f"{self._inputs.files[later].source} repeats events of {repeated}. Give each event once, or "
                "add --set input.duplicates=drop. If they are different events, set it to 'keep'."
            )
        left = np.arange(len(prints) if len(copies) else 0)
        # Among coarse values, each search finds one copied stretch.
        while len(copies):
            self.copies, left = np.union1d(self.copies, left[copies]), np.delete(left, copies)
            self.tally.dropped[Stage.JOINED, "not a duplicate"] = len(self.copies)
            copies, _ = find_copies(prints[left])

    def _select(self, file: InputFile, columns: Columns, first: bool) -> Events:
        config = self._inputs.config.model_copy(update={"input": file.options})
        among = columns[IN_VALIDATION] == (self._inputs.role == "validation") if file.has_regions else None
        try:
            if first:
                check_units(columns, config, converts=not isinstance(file.source.data, Events))
            events, tally = select_events(
                columns, config, validation=bool(file.options.validation), among=among
            )
        except MissingColumn as error:
            raise InputError(self._explained(file, error)) from None
        self.tally += tally
        if (name := file.unnamed_weight) and name not in config.features:
            if self._copy_weight:
                return replace(events, kept={name: columns[name][events.ids], **events.kept})
            require_weight_choice(name, columns)
        return events

    def _explained(self, file: InputFile, error: MissingColumn) -> str:
        name = error.column
        if isinstance(events := file.source.data, Events):
            if name in self._inputs.config.features:
                return f"The events have no feature {name!r}. {suggest(name, events.names)}"
            region = " If coffea has selected the validation region, pass those events as 'validation'."
            return (
                f"The settings use {name!r}, which is neither a feature nor a kept column of the events. "
                "Leave out a setting that was applied before, or hand over the original table."
                + (region if file.options.validation else "")
            )
        if file.options.weight and name in Expression(file.options.weight).names:
            return f"{error} If this file is unweighted, set 'input.defaults: {{{name}: 1}}'."
        if any(name in other.stored for other in self._inputs.files):
            return (
                f"Unlike other inputs, it has no {name!r}. Fill it in with 'input.defaults: {{{name}: 0}}'."
            )
        return str(error)
