import numpy as np
import pandas as pd
import pytest
import vector
from numpy.testing import assert_allclose, assert_array_equal

from curtains_hep.config.inputs import InputOptions
from curtains_hep.errors import InputError
from curtains_hep.io import table
from curtains_hep.io.particles import cluster, with_jets
from curtains_hep.io.table import Chunk, Table
from tests.io.samples import PARTS, expected, read, saved, table_of, write_datasets

ROWS = 12


@pytest.fixture
def particles():
    """``(rows, 2, 4, 3)``: two jets of four particles, of which the first jet lies across φ = ±π.

    Two hard particles pin the axes, so that the soft ones alone add to τ2.
    """
    rng = np.random.default_rng(1)
    pt = [900, 400, 20, 10] * rng.uniform(0.9, 1.1, (ROWS, 2, 4)) * [[1.3], [1]]
    eta = rng.normal(0, 0.5, (ROWS, 2, 1)) + rng.normal([0, 0, 0.1, -0.1], 0.02, (ROWS, 2, 4))
    phi = np.array([[np.pi], [0]]) + rng.normal([-0.1, 0.3, -0.1, 0.3], 0.02, (ROWS, 2, 4))
    return np.stack([pt, eta, (phi + np.pi) % (2 * np.pi) - np.pi], axis=-1)


def by_hand(particles):
    """The features layout, with the axes on the hard particles."""
    four = vector.array(
        {
            "pt": particles[..., 0],
            "eta": particles[..., 1],
            "phi": particles[..., 2],
            "M": 0 * particles[..., 0],
        }
    )
    distance = [four.deltaR(four[:, :, [axis] * 4]) for axis in (0, 1)]
    jets = four[:, :, 0] + four[:, :, 1] + four[:, :, 2] + four[:, :, 3]
    taus = (four.pt * distance[0]).sum(axis=-1), (four.pt * np.minimum(*distance)).sum(axis=-1)
    values = dict(zip(PARTS, (jets.px, jets.py, jets.pz, jets.mass, *taus), strict=False))
    return pd.DataFrame({f"{part}j{n + 1}": pair[:, n] for n in (0, 1) for part, pair in values.items()})


def padded(particles, labels=None):
    rows = np.pad(particles.reshape(ROWS, -1), ((0, 0), (0, 2100 - 24)))
    return pd.DataFrame(rows if labels is None else np.column_stack([rows, labels]))


def test_jets_and_taus_match_a_calculation_by_hand(tmp_path, particles):
    labels = np.arange(ROWS) % 2
    events = read(saved(tmp_path / "raw.h5", padded(particles, labels)))
    wanted = expected(by_hand(particles))
    assert_allclose(table_of(events)[:, [0, 1, 2, 5]], wanted[:, [0, 1, 2, 5]], rtol=1e-6)
    assert_allclose(table_of(events)[:, [3, 4]], wanted[:, [3, 4]], rtol=0.02)
    assert_array_equal(events.labels, labels)


def test_turning_an_event_changes_no_mass_or_substructure(particles):
    flat, counts = particles.reshape(-1, 3), np.full(ROWS, 8)
    before, after = cluster(flat, counts), cluster(flat + np.array([0, 0, 1]), counts)
    for name in before.keys() - {"pxj1", "pyj1", "pxj2", "pyj2"}:
        assert_allclose(after[name], before[name], rtol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    ("features", "options", "computed"),
    [
        (["mj1", "delta_r"], {}, set()),
        (["tau21_j1", "Groomed_J2"], {}, {"tau1", "tau2", "msd"}),
        (["x"], {"derive": {"x": "tau32b2_j1"}, "select": "nj2 > 3"}, {"tau2b2", "tau3b2", "n"}),
        (["x"], {"columns": {"x": "tau4j1"}, "weight": "ptd_j1"}, {"tau4", "ptd"}),
    ],
)
def test_only_what_is_named_is_computed(particles, features, options, computed):
    chunk = Chunk.of({str(name): column.to_numpy() for name, column in padded(particles).items()})
    with with_jets(Table(ROWS, chunk.names, [chunk]), InputOptions(**options), features) as jets:
        (chunk,) = jets.chunks
    assert {name[:-2] for name in chunk.names} == {"px", "py", "pz", "m"} | computed


def test_events_without_two_sound_jets_are_counted(tmp_path, particles):
    particles[0], particles[1, 1], particles[2, 0, 0, 1], particles[-1] = 0, 0, np.nan, 0
    particles[3, 1, 1:] = 0
    write_datasets(tmp_path / "raw.h5", {"events": padded(particles).to_numpy()})
    events = read(tmp_path / "raw.h5")
    assert events.cutflow == {"read": 12, "two jets": 9, "finite mjj": 8}
    # The jet of one particle stays.
    assert (events.feature("tau21_j1") == 0).tolist() == [True] + [False] * 7
    assert events.labels is None
    assert not np.any(list(cluster(np.zeros((0, 3)), np.zeros(3, int)).values()))


def test_a_master_key_labels_a_black_box(tmp_path, particles, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_ROWS", 5)
    particles[0] = 0
    box, key = saved(tmp_path / "box.h5", padded(particles)), tmp_path / "box.masterkey"
    labels = np.arange(ROWS) % 3 == 1
    key.write_text("".join(f"{label:.1f}\r\n" for label in labels), encoding="utf-8-sig")
    assert_array_equal(read(box, master_key=str(key)).labels, labels[1:])
    for text, cause in {
        "0\n1\n": "2 labels, but there are 12",
        "label\n0\n": "a 0 or a 1 on each line",
    }.items():
        key.write_text(text)
        with pytest.raises(InputError, match=cause):
            read(box, master_key=str(key))


def test_workers_give_the_same_events_in_the_same_order(tmp_path, particles, monkeypatch):
    path = saved(tmp_path / "raw.h5", padded(particles, np.arange(ROWS) % 2))
    alone = read(path)
    monkeypatch.setattr(table, "CHUNK_ROWS", 1)
    shared = read(path, workers=2)
    assert_array_equal(table_of(shared), table_of(alone))
    assert_array_equal(shared.labels, alone.labels)


def test_real_events_show_the_signal(shared_data):
    events = read(shared_data / "lhco" / "events_anomalydetection_tiny.h5", features="substructure-full")
    signal = events[events.labels == 1]
    assert (len(events), len(signal)) == (1000, 93)
    assert_allclose(
        np.median(table_of(signal.with_features(["mj1", "delta_mj"])), axis=0), [3500, 100, 400], rtol=0.1
    )
    assert np.median(signal.feature("tau21_j2")) < 0.3 < np.median(events.feature("tau21_j2"))
    assert np.median(signal.feature("groomed_j2")) > 0.95 > np.median(events.feature("groomed_j2"))
