"""One real analysis, from ntuples in MeV through a blind scan to an export, and its result in a notebook."""

import csv
import gc
import json
import pickle
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import uproot
from IPython.core.formatters import DisplayFormatter

import curtains_hep
from curtains_hep import RunError, ScanResult
from tests.cli.helpers import COMMAND
from tests.pages.test_export import assert_accepted

BACKGROUND, SIGNAL = 30_000, 300
# A float cannot hold these numbers.
FIRST_EVENT = 2**60 + 1
SETTINGS = """
windows: 3200:3800:200
input: {unit: MeV, keep: [run, event]}
style: {experiment: ATLAS, label: Internal, luminosity: 139, sqrt_s: 13}
"""


def run(*arguments, cwd):
    done = subprocess.run([COMMAND, *arguments], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    home = tmp_path_factory.mktemp("analysis")
    events = curtains_hep.simulate(BACKGROUND, SIGNAL, seed=3)
    events = events[np.random.default_rng(0).permutation(len(events))]
    table = pd.DataFrame(events.features, columns=events.names).assign(mjj=events.mass)
    table[["mjj", "mj1", "delta_mj"]] *= 1000
    table["run"] = np.repeat(np.int32([7, 8]), len(table) // 2)
    table["event"] = FIRST_EVENT + 3 * np.arange(len(table), dtype=np.uint64)
    for number, part in table.groupby("run"):
        with uproot.recreate(home / f"run{number}.root") as file:
            file.mktree("nominal", dict(part.dtypes)).extend({name: part[name].to_numpy() for name in part})
    (home / "analysis.yaml").write_text(SETTINGS)

    scan = ["scan", "run7.root", "run8.root", "--config", "analysis.yaml", "--out", "run", "--workers", "0"]
    blind_output = run(*scan, "--blind", "3400:3600", cwd=home)
    blind = curtains_hep.load(home / "run")
    blind_events = pd.read_parquet(curtains_hep.export(home / "run", home / "paper") / "events.parquet")
    run(*scan, "--unblind", cwd=home)
    run("export", "run", "--out", "paper", cwd=home)
    return SimpleNamespace(
        home=home,
        truth=table.assign(signal=events.labels == 1).set_index("event"),
        blind=blind,
        blind_output=blind_output,
        blind_events=blind_events,
        result=curtains_hep.load(home / "run"),
    )


def test_the_blind_scan_shows_no_event_of_the_blinded_range(analysis):
    assert "Blinded" in analysis.blind_output
    assert not analysis.blind_events["mjj"].between(3400, 3600).any()
    assert {"run", "event", "score", "excess"} <= set(analysis.blind_events)
    with pytest.raises(RunError, match="unblinded or changed after this result"):
        analysis.blind.events()


def test_the_exported_events_are_the_injected_ones_by_number(analysis):
    (excess,) = analysis.result.excesses
    assert excess.mass == pytest.approx(3500, abs=60)
    exported = pd.read_parquet(analysis.home / "paper/events.parquet")
    assert exported["event"].dtype == np.uint64
    assert exported["event"].is_unique
    assert exported["score"].is_monotonic_decreasing

    original = analysis.truth.loc[exported["event"]]
    np.testing.assert_array_equal(exported["run"], original["run"])
    np.testing.assert_allclose(exported[["mjj", "mj1"]], original[["mjj", "mj1"]] / 1000, rtol=1e-6)
    injected = analysis.truth.query("signal and 3400e3 <= mjj < 3600e3")
    # Before the cut, 7% of the window's events are signal.
    assert original["signal"].sum() > 0.25 * len(injected)
    assert original["signal"][:40].mean() > 0.7

    assert exported["score"].min() > 1 - excess.efficiency


def test_the_exported_tables_hold_the_numbers_of_the_result(analysis):
    paper = analysis.home / "paper"
    assert_accepted(paper / "hepdata")
    (stored,) = json.loads((analysis.home / "run/results.json").read_text("utf-8"))["excesses"]
    (row,) = csv.DictReader((paper / "tables/excesses.csv").read_text("utf-8").splitlines())
    assert all(
        float(row[key]) == stored[key] for key in ("z", "mass", "mass_error", "width", "events", "low")
    )
    assert "unblinded at" in (paper / "hepdata/submission.yaml").read_text("utf-8")
    assert (paper / "plots/excess-1.pdf").read_bytes().startswith(b"%PDF")


def test_the_page_names_its_inputs_and_the_method_that_ran(analysis):
    page = (analysis.home / "run/report.html").read_text("utf-8")
    assert str(analysis.home / "run8.root") in page
    assert "polynomial" in page
    assert "arXiv:2203.09470" in page
    assert "extrapolates" not in page


def test_a_loaded_result_is_the_plain_record_and_shows_itself(analysis):
    result = analysis.result
    plain = ScanResult.model_validate_json((analysis.home / "run/results.json").read_bytes())
    assert isinstance(result, ScanResult)
    assert plain == result == pickle.loads(pickle.dumps(result))
    assert result.model_dump_json() == plain.model_dump_json()
    shown = DisplayFormatter().format(result)[0]
    assert "An excess at 3" in shown["text/plain"]
    assert shown["text/html"].count("<img") == 3
    assert result.tables["windows"]["z"].tolist() == [window.z for window in result.windows]


def test_a_result_hands_over_scores_templates_and_models(analysis):
    result = analysis.result
    scores = result.scores()
    assert len(scores) == result.windows[1].events
    for name in (3450, "3400:3600", (3400, 3600), result.windows[1]):
        assert len(result.scores(name)) == len(scores)
    signal = analysis.truth["signal"].loc[scores["event"]].to_numpy()
    assert scores["score"][signal].median() > 0.95
    assert scores["score"][~signal].median() == pytest.approx(0.5, abs=0.06)

    template = result.template()
    assert len(template) == result.windows[1].template_events
    assert template["mj1"].median() == pytest.approx(scores["mj1"][~signal].median(), rel=0.05)
    assert result.template(band="SB1")["mjj"].between(3200, 3400).all()
    assert isinstance(result.generator(), curtains_hep.Generator)
    assert [isinstance(model, curtains_hep.Classifier) for model in result.classifiers()] == [True] * 5
    with pytest.raises(RunError, match="no window at 9000"):
        result.scores(9000)


def test_a_result_without_a_folder_keeps_its_loss_curves_for_as_long_as_it_lives():
    events = curtains_hep.simulate(6000, seed=1)
    options = {"mlp": {"epochs": 3}}
    result = curtains_hep.scan(events, windows="3400:3600:200", classifier="mlp", options=options, workers=0)
    losses, folder = result.losses(), result.folder
    assert {f"fold {fold}" for fold in range(5)} <= set(losses["model"])
    assert np.isfinite(losses["loss"]).all()
    assert folder.is_dir()
    del result
    gc.collect()
    assert not folder.exists()
