import numpy as np
import pytest

from curtains_hep.models.classifiers.mlp import Mlp
from curtains_hep.models.contract import Context, Sample


def sample(features, weights=None):
    rows = len(features)
    return Sample(features.astype(np.float32), np.ones(rows) if weights is None else weights, np.arange(rows))


def test_the_score_is_the_log_ratio_of_the_weighted_and_balanced_classes(device):
    rng = np.random.default_rng(0)
    data, template = rng.normal(size=(4000, 1)), rng.normal(size=(12_000, 1))
    # These weights shift a standard normal by 1/2, so the log ratio is x/2 - 1/8 whatever their sum.
    weights = 30 * np.exp(data[:, 0] / 2)

    def units(x):
        return np.column_stack([5000 + 300 * x, np.full(len(x), 7)])

    model = Mlp(context=Context(device))
    model.fit(sample(units(data), weights), sample(units(template)))
    grid = np.linspace(-1.5, 1.5, 7)
    assert model.score(units(grid).astype(np.float32)) == pytest.approx(grid / 2 - 1 / 8, abs=0.12)


def test_stacked_folds_each_learn_their_own_data(device):
    rng = np.random.default_rng(0)
    folds = [Mlp(Mlp.Options(epochs=5), seed=seed, context=Context(device)) for seed in (0, 1)]
    data = [sample(rng.normal(shift, size=(size, 1))) for shift, size in ((1, 2000), (-1, 3000))]
    Mlp.fit_many(folds, data, [sample(rng.normal(size=(2000, 1)))] * 2)
    rises = [np.diff(fold.score(np.array([[-1], [1]], np.float32)))[0] for fold in folds]
    assert rises[0] > 1 and rises[1] < -1
