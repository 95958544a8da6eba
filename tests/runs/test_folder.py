import errno
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curtains_hep import RunError, load_config
from curtains_hep.runs import records
from curtains_hep.runs.folder import RunFolder, claim, is_claimed
from curtains_hep.runs.tasks import Record
from tests.runs.helpers import planned_folder


@pytest.fixture
def folder(tmp_path):
    return planned_folder(tmp_path / "run", load_config(), {"plan": Record({"n": 1})})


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
    manifest.write_text(json.dumps({"format": 3, "kind": "something new"}))
    with pytest.raises(RunError, match=r"has format 3.*Upgrade"), claim(folder.path):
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


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.text("aσ/", min_size=1, max_size=70).map("k".__add__), st.sampled_from(["f4", "f8", "i8"]))
def test_mapped_arrays_are_the_stored_ones_and_aligned(tmp_path_factory, name, dtype):
    path, rows = tmp_path_factory.mktemp("record") / "record.npz", np.arange(100_000, dtype=dtype)
    arrays = {
        "ids": rows,
        "weights": np.ones_like(rows),
        name + "x": rows[::-1].reshape(4, -1).T,
        "names": ["a"],
    }
    records.write_record(path, Record(arrays=arrays))
    assert path.stat().st_size < 1.1 * rows.nbytes
    mapped = records.map_arrays(path)
    assert mapped[name + "x"].flags.aligned and mapped["ids"].dtype == dtype
    np.testing.assert_equal(mapped, arrays)
    mapped[name + "x"][0] = -1
    np.testing.assert_equal(records.read_record(path).arrays, arrays)


def test_a_full_disk_names_the_file(folder, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space left on device: '.*/run/steps/step\.npz'"):
        folder.store("step", Record())
    assert not list((folder.path / "steps").iterdir())
