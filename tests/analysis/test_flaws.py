import numpy as np
import pytest

from tests.analysis.flaws import FLAWS
from tests.analysis.windows import analyse


@pytest.fixture(scope="module", params=FLAWS)
def flawed(request):
    return FLAWS[request.param](np.random.default_rng(7), 80_000)


def search(flawed, windows, injected=0, **settings):
    events = flawed.events(injected)
    return analyse(events, windows=windows, features=events.names, input={"mass": "mass"}, **settings)


def test_a_flaw_fakes_nothing(flawed):
    window = search(flawed, flawed.hardest)
    assert window.valid
    assert max(window.z, window.inclusive_z) <= 3


def test_a_flaw_hides_no_signal(flawed):
    assert search(flawed, flawed.home, injected=600).z > 5.6


@pytest.mark.parametrize(
    "settings",
    [
        {"classifier": "bdt", "generator": "cathode-local", "options": {"cathode-local": {"max_steps": 50}}},
        {
            "preset": "paper",
            "generator": "curtains-f4f",
            "classifier": "bdt",
            "oversampling": 2,
            "options": {"curtains-f4f": {"flow": "polynomial"}},
        },
    ],
)
@pytest.mark.parametrize("name", ["no-subjets", "random-pairs"])
def test_other_models_are_protected_too(name, settings):
    flawed = FLAWS[name](np.random.default_rng(8), 80_000)
    assert (search(flawed, flawed.hardest, folds=2, **settings).z or 0) <= 3


def test_what_was_done_to_each_feature_is_named():
    flawed = FLAWS["flagged"](np.random.default_rng(9), 40_000)
    done = {item.name: item for item in search(flawed, flawed.home).preparation}
    assert done["tau21_j1"].tied == pytest.approx(0.05, abs=0.01)
    assert "tied" in done["tau21_j1"].description
    assert [name for name, item in done.items() if item.follows_mass] == ["delta_r"]
    assert [name for name, item in done.items() if item.blur] == ["delta_r"]
