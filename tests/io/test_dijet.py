"""The named features, from what a table stores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from curtains_hep.config.features import FEATURE_SETS, optional_features
from curtains_hep.config.inputs import DIJET_FEATURES
from curtains_hep.io.substructure import PROPERTIES
from tests.io.samples import dijets, read

RATIOS = ("21", "32", "43", "54", "51", "21b05", "32b05", "21b2", "32b2")
# In pandas' words, with J for the jet.
FORMULAS = {f"tau{ratio}": f"tau{ratio[0]}{ratio[2:]}J / tau{ratio[1:]}J" for ratio in RATIOS}
FORMULAS |= {name: f"{name}J" for name in ("tau1", "tau1b05", "n", "ptd", "msd")} | {"groomed": "msdJ / mJ"}
NAMES = [f"{name}_{suffix}" for name in FORMULAS for suffix in ("j1", "j2", "jj")]


@pytest.fixture
def frame():
    """Jets with every property. In the first rows, the first jet is the lighter."""
    rng = np.random.default_rng(0)
    frame = dijets()
    frame.loc[:9, "mj1"] = 20.0
    return frame.assign(**{f"{part}j{jet}": rng.uniform(1, 9, 60) for part in PROPERTIES for jet in "12"})


def features_of(frame, tmp_path):
    frame.to_parquet(tmp_path / "jets.parquet")
    events = read(tmp_path / "jets.parquet", features=NAMES)
    return pd.DataFrame(events.features, columns=events.names), events.cutflow


def test_each_feature_is_of_the_lighter_or_the_heavier_jet(frame, tmp_path):
    features, _ = features_of(frame, tmp_path)
    first_is_lighter = frame.mj1 < frame.mj2
    for name, formula in FORMULAS.items():
        one, two = (frame.eval(formula.replace("J", jet)) for jet in ("j1", "j2"))
        assert_allclose(features[f"{name}_j1"], one.where(first_is_lighter, two), rtol=1e-6)
        assert_allclose(features[f"{name}_j2"], two.where(first_is_lighter, one), rtol=1e-6)
        assert_allclose(features[f"{name}_jj"], np.sqrt(one * two), rtol=1e-6)


def test_jets_of_few_particles_stay_with_ratios_of_0(frame, tmp_path):
    frame.loc[0, [*frame.filter(regex="^tau.*j1"), "msdj1", "mj1"]] = 0
    frame.loc[1, frame.filter(regex="^tau[345].*j1").columns] = 0
    frame.loc[2, "msdj1"] = -1
    features, cutflow = features_of(frame, tmp_path)
    assert cutflow == {"read": 60, "two jets": 60}
    assert not features.filter(regex="^(tau|groomed).*_j1").loc[0].any()
    assert_array_equal(features.loc[1, ["tau21_j1", "tau32_j1", "tau43_j1", "tau54_j1"]] == 0, [0, 1, 1, 1])
    assert features.msd_j1[2] == features.groomed_j1[2] == 0


@pytest.mark.parametrize(
    ("columns", "value", "step"),
    [
        (["tau1j1", "tau2j1"], 0, "tau21_j1"),
        (["tau3j1"], 0, "tau43_j1"),
        (["tau5j1"], -999, "tau54_j1"),
        (["tau1b05j1", "tau1b05j2"], -999, "tau21b05_j1"),
        (["msdj1"], -999, "msd_j1"),
        (["ptdj1"], 0, "ptd_j1"),
        (["nj1"], 0, "n_j1"),
    ],
)
def test_an_impossible_value_drops_its_event_and_is_counted(frame, tmp_path, columns, value, step):
    frame.loc[0, columns] = value
    assert features_of(frame, tmp_path)[1] == {"read": 60, "two jets": 60, f"finite {step}": 59}


def test_only_what_a_whole_set_adds_is_optional():
    for names in FEATURE_SETS.values():
        assert set(optional_features([*names, "pt_j1"])) == set(names) - set(DIJET_FEATURES)
    assert optional_features(["mj1", "tau32_j1", "n_j1"]) == ()


def test_cms_names_are_known(shared_data):
    path = shared_data / "formats" / "nano_tt_v12.root"
    ours = read(path, features=["n_j1", "msd_j1"], weight=False).features
    theirs = read(path, features=["nConstituents_j1", "msoftdrop_j1"], weight=False).features
    assert len(ours) == 33 and (theirs == -1).any()
    assert_array_equal(ours, np.maximum(theirs, 0))
