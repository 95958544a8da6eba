from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import curtains_hep
from curtains_hep.config import load_config
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.io.simulator import simulate
from curtains_hep.models import registry
from curtains_hep.results.base import Spread
from curtains_hep.runs.folder import RunFolder
from curtains_hep.studies.compare import Compare
from tests.pages.test_export import assert_accepted

JOBS = Path(__file__).parents[2] / "jobs"
SETTINGS = {"windows": "3000:4000:200", "cuts": [0.05, 0.01], "folds": 3}


@pytest.fixture(scope="module")
def events():
    return simulate(40_000, 2000, seed=3)


@pytest.fixture(scope="module")
def run(tmp_path_factory, events):
    out = tmp_path_factory.mktemp("compare")
    methods = {"generators": "curtains-f4f,idealised-eq", "classifiers": ["bdt", "supervised"]}
    result = curtains_hep.compare(
        events, SETTINGS, out=out, workers=0, injections=[600, 0], seeds=2, **methods
    )
    return out, result, {(method.label, method.injected): method for method in result.methods}


def test_suitable_pairs_run_in_the_signals_window_and_share_templates(run):
    out, result, methods = run
    assert (result.low, result.high) == (3400, 3600)
    searches = {
        (f"{name} + bdt", injected) for name in ("curtains-f4f", "idealised-eq") for injected in (0, 600)
    }
    assert methods.keys() == searches | {("supervised", 600)}
    steps = [task.name for task in Compare(RunFolder(out)).tasks()]
    assert (steps.count("template"), steps.count("search")) == (8, 10)


def test_every_method_gets_the_same_half_of_the_data(run, events):
    out, result, methods = run
    folder, whole = (
        RunFolder(out),
        ((events.mass >= 3400) & (events.mass < 3600) & (events.labels == 0)).sum(),
    )
    for injected in (0, 600):
        (analysed,) = {
            folder.values(item.records[0])["events"] for key, item in methods.items() if key[1] == injected
        }
        assert analysed == pytest.approx((whole + 0.7 * injected) / 2, rel=0.1)
    assert result.half_data
    assert methods["idealised-eq + bdt", 0].template_ratio.median == pytest.approx(1, abs=0.1)


def test_signal_is_found_and_the_supervised_bound_holds(run):
    methods = run[2]
    null, found, bound = (
        methods["curtains-f4f + bdt", 0],
        methods["curtains-f4f + bdt", 600],
        methods["supervised", 600],
    )
    assert null.z.median < 3 < found.z.median
    assert null.max_sic is None
    assert 2 < found.max_sic.median < 1.1 * bound.max_sic.median
    assert found.z.low < found.z.median < found.z.high


def test_a_trial_has_the_numbers_of_the_scan_with_its_settings(run, events):
    out, _, methods = run
    settings = {"generator": "idealised-eq", "classifier": "bdt", "inject": 600, "seed": 1}
    (window,) = curtains_hep.scan(events, SETTINGS, workers=0, windows="3400:3600:200", **settings).windows
    trial = RunFolder(out).values(methods["idealised-eq + bdt", 600].records[1])
    assert trial["cuts"] == window.model_dump(mode="json")["cuts"]


def test_an_input_is_compared_as_it_is_and_a_small_extra_sample_shows_in_the_ratio(tmp_path):
    data, extra = simulate(20_000, 300, seed=1), simulate(40_000, seed=2)
    models = {"generator": "idealised-over", "classifier": "bdt", "oversampling": 9}
    result = curtains_hep.compare(
        data, SETTINGS, background=extra, out=tmp_path, workers=0, seeds=1, **models
    )
    (method,) = result.methods
    assert (method.injected, result.half_data) == (None, False)
    assert method.template_ratio.median == pytest.approx(1.8, abs=0.2)
    assert (tmp_path / "plots" / "sic.pdf").exists()


def test_the_page_and_the_table_show_every_method(run, printed):
    out, result, _ = run
    plots = {path.stem for path in (out / "plots").iterdir()}
    assert plots == {"max-sic-injection", "z-injection", "roc-600", "sic-600"}
    assert list(curtains_hep.load(out).tables["methods"]["injected"]) == [0, 0, 600, 600, 600]
    for text in (printed(result), (out / "report.html").read_text("utf-8")):
        assert all(word in text for word in ("idealised-eq", "curtains-f4f", "supervised", "same half"))


def test_its_export_is_accepted_by_hepdata(run, tmp_path):
    assert_accepted(curtains_hep.export(run[0], tmp_path / "paper") / "hepdata")


