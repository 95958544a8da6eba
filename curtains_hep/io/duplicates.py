"""Telling events that are copies of others from those that agree by chance.

With few or coarse features, different events often have the same values. Equal rows therefore count as
copies only on one of two kinds of evidence:

- Chance would give far more rows that agree in half of their values than in all. Copies give none.
- A copied file, or part of one, repeats a long stretch of rows in the same order.
"""

from __future__ import annotations

import math

import numpy as np

from curtains_hep.events import Array, Events

__all__ = ["find_copies", "fingerprints"]

# Rows that agree in full must be this many times those that agree in one half.
_BEYOND_CHANCE = 10
# A stretch must hold this many rows that occur exactly twice. By chance that has odds under 1 in 10¹⁰.
_STRETCH = 20
_HALF = np.uint64(32)


def fingerprints(events: Events, first: int = 0) -> Array:
    """For each event, 32 bits from one half of its mass and features, and 32 from the other half.

    Args:
        events: a chunk.
        first: the number of events before it.
    """
    mass, features = events.mass.astype(np.float32), events.features.T
    prints = _hash([mass, *features[1::2]]) << _HALF | _hash(list(features[::2]))
    # Rows with a flag such as 0 or -999 for a mass are placeholders, which may all be alike.
    flagged = np.flatnonzero((mass <= 0) & (mass == np.round(mass)))
    prints[flagged] = np.random.default_rng(first).integers(2**64, size=len(flagged), dtype=np.uint64)
    return prints


def find_copies(prints: Array) -> tuple[Array, Array]:
    """The rows that are copies, in rising order, and the earlier row that each one repeats."""
    copies, originals = np.empty((2, 0), int)
    distinct = np.sort(prints)
    again = distinct[1:] == distinct[:-1]
    if not again.any():
        return copies, originals
    repeated = np.unique(distinct[1:][again])
    distinct = distinct[np.append(True, ~again)]

    rows = np.flatnonzero(np.isin(prints, repeated))
    rows = rows[np.argsort(prints[rows], kind="stable")]
    starts = np.flatnonzero(np.append(True, prints[rows[1:]] != prints[rows[:-1]]))
    sizes = np.diff(starts, append=len(rows))
    if _beyond_chance(len(rows) - len(starts), distinct):
        copies, originals = np.delete(rows, starts), np.repeat(rows[starts], sizes - 1)
        order = np.argsort(copies)
        return copies[order], originals[order]
    # Rows that occur a few times can show a stretch. Commoner ones agree at every distance.
    rare = np.repeat(sizes <= max(2, np.bincount(sizes).argmax()), sizes)[1:]
    rare[starts[1:] - 1] = False
    return _stretch(prints, rows[:-1][rare], rows[1:][rare])


def _hash(columns: list[Array]) -> Array:
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        state ^= column.view(np.uint32)
        state *= np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    return state * np.uint64(0xBF58476D1CE4E5B9) >> _HALF


def _beyond_chance(repeats: int, distinct: Array) -> bool:
    halves = (distinct >> _HALF).astype(np.uint32), np.sort(distinct.astype(np.uint32))
    ties = max(int(np.count_nonzero(half[1:] == half[:-1])) for half in halves)
    # Some halves of 32 bits agree though the values differ.
    collisions = max(len(distinct) + 2**32 * math.expm1(-len(distinct) / 2**32), 0)
    noise = math.sqrt(collisions)
    true_ties = max(ties - collisions - 3 * noise, 0)
    return _BEYOND_CHANCE * true_ties < len(distinct) and repeats > _BEYOND_CHANCE * (true_ties + noise) + 2


def _stretch(prints: Array, earlier: Array, later: Array) -> tuple[Array, Array]:
    """The longest stretch of rows that comes again at the commonest distance between equal rows."""
    distances = later - earlier
    # In a sorted table, equal rows are neighbours.
    votes = np.bincount(distances[distances >= _STRETCH], minlength=1)
    distance = int(votes.argmax())
    if votes[distance] < _STRETCH:
        return earlier[:0], later[:0]
    breaks = np.flatnonzero(np.concatenate([[True], prints[:-distance] != prints[distance:], [True]]))
    longest = np.diff(breaks).argmax()
    start, stop = breaks[longest], breaks[longest + 1] - 1
    witnesses = np.count_nonzero((distances == distance) & (earlier >= start) & (earlier < stop))
    originals = np.arange(start, stop if witnesses >= _STRETCH else start)
    return originals + distance, originals
