"""coffea processors: from NanoEvents to a scan, and from a finished scan back to NanoEvents."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import groupby, product
from operator import add
from os import PathLike
from typing import Any

import awkward as ak
import hist
import numpy as np
from coffea.analysis_tools import PackedSelection, Weights
from coffea.processor import ProcessorABC

from curtains_hep.config import load_config
from curtains_hep.config.loading import ConfigSource
from curtains_hep.errors import InputError, RunError
from curtains_hep.events import Array, Events
from curtains_hep.io.columns import Columns
from curtains_hep.io.selection import Tally, join, select_events
from curtains_hep.io.stored import as_numbers, normal_name
from curtains_hep.io.table import Chunk

__all__ = ["ClassifierProcessor", "DijetProcessor"]

FromEvents = Callable[[ak.Array], Any]

_MASS_BINS = 10


class DijetProcessor(ProcessorABC):
    """Selects dijet events from NanoEvents, with the NanoAOD or the Delphes schema.

    A ``Runner`` returns a dict. Its ``events`` go straight into ``curtains_hep.scan``, ``cutflow`` counts
    them after each step, and ``datasets`` holds each dataset's own. They are ordered by dataset, file and
    entry, whatever the executor and the chunk size.

    Args:
        config: the scan's configuration. Its ``features`` and ``input`` apply as they do to files.
        select: gives a mask, a dict of named masks or a ``PackedSelection``.
        weight: gives an array, a number or a ``Weights``.
        label: gives the truth, 1 for signal, as an array or a number.
        jets: gives the jets to use in place of ``FatJet``, such as corrected or cleaned ones.
    """

    def __init__(
        self,
        config: ConfigSource = None,
        *,
        select: FromEvents | None = None,
        weight: FromEvents | None = None,
        label: FromEvents | None = None,
        jets: FromEvents | None = None,
    ) -> None:
        self.config = load_config(config)
        self._select, self._weight, self._label, self._jets = select, weight, label, jets

    def select(self, events: ak.Array) -> tuple[Events, Tally, Columns]:
        """A chunk's passing events, whose ids are their rows; the count of the others; and its columns."""
        options, rows = self.config.input, len(events)
        fields = {name: events[name] for name in events.fields}
        if self._jets:
            fields[options.jets] = self._jets(events)
        if self._label:
            fields["label"] = ak.Array(_per_event("label", self._label(events), rows))
            options = options.model_copy(update={"label": "label"})
        weights = None
        if self._weight:
            given = self._weight(events)
            weights = _per_event("weight", given.weight() if isinstance(given, Weights) else given, rows)
        masks = _named_masks(self._select(events)) if self._select else {}
        passing = {step: _per_event(step, mask, rows) > 0 for step, mask in masks.items()}
        chunk, config = _chunk(fields, rows), self.config.model_copy(update={"input": options})
        return *select_events(chunk, config, passing, weights), Columns(chunk, options)

    def process(self, events: ak.Array) -> dict[str, Any]:
        place = tuple(
            events.metadata.get(key, "") for key in ("dataset", "filename", "treename", "entrystart")
        )
        selected, tally, _ = self.select(events)
        return {"chunks": [(place, selected, tally)]}

    def postprocess(self, accumulator: dict[str, Any]) -> dict[str, Any]:
        def joined(chunks: list[Any]) -> Events:
            _, parts, tallies = zip(*chunks, strict=True)
            return join(parts, reduce(add, tallies))

        chunks = sorted(accumulator.pop("chunks"), key=lambda chunk: chunk[0])
        events = joined(chunks)
        datasets = {name: joined(list(own)) for name, own in groupby(chunks, key=lambda chunk: chunk[0][0])}
        accumulator.update(events=events, cutflow=dict(events.cutflow), datasets=datasets)
        return accumulator


