import os
import pickle
from io import BytesIO

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
from numpy.testing import assert_allclose, assert_array_equal

from curtains_hep.config.inputs import DIJET_FEATURES
from curtains_hep.errors import InputError
from curtains_hep.io import table
from curtains_hep.io.convert import convert
from tests.io.samples import (
    arrays,
    expected,
    jet,
    jet_lists,
    read,
    ready,
    saved,
    table_of,
    write_datasets,
    write_lhco,
    write_nanoaod,
    write_rntuple,
    write_tree,
)

WITHOUT_TAU = ["mj1", "delta_mj", "delta_r"]


def blocks(frame):
    return frame.astype({"mj1": np.float32, "pzj2": np.float32, "label": bool}).assign(run=7, tag="text")


def swapped(frame):
    return frame.rename(columns=lambda name: name.replace("j1", "j_").replace("j2", "j1").replace("j_", "j2"))


def polar(frame):
    columns = {
        f"{part}j{n}": getattr(jet(frame, n), part) for n in (1, 2) for part in ("pt", "eta", "phi", "e")
    }
    return frame.filter(regex="tau|label").assign(**columns)


def delphes(frame):
    lists = jet_lists(frame)
    columns = {f"FatJet.{name}": lists[name.lower()] for name in ("PT", "Eta", "Phi", "Mass")}
    return columns | {"FatJet.Tau": ak.concatenate([lists[f"tau{n}"][:, :, None] for n in (1, 2, 3)], axis=2)}


def atlas(frame, prefix):
    names = {"mass": "m", "tau1": "Tau1_wta", "tau2": "Tau2_wta", "tau3": "Tau3_wta"}
    return {prefix + names.get(part, part): values for part, values in jet_lists(frame).items()}


def npy_bytes(array):
    np.save(buffer := BytesIO(), array)
    return buffer.getvalue()


