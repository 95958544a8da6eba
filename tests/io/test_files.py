import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from numpy.testing import assert_allclose, assert_array_equal

from curtains_hep.errors import InputError
from tests.io.samples import arrays, expected, read, saved, table_of, write_datasets, write_lhco, write_tree

WRITERS = {
    "a.h5": saved,
    "a.root": lambda path, frame: write_tree(path, arrays(frame)),
    "a.parquet": lambda path, frame: frame.to_parquet(path),
    "a.lhco.gz": write_lhco,
}


def test_globs_are_read_in_order_and_formats_mix(tmp_path, frame):
    frame[20:40].to_parquet(tmp_path / "part2.parquet")
    saved(tmp_path / "part1.h5", frame[:20])
    write_tree(tmp_path / "odd [1]: é.root", arrays(frame[40:]))
    events = read(tmp_path / "part*", tmp_path / "odd [1]: é.root")
    assert_allclose(table_of(events), expected(frame), rtol=2e-7)
    assert_array_equal(events.ids, np.arange(60))
    assert events.cutflow == {"read": 60, "two jets": 60}


@pytest.mark.parametrize(
    "write",
    [
        lambda path, frame: saved(path, frame[:0]),
        lambda path, frame: saved(path, pd.DataFrame()),
        lambda path, frame: pd.HDFStore(path, "w").close(),
        lambda path, frame: frame[:0].to_parquet(path),
        lambda path, frame: write_tree(path, arrays(frame[:0])),
        lambda path, frame: uproot.recreate(path).close(),
        lambda path, frame: h5py.File(path, "w").close(),
        lambda path, frame: path.touch(),
    ],
)
def test_an_empty_file_among_several_changes_nothing(tmp_path, frame, write, caplog):
    full, empty = saved(tmp_path / "full.h5", frame), tmp_path / "nothing"
    write(empty, frame)
    events, alone = read(empty, full), read(full)
    assert_array_equal(table_of(events), table_of(alone))
    assert_array_equal(events.labels, alone.labels)
    assert events.cutflow == alone.cutflow
    assert "nothing is empty" in caplog.text
    with pytest.raises(InputError, match="nothing is empty"):
        read(empty)


@pytest.mark.parametrize("kept", [0.03, 0.55, 0.995])
@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_off_file_is_named(tmp_path, frame, name, kept):
    path = tmp_path / name
    WRITERS[name](path, frame)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=f"{name}: .*cut off"):
        read(path, features=["mj1"])


def test_lhco_text_that_is_cut_anywhere_gives_whole_events_or_is_refused(tmp_path, frame):
    path = write_lhco(tmp_path / "a.lhco", frame[:3])
    text, whole = path.read_bytes(), table_of(read(path, features=["mj1"]))
    accepted = 0
    for size in range(1, len(text)):
        path.write_bytes(text[:size])
        # Only the last digit of an event's last line, and its line break, may be missing.
        if events := text[: size + 1].count(b"20.0 0.0 0 0 0 0 0\n") * (
            text[:size].rstrip().endswith(b"20.0 0.0 0 0 0 0 0")
        ):
            assert_array_equal(table_of(read(path, features=["mj1"])), whole[:events])
            accepted += 1
        else:
            with pytest.raises(InputError, match=r"cut off|is empty"):
                read(path, features=["mj1"])
    assert accepted == 5


def test_lhco_text_without_missing_energy_is_read_unless_it_ends_on_a_bare_event(tmp_path, frame):
    path = write_lhco(tmp_path / "a.lhco", frame)
    text = re.sub("9 6 .*\n", "", path.read_text())
    path.write_text(text)
    assert len(read(path, features=["mj1"])) == 60
    path.write_text(text + "0")
    with pytest.raises(InputError, match="cut off"):
        read(path, features=["mj1"])


