import json
from pathlib import Path

import pytest

import curtains_hep
from curtains_hep.config import load_config
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.io.simulator import simulate
from curtains_hep.models import registry
from curtains_hep.results.base import Spread
from curtains_hep.runs.folder import RunFolder
from curtains_hep.studies.compare import Compare

JOBS = Path(__file__).parents[2] / "jobs"
SETTINGS = {"cuts": [0.05, 0.01], "folds": 3}


@pytest.fixture(scope="module")
def events():
    return simulate(40_000, 2000, seed=3)


@pytest.fixture(scope="module")
def run(tmp_path_factory, events, client):
    out = tmp_path_factory.mktemp("compare")
    methods = {"generators": "curtains-f4f,idealised-eq", "classifiers": ["kernel", "supervised"]}
    result = curtains_hep.compare(
        events, SETTINGS, out=out, client=client, injections=[600, 0], seeds=2, **methods
    )
    return out, result, {(method.label, method.injected): method for method in result.methods}


def test_suitable_pairs_run_in_the_signals_window_and_share_templates(run):
    out, result, methods = run
    assert (result.low, result.high) == (3400, 3600)
    searches = {
        (f"{name} + kernel", injected) for name in ("curtains-f4f", "idealised-eq") for injected in (0, 600)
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
    assert methods["idealised-eq + kernel", 0].template_ratio.median == pytest.approx(1, abs=0.1)


def test_signal_is_found_and_the_supervised_bound_holds(run):
    methods = run[2]
    null, found, bound = (
        methods["curtains-f4f + kernel", 0],
        methods["curtains-f4f + kernel", 600],
        methods["supervised", 600],
    )
    assert null.z.median < 3 < found.z.median
    assert null.max_sic is None
    assert 2 < found.max_sic.median < 1.1 * bound.max_sic.median
    assert found.z.low < found.z.median < found.z.high


def test_a_trial_has_the_numbers_of_the_scan_with_its_settings(run, events, client):
    out, _, methods = run
    settings = {"generator": "idealised-eq", "classifier": "kernel", "inject": 600, "seed": 1}
    (window,) = curtains_hep.scan(
        events, SETTINGS, client=client, windows="3400:3600:200", **settings
    ).windows
    trial = RunFolder(out).values(methods["idealised-eq + kernel", 600].records[1])
    assert trial["cuts"] == window.model_dump(mode="json")["cuts"]


def test_an_input_is_compared_as_it_is_and_a_small_extra_sample_shows_in_the_ratio(tmp_path, client):
    data, extra = simulate(20_000, 300, seed=1), simulate(40_000, seed=2)
    models = {"generator": "idealised-over", "classifier": "kernel", "oversampling": 9}
    result = curtains_hep.compare(
        data, SETTINGS, background=extra, out=tmp_path, client=client, seeds=1, **models
    )
    (method,) = result.methods
    assert (method.injected, result.half_data) == (None, False)
    assert method.template_ratio.median == pytest.approx(1.8, abs=0.2)
    assert (tmp_path / "plots" / "sic.pdf").exists()


def test_the_page_and_the_table_show_every_method(run, printed):
    out, result, _ = run
    plots = {path.stem for path in (out / "plots").iterdir()}
    assert plots == {"max-sic-injection", "z-injection", "roc-600", "sic-600"}
    assert json.loads((out / "results.json").read_bytes())["format"] == 1
    for text in (printed(result), (out / "report.html").read_text("utf-8")):
        assert all(word in text for word in ("idealised-eq", "curtains-f4f", "supervised", "same half"))


def test_a_lost_step_is_reported_and_resume_redoes_it_alone(run, client, printed):
    out, result, methods = run
    key = methods["supervised", 600].records[0]
    (out / "steps" / f"{key}.npz").unlink()
    partial = Compare(RunFolder(out)).finish({key: "Out of memory."})
    assert "lack 1 failed step" in printed(partial)

    kept = {path: path.stat().st_mtime_ns for path in out.rglob("*.npz")}
    resumed = curtains_hep.resume(out, client=client)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert [method.cuts for method in resumed.methods] == [method.cuts for method in result.methods]


@pytest.mark.parametrize(
    "settings, error, message",
    [
        ({"generators": "curtains,idealised-over"}, ConfigError, "--background"),
        ({"generators": "cathode-locl"}, ConfigError, "cathode-local"),
        ({"injections": [10, 5000]}, InputError, "only 2,000"),
        ({"classifiers": "supervised", "injections": 0}, ConfigError, "nothing to compare"),
        ({"blind": "3400:3600"}, ConfigError, "--blind"),
    ],
)
def test_a_comparison_that_cannot_run_is_refused_before_training(events, settings, error, message):
    with pytest.raises(error, match=message):
        curtains_hep.compare(events, **settings)


@pytest.mark.parametrize("name", ["paper-comparison", "sensitivity"])
def test_the_shipped_comparisons_name_known_models(name):
    options = load_config(JOBS / f"{name}.yaml").compare
    assert set(options.generators) <= set(registry.names("generator"))
    assert set(options.classifiers) <= set(registry.names("classifier"))


def test_a_spread_is_the_median_and_the_central_68_percent():
    assert Spread.of([None, *range(101)]) == Spread(low=16, median=50, high=84)
    assert Spread.of([None]) is None