WRITERS = {
    "fixed": saved,
    "fixed float32": lambda path, frame: saved(path, frame.astype(np.float32)),
    "fixed blocks": lambda path, frame: blocks(frame).to_hdf(path, key="a/b", complib="blosc", complevel=5),
    "table": lambda path, frame: frame.to_hdf(path, key="df", format="table", complib="zlib", complevel=5),
    "table blocks": lambda path, frame: blocks(frame).to_hdf(
        path, key="x", format="table", data_columns=["mj2", "tag"]
    ),
    "compound": lambda path, frame: write_datasets(path, {"deep/events": frame.to_records(index=False)}),
    "per column": lambda path, frame: write_datasets(path, arrays(frame) | {"edges": np.arange(100)}),
    "per column in a group": lambda path, frame: write_datasets(path, arrays(frame.add_prefix("events/"))),
    "capitals": lambda path, frame: saved(path, frame.rename(columns=str.upper)),
    "reversed columns": lambda path, frame: saved(path, frame.iloc[:, ::-1]),
    "swapped jets": lambda path, frame: saved(path, swapped(frame)),
    "extra columns": lambda path, frame: saved(path, frame.assign(mjj=1.0, delta_r=2.0, weight=1.0)),
    "pt eta phi e": lambda path, frame: saved(path, polar(frame)),
    "parquet": lambda path, frame: blocks(frame).to_parquet(path, row_group_size=7),
    "parquet lists": lambda path, frame: ak.to_parquet(ak.Array({"FatJet": ak.zip(jet_lists(frame))}), path),
    "parquet delphes": lambda path, frame: ak.to_parquet(
        ak.Array({key.replace(".", "_"): values for key, values in delphes(frame).items()}), path
    ),
    "ttree": lambda path, frame: write_tree(path, arrays(frame), "folder/tree"),
    "rntuple": lambda path, frame: write_rntuple(path, arrays(frame)),
    "nanoaod": write_nanoaod,
    "rntuple records": lambda path, frame: write_rntuple(path, {"FatJet": ak.zip(jet_lists(frame))}),
    "physlite": lambda path, frame: write_tree(path, atlas(frame, "FatJetAuxDyn.")),
    "physlite rntuple": lambda path, frame: write_rntuple(path, atlas(frame, "FatJetAuxDyn:")),
    "a group of matrices": lambda path, frame: write_datasets(
        path,
        {
            f"FatJet/{part}": ak.fill_none(ak.pad_none(values, 3, clip=True), 0).to_numpy()
            for part, values in jet_lists(frame).items()
        },
    ),
    "npy records": lambda path, frame: path.write_bytes(npy_bytes(frame.to_records(index=False))),
    "ready hdf5": lambda path, frame: saved(path, ready(frame)),
    "ready parquet": lambda path, frame: ready(frame).to_parquet(path),
    "ready root": lambda path, frame: write_tree(path, arrays(ready(frame))),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(table, "CHUNK_ROWS", 25)


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("layout", WRITERS)
def test_every_format_gives_the_same_features(tmp_path, frame, layout):
    WRITERS[layout](tmp_path / "events", frame)
    events = read(tmp_path / "events")
    assert events.names == DIJET_FEATURES
    assert_allclose(table_of(events), expected(frame), rtol=2e-7)
    assert_array_equal(events.ids, np.arange(len(frame)))
    assert_array_equal(events.weights, 1)
    assert events.labels is None or np.array_equal(events.labels, frame.label)


@pytest.mark.parametrize(
    "layout", ["fixed float32", "fixed blocks", "table blocks", "swapped jets", "parquet", "ttree", "rntuple"]
)
def test_the_same_stored_values_give_the_same_bits(tmp_path, frame, layout):
    WRITERS[layout](tmp_path / "events", frame)
    events = read(tmp_path / "events")
    assert_array_equal(table_of(events), table_of(read(saved(tmp_path / "plain.h5", frame))))
    assert_array_equal(events.labels, frame.label)


@pytest.mark.parametrize("name", ["events.lhco", "events.lhco.gz"])
def test_lhco_text_gives_what_needs_no_tau(tmp_path, frame, name):
    path = write_lhco(tmp_path / name, frame)
    assert_allclose(table_of(read(path, features=WITHOUT_TAU)), expected(frame)[:, [0, 1, 2, 5]], rtol=2e-7)
    with pytest.raises(InputError, match=r"N-subjettiness.*features: \[mj1, delta_mj, delta_r\]"):
        read(path)


def test_lhco_text_as_windows_saves_it(tmp_path, frame):
    clean = write_lhco(tmp_path / "clean.lhco", frame)
    text = clean.read_text().replace(" ", "\t").replace("\n", "  \r\n\r\n")
    (tmp_path / "DOS.LHCO").write_text(text, encoding="utf-8-sig", newline="")
    assert_array_equal(
        *(table_of(read(path, features=WITHOUT_TAU)) for path in (clean, tmp_path / "DOS.LHCO"))
    )


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_nothing_in_an_hdf5_file_is_unpickled(tmp_path, frame, layout):
    marker = tmp_path / "ran"

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(marker),)

    path = tmp_path / "trap.h5"
    frame.to_hdf(path, key="df", format=layout)
    with h5py.File(path, "a") as file:
        for node in (file["df"], *file["df"].values()):
            node.attrs["name"] = node.attrs["info"] = np.bytes_(pickle.dumps(Trap(), 0))
    assert len(read(path)) == len(frame)
    assert not marker.exists()
    # The trap is real: pandas falls into it.
    with pytest.raises(Exception), pd.HDFStore(path, "r") as store:  # noqa: B017
        store["df"].no_such_attribute()
    assert marker.exists()