def test_a_lost_step_is_reported_and_resume_redoes_it_alone(run, printed):
    out, result, methods = run
    key = methods["supervised", 600].records[0]
    (out / "steps" / f"{key}.npz").unlink()
    partial = Compare(RunFolder(out)).finish({key: "Out of memory."})
    assert "lack 1 failed step" in printed(partial)

    kept = {path: path.stat().st_mtime_ns for path in out.rglob("*.npz")}
    resumed = curtains_hep.resume(out, workers=0)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert [method.cuts for method in resumed.methods] == [method.cuts for method in result.methods]


def test_variants_signals_seeds_and_models_extend_a_folder_and_reuse_its_steps(events, tmp_path):
    signal = events[events.labels == 1]
    signals = {"X $5 <b>": signal, "light": replace(signal, mass=signal.mass - 400)}
    settings = {"signal": signals, "out": tmp_path, "workers": 0, "injections": 400, "folds": 2}
    first = curtains_hep.compare(
        events, SETTINGS, classifiers="bdt", variants="bdt.pairs=1", seeds=1, **settings
    )
    assert [(method.signal, method.low) for method in first.methods] == [("X $5 <b>", 3400), ("light", 3000)]

    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "steps").rglob("template*.npz")}
    more = {"generators": "curtains-f4f,sidebands", "variants": {"bdt": {"pairs": 1, "trees": [1, 10]}}}
    assert curtains_hep.compare(
        events, SETTINGS, classifiers="bdt", variants="bdt.pairs=1", seeds=2, **settings
    )
    last = curtains_hep.compare(events, SETTINGS, classifiers="bdt", seeds=1, **more, **settings)
    assert len(kept) == 4 and kept == {path: path.stat().st_mtime_ns for path in kept}
    sic = {method.label: method.max_sic.median for method in last.methods if method.signal != "light"}
    assert len(sic) == 4
    assert sic["curtains-f4f + bdt (pairs=1, trees=1)"] != sic["curtains-f4f + bdt (pairs=1, trees=10)"]
    distance = {method.generator: method for method in last.methods if method.signal != "light"}
    assert distance["sidebands"].wasserstein.median > 1.5 * distance["curtains-f4f"].wasserstein.median
    assert "<b>" not in (tmp_path / "report.html").read_text("utf-8").partition("X $5")[2][:10]


def test_blinded_data_give_an_expected_sensitivity_that_the_hidden_events_do_not_touch(tmp_path):
    data, signal = simulate(30_000, seed=1).without_labels(), simulate(0, 1000, seed=2)
    hidden = (data.mass > 3300) & (data.mass < 3700)
    other = replace(data, features=np.where(hidden[:, None], 2 * data.features, data.features))
    settings = {"blind": "3300:3700", "injections": [0, 500], "seeds": 1, "classifiers": "bdt", "workers": 0}
    one, two = (curtains_hep.compare(events, SETTINGS, signal=signal, **settings) for events in (data, other))
    null, found = one.methods
    assert null.pseudo_data and null.z.median < 3 and found.z.median > 5
    assert [(method.z, method.cuts) for method in one.methods] == [
        (method.z, method.cuts) for method in two.methods
    ]


@pytest.mark.parametrize(
    "settings, error, message",
    [
        ({"generators": "curtains,idealised-over"}, ConfigError, "--background"),
        ({"generators": "cathode-locl"}, ConfigError, "cathode-local"),
        ({"injections": [10, 5000]}, InputError, "only 2,000"),
        ({"classifiers": "supervised", "injections": 0}, ConfigError, "nothing to compare"),
        ({"variants": "mlp.epochs=1,2"}, ConfigError, "'mlp' has variants, but is not one of the models"),
        (
            {"classifiers": "bdt", "variants": "bdt.trees=5,0"},
            ConfigError,
            "Bad value 0 for 'options.bdt.trees'",
        ),
        ({"variants": "trees=5"}, ConfigError, "name the model and the option"),
        ({"variants": "bdt.trees"}, ConfigError, "MODEL.OPTION=VALUE"),
        ({"generators": "curtains_salad:Salad"}, ConfigError, "--sample simulation=FILE"),
        (
            {"generators": "sidebands", "classifiers": "curtains_r_anode:RAnode"},
            ConfigError,
            "offers 'latent'",
        ),
    ],
)
def test_a_comparison_that_cannot_run_is_refused_before_training(events, settings, error, message):
    with pytest.raises(error, match=message):
        curtains_hep.compare(events, SETTINGS, workers=0, **settings)


@pytest.mark.parametrize("name", ["paper-comparison", "sensitivity"])
def test_the_shipped_comparisons_name_known_models(name):
    options = load_config(JOBS / f"{name}.yaml").compare
    assert set(options.generators) <= set(registry.names("generator"))
    assert set(options.classifiers) <= set(registry.names("classifier"))


def test_a_spread_is_the_median_and_the_central_68_percent():
    assert Spread.of([None, *range(101)]) == Spread(low=16, median=50, high=84)
    assert Spread.of([None]) is None
