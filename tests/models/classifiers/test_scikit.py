import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import skops.io

from curtains_hep import ConfigError, PluginError, check_classifier, load_config
from curtains_hep.models import registry
from curtains_hep.models.contract.cases import classifier_case


def resolve(path, **parameters):
    options = registry.resolve_options("classifier", path, load_config(options={path: parameters}))
    return registry.load("classifier", path), options


@pytest.mark.parametrize(
    ("path", "parameters"),
    [
        ("sklearn.ensemble.HistGradientBoostingClassifier", {"max_iter": 10}),
        ("sklearn.ensemble:RandomForestClassifier", {"n_estimators": 5, "max_depth": 4}),
        ("sklearn.linear_model.LogisticRegression", {"max_iter": 1000}),
        ("sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis", {}),
        ("lightgbm.LGBMClassifier", {"n_estimators": 10, "n_jobs": 1}),
    ],
)
def test_estimators_keep_the_contract(path, parameters):
    check_classifier(*resolve(path, **parameters))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"max_dept": 3}, "Did you mean 'max_depth'"), ({"max_depth": -1}, "max_depth")],
)
def test_bad_parameters_are_named_before_any_fit(parameters, message):
    with pytest.raises(ConfigError, match=message):
        resolve("sklearn.tree.DecisionTreeClassifier", **parameters)


def test_weights_are_never_ignored():
    adapter, options = resolve("sklearn.neighbors.KNeighborsClassifier")
    data, template, _ = classifier_case(frozenset(), 0, 100)
    with pytest.raises(PluginError, match="takes no weights"):
        adapter(options).fit(replace(data, weights=np.arange(1.0, 101)), template)


def test_a_stored_model_with_a_foreign_function_is_refused():
    adapter, options = resolve("sklearn.tree.DecisionTreeClassifier")
    stored = np.frombuffer(skops.io.dumps(partial(os.getcwd)), np.uint8)
    with pytest.raises(PluginError, match="getcwd, which is not trusted"):
        adapter(options).load_state({"model": stored})