@pytest.mark.parametrize("make", ["mktree", "mkrntuple"])
def test_chunks_need_not_end_where_baskets_do(tmp_path, frame, make):
    with uproot.recreate(tmp_path / "a.root") as file:
        tree = getattr(file, make)("events", dict.fromkeys(frame, np.dtype(float)))
        for part in (frame[:7], frame[7:52], frame[52:]):
            tree.extend(arrays(part))
    assert_allclose(table_of(read(tmp_path / "a.root")), expected(frame), rtol=2e-7)


def test_a_url_is_read_through_uproot(server, frame):
    write_tree(server.folder / "events.root", arrays(frame))
    for name in ("events.root", "events.root:events"):
        assert_allclose(table_of(read(f"{server.url}/{name}")), expected(frame), rtol=2e-7)
    with pytest.raises(InputError, match=r"absent\.root: Cannot read a ROOT file at this URL"):
        read(f"{server.url}/absent.root")


def test_another_ntuple_works_through_the_column_map(tmp_path, frame):
    flat = write_tree(tmp_path / "flat.root", arrays(frame.add_prefix("my_")))
    columns = {name: f"my_{name}" for name in frame}
    assert_allclose(table_of(read(flat, columns=columns)), expected(frame), rtol=2e-7)

    lists = jet_lists(frame)
    lists["softdrop"] = lists.pop("mass")
    listed = write_tree(tmp_path / "listed.root", {"ak8": ak.zip(lists)})
    events = read(listed, jets="AK8", columns={"ak8_mass": "ak8_softdrop"})
    assert_allclose(table_of(events), expected(frame), rtol=2e-7)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.h5", "a.txt"])
def test_a_matrix_is_read_once_its_columns_are_named(tmp_path, frame, name):
    path, table = tmp_path / name, ready(frame)
    matrix = table.to_numpy() / [1000, 1000, 1000, 1, 1, 1, 1]
    writers = {".npy": np.save, ".npz": np.savez, ".txt": np.savetxt}
    writers.get(path.suffix, lambda path, values: write_datasets(path, {"x": values}))(path, matrix)
    with pytest.raises(InputError, match=r"7 columns have no names.*input\.columns"):
        read(path)
    events = read(path, columns=list(table), unit="TeV")
    assert_allclose(table_of(events), expected(frame), rtol=2e-7)
    assert_array_equal(events.labels, frame.label)


@pytest.mark.parametrize("name", ["a.npz", "a.h5"])
def test_columns_of_several_matrices(tmp_path, frame, name):
    values, path = expected(frame), tmp_path / name
    content = {"kinematics": values[:, :3], "shape": values[:, 3:], "truth": frame[["label"]], "rate": [0.5]}
    write_datasets(path, content) if name == "a.h5" else np.savez(path, **content, notes=np.array([{}]))
    columns = {"mjj": "kinematics[0]", "mj1": "kinematics_1", "label": "truth"}
    events = read(
        path, features=["mj1", "shape[2]", "sum"], columns=columns, derive={"sum": "shape[0] + shape[1]"}
    )
    assert_allclose(table_of(events).T, [*values.T[[0, 1, 5]], values[:, 3] + values[:, 4]], rtol=2e-7)
    assert_array_equal(events.labels, frame.label)
    assert len(read(f"{path}:kinematics", features=["mj1"], columns={"mjj": 0, "mj1": 1})) == 60
    with pytest.raises(InputError, match=r"Pick one, as in 'shape\[0\]'"):
        read(path, features=["shape"], columns=columns)


def test_an_array_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]))
    with pytest.raises(InputError, match="pickled Python objects"):
        read(tmp_path / "a.npy")


def test_groups_are_joined(tmp_path, frame):
    path, values = tmp_path / "a.h5", expected(frame)
    write_datasets(
        path, {"event/mjj": values[:, 0], "one/m": frame.mj1, "two/m": frame.mj2, "edges/m": [1, 2]}
    )
    lighter = {"lighter": "min(one.m, two_m)"}
    assert_allclose(table_of(read(path, features=["lighter"], derive=lighter)), values[:, :2], rtol=2e-7)
    events = read(path, features=["event/mjj"], mass="lighter", derive=lighter)
    assert_allclose(table_of(events), values[:, [1, 0]], rtol=2e-7)


