"""Trained trees as plain arrays, which score events several times faster than LightGBM does.

A leaf is a box in feature space. For each feature, a table gives the leaves that a value is compatible with,
one bit for each. The AND of an event's rows over all features leaves one bit in each tree, that of its leaf.
No branch is taken, so all trees and events are handled at once (after QuickScorer, Lucchese et al. 2015).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curtains_hep.events import Array, Arrays
from curtains_hep.lookup import blocks, places

__all__ = ["Forest"]

_WORD = 32
"""The leaves whose bits share one integer. A larger tree takes several."""
_CHUNK_WORDS = 65_536
"""Events times words at a time, which stay in the cache."""
_FLOAT_BIAS = 127
_GRAIN = 2.0**-19
"""Multiples of this add up exactly in float32, up to 32. A score is then the same on every machine."""


@dataclass(frozen=True, eq=False)
class Forest:
    """A sum of trees.

    Attributes:
        boxes: ``(leaves, 2, d)``. A leaf holds the events with ``low < feature <= high`` in every feature.
        values: ``(leaves,)``. Each tree is padded with empty leaves to a whole number of words.
    """

    boxes: Array
    values: Array

    @classmethod
    def from_lightgbm(cls, text: str) -> Forest:
        """From the text form of a model that was trained on finite numbers."""
        header, *trees = (_fields(part) for part in text.partition("end of trees")[0].split("\nTree="))
        features = int(header["max_feature_idx"]) + 1
        return cls.sum([_tree(tree, features) for tree in trees])

    @classmethod
    def sum(cls, forests: Sequence[Forest], factor: float = 1.0) -> Forest:
        boxes, values = zip(*((forest.boxes, forest.values) for forest in forests), strict=True)
        return cls(np.concatenate(boxes), factor * np.concatenate(values))

    @classmethod
    def from_state(cls, state: Arrays) -> Forest:
        return cls(state["edges"][state["boxes"]], state["values"])

    def state(self) -> Arrays:
        """The trees share few thresholds, so a box is stored as their numbers."""
        edges, numbers = np.unique(self.boxes, return_inverse=True)
        numbers = numbers.reshape(self.boxes.shape).astype(np.min_scalar_type(len(edges)))
        return {"edges": edges, "boxes": numbers, "values": self.values}

    def __call__(self, features: Array) -> Array:
        """``(n,)`` the sum of the leaves that ``(n, d)`` features fall into."""
        words = len(self.values) // _WORD
        # The exponent of a power of two, read as a float, is the number of its bit. Zero has the exponent 0.
        lookup = np.zeros((words, 256), np.float32)
        lookup[:, _FLOAT_BIAS : _FLOAT_BIAS + _WORD] = (
            np.round(self.values / _GRAIN).reshape(words, _WORD) * _GRAIN
        )
        offsets = 256 * np.arange(words, dtype=np.int32)
        bins = [places(edges, column) for (edges, _), column in zip(self._tables, features.T, strict=True)]
        sums = np.empty(len(features))
        for rows in blocks(len(features), 1 + _CHUNK_WORDS // words):
            leaves = self._tables[0][1].take(bins[0][rows], axis=0)
            for (_, table), column in zip(self._tables[1:], bins[1:], strict=True):
                leaves &= table.take(column[rows], axis=0)
            bits = (leaves.astype(np.float32).view(np.int32) >> 23 & 255) + offsets
            sums[rows] = np.einsum("ij->i", lookup.take(bits, mode="wrap"))
        return sums

    @cached_property
    def _tables(self) -> list[tuple[Array, Array]]:
        """For each feature, the upper edges of its bins, and ``(bins, words)`` the leaves open to each."""
        tables = []
        for low, high in self.boxes.T:
            edges = np.unique(np.r_[low[low > -np.inf], high[high > -np.inf], np.inf])
            inside = (low < edges[:, None]) & (edges[:, None] <= high)
            tables.append((edges, np.packbits(inside, axis=1, bitorder="little").view("<i4")))
        return tables


def _fields(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in text.splitlines())}


def _tree(fields: dict[str, str], features: int) -> Forest:
    values = np.array(fields["leaf_value"].split(), np.float32)
    columns, left, right = (
        map(int, fields[key].split()) for key in ("split_feature", "left_child", "right_child")
    )
    # A split always comes after its parent. A child ~k is leaf k.
    bounds = {0 if len(values) > 1 else ~0: [-np.inf] * features + [np.inf] * features}
    splits = zip(columns, map(float, fields["threshold"].split()), left, right, strict=True)
    for node, (column, threshold, below, above) in enumerate(splits):
        bounds[below], bounds[above] = bounds[node].copy(), bounds[node].copy()
        bounds[below][features + column] = bounds[above][column] = threshold
    padding = -len(values) % _WORD
    boxes = [bounds[~leaf] for leaf in range(len(values))] + [[np.inf] * 2 * features] * padding
    return Forest(np.reshape(boxes, (-1, 2, features)), np.pad(values, (0, padding)))
