"""coffea processors: from NanoEvents to a scan, and from a finished scan back to NanoEvents."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from itertools import groupby, product
from operator import add
from os import PathLike
from typing import Any

import awkward as ak
import dask
import hist
import numpy as np
from coffea.analysis_tools import PackedSelection, Weights
from coffea.processor import ProcessorABC, accumulate

from curtains_hep.config import Config, load_config
from curtains_hep.config.inputs import normal_name
from curtains_hep.config.loading import ConfigSource
from curtains_hep.errors import InputError, RunError
from curtains_hep.events import Array, Events
from curtains_hep.io.columns import Columns
from curtains_hep.io.cutflow import Stage, Tally
from curtains_hep.io.feature_sets import lacking_features, leave_out
from curtains_hep.io.joining import join
from curtains_hep.io.memory import branches
from curtains_hep.io.selection import require_weight_choice, select_events, unnamed_weight
from curtains_hep.io.stored import as_numbers
from curtains_hep.io.table import Chunk
from curtains_hep.io.units import check_units
from curtains_hep.studies.trained import TrainedScan

__all__ = ["ClassifierProcessor", "DijetProcessor"]

FromEvents = Callable[[ak.Array], Any]

_MASS_BINS = 10


@dataclass(frozen=True)
class _Input:
    """A chunk of NanoEvents as plain columns, and what the user's functions gave for it.

    Attributes:
        place: its dataset, file, tree and first entry.
        masks: the user's selections, by name.
        given: the user's ``weight`` and ``label``, if there are any.
    """

    place: tuple[Any, ...]
    chunk: Chunk
    masks: Mapping[str, Any]
    given: Mapping[str, Any]


class _Processor(ProcessorABC):
    """What both processors share: the user's functions, and running on eager and on Dask arrays alike."""

    _may_leave_out = False

    def __init__(self, config: Config, **functions: FromEvents | None) -> None:
        if unknown := functions.keys() - {"select", "weight", "label", "jets"}:
            raise TypeError(f"{type(self).__name__} has no argument {unknown.pop()!r}.")
        self.config = config
        self._functions = {name: function for name, function in functions.items() if function}

    def process(self, events: ak.Array) -> Any:
        """One chunk's share of the result or, for Dask arrays, the whole result as a ``dask.delayed``."""
        given = self._input(events)
        return self._delayed(given) if dask.is_dask_collection(events) else self._process(given)

    def _process(self, given: _Input) -> dict[str, Any]:
        raise NotImplementedError

    def _input(self, events: ak.Array) -> _Input:
        jets, fields = self.config.input.jets, {}
        for name in events.fields:
            # coffea cannot build some of PHYSLITE's truth collections. They matter only if they are used.
            with suppress(ValueError):
                fields[name] = events[name]
        # Its PHYSLITE schema calls the branches of 'AnalysisLargeRJetsAuxDyn' 'LargeRJets'.
        for name in list(fields):
            if normal_name(f"Analysis{name}_pt") == normal_name(f"{jets}_pt"):
                fields[jets] = fields.pop(name)
        given = {name: function(events) for name, function in self._functions.items()}
        if "jets" in given:
            fields[jets] = given.pop("jets")
        if isinstance(given.get("weight"), Weights):
            given["weight"] = given["weight"].weight()
        masks = _named_masks(given.pop("select", {}))
        place = tuple(
            events.metadata.get(key, "") for key in ("dataset", "filename", "treename", "entrystart")
        )
        found, rows = branches(fields), 0 if dask.is_dask_collection(events) else len(events)
        return _Input(place, Chunk(rows, list(found), lambda name: found[name]()), masks, given)

    def _select(self, given: _Input, validation: bool = False) -> tuple[Events, Tally, Columns]:
        """A chunk's passing events, whose ids are their rows; the count of the others; and its columns."""
        chunk, options, rows = given.chunk, self.config.input, given.chunk.rows
        own = {name: _per_event(name, values, rows) for name, values in given.given.items()}
        if "label" in own:
            names, read = [*(name for name in chunk.names if name != "label"), "label"], chunk.read
            chunk = Chunk(rows, names, lambda name: own[name] if name == "label" else read(name))
            options = options.model_copy(update={"label": "label"})
        columns = Columns(chunk, options)
        if "weight" not in own and (name := unnamed_weight(columns.stored, options)):
            require_weight_choice(name, columns, " Or hand the processor a function as 'weight'.")
        lacking = lacking_features(columns, self.config.features) if self._may_leave_out else []
        features = tuple(name for name in self.config.features if name not in lacking)
        config = self.config.model_copy(update={"input": options, "features": features})
        check_units(columns, config)
        passing = {step: _per_event(step, mask, rows) > 0 for step, mask in given.masks.items()}
        selected = select_events(
            columns, config, validation=validation, passing=passing, weights=own.get("weight")
        )
        return *selected, columns

    def _delayed(self, given: _Input) -> Any:
        """A rehearsal on no events shows which branches are needed, and only those are read."""
        lazy = {("mask", name): mask for name, mask in given.masks.items()}
        lazy |= {("given", name): values for name, values in given.given.items()}
        constants = {key: lazy.pop(key) for key in list(lazy) if not dask.is_dask_collection(lazy[key])}

        @cache
        def rehearsed(name: str) -> ak.Array:
            lazy["branch", name] = given.chunk.read(name)
            return ak.Array(lazy["branch", name].form.length_zero_array())

        self._process(replace(given, chunk=replace(given.chunk, read=rehearsed), masks={}, given={}))
        # dask-awkward's other optimisation fails with current versions of Dask.
        with dask.config.set({"awkward.optimization.which": ["columns"]}):
            parts = ak.zip(tuple(lazy.values()), depth_limit=1).to_delayed()
        work = partial(self._process_part, list(given.chunk.names), list(lazy), constants)
        shares = [dask.delayed(work)((given.place[0], "", number), part) for number, part in enumerate(parts)]
        return dask.delayed(self._finish)(shares)

    def _process_part(
        self,
        names: list[str],
        keys: list[Any],
        constants: dict[Any, Any],
        place: tuple[Any, ...],
        part: ak.Array,
    ) -> dict[str, Any]:
        values = dict(zip(keys, ak.unzip(ak.without_parameters(part)), strict=True)) | constants
        branch, masks, given = (
            {name: array for (kind, name), array in values.items() if kind == wanted}
            for wanted in ("branch", "mask", "given")
        )
        return self._process(_Input(place, Chunk(len(part), names, branch.__getitem__), masks, given))

    def _finish(self, shares: list[dict[str, Any]]) -> dict[str, Any]:
        return self.postprocess(accumulate(shares))


