import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from numpy.testing import assert_allclose, assert_array_equal

from curtains_hep.config import load_config
from curtains_hep.errors import InputError
from curtains_hep.io.convert import convert
from curtains_hep.io.read import read_events
from tests.io.samples import (
    arrays,
    expected,
    read,
    ready,
    saved,
    table_of,
    write_lhco,
    write_nanoaod,
    write_tree,
)

COLUMNS = ["mjj", "mj1", "delta_mj", "tau21_j1", "tau21_j2", "delta_r"]


@pytest.fixture(params=["parquet", "root"])
def out(request, tmp_path):
    return tmp_path / "new folder" / f"out:1.{request.param}"


def written(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    with uproot.open({path: "events"}) as tree:
        return pd.DataFrame(tree.arrays(library="np"))


def test_the_output_holds_the_features_and_reads_back_to_the_bit(tmp_path, frame, out):
    frame.loc[3, "mj1"] = np.nan
    paths = [saved(tmp_path / "b.h5", frame[:30]), saved(tmp_path / "a.h5", frame[30:])]
    assert convert(paths, out) == {"read": 60, "two jets": 60, "finite mjj": 59}
    table = written(out)
    assert list(table) == [*COLUMNS, "label"]
    assert_allclose(table[COLUMNS], expected(frame.drop(3)), rtol=2e-7)
    assert_array_equal(table.label, frame.label.drop(3))
    assert table_of(read(out)).tobytes() == table_of(read(*paths)).tobytes()


def test_one_configuration_serves_before_and_after(tmp_path, frame, out):
    in_tev = frame.assign(**(frame.filter(regex="^[pm]") / 1000))
    path = write_nanoaod(tmp_path / "nano.root", in_tev, np.linspace(1, 2, 60))
    options = {
        "unit": "TeV",
        "columns": {"number": "event"},
        "derive": {"ratio": "pt_sublead / pt_lead", "odd": "event % 2"},
        "select": "delta_eta < 1.3",
        "weight": "genWeight / 2",
        "label": "odd",
    }
    config = load_config(features=["mj1", "ratio", "number"], input=options)
    convert(path, out, config)
    before, after = read_events(path, config), read_events(out, config)
    assert 0 < len(before) < 60
    for name, values in before.to_arrays().items():
        assert_array_equal(after.to_arrays()[name], values)
    # The weights were named when the file was written, so they count without being named again.
    assert_array_equal(read(out, features=["mj1"]).weights, before.weights)
    assert_array_equal(read(out, features=["mj1"], weight=False).weights, 1)
    assert len(read(out, features=["mj1"], select="mj1 > 200")) == (before.feature("mj1") > 200).sum()


def test_an_unnamed_weight_column_is_handed_on_but_must_be_chosen_later(tmp_path, frame, out):
    weights = np.linspace(-1, 1, 60)
    convert(saved(tmp_path / "a.h5", frame.assign(weight=weights)), out)
    assert_array_equal(written(out).weight, weights)
    assert_array_equal(read(out, weight="weight").weights, weights)
    with pytest.raises(InputError, match=r"input\.weight=weight"):
        read(out)


@pytest.mark.parametrize(
    ("branch", "name"),
    [
        ("genWeight", "genWeight"),
        ("EventInfoAuxDyn.mcEventWeights", "EventInfo.mcEventWeights[0]"),
        ("Event.Weight", "Event.Weight"),
    ],
)
def test_generator_weights_must_be_chosen_before_and_after(tmp_path, frame, out, branch, name):
    weights = np.linspace(-1, 1, 60)
    stored = weights if branch == "genWeight" else ak.unflatten(weights, np.ones(60, int))
    path = write_tree(tmp_path / "a.root", arrays(frame) | {branch: stored})
    convert(path, out)
    for file in (path, out):
        with pytest.raises(InputError, match=r"input\.weight=false"):
            read(file)
        assert_array_equal(read(file, weight=name).weights, weights)
        assert_array_equal(read(file, weight=False).weights, 1)


def test_features_that_were_not_asked_for_may_be_lacking(tmp_path, frame, out, caplog):
    path = write_lhco(tmp_path / "a.lhco", frame)
    with pytest.raises(InputError, match="N-subjettiness"):
        convert(path, out, {"features": ["mj1", "tau21_j1"]})
    convert(path, out)
    assert list(written(out)) == ["mjj", "mj1", "delta_mj", "delta_r"]
    assert "cannot give tau21_j1, tau21_j2" in caplog.text


def test_no_event_left_is_an_error_that_names_the_step(tmp_path, frame, out):
    with pytest.raises(InputError, match="after the step 'mjj < 0'"):
        convert(saved(tmp_path / "a.h5", frame), out, {"input": {"select": ["mjj < 0", "mj1 > 0"]}})
    assert not list(out.parent.iterdir())


def test_a_failure_leaves_the_earlier_output(tmp_path, frame, out):
    good, bad = saved(tmp_path / "good.h5", frame), saved(tmp_path / "bad.h5", frame.assign(label=5))
    convert(good, out)
    earlier = out.read_bytes()
    with pytest.raises(InputError, match=r"bad\.h5"):
        convert([good, bad], out)
    assert out.read_bytes() == earlier
    assert list(out.parent.iterdir()) == [out]
    convert(good, out, {"features": ["mj1"]})
    assert list(written(out)) == ["mjj", "mj1", "label"]


def test_data_is_never_overwritten(tmp_path, frame):
    mine, source = tmp_path / "mine.parquet", saved(tmp_path / "a.h5", frame)
    frame.to_parquet(mine)
    (tmp_path / "link.parquet").symlink_to(mine)
    with pytest.raises(InputError, match="also an input"):
        convert(tmp_path / "mine.*", tmp_path / "link.parquet")
    with pytest.raises(InputError, match="convert did not write"):
        convert(source, mine)
    assert pd.read_parquet(mine).equals(frame)


def test_a_bad_destination_is_named(tmp_path, frame):
    source = saved(tmp_path / "a.h5", frame)
    with pytest.raises(InputError, match=r"End its name in \.parquet or \.root"):
        convert(source, tmp_path / "out.csv")
    with pytest.raises(InputError, match="Cannot write"):
        convert(source, source / "out.root")


def test_kept_columns_stay_exact_whatever_their_types(tmp_path, frame, out):
    numbers = 2**63 - 30 + np.arange(60, dtype=np.uint64)
    frame = frame.assign(
        event=numbers, good=frame.mj1 > 300, score=np.float32(1) / np.arange(1, 61, dtype="f4")
    )
    frame[:30].astype({"event": np.int64}).to_parquet(tmp_path / "a.parquet")
    paths = tmp_path / "a.parquet", write_tree(tmp_path / "b.root", arrays(frame[30:]))
    config = {"input": {"keep": ["event", "good", "score"], "select": "mj1 > 100"}}
    convert(paths, out, config)
    wanted = frame[expected(frame)[:, 1] > 100]
    # What was kept once stays, without being named again.
    for kept in (
        written(out),
        read_events(paths, config).kept,
        read_events(out, config).kept,
        read(out).kept,
    ):
        for name in config["input"]["keep"]:
            assert (kept[name].dtype, kept[name].tolist()) == (wanted[name].dtype, wanted[name].tolist())


def test_a_converted_file_keeps_its_cutflow(tmp_path, frame, out):
    frame.loc[3, "mj1"], frame.loc[4, "mj2"] = np.nan, -0.1
    first, second = saved(tmp_path / "a.h5", frame[:30]), saved(tmp_path / "b.h5", frame[30:])
    config = load_config(input={"select": "pt_lead > 1500"})
    cutflow = convert(first, out, config)
    assert read_events(out, config).cutflow == read(out).cutflow == cutflow
    assert read_events([out, second], config).cutflow == read_events([first, second], config).cutflow
    further = read(out, select="mj1 > 200")
    assert further.cutflow.items() >= {("read", 30), ("mj1 > 200", len(further))}
    # Converting it again forgets nothing.
    assert convert(out, tmp_path / "again.parquet") == read_events(tmp_path / "again.parquet", config).cutflow
    assert read(tmp_path / "again.parquet").cutflow == cutflow


def test_a_column_that_was_left_in_mev_is_still_asked_about(tmp_path, out):
    table = {"m_yy": np.linspace(1e5, 2e5, 9), "met": np.arange(9) * 1e4, "pt": np.arange(9) * 1e4}
    settings = {"features": ["met", "pt"], "mass": "m_yy"}
    convert(
        table,
        out,
        {"features": ["met", "pt"], "input": {"mass": "m_yy", "unit": "MeV", "units": {"pt": "MeV"}}},
    )
    with pytest.raises(InputError, match="unit of 'met'"):
        read(out, select="met > 55", **settings)
    events = read(out, select="met > 55", unit="MeV", units={"met": "MeV", "pt": "MeV"}, **settings)
    assert_allclose(table_of(events), [[175, 60, 60], [187.5, 70, 70], [200, 80, 80]])


def test_a_file_of_release_0_1_0_is_read(tmp_path, frame):
    note = (
        '{"written_by":"curtains-hep","format":1,"weighted":true,"weight":"genWeight","label":null,'
        '"derive":{},"select":["pt_lead > 1300"]}'
    )
    columns = arrays(ready(frame).assign(weight=2.0))
    pq.write_table(pa.table(columns, metadata={"curtains_hep": note}), tmp_path / "old.parquet")
    with uproot.recreate(tmp_path / "old.root") as file:
        file.mktree("events", dict.fromkeys(columns, float), title=note).extend(columns)
    for name in ("old.parquet", "old.root"):
        events = read(tmp_path / name, unit="TeV", select="pt_lead > 1300", weight="genWeight")
        assert_allclose(table_of(events), expected(frame), rtol=2e-7)
        assert_array_equal(events.weights, 2)


def test_a_newer_format_is_refused(tmp_path, frame):
    convert(saved(tmp_path / "a.h5", frame), tmp_path / "a.parquet")
    note = {"curtains_hep": '{"written_by": "curtains-hep", "format": 3, "select": {}}'}
    pq.write_table(
        pq.read_table(tmp_path / "a.parquet").replace_schema_metadata(note), tmp_path / "b.parquet"
    )
    with pytest.raises(InputError, match="format 3, from a newer"):
        read(tmp_path / "b.parquet")
