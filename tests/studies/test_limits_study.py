import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyhf
import pytest

import curtains_hep
from curtains_hep.config import load_config
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.events import Events
from curtains_hep.io.simulator import simulate
from curtains_hep.pages.limit_tables import tables
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.manifest import Sources
from curtains_hep.runs.tasks import InputEvents, Record
from curtains_hep.studies.limits import Limits
from curtains_hep.studies.limits.plan import add_signal
from tests.pages.test_export import assert_accepted

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")

TRUE = 300
FEATURES = ["mj1", "delta_mj", "tau21_j2"]
SEARCH = {"classifier": "kernel", "folds": 3, "features": FEATURES, "windows": "3000:4200:200"}
SETTINGS = SEARCH | {
    "cuts": [0.2, 0.05, 0.001],
    "limits": {
        "strengths": [40, TRUE, 700],
        "draws": 3,
        "luminosity": 140,
        "acceptance": 0.25,
        "systematics": {"lumi": 0.02},
    },
}
ODD_NAME = "Z<b>$x'$ 3.9"
ADAPTIVE = SEARCH | {
    "cuts": [0.05, 0.02],
    "limits": {"draws": 3, "max_trials": 10, "luminosity": 140, "acceptance": {"W": 0.5, ODD_NAME: 0.25}},
}


@pytest.fixture(scope="module")
def signal():
    return simulate(0, 4000, seed=6).with_features(FEATURES)


@pytest.fixture(scope="module")
def background():
    return simulate(30_000, seed=1).with_features(FEATURES).without_labels()


@pytest.fixture(scope="module")
def runs(tmp_path_factory, signal):
    """Data that hold the signal, first with every window blinded and then opened."""
    out, events = tmp_path_factory.mktemp("limits"), simulate(40_000, TRUE, seed=5).without_labels()
    arguments = {"signal": signal, "out": out, "workers": 0}
    blinded = curtains_hep.limits(events, SETTINGS, blind="3000:4200", **arguments)
    return out, blinded, curtains_hep.limits(events, SETTINGS, unblind=True, **arguments)


@pytest.fixture(scope="module")
def named(tmp_path_factory, signal, background):
    """Two signals at strengths of the study's choice. One has a variation that loses half of its events."""
    lost = replace(signal, mass=np.where(np.arange(len(signal)) % 2, signal.mass, 6000))
    signals = {"W": signal, "W_jesDown": lost, ODD_NAME: replace(signal, mass=signal.mass + 400)}
    arguments = {"signal": signals, "out": tmp_path_factory.mktemp("named"), "workers": 0}
    return arguments, curtains_hep.limits(background, ADAPTIVE, **arguments)


def plan(events, signal, signals=(), **settings):
    inputs = InputEvents(events, signal, signals=dict(signals))
    return Limits.plan(load_config(SEARCH, **settings), inputs)


def planned(records, key):
    arrays = records[key].arrays
    size = len(arrays["mass"])
    return Events.from_arrays({"ids": np.arange(size), "weights": np.ones(size)} | arrays)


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
    assert np.mean(weak.excesses) < (counted.observed - counted.expected) / 2


def test_the_cross_section_is_events_over_luminosity_and_acceptance(runs, printed):
    result = runs[2]
    assert result.observed_fb == pytest.approx(result.observed.events / 35)
    assert f"σ×B below {result.observed_fb:.3g} fb at 95% CL" in printed(result)


def test_pyhf_gives_the_same_cls_from_the_written_workspace(runs):
    out, _, result = runs
    for strength in result.strengths:
        assert strength.workspace == f"workspaces/{strength.events}.json"
        workspace = pyhf.Workspace(json.loads((out / strength.workspace).read_bytes()))
        model = workspace.model()
        assert {"background", "retraining", "signal_lumi"} < set(model.config.parameters)
        found = pyhf.infer.hypotest(1, workspace.data(model), model)
        assert found == pytest.approx(min(strength.cls_observed, 0.95), rel=0.01)


def test_a_blinded_run_gives_expected_limits_alone_and_opening_it_is_recorded(runs, printed):
    out, blinded, opened = runs
    assert (blinded.data, blinded.observed, blinded.inclusive.observed) == (None, None, None)
    assert [strength.cls_observed for strength in blinded.strengths] == [None] * 3
    assert blinded.expected[2].events == pytest.approx(opened.expected[2].events, rel=0.5)
    assert blinded.thresholds[1].search.position == "within"
    assert "the window is blinded" in printed(blinded)
    assert blinded.strengths[1].excesses != opened.strengths[1].excesses
    assert "was unblinded at" in (out / "report.html").read_text("utf-8")


def test_a_limit_above_the_strengths_is_said_to_be_so(runs, printed):
    result = runs[2]
    above = result.observed.model_copy(update={"position": "above", "events": None})
    text = printed(result.model_copy(update={"observed": above, "signals": (), "curve": ()}))
    assert "No limit up to 20 fb" in text
    assert "not extrapolated" in text