class DijetProcessor(_Processor):
    """Selects events from NanoEvents, with the NanoAOD, PHYSLITE or Delphes schema.

    A ``Runner`` returns a dict. Its ``events`` go straight into ``curtains_hep.scan``, ``cutflow`` counts
    them after each step, and ``datasets`` holds each dataset's own. With ``input.validation``, that region's
    events are under ``validation``. They are ordered by dataset, file and entry, whatever the executor and
    the chunk size. ``apply_to_fileset`` gives such a dict for each dataset.

    Args:
        config: the scan's configuration. Its ``features`` and ``input`` apply as they do to files.
        select: gives a mask, a dict of named masks or a ``PackedSelection``.
        weight: gives an array, a number or a ``Weights``.
        label: gives the truth, 1 for signal, as an array or a number.
        jets: gives the jets to use in place of ``FatJet``, such as corrected or cleaned ones.
    """

    _may_leave_out = True

    def __init__(
        self,
        config: ConfigSource = None,
        *,
        select: FromEvents | None = None,
        weight: FromEvents | None = None,
        label: FromEvents | None = None,
        jets: FromEvents | None = None,
    ) -> None:
        super().__init__(load_config(config), select=select, weight=weight, label=label, jets=jets)

    def _process(self, given: _Input) -> dict[str, Any]:
        regions = {"chunks": False} | ({"validation": True} if self.config.input.validation else {})
        return {key: [(given.place, *self._select(given, region)[:2])] for key, region in regions.items()}

    def postprocess(self, accumulator: dict[str, Any]) -> dict[str, Any]:
        """Join the chunks in order."""
        chunks, wanted = sorted(accumulator.pop("chunks"), key=lambda chunk: chunk[0]), self.config.features
        # As for the readers, it is a whole file that lacks a feature, however small its chunks are.
        offered: dict[Any, set[str]] = {}
        for place, part, _ in chunks:
            offered.setdefault(place[:2], set()).update(part.names if len(part) else ())
        lacking = {name for names in offered.values() if names for name in wanted if name not in names}
        features = leave_out(wanted, lacking, "The fileset")

        def joined(chunks: list[Any]) -> Events:
            ordered = sorted(chunks, key=lambda chunk: chunk[0])
            parts, tallies = zip(
                *(_with_features(part, tally, features) for _, part, tally in ordered), strict=True
            )
            tally = reduce(add, tallies)
            tally.note_left_out([name for name in wanted if name in lacking])
            return replace(join(parts), cutflow=tally.cutflow())

        datasets = {name: list(own) for name, own in groupby(chunks, key=lambda chunk: chunk[0][0])}
        if len({part.labels is None for _, part, _ in chunks}) > 1:
            raise InputError("Only some of the files have truth labels. Set 'input.defaults: {label: 0}'.")
        events = joined(chunks)
        accumulator.update(events=events, cutflow=dict(events.cutflow))
        accumulator["datasets"] = {
            name: joined(own) if len(datasets) > 1 else events for name, own in datasets.items()
        }
        if "validation" in accumulator:
            accumulator["validation"] = joined(accumulator["validation"])
        return accumulator