class ClassifierProcessor(ProcessorABC):
    """Applies a finished scan's classifiers to NanoEvents, and fills histograms after each cut.

    A classifier sees only the events in its own signal region, and each event is scored by the fold that did
    not train on it. A ``Runner`` returns a dict of ``histograms``, by the name of their last axis, and the
    ``cutflow``. Each has the axes ``dataset``, ``region`` (such as ``3400-3600``) and ``cut`` (``none``, or
    an efficiency such as ``0.01``) before that one.

    Args:
        run: the scan's folder. The workers do not need to see it.
        axes: one for each further histogram beside that of the mass. It is named after a column or a feature.
        selection: ``select``, ``weight`` and ``jets``, as they were given to :class:`DijetProcessor`.
    """

    def __init__(self, run: str | PathLike[str], axes: Sequence[Any] = (), **selection: FromEvents) -> None:
        from curtains_hep.studies.trained import TrainedScan

        self.scan = TrainedScan(run)
        if not self.scan.regions:
            raise RunError(f"No window of {run} was searched, so it has no classifier.")
        self._dijets = DijetProcessor(self.scan.config, **selection)
        edges = [np.linspace(region.low, region.high, _MASS_BINS + 1) for region in self.scan.regions]
        mass = hist.axis.Variable(np.unique(np.round(edges, 9)), name=self.scan.config.input.mass)
        self._axes = {axis.name: axis for axis in (mass, *axes)}

    def tails(self, events: ak.Array) -> dict[str, Array]:
        """For each signal region, the fraction of its template that scores higher than each event.

        Call it in a processor of your own. An event passes the cut ε where the value is below ε. It is NaN
        for events that fail the selection or lie outside the region.
        """
        selected, _, _ = self._dijets.select(events)
        tails = {str(region): np.full(len(events), np.nan) for region in self.scan.regions}
        for region, values in self.scan.tails(selected).items():
            tails[str(region)][selected.ids] = values
        return tails

    def process(self, events: ak.Array) -> dict[str, Any]:
        selected, tally, columns = self._dijets.select(events)
        tails, dataset = self.scan.tails(selected), events.metadata.get("dataset", "")
        cuts = {"none": np.inf} | {f"{cut:g}": cut for cut in self.scan.config.cuts}
        categories = (
            hist.axis.StrCategory([dataset], name="dataset", growth=True),
            hist.axis.StrCategory([str(region) for region in tails], name="region"),
            hist.axis.StrCategory(list(cuts), name="cut"),
        )
        histograms = {}
        for name, axis in self._axes.items():
            histogram = histograms[name] = hist.Hist(*categories, axis, storage=hist.storage.Weight())
            values = columns[name][selected.ids]
            for region, (label, cut) in product(tails, cuts.items()):
                passed = tails[region] < cut
                histogram.fill(dataset, str(region), label, values[passed], weight=selected.weights[passed])
        return {"histograms": histograms, "cutflow": tally}

    def postprocess(self, accumulator: dict[str, Any]) -> dict[str, Any]:
        accumulator["cutflow"] = accumulator["cutflow"].cutflow()
        return accumulator


def _chunk(fields: Mapping[str, Any], rows: int) -> Chunk:
    """NanoEvents under the names of their branches, so that they take the path that files take."""
    places: dict[str, tuple[Any, str | None]] = {}
    for name, array in fields.items():
        parts = array.fields
        # The Delphes schema calls 'Tau[5]' 'Tau_5', and has both 'PT' and 'pt', of which the later is kept.
        places |= {
            normal_name(f"{name}_{'Tau' if part == 'Tau_5' else part}"): (array, part) for part in parts
        }
        if not parts:
            places[name] = (array, None)

    def read(name: str) -> Any:
        array, part = places[name]
        return ak.without_parameters(ak.materialize(array if part is None else array[part]))

    return Chunk(rows, list(places), read)


def _named_masks(selection: Any) -> Mapping[str, Any]:
    if isinstance(selection, PackedSelection):
        return {name: selection.all(name) for name in selection.names}
    return selection if isinstance(selection, Mapping) else {"selection": selection}


def _per_event(name: str, values: Any, rows: int) -> Array:
    """``(rows,)`` numbers, with NaN for ``None``, which therefore fails a selection."""
    numbers = as_numbers(name, values if isinstance(values, ak.Array) else np.asarray(values))
    if numbers.shape not in ((), (rows,)):
        raise InputError(
            f"{name!r} has shape {numbers.shape}, but needs one value for each of {rows} events."
        )
    return np.broadcast_to(numbers, rows)