def test_an_item_of_a_list(tmp_path, frame):
    events = read(write_nanoaod(tmp_path / "a.root", frame), features=["FatJet_pt[2]"])
    assert_allclose(events.features[:, 0], jet(frame, 1).pt[1::2], rtol=2e-7)
    assert events.cutflow["finite FatJet_pt[2]"] == 30


def test_real_physlite(shared_data, tmp_path):
    path = shared_data / "formats" / "physlite.root"
    with pytest.raises(InputError, match=r"AnalysisLargeRJetsAuxDyn.*input\.jets"):
        read(path)
    options = {"jets": "AnalysisLargeRJetsAuxDyn", "unit": "MeV", "keep": "EventInfoAuxDyn.eventNumber"}
    with pytest.raises(InputError, match=r"input\.weight=EventInfo\.mcEventWeights\[0\]"):
        read(path, **options)
    events = read(path, weight=False, **options)
    with uproot.open(path) as file:
        tree = file["CollectionTree"]
        pt, mass = (tree[f"AnalysisLargeRJetsAuxDyn.{part}"].array() for part in ("pt", "m"))
        numbers, two = tree["EventInfoAuxDyn.eventNumber"].array(), ak.num(pt) > 1
    leading = mass[ak.argsort(pt, ascending=False)][two][:, :2]
    assert events.cutflow["two jets"] == len(events) == 32
    assert_allclose(events.feature("mj1"), ak.min(leading, axis=1) / 1000, rtol=1e-6, atol=1e-3)
    assert_array_equal(events.kept["EventInfoAuxDyn.eventNumber"], numbers[two])


def test_real_muon_pairs(shared_data):
    squares = " - ".join(f"(muon1.{part} + muon2.{part})**2" for part in ("e", "px", "py", "pz"))
    derive = {"m": f"sqrt(abs({squares}))"}
    path = shared_data / "cms" / "dimuons.h5"
    events = read(path, features=["muon1.px"], mass="m", derive=derive, select="muon1.q != muon2.q")
    assert list(events.cutflow.values()) == [100_000, 63_946]
    counts, edges = np.histogram(events.mass, 100, (2, 4))
    assert edges[counts.argmax()] == pytest.approx(3.097, abs=0.03)


@pytest.mark.parametrize(
    ("name", "rows", "with_two_jets"),
    [
        ("formats/delphes.root", 10, 2),
        ("formats/nano_tt_v12.root", 200, 33),
        ("formats/pfnano.root", 10, 10),
        ("formats/pfnano_rntuple.root", 10, 10),
        ("formats/mw_ttprod.lhco.gz", 37, 34),
    ],
)
def test_files_that_others_wrote(shared_data, tmp_path, name, rows, with_two_jets):
    assert convert(shared_data / name, tmp_path / "out.parquet") == {"read": rows, "two jets": with_two_jets}
    assert len(pd.read_parquet(tmp_path / "out.parquet")) == with_two_jets


def test_real_ttree_and_rntuple_agree(shared_data):
    names = ("pfnano.root", "pfnano_rntuple.root")
    tree, ntuple = (read(shared_data / "formats" / name, weight=False) for name in names)
    assert_array_equal(table_of(tree), table_of(ntuple))


def test_real_delphes_taus(shared_data):
    path = shared_data / "formats" / "delphes.root"
    with uproot.open(path) as file:
        mass, tau = (file["Delphes"][name].array() for name in ("FatJet.Mass", "FatJet.Tau[5]"))
    two = ak.num(mass) >= 2
    lighter = tau[two][ak.argmin(mass[two][:, :2], axis=1, keepdims=True)][:, 0]
    assert_allclose(read(path, weight=False).feature("tau21_j1"), lighter[:, 1] / lighter[:, 0], rtol=1e-6)