class ClassifierProcessor(_Processor):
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
        self.scan = TrainedScan(run)
        if not self.scan.regions:
            raise RunError(f"No window of {run} was searched, so it has no classifier.")
        options = self.scan.config.input.model_copy(update={"keep": (), "validation": ()})
        config = self.scan.config.model_copy(update={"features": self.scan.names, "input": options})
        super().__init__(config, **selection)
        edges = [np.linspace(region.low, region.high, _MASS_BINS + 1) for region in self.scan.regions]
        mass = hist.axis.Variable(np.unique(np.round(edges, 9)), name=self.scan.config.input.mass)
        self._axes = {axis.name: axis for axis in (mass, *axes)}

    def tails(self, events: ak.Array) -> dict[str, Array]:
        """For each signal region, the fraction of its template that scores higher than each event.

        Call it in a processor of your own. An event passes the cut ε where the value is below ε. It is NaN
        for events that fail the selection or lie outside the region.
        """
        if dask.is_dask_collection(events):
            raise InputError(
                "tails needs the events of one chunk, as a Runner hands them over, not a Dask array."
            )
        selected, _, _ = self._select(self._input(events))
        tails = {str(region): np.full(len(events), np.nan) for region in self.scan.regions}
        for region, values in self.scan.tails(selected).items():
            tails[str(region)][selected.ids] = values
        return tails

    def _process(self, given: _Input) -> dict[str, Any]:
        selected, tally, columns = self._select(given)
        tails, dataset = self.scan.tails(selected), given.place[0]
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
        """Turn the chunks' counts into a cutflow."""
        accumulator["cutflow"] = accumulator["cutflow"].cutflow()
        return accumulator


def _with_features(events: Events, tally: Tally, names: Sequence[str]) -> tuple[Events, Tally]:
    """A chunk in which a feature has no finite value loses its events, if the rest of its file has some."""
    if absent := [name for name in names if name not in events.names]:
        lost = Tally(dropped=Counter({(Stage.FINITE, f"finite {absent[0]}"): len(events)}))
        return replace(events[:0], features=np.empty((0, len(names))), names=tuple(names)), tally + lost
    return events.with_features(names), tally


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
