import json
from dataclasses import replace

import numpy as np
import pytest
from curtains_hep.scan import driver

from curtains_hep import Config, ConfigError, Events, InputError, RunError, load_config, simulate
from curtains_hep.runs.folder import RunFolder, claim, is_claimed
from curtains_hep.runs.tasks import Record
from curtains_hep.studies.inputs import UnreadInputs

EVENTS = simulate(200, seed=0)


@pytest.fixture
def folder(tmp_path):
    return RunFolder.create(tmp_path / "run", "scan", load_config(), {"plan": Record({"n": 1})})


@pytest.fixture
def begin(tmp_path, monkeypatch):
    """Open a run of a study whose plan records whether it is blind."""

    class Study:
        @staticmethod
        def plan(config, inputs):
            return {key: Record({"blind": config.blind is not None}) for key in ("first", "second")}

    def begin(kind="scan", **settings):
        with driver.open_run(
            kind, UnreadInputs(EVENTS), load_config(**settings), tmp_path / "run", None
        ) as folder:
            return folder

    monkeypatch.setattr(driver, "load_study", lambda kind: Study)
    return begin


def test_a_record_is_a_plain_npz_file(folder):
    arrays = {"file": np.eye(2), "a/b": np.array(["text"]), "scalar": np.array(3)}
    folder.store("3000-3200.5/step", Record({"z": np.float32(0.5), "list": (1, None)}, arrays))
    reopened = RunFolder(folder.path)
    assert reopened.values("3000-3200.5/step") == {"z": 0.5, "list": [1, None]}
    np.testing.assert_equal(reopened.load("3000-3200.5/step").arrays, arrays)
    with np.load(folder.path / "steps" / "3000-3200.5" / "step.npz", allow_pickle=False) as archive:
        np.testing.assert_equal(archive["file"], np.eye(2))


def test_a_record_that_needs_a_pickle_is_neither_written_nor_read(folder):
    objects = np.array([{}], object)
    with pytest.raises(ValueError, match="pickle"):
        folder.store("step", Record(arrays={"objects": objects}))
    assert not list((folder.path / "steps").iterdir())
    np.savez(folder.path / "steps" / "step.npz", objects=objects)
    with pytest.raises(RunError, match="damaged"):
        folder.load("step")
    with pytest.raises(RunError, match="cannot name a record"):
        folder.store("../outside", Record())


def test_a_newer_format_is_refused(folder):
    manifest = folder.path / "run.json"
    manifest.write_text(json.dumps({"format": 2, "kind": "something new"}))
    with pytest.raises(RunError, match=r"has format 2.*Upgrade"), claim(folder.path):
        pass


def test_other_files_are_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(RunError, match=r"thesis\.tex"), claim(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_folder_has_one_writer(folder, monkeypatch):
    monkeypatch.setattr("curtains_hep.runs.folder._LOCK_WAIT", 0)
    with claim(folder.path):
        assert is_claimed(folder.path)
        with pytest.raises(RunError, match="Another driver"), claim(folder.path):
            pass
    assert not is_claimed(folder.path)


def test_what_counts_as_the_same_run(begin):
    begin()
    begin(device="cpu", input={"jets": "Jet"}, compare={"seeds": 9}, windows=Config().windows.model_dump())
    with pytest.raises(RunError, match="made by 'scan', not 'limits'"):
        begin("limits")
    with pytest.raises(RunError, match=r"windows\.stop is [\d.]+ there and 3200\.0 here"):
        begin(windows="3000:3200:200")
    with pytest.raises(RunError, match="blind is null there"):
        begin(blind="3400:3600")


def test_a_failed_start_leaves_an_empty_folder_empty(begin, tmp_path):
    (tmp_path / "run").mkdir()
    with pytest.raises(ConfigError):
        begin(generator="absent")
    assert not list((tmp_path / "run").iterdir())


def test_unblinding_replaces_the_plan_at_one_stroke_and_keeps_the_steps(begin, monkeypatch):
    blind = begin(blind="3400:3600")
    blind.store("step", Record())
    with pytest.raises(RunError, match=r"blind\.high"):
        begin(blind="3400:3500")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("curtains_hep.runs.folder.write_text", interrupt)
        begin()
    assert RunFolder(blind.path).values("first") == {"blind": True}

    begin()
    opened = begin()
    assert opened.values("first") == {"blind": False} and opened.config.blind is None and opened.has("step")
    assert [(item.low, item.high) for item in opened.unblindings] == [(3400, 3600)]


def test_a_deleted_plan_record_is_made_again(begin):
    (begin().path / "plan" / "second.npz").unlink()
    assert begin().has("second")


def test_events_from_python_get_the_checks_of_a_file():
    config = load_config(features=["delta_r", "mj1"])
    features = EVENTS.features.copy()
    features[0, 0] = features[1, 1] = np.nan
    read = UnreadInputs(replace(EVENTS, features=features, ids=np.zeros(200))).read(config).events
    assert read.names == ("delta_r", "mj1") and read.ids.tolist() == list(range(199))
    assert read.cutflow["finite mj1"] == 199
    for bad, message in [
        (replace(EVENTS, weights=-EVENTS.weights), "negative"),
        (replace(EVENTS, mass=EVENTS.mass * 1000), "MeV"),
        (Events.from_columns([3000.0], {"mj1": [1]}), "no feature 'delta_r'"),
        (EVENTS[:0], "None of the 0 events"),
        ({"mjj": [3000.0]}, r"Events\.from_columns"),
    ]:
        with pytest.raises(InputError, match=message):
            UnreadInputs(bad).read(config)