def test_a_window_that_is_not_valid_gives_no_observed_limit(runs, tmp_path, printed):
    folder, key = RunFolder(shutil.copytree(runs[0], tmp_path / "run")), "data/3400-3600"
    folder.store(key, Record(folder.values(key) | {"valid": False, "problems": ["It does not close."]}))
    result = Limits(folder).finish({})
    assert result.observed is None
    assert "No observed limit: the window claims nothing" in printed(result)
    assert "It does not close." in printed(result)
    # The data decide neither the cut nor the expected limits.
    assert (result.efficiency, result.expected) == (runs[2].efficiency, runs[2].expected)


def test_data_that_needed_more_blur_than_the_trials_give_no_observed_limit(runs, tmp_path, printed):
    folder, key = RunFolder(shutil.copytree(runs[0], tmp_path / "run")), "data/3400-3600"
    values = folder.values(key)
    values["preparation"][1] |= {"blur": 0.75, "sculpted": True}
    folder.store(key, Record(values))
    result = Limits(folder).finish({})
    assert result.observed is None
    assert "delta_mj sculpted peaks" in printed(result)
    assert 'least_blur: {"delta_mj": 0.75}' in printed(result)


def test_a_run_whose_trials_all_failed_still_has_a_page(runs, tmp_path):
    folder = RunFolder(shutil.copytree(runs[0], tmp_path / "run", ignore=shutil.ignore_patterns("steps")))
    Limits(folder).finish({"data": "Out of memory."})
    page = Limits.write_report(folder).read_text("utf-8")
    assert "too few trials finished" in page
    assert "Out of memory." in page


def test_each_named_signal_gets_its_own_window_limits_and_thresholds(named):
    first, second = named[1].signals
    assert [(item.name, item.low) for item in (first, second)] == [("W", 3400), (ODD_NAME, 3800)]
    assert named[1].observed == first.observed
    assert second.expected[2].events < first.expected[2].events
    for item, acceptance in ((first, 0.5), (second, 0.25)):
        three, five = item.thresholds
        assert three.search.events < five.search.events < five.inclusive.events
        assert five.search_fb == pytest.approx(five.search.events / 140 / acceptance)
        assert [limit.events for limit in item.expected] == sorted(limit.events for limit in item.expected)
        assert 0 < item.observed.error < item.observed.events
        values = [strength.cls_observed for strength in item.strengths]
        assert values == sorted(values, reverse=True)


def test_the_inclusive_limit_is_near_that_of_counting(named, background, signal):
    def inside(events):
        return ((events.mass >= 3400) & (events.mass < 3600)).sum()

    counting = 1.96 * np.sqrt(inside(background)) * len(signal) / inside(signal)
    # Fitting the background costs some sensitivity, and the varied sample more.
    assert counting < named[1].inclusive.expected[2].events < 5 * counting


def test_a_varied_sample_is_a_systematic_and_no_signal_of_its_own(named):
    first, second = named[1].signals
    (jes,) = first.systematics
    assert (jes.name, second.systematics) == ("jes", ())
    assert jes.down == pytest.approx(0.5, abs=0.2)
    assert jes.up == pytest.approx(1 / jes.down)
    assert first.expected[2].events > 1.3 * first.expected_by_cut[first.efficiency].events


def test_names_stay_text_and_the_tables_hold_the_results(named):
    arguments, result = named
    page = (arguments["out"] / "report.html").read_text("utf-8")
    assert "Z&lt;b&gt;$x" in page
    assert ODD_NAME not in page
    found = {table.name: table.flat() for table in tables(result)}
    assert found["limits"]["expected_fb_2sigma_high"] == [item.expected_fb[4] for item in result.signals]
    assert found["sensitivity"]["signal"] == ["W", ODD_NAME]
    assert found["sensitivity"]["inclusive_5sigma_fb"][1] == result.signals[1].thresholds[1].inclusive_fb


def test_hepdata_accepts_the_export(named, tmp_path):
    assert_accepted(curtains_hep.export(named[0]["out"], tmp_path / "paper") / "hepdata")


def test_the_shipped_job_is_a_valid_configuration():
    assert load_config(Path(__file__).parents[2] / "jobs" / "limits.yaml").limits.luminosity


def test_another_normalisation_or_yield_systematic_reuses_every_trial(named, background, tmp_path):
    arguments, before = named
    out = shutil.copytree(arguments["out"], tmp_path / "run")

    def steps():
        return {path: path.stat().st_mtime_ns for path in (out / "steps").rglob("*.npz")}

    stored, changes = steps(), {"luminosity": 70, "acceptance": 0.25, "systematics": {"pdf": "+0.02/-0.15"}}
    after = curtains_hep.limits(background, ADAPTIVE, **arguments | {"out": out}, **changes)
    assert steps() == stored
    old, new = before.signals[1], after.signals[1]
    assert new.thresholds[1].search_fb == pytest.approx(2 * old.thresholds[1].search_fb)
    assert old.expected[2].events < new.expected[2].events < 1.3 * old.expected[2].events


