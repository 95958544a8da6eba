"""The one judge of closure: fixed boosted trees, out of fold, between a template and data."""

import numpy as np

from curtains_hep.events import Array, Events, Template
from curtains_hep.stats.trees import held_out

__all__ = ["closure_auc", "surely_above"]

# More and smaller steps, or more exact bins, move the AUC by less than its noise.
_ROUNDS, _SETTINGS = 20, {"learning_rate": 0.3, "bin_construct_sample_cnt": 2000}
# Of each class. The AUC is then known to 0.003, a tenth of what would matter.
_MOST_JUDGED = 20_000


def closure_auc(data: Events, template: Events, seed: int, most: int = _MOST_JUDGED) -> float:
    """The AUC between at most ``most`` events of each, from their features alone. 0.5 is perfect."""
    rng = np.random.default_rng(seed)
    data, template = (sample[rng.permutation(len(sample))[:most]] for sample in (data, template))
    sources = template.source_ids if isinstance(template, Template) else None
    _, copies = np.unique(template.ids if sources is None else sources, return_inverse=True)
    fold = np.concatenate([np.arange(len(data)), rng.permutation(len(template))[copies]]) % 2 == 1
    features = np.concatenate([data.features, template.features])
    is_data = np.arange(len(features)) < len(data)
    weights = np.concatenate([sample.weights / sample.weights.mean() for sample in (data, template)])

    scores = held_out(features, is_data, weights, fold, _ROUNDS, **_SETTINGS)(features)
    return float(np.mean([_auc(scores[rows], is_data[rows], weights[rows]) for rows in (fold, ~fold)]))


def surely_above(auc: float, limit: float, data: Events, template: Events) -> bool:
    """Whether the AUC between these samples exceeds ``limit`` by more than three standard errors."""
    variance = sum((sample.weights**2).sum() / sample.weights.sum() ** 2 for sample in (data, template)) / 12
    return bool(auc > limit + 3 * np.sqrt(variance))


def _auc(scores: Array, is_data: Array, weights: Array) -> float:
    """The chance that data outscore the template. Unlike scikit-learn's, this takes negative weights."""
    rank = np.unique(scores, return_inverse=True)[1]
    data, template = (np.bincount(rank, weights * side) for side in (is_data, ~is_data))
    return data @ (template.cumsum() - template / 2) / (data.sum() * template.sum())
