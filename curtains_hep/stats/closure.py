"""The one judge of closure: fixed boosted trees, out of fold, between a template and data."""

import lazy_loader
import numpy as np

from curtains_hep.events import Array, Events, Template

lightgbm = lazy_loader.load("lightgbm")

__all__ = ["TREES", "closure_auc", "surely_above"]

TREES = {
    "objective": "binary",
    "learning_rate": 0.2,
    "num_leaves": 16,
    "min_data_in_leaf": 100,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
_ROUNDS = 30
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

    aucs = []
    for held_out in (fold, ~fold):
        training = lightgbm.Dataset(
            features[~held_out], is_data[~held_out], weight=weights[~held_out].clip(0)
        )
        scores = lightgbm.train(TREES, training, _ROUNDS).predict(
            features[held_out], raw_score=True, num_threads=1
        )
        aucs.append(_auc(scores, is_data[held_out], weights[held_out]))
    return float(np.mean(aucs))


def surely_above(auc: float, limit: float, data: Events, template: Events) -> bool:
    """Whether the AUC between these samples exceeds ``limit`` by more than three standard errors."""
    variance = sum((sample.weights**2).sum() / sample.weights.sum() ** 2 for sample in (data, template)) / 12
    return bool(auc > limit + 3 * np.sqrt(variance))


def _auc(scores: Array, is_data: Array, weights: Array) -> float:
    """The chance that data outscore the template. Unlike scikit-learn's, this takes negative weights."""
    rank = np.unique(scores, return_inverse=True)[1]
    data, template = (np.bincount(rank, weights * side) for side in (is_data, ~is_data))
    return data @ (template.cumsum() - template / 2) / (data.sum() * template.sum())