def test_unnamed_files_are_said_to_be_pooled(runs, tmp_path, printed):
    folder = RunFolder(shutil.copytree(runs[0], tmp_path / "run"))
    folder.manifest = folder.manifest.but(sources=Sources(files={"signal": ("a.h5", "b.h5")}))
    assert "2 signal files were pooled" in printed(Limits(folder).finish({}))


def test_a_weighted_simulation_becomes_the_data_that_it_predicts(background, signal):
    heavy = background.feature("mj1") > 100
    # A fifth of the weights are negative, which leaves three fifths of the yield.
    signs = np.where(np.arange(len(background)) % 5, 1, -1)
    weights = np.where(heavy, 0.9, 0.3) * signs
    records = plan(replace(background, weights=weights), signal)
    events = planned(records, "events")
    assert records["summary"].values["input"] == "weighted simulation"
    assert set(events.weights) == {1}
    assert len(events) == pytest.approx(weights.sum(), rel=0.03)
    assert (events.feature("mj1") > 100).sum() == pytest.approx(weights[heavy].sum(), rel=0.05)


def test_a_simulation_is_not_searched(background, signal, printed):
    settings = {"strengths": [50, 400], "draws": 3, "cut": 0.05, "workers": 0}
    weighted = replace(background, weights=np.full(len(background), 0.5))
    result = curtains_hep.limits(weighted, SEARCH, signal=signal, **settings)
    assert (result.data, result.observed, result.expected[2].position) == (None, None, "within")
    assert "Expected limit from simulation" in printed(result)


def test_signal_is_drawn_by_its_weights_and_alike_from_a_varied_copy(background, signal):
    light = signal.mass < 3500
    weighted = replace(signal, weights=np.where(light, 1e-3, 3e-3))
    drawn = add_signal(background, weighted, 500, seed=0)[len(background) :]
    assert set(drawn.weights) == {1}
    assert np.mean(drawn.mass < 3500) == pytest.approx(np.average(light, weights=weighted.weights), abs=0.06)
    varied = add_signal(background, weighted[np.arange(len(signal)) % 20 > 0], 500, seed=0)[len(background) :]
    assert np.isin(varied.mass, drawn.mass).mean() > 0.9


def test_injected_events_are_not_drawn_again(background, signal):
    records = plan(background, signal, inject=500)
    events, left = planned(records, "events"), planned(records, "signals/signal")
    assert (len(events), len(left)) == (len(background) + 500, len(signal) - 500)


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"signal": None}, ConfigError, "--signal"),
        ({"strengths": [100, 2500]}, InputError, "2,500 needs a signal sample twice as large"),
        ({"strengths": [100]}, ConfigError, "at least two"),
        ({"cut": 0.001}, InputError, "looser"),
        ({"luminosity": 140}, ConfigError, "both luminosity and acceptance"),
        ({"luminosity": 140, "acceptance": 45}, ConfigError, "a fraction"),
        ({"luminosity": 140, "acceptance": {"singal": 0.4}}, ConfigError, "'singal', which is no signal"),
        ({"systematics": {"jes": "0.05/0.03"}}, ConfigError, "give each change its sign"),
        ({"classifier": "supervised"}, ConfigError, "truth labels"),
        ({"windows": "6000:6200:200"}, InputError, "No signal event is in any window"),
        ({"blind": "0:13000"}, InputError, "blinded"),
    ],
)
def test_limits_that_cannot_be_set_are_refused(background, signal, change, error, message):
    with pytest.raises(error, match=message):
        curtains_hep.limits(background, SEARCH, **{"signal": signal, "workers": 0} | change)


def test_samples_that_are_too_small_or_ambiguous_are_refused(background, signal):
    with pytest.raises(InputError, match="cannot be weighted"):
        plan(replace(background, weights=np.full(len(background), 2)), signal)
    with pytest.raises(InputError, match="predict only 1 events"):
        plan(replace(background, weights=np.full(len(background), 1 / len(background))), signal)
    uneven = replace(signal, weights=np.where(np.arange(len(signal)) < 500, 1e-3, 1e-12))
    with pytest.raises(InputError, match="500 unweighted events"):
        plan(background, uneven, limits={"strengths": [100, 300]})
    with pytest.raises(ConfigError, match="Two samples vary 'jes' up"):
        plan(background, signal, dict.fromkeys(["W", "W_jesUp", "W_jes_up"], signal))
    with pytest.raises(ConfigError, match="both in limits"):
        plan(
            background, signal, dict.fromkeys(["W", "W_jesUp"], signal), limits={"systematics": {"jes": 0.1}}
        )
    with pytest.raises(ConfigError, match="lacks the signal 'Z'"):
        plan(
            background,
            signal,
            dict.fromkeys("WZ", signal),
            limits={"luminosity": 1, "acceptance": {"W": 0.1}},
        )
