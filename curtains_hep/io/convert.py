"""Any input to a small table of the resonant variable and the features, in Parquet or ROOT."""

from __future__ import annotations

import logging
import re
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from curtains_hep.atomic import atomic_path
from curtains_hep.config import Config, load_config
from curtains_hep.config.loading import ConfigSource
from curtains_hep.errors import InputError
from curtains_hep.events import Array, Arrays, join_exactly
from curtains_hep.io.files import open_table
from curtains_hep.io.input_set import InputSet
from curtains_hep.io.provenance import IN_VALIDATION, Provenance
from curtains_hep.io.read import EventStream
from curtains_hep.io.sources import Given, Source
from curtains_hep.io.writers import WRITERS

__all__ = ["convert"]

logger = logging.getLogger(__name__)


def convert(paths: Given, out: str | PathLike[str], config: ConfigSource = None) -> dict[str, int]:
    """Write the selected events of all inputs to ``out``, chunk by chunk and in input order.

    Unless the configuration lists the features, those that an input cannot give are left out with a warning.

    Args:
        paths: what :func:`read_events` takes.
        out: a name that ends in ``.parquet`` or ``.root``. The file appears only once it is complete.
        config: a :class:`Config`, a mapping or a YAML file. Its ``features`` and ``input`` apply.

    Returns:
        The number of events left after each step.

    Example:
        >>> table = {"mjj": [3100.0, 3500.0], "mj1": [80.0, 95.0], "event": [7, 8]}
        >>> convert(table, "small.parquet", {"features": ["mj1"], "input": {"keep": ["event"]}})
        {'read': 2}
    """
    config, out = load_config(config), Path(out).expanduser()
    if out.suffix.lower() not in WRITERS:
        raise InputError(f"Cannot tell which format {out} should have. End its name in .parquet or .root.")
    inputs = InputSet(paths, config)
    if "features" not in config.model_fields_set:
        _leave_out_defaults(inputs)
    regions = [inputs, *([InputSet(paths, inputs.config, "validation")] if config.input.validation else [])]
    # A weight column that does not count is still handed on, for a later configuration to name.
    copy_weight = all(
        file.unnamed_weight and file.unnamed_weight == inputs.files[0].unnamed_weight for file in inputs.files
    )
    streams = [EventStream(region, copy_weight=copy_weight) for region in regions]
    types = _kept_types(inputs)

    try:
        _check_replaceable(out, inputs.sources, config)
        with atomic_path(out) as partial, closing(WRITERS[out.suffix.lower()](partial)) as writer:
            for region, stream in zip(regions, streams, strict=True):
                with closing(_columns(region, stream, types, copy_weight)) as batches:
                    for columns in batches:
                        writer.append(columns)
            writer.annotate(_note(inputs, [stream.tally.cutflow() for stream in streams]))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}.") from error
    return streams[0].tally.cutflow()


def _columns(
    inputs: InputSet, stream: EventStream, types: Arrays, copy_weight: bool
) -> Generator[Arrays, None, None]:
    """What to write of each chunk."""
    options, copies, start = inputs.config.input, np.empty(0, int), 0
    # The copies are known only once all events were seen, so dropping them takes a pass of its own.
    if options.duplicates == "drop":
        first = EventStream(inputs, copy_weight=copy_weight)
        deque(first.batches(), maxlen=0)
        copies = first.copies
    with closing(stream.batches()) as batches:
        for events in batches:
            low, high = np.searchsorted(copies, [start, start + len(events)])
            rows, start = np.delete(np.arange(len(events)), copies[low:high] - start), start + len(events)
            events = events[rows] if high > low else events
            named: list[tuple[str, Array]] = [(options.mass, events.mass)]
            named += zip(events.names, events.features.T, strict=True)
            named += [("weight", events.weights)] * inputs.weighted
            named += [] if events.labels is None else [("label", events.labels)]
            named += [(name, _as_type(name, values, types.get(name))) for name, values in events.kept.items()]
            if options.validation:
                named.append((IN_VALIDATION, np.full(len(events), inputs.role == "validation")))
            if len(events):
                yield _by_plain_name(named)


def _by_plain_name(named: list[tuple[str, Array]]) -> Arrays:
    """ROOT gives brackets and slashes a meaning. The readers take ``a_0`` for ``a[0]``."""
    columns = {}
    for name, values in named:
        if (plain := "_".join(filter(None, re.split(r"[.:/\[\]]+", name)))) in columns:
            raise InputError(
                f"Two columns would be written as {plain!r}. Derive another name for one of them."
            )
        columns[plain] = np.ascontiguousarray(values)
    return columns


def _kept_types(inputs: InputSet) -> Arrays:
    """An empty array for each kept column, of a type that suits the first chunk of every file."""
    parts: dict[str, list[Array]] = {name: [] for name in inputs.keep}
    for file in inputs.files if parts else ():
        with file.open(inputs.config) as chunks, suppress(InputError):
            columns = next(chunks)
            for name, values in parts.items():
                column = columns.exact(name)
                values.append(column[[column.argmin(), column.argmax()]])
    return {name: join_exactly(name, values)[:0] for name, values in parts.items() if values}


def _as_type(name: str, values: Array, empty: Array | None) -> Array:
    if empty is None or values.dtype == empty.dtype:
        return values
    with np.errstate(invalid="ignore"):
        cast = values.astype(empty.dtype)
        same = np.array_equal(cast.astype(values.dtype), values, equal_nan=True)
    if not (same and np.array_equal(cast < 0, values < 0)):
        raise InputError(
            f"The kept column {name!r} begins as {empty.dtype}, which cannot hold its later values."
        )
    return cast


def _note(inputs: InputSet, cutflows: list[dict[str, int]]) -> str:
    """What was applied now, and what had been applied to every input that was itself converted."""
    options = inputs.config.input
    earlier = [file.earlier for file in inputs.files]
    selected = [step for step in earlier[0] if all(step in cutflow for cutflow in earlier)]
    applied = options.model_copy(update={"keep": inputs.keep, "select": (*selected, *options.select)})
    cutflow, validation_cutflow, *_ = chain(cutflows, [{}])
    note = Provenance.of(applied, inputs.weighted, cutflow=cutflow, validation_cutflow=validation_cutflow)
    return note.model_dump_json()


def _check_replaceable(out: Path, sources: list[Source], config: Config) -> None:
    if not out.exists():
        return
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the name of the file to write.")
    if any(source.is_file and out.samefile(source.location) for source in sources):
        raise InputError(f"{out} is also an input. Choose another name for the output.")
    with out.open("rb") as file:
        foreign = file.read(4) in (b"root", b"PAR1")
    with suppress(InputError), open_table(Source(str(out)), config.input) as table:
        foreign = foreign and Provenance.find(table) is None
    if foreign:
        raise InputError(f"{out} holds data that convert did not write. Remove it, or choose another name.")


def _leave_out_defaults(inputs: InputSet) -> None:
    wanted = inputs.config.features
    lacking = {name: file for name in wanted for file in inputs.files if not file.stored.offers(name)}
    if 0 < len(lacking) < len(wanted):
        source = next(iter(lacking.values())).source
        logger.warning("%s cannot give %s. The other features are written.", source, ", ".join(lacking))
        features = tuple(name for name in wanted if name not in lacking)
        inputs.config = inputs.config.model_copy(update={"features": features})
