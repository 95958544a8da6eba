import lightgbm
import numpy as np
import pytest

from curtains_hep.models.classifiers.bdt import BoostedTrees
from curtains_hep.models.contract.cases import classifier_case
from curtains_hep.stats.forest import Forest


def booster(leaves, least=1, seed=0):
    rng = np.random.default_rng(seed)
    features = np.column_stack([rng.normal(size=(3000, 2)) * [1, 1e6], rng.poisson(1, 3000), np.ones(3000)])
    settings = {"num_leaves": leaves, "min_data_in_leaf": least, "verbosity": -1, "num_threads": 1}
    target = np.sin(3 * features[:, 0]) + features[:, 2] + rng.normal(size=3000)
    events = np.r_[features, 1e9 * features[:50], 0 * features[:1]].astype(np.float32)
    return lightgbm.train(settings, lightgbm.Dataset(events[:3000], target), 5), events


@pytest.mark.parametrize(("leaves", "least"), [(2, 1), (31, 1), (32, 1), (33, 1), (200, 1), (8, 2000)])
def test_it_scores_as_lightgbm_does(leaves, least):
    model, features = booster(leaves, least)
    forest = Forest.from_state(Forest.from_lightgbm(model.model_to_string()).state())
    np.testing.assert_allclose(forest(features), model.predict(features), atol=1e-5)
    assert forest(features[:0]).shape == (0,)


def test_the_text_that_format_1_stored_is_read():
    (first, features), (second, _) = booster(8), booster(8, seed=1)
    texts = (np.frombuffer(model.model_to_string().encode(), np.uint8) for model in (first, second))
    trees = BoostedTrees()
    trees.load_state(dict(zip("01", texts, strict=True)))
    expected = (first.predict(features) + second.predict(features)) / 2
    np.testing.assert_array_equal(trees.score(features), expected)


def test_large_classes_are_thinned_for_training():
    data, template, _ = classifier_case((), seed=0)
    events = BoostedTrees(BoostedTrees.Options(most_events=1000)).training_set(data, template)
    assert np.bincount(events.is_data) == pytest.approx([1000, 1000], rel=0.1)
