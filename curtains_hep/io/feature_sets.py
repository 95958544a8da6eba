"""What a named set of features comes to on an input that has only some of them."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence

import numpy as np

from curtains_hep.config.features import optional_features
from curtains_hep.errors import InputError
from curtains_hep.io.columns import Columns

__all__ = ["lacking_features", "leave_out"]

logger = logging.getLogger(__name__)


def lacking_features(columns: Columns, features: Sequence[str]) -> list[str]:
    """The optional features that a chunk has no column for, or whose columns were never filled."""

    def lacks(name: str) -> bool:
        try:
            values = columns[name]
        except InputError:
            return True
        values = values[columns.jets.complete] if columns.jets else values
        return len(values) > 0 and not np.isfinite(values).any()

    return list(filter(lacks, optional_features(features)))


def leave_out(features: Sequence[str], lacking: Collection[str], source: object) -> tuple[str, ...]:
    """The features to search in, with a warning that names the optional ones that ``source`` lacks.

    Raises:
        InputError: it lacks them all, so that naming the set would change nothing.
    """
    optional = optional_features(features)
    absent = [name for name in optional if name in lacking]
    kept = tuple(name for name in features if name not in absent)
    if absent and len(absent) == len(optional):
        raise InputError(
            f"{source} has none of the substructure features ({', '.join(absent)}). "
            "Take the set out of 'features' to search without them."
        )
    if absent:
        logger.warning("%s cannot give %s. The other features are used.", source, ", ".join(absent))
    return kept
