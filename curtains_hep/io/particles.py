"""Raw LHC Olympics events to their two leading anti-kt jets, with the substructure that a search names."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from copy import copy
from dataclasses import replace

import numpy as np

from curtains_hep import clusters
from curtains_hep.config.expressions import Expression
from curtains_hep.config.inputs import GEV_PER_UNIT, InputOptions, normal_name
from curtains_hep.deferred import Deferred
from curtains_hep.events import Array, Arrays
from curtains_hep.io.dijet import properties_behind
from curtains_hep.io.stored import as_numbers
from curtains_hep.io.substructure import PROPERTIES, substructure
from curtains_hep.io.table import PARTICLES, Chunk, Table

ak = Deferred("awkward")
fastjet = Deferred("fastjet")

__all__ = ["cluster", "is_raw", "with_jets"]

JET_RADIUS = 1.0
MIN_JET_PT = 20.0

_PARTICLE_COLUMNS = [str(index) for index in range(3 * PARTICLES)]
_LABEL_COLUMN = str(3 * PARTICLES)
_MOMENTUM = ("px", "py", "pz", "m")
# A worker takes about as long to start as this many events take to cluster.
_ROWS_PER_WORKER = 10_000

# The arguments of `cluster`, and the chunk's other columns.
_Piece = tuple[tuple[Array, Array, Collection[str], float], Arrays]


def is_raw(names: Sequence[str]) -> bool:
    return set(names).issuperset(_PARTICLE_COLUMNS)


@contextmanager
def with_jets(table: Table, options: InputOptions, features: Sequence[str]) -> Iterator[Table]:
    """The table with the columns of the features layout in place of its particles.

    Args:
        table: raw events.
        options: the settings.
        features: the names that will be read, beside those in ``options``. The chunks hold only the
            substructure that these need.
    """
    properties = _needed(options, features)
    others = {"label" if name == _LABEL_COLUMN else name: name for name in table.names}
    for name in _PARTICLE_COLUMNS:
        del others[name]
    min_pt = MIN_JET_PT / GEV_PER_UNIT[options.unit]

    def piece(chunk: Chunk) -> _Piece:
        values = np.stack([as_numbers(name, chunk.read(name)) for name in _PARTICLE_COLUMNS], axis=1)
        padded = values.reshape(chunk.rows, PARTICLES, 3)
        present = padded[..., 0] != 0
        # A copy lets go of the block that the column was read from.
        rest = {name: copy(chunk.read(column)) for name, column in others.items()}
        return (padded[present], present.sum(axis=1), properties, min_pt), rest

    pieces = map(piece, table.chunks)
    useful = options.workers or table.rows // _ROWS_PER_WORKER
    if useful > 1:
        done = _in_parallel(pieces, options.workers, useful)
    else:
        done = ((cluster(*arguments), rest) for arguments, rest in pieces)
    chunks = (Chunk.of(jets | rest) for jets, rest in done)
    names = [f"{part}j{jet}" for jet in "12" for part in (*_MOMENTUM, *PROPERTIES)]
    with closing(done):
        yield replace(table, names=[*names, *others], chunks=chunks)


def _needed(options: InputOptions, features: Sequence[str]) -> list[str]:
    formulas = [*options.derive.values(), *options.select, *([options.weight] if options.weight else [])]
    names = [*features, options.mass, *options.columns.values()]
    names += [name for text in formulas for name in Expression(text).names]
    used = {part for name in names for part in properties_behind(normal_name(name))}
    return [part for part in PROPERTIES if part in used]


def _in_parallel(
    pieces: Iterable[_Piece], workers: int | None, limit: int
) -> Generator[tuple[Arrays, Arrays], None, None]:
    """Results in order. Only a few chunks are under way at a time, so memory does not grow with the file."""
    waiting: deque[tuple[Future[Arrays], Arrays]] = deque()

    def oldest() -> tuple[Arrays, Arrays]:
        future, rest = waiting.popleft()
        while True:
            dask.poll(len(waiting) + 1, len(waiting) + 1)
            with suppress(TimeoutError):
                return future.result(timeout=1), rest

    with clusters.LocalDask(workers, preload=["fastjet", __name__]) as dask:
        dask.launch("cpu", limit)
        for arguments, rest in pieces:
            waiting.append((dask.submit("jets", cluster, *arguments, on_gpu=False), rest))
            if len(waiting) > 2 * dask.slots(None):
                yield oldest()
        while waiting:
            yield oldest()


def cluster(
    particles: Array, counts: Array, properties: Collection[str] = PROPERTIES, min_pt: float = MIN_JET_PT
) -> Arrays:
    """The two leading jets of each event.

    Args:
        particles: ``(k, 3)`` pT, η and φ of the massless particles of all events.
        counts: ``(n,)`` the number of particles in each event.
        properties: the substructure to compute.
        min_pt: softer jets do not count.

    Returns:
        ``(n,)`` columns of the features layout, such as ``pxj1``, ``mj2`` and ``tau1j2``. A missing jet is
        all 0, and an event with a particle that is not finite is all NaN.
    """
    pt, eta, phi = particles.T
    with np.errstate(all="ignore"):
        momenta = {
            "px": pt * np.cos(phi),
            "py": pt * np.sin(phi),
            "pz": pt * np.sinh(eta),
            "E": pt * np.cosh(eta),
        }
        sound = np.isfinite(momenta["E"] ** 2 + phi) & (pt > 0)
    event = np.repeat(np.arange(len(counts)), counts)
    parts = (*_MOMENTUM, *properties)
    jets = np.zeros((len(counts), 2, len(parts)))

    records = ak.zip({part: values[sound] for part, values in momenta.items()})
    sequence = fastjet.ClusterSequence(
        ak.unflatten(records, np.bincount(event[sound], minlength=len(counts))),
        fastjet.JetDefinition(fastjet.antikt_algorithm, JET_RADIUS),
    )
    found = sequence.inclusive_jets(min_pt)
    leading = ak.argsort(found["px"] ** 2 + found["py"] ** 2, ascending=False)[:, :2]
    filled = np.arange(2) < ak.num(leading).to_numpy()[:, None]
    if filled.any():
        px, py, pz, energy = (ak.flatten(found[part][leading]).to_numpy() for part in momenta)
        values = [px, py, pz, np.sqrt(np.maximum(energy**2 - px**2 - py**2 - pz**2, 0))]
        if properties:
            constituents = ak.to_packed(ak.flatten(sequence.constituents(min_pt)[leading]))
            values += substructure(constituents, np.arctan2(py, px), properties).values()
        jets[filled] = np.column_stack(values)
    jets[event[~sound]] = np.nan
    return {f"{part}j{jet + 1}": jets[:, jet, index] for jet in (0, 1) for index, part in enumerate(parts)}
