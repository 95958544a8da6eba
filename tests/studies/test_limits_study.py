import json
import shutil
from dataclasses import replace

import numpy as np
import pyhf
import pytest

import curtains_hep
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.io.simulator import simulate
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.tasks import Record
from curtains_hep.studies.limits import Limits

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")

TRUE = 300
SETTINGS = {
    "classifier": "kernel",
    "folds": 3,
    "features": ["mj1", "delta_mj", "tau21_j2"],
    "cuts": [0.2, 0.05, 0.001],
    "limits": {
        "strengths": [40, TRUE, 700],
        "draws": 4,
        "luminosity": 140,
        "acceptance": 0.25,
        "systematics": {"lumi": 0.02},
    },
}


@pytest.fixture(scope="module")
def signal():
    return simulate(0, 4000, seed=6)


@pytest.fixture(scope="module")
def runs(tmp_path_factory, signal, client):
    """Data that hold the signal, first blinded and then opened."""
    out, events = tmp_path_factory.mktemp("limits"), simulate(40_000, TRUE, seed=5).without_labels()
    arguments = {"signal": signal, "out": out, "client": client}
    blinded = curtains_hep.limits(events, SETTINGS, blind="3400:3600", **arguments)
    return out, blinded, curtains_hep.limits(events, SETTINGS, **arguments)


def test_a_signal_that_the_data_hold_is_not_excluded(runs):
    result = runs[2]
    weak, true, strong = result.strengths
    (counted,) = result.data.cuts
    assert (result.low, result.efficiency, counted.efficiency) == (3400, 0.05, 0.05)
    assert counted.z > 2
    assert true.cls_observed > 0.05 > strong.cls_observed
    assert result.expected[2].events < result.observed.events
    assert TRUE < result.observed.events < 700
    # Had the weak signal been injected on top of the real one, its excess would be above the data's.
    assert weak.excess < (counted.observed - counted.expected) / 2


def test_the_cross_section_is_events_over_luminosity_and_acceptance(runs, printed):
    result = runs[2]
    assert result.observed_fb == pytest.approx(result.observed.events / 35)
    assert f"σ×B below {result.observed_fb:.3g} fb at 95% CL" in printed(result)


def test_pyhf_gives_the_same_cls_from_the_written_workspace(runs):
    out, _, result = runs
    for strength in result.strengths:
        workspace = pyhf.Workspace(json.loads((out / strength.workspace).read_bytes()))
        model = workspace.model()
        assert "signal_lumi" in model.config.parameters
        assert pyhf.infer.hypotest(1, workspace.data(model), model) == pytest.approx(strength.cls_observed)


def test_a_blinded_run_gives_expected_limits_alone_and_opening_it_is_recorded(runs, printed):
    out, blinded, opened = runs
    assert (blinded.data, blinded.observed) == (None, None)
    assert [strength.cls_observed for strength in blinded.strengths] == [None] * 3
    assert blinded.expected[2].position == "within"
    assert "the window is blinded" in printed(blinded)
    assert blinded.strengths[1].excesses != opened.strengths[1].excesses
    assert "was unblinded at" in (out / "report.html").read_text("utf-8")


def test_a_limit_above_the_strengths_is_said_to_be_so(runs, printed):
    result = runs[2]
    above = result.observed.model_copy(update={"position": "above", "events": None})
    text = printed(result.model_copy(update={"observed": above}))
    assert "No limit up to 20 fb" in text
    assert "not extrapolated" in text


def test_a_high_strength_that_escapes_exclusion_is_explained(runs, printed):
    result = runs[2]
    assert "rises again" not in printed(result)
    assert "rises again" in printed(result.model_copy(update={"strengths": result.strengths[::-1]}))


def test_a_window_that_is_not_valid_gives_no_observed_limit(runs, tmp_path, printed):
    folder = RunFolder(shutil.copytree(runs[0], tmp_path / "run"))
    folder.store("data", Record(folder.values("data") | {"valid": False, "problems": ["It does not close."]}))
    result = Limits(folder).finish({})
    assert result.observed is None
    assert len(result.expected) == 5
    assert "No observed limit: the window claims nothing" in printed(result)
    assert "It does not close." in printed(result)


def test_a_run_whose_trials_all_failed_still_has_a_page(runs, tmp_path):
    folder = RunFolder(shutil.copytree(runs[0], tmp_path / "run", ignore=shutil.ignore_patterns("steps")))
    Limits(folder).finish({"data": "Out of memory."})
    page = Limits.write_report(folder).read_text("utf-8")
    assert "too few pseudo-experiments finished" in page
    assert "Out of memory." in page


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"signal": None}, ConfigError, "--signal"),
        ({"strengths": [100, 2500]}, InputError, "2,500 needs a signal sample twice as large"),
        ({"strengths": [100]}, ConfigError, "at least two"),
        ({"cut": 0.001}, InputError, "looser"),
        ({"luminosity": 140}, ConfigError, "both luminosity and acceptance"),
        ({"classifier": "supervised"}, ConfigError, "truth labels"),
        ({"windows": "6000:6200:200"}, InputError, "No signal event is in any window"),
    ],
)
def test_limits_that_cannot_be_set_are_refused(signal, change, error, message):
    with pytest.raises(error, match=message):
        curtains_hep.limits(simulate(10_000, seed=1), **{"signal": signal} | change)


def test_weighted_data_are_refused_and_a_weighted_signal_is_unweighted(signal):
    events = simulate(10_000, seed=1)
    with pytest.raises(InputError, match="cannot be weighted"):
        curtains_hep.limits(replace(events, weights=np.full(len(events), 2)), signal=signal)
    uneven = replace(signal, weights=np.where(np.arange(len(signal)) < 500, 1e-3, 1e-12))
    with pytest.raises(InputError, match="500 unweighted events"):
        curtains_hep.limits(events, signal=uneven, strengths=[100, 300])