def test_a_parquet_data_set_is_read_by_its_folder_or_by_a_glob(tmp_path, frame):
    folder = tmp_path / "parts"
    frame.astype({"label": int}).to_parquet(folder, partition_cols=["label"], index=False)
    pq.write_metadata(pa.schema({"mj1": pa.float64()}), folder / "_metadata")
    (folder / "_SUCCESS").touch()
    for name in (folder, folder / "*", folder / "**", folder / "_metadata"):
        events = read(name)
        assert_allclose(table_of(events), expected(frame.sort_values("label", kind="stable")), rtol=2e-7)
        assert_array_equal(events.labels, np.sort(frame.label))
    saved(folder / "other.h5", frame)
    with pytest.raises(InputError, match=r"several kinds \(.h5, .parquet\)"):
        read(folder)


def test_a_skim_without_events_is_skipped_with_a_word(tmp_path, frame, caplog):
    write_tree(tmp_path / "a.root", arrays(frame), "Events")
    write_tree(tmp_path / "b.root", {"run": np.array([1])}, "Runs")
    assert len(read(tmp_path / "*.root")) == len(read(f"{tmp_path}/*.root:Events")) == 60
    assert "b.root has no tree of events, only Runs" in caplog.text
    # Any other tree may hold events under other names, so it is never skipped.
    write_tree(tmp_path / "c.root", {"run": np.array([1])}, "nominal")
    with pytest.raises(InputError, match=r"c\.root: There is no column 'mjj'"):
        read(tmp_path / "*.root", label=False)


@pytest.mark.parametrize("suffix", ["root.1", "csv", "parquet"])
def test_a_name_from_the_grid_is_taken_as_it_is(tmp_path, frame, suffix, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write = {"csv": frame.to_csv, "parquet": frame.to_parquet}.get(suffix)
    write("plain") if write else write_tree("plain", arrays(frame))
    name = Path("plain").rename(f"root:::host:1094::data:DAOD.pool.{suffix}").name
    assert len(read(name)) == len(read(tmp_path / name)) == 60
    assert write or len(read(f"{name}:events")) == 60


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html>Sign in", "it starts with b'<!DOCTYPE html"),
    ],
)
def test_what_is_no_data_is_named(tmp_path, content, cause):
    (tmp_path / "a.h5").write_bytes(content)
    with pytest.raises(InputError, match=f"a.h5: .*{cause}"):
        read(tmp_path / "a.h5")


def test_what_is_not_there_is_named(tmp_path):
    for path, cause in {
        "a.h5": "a.h5: No such file",
        "*.h5": "No file matches",
        ".": "holds no file",
    }.items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / path)
    with pytest.raises(InputError, match="No input"):
        read()


def test_a_file_given_twice_is_refused(tmp_path, frame):
    with pytest.raises(InputError, match="given twice"):
        read(saved(tmp_path / "a.h5", frame), tmp_path / "*.h5")


@pytest.mark.parametrize("name", ["a.root", "a.h5"])
def test_several_trees_or_keys(tmp_path, frame, name):
    path = tmp_path / name

    def add(key, part):
        if name == "a.h5":
            part.to_hdf(path, key=key)
        else:
            write_tree(path, arrays(part), key, uproot.update if path.exists() else uproot.recreate)

    add("runs", pd.DataFrame({"number": [1]}))
    add("nominal", frame[:10])
    assert len(read(path)) == 10
    add("shifted", frame[10:])
    with pytest.raises(InputError, match=f"{name}: .*several trees or keys: nominal, shifted"):
        read(path)
    assert len(read(f"{path}:shifted")) == 50
    assert len(read(f"{tmp_path}/a.*:/nominal", f"{path}:shifted")) == 60
    with pytest.raises(InputError, match="Did you mean 'nominal'"):
        read(f"{path}:nomnal")


def test_a_file_of_histograms_has_no_events(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file["spectrum"] = np.histogram([1, 2])
    with pytest.raises(InputError, match="no tree or table"):
        read(tmp_path / "a.root")


def test_a_short_hdf5_column_is_named(tmp_path, frame):
    write_datasets(tmp_path / "a.h5", arrays(frame) | {"mj2": frame.mj2[:5]})
    with pytest.raises(InputError, match="'mj2' has 5 rows, but the others have 60"):
        read(tmp_path / "a.h5")
