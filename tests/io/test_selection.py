import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from curtains_hep.config import load_config
from curtains_hep.config.inputs import InputOptions
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.io.columns import Columns
from curtains_hep.io.read import read_events
from curtains_hep.io.selection import select_events
from curtains_hep.io.table import Chunk
from tests.io.samples import arrays, dijets, expected, jet, read, ready, saved, table_of, write_nanoaod


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.h5"


def test_bad_rows_are_counted(path, frame):
    frame.loc[0, frame.filter(like="j2").columns] = 0
    frame.loc[1, "pxj1"] = np.nan
    frame.loc[2, "pzj2"] = np.inf
    frame.loc[3, "mj1"] = -999
    frame.loc[4, ["mj1", "tau1j1"]] = 1, 0
    frame.loc[5, "mj2"] = -0.01
    frame.loc[6] = np.nan
    events = read(saved(path, frame))
    assert events.cutflow == {
        "read": 60,
        "two jets": 59,
        "finite mjj": 55,
        "finite tau21_j1": 54,
        "negative jet mass set to 0 in 1": 54,
    }
    frame.loc[5, "mj2"] = 0
    assert_allclose(table_of(events), expected(frame.drop([0, 1, 2, 3, 4, 6])), rtol=2e-7)
    # An event is dropped only for a value that is needed.
    assert len(read(path, features=["mj1"])) == 55


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 13), st.floats(width=32)), max_size=12))
def test_any_values_give_finite_events_whatever_the_jet_order(changes):
    frame = dijets(8)
    for row, column, value in changes:
        frame.iloc[row, column] = value
    other = frame.set_axis([*frame.columns[7:14], *frame.columns[:7], "label"], axis=1)
    (events, tally), (swapped, _) = (
        select_events(Columns(Chunk.of(arrays(one)), InputOptions()), load_config()) for one in (frame, other)
    )
    assert np.isfinite(table_of(events)).all()
    assert list(tally.cutflow().values())[-1] == len(events)
    assert_array_equal(table_of(events), table_of(swapped))


def test_derived_features_and_selections(path, frame):
    events = read(
        saved(path, frame),
        features=["tau32_j1", "ratio", "twice", "pt_j2"],
        derive={"twice": "2 * ratio", "ratio": "tau3j1 / TAU2_J1"},
        select=["pt_lead > 1500", "delta_eta < 1 and mjj > 0"],
    )
    one, two, first = jet(frame, 1), jet(frame, 2), frame.mj1 < frame.mj2
    hard, central = one.pt > 1500, abs(one.deltaeta(two)) < 1
    ratio = np.where(first, frame.tau3j1 / frame.tau2j1, frame.tau3j2 / frame.tau2j2)
    wanted = np.column_stack([ratio, ratio, 2 * ratio, np.where(first, two.pt, one.pt)])
    assert_allclose(events.features, wanted[hard & central], rtol=2e-7)
    assert list(events.cutflow.items())[2:] == [
        ("pt_lead > 1500", hard.sum()),
        ("delta_eta < 1 and mjj > 0", (hard & central).sum()),
    ]


def test_any_column_can_be_the_resonant_variable(path):
    frame = pd.DataFrame({"M_mumu": [3.1, 3.7, 9.5], "iso": [1, 2, 3], "met": [0.5, np.nan, 0.7]})
    config = load_config(features=["iso", "met"], windows="3:4:0.5", input={"mass": "m_mumu"})
    events = read_events([saved(path, frame)], config)
    assert_allclose(table_of(events), [[3.1, 1, 0.5], [9.5, 3, 0.7]])
    assert events.cutflow == {"read": 3, "finite met": 2}


def test_circular_derivations_are_refused():
    with pytest.raises(ConfigError, match="derived from itself"):
        load_config(input={"derive": {"a": "b + 1", "B": "a"}})


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda frame: frame.drop(columns="pzj2"), {}, "without the column 'pzj2'"),
        (lambda frame: frame.drop(columns="mj2"), {}, "no column 'mj2'. The file has pxj1"),
        (lambda frame: frame.drop(columns="mj1"), {}, "no column 'mj1'"),
        (lambda frame: frame.drop(columns="tau2j1"), {}, "'tau21_j1' cannot be computed.*no column 'tau2j1'"),
        (lambda frame: frame, {"features": ["delta_etta"]}, "Did you mean 'delta_eta'"),
        (
            lambda frame: ready(frame).drop(columns="delta_r"),
            {},
            r"features: \[mj1, delta_mj, tau21_j1, tau21_j2\]",
        ),
        (lambda frame: ready(frame).rename(columns={"mjj": "m_jj"}), {}, "Did you mean 'm_jj'"),
        (lambda frame: frame, {"columns": {"mj1": "typo"}}, "no column 'typo'"),
        (lambda frame: frame.assign(Iso=1.0, ISO=2.0), {"features": ["iso"]}, "could mean 'Iso' or 'ISO'"),
        (lambda frame: frame.assign(label=2), {}, "holds 2, but truth labels are 0"),
        (lambda frame: frame, {"select": "mjj < 0"}, r"No event is left .*mjj < 0: 0\)"),
    ],
)
def test_a_problem_names_the_file_and_the_cause(path, frame, change, arguments, message):
    with pytest.raises(InputError, match=message) as caught:
        read(saved(path, change(frame)), **arguments)
    assert str(path) in str(caught.value)


def test_a_list_or_text_cannot_be_a_feature(tmp_path, frame):
    with pytest.raises(InputError, match="'FatJet_pt' does not hold one number"):
        read(write_nanoaod(tmp_path / "nano.root", frame), features=["FatJet_pt"])
    frame.assign(tag="x").to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="'tag' does not hold one number"):
        read(tmp_path / "a.parquet", features=["tag"])


@pytest.mark.parametrize(("unit", "scale"), [("TeV", 1e-3), ("MeV", 1e3)])
@pytest.mark.parametrize("layout", ["jets", "ready", "lists"])
def test_other_units_are_converted_or_refused(tmp_path, frame, unit, scale, layout):
    scaled = frame.assign(**(frame.filter(regex="^[pm]") * scale))
    write = write_nanoaod if layout == "lists" else saved
    path = write(tmp_path / "events", ready(scaled) if layout == "ready" else scaled)
    assert_allclose(table_of(read(path, unit=unit.lower())), expected(frame), rtol=2e-7)
    with pytest.raises(InputError, match=f"probably in {unit}: set input.unit to {unit}"):
        read(saved(tmp_path / "good.h5", frame), path, select="mjj > 2000", label=False)
    with pytest.raises(InputError, match="probably in GeV"):
        read(tmp_path / "good.h5", unit=unit)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_mixed_units_are_refused(path, frame, scale):
    table = ready(frame)
    with pytest.raises(InputError, match=r"typical mj1 .* probably in TeV or MeV"):
        read(saved(path, table.assign(mj1=table.mj1 * scale)))


def test_a_cut_on_a_column_of_unknown_unit_asks_for_it(path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"m_yy": rng.uniform(1e5, 2e5, 99), "met": rng.exponential(4e4, 99).round()})
    saved(path, table.assign(njet=np.arange(99) % 3, eta1=rng.normal(size=99), bdt=rng.random(99)))

    def count(select, **options):
        return len(read(path, features=["bdt"], mass="m_yy", unit="MeV", select=select, **options))

    for select in ("met > 50", "met > m_yy", "double > 100"):
        with pytest.raises(InputError, match=r"input\.units: \{met: MeV\}"):
            count(select, derive={"double": "2 * met"})
    above = (table.met > 50_000).sum()
    assert count("met > 50", units={"met": "mev"}) == count("met / 1000 > 50") == above
    assert count("met > 50000", units={"met": "none"}) == above
    assert count("m_yy > 100 and met >= 0 and njet < 2 and abs(eta1) < 9") == 66


def test_a_default_stands_in_for_a_column_that_one_file_lacks(tmp_path, frame):
    rows = np.arange(60)
    frame = frame.assign(HLT_old=rows % 2 == 0, HLT_new=rows % 3 == 0)
    paths = saved(tmp_path / "a.h5", frame[:30]), saved(tmp_path / "b.h5", frame[30:].drop(columns="HLT_new"))
    with pytest.raises(InputError, match=r"b\.h5.*input\.defaults: \{HLT_new: 0\}"):
        read(*paths, select="HLT_old or HLT_new")
    assert len(read(*paths, select="HLT_old or HLT_new", defaults={"HLT_new": False})) == 20 + 15


def test_an_event_number_is_no_feature(path, frame):
    saved(path, frame.assign(event=3629735123 + np.arange(60), flagged=[-99_999_999, 3] * 30))
    with pytest.raises(InputError, match=r"3629735123.*input\.keep"):
        read(path, features=["event"])
    assert len(read(path, features=["flagged"])) == 60


@pytest.mark.parametrize(("name", "low", "high"), [("pm_ra", -14, 3), ("time", 1e5, 1e6), ("m_ll", 0.2, 4)])
def test_a_resonant_variable_of_any_size_and_sign_is_read_as_it_is(path, name, low, high):
    values = np.linspace(low, high, 99)
    config = load_config(features=["x"], input={"mass": name}).model_copy(update={"windows": "auto"})
    assert_array_equal(read_events(saved(path, pd.DataFrame({name: values, "x": 1.0})), config).mass, values)


@pytest.mark.parametrize(("unit", "scale"), [("TeV", 1e-3), ("MeV", 1e3)])
def test_automatic_windows_do_not_hide_the_unit_of_dijets(path, frame, unit, scale):
    config = load_config().model_copy(update={"windows": "auto"})
    with pytest.raises(InputError, match=f"set input.unit to {unit}"):
        read_events(saved(path, frame.assign(**(frame.filter(regex="^[pm]") * scale))), config)


def test_real_bad_rows(shared_data):
    events = read(shared_data / "lhco" / "rd_100k.features.h5")
    assert (events.cutflow["read"], len(events)) == (100_000, 100_000)
    # Without τ, the jets of negative mass stay.
    assert (
        read(shared_data / "lhco" / "rd_100k.features.h5", features=["mj1"]).cutflow[
            "negative jet mass set to 0 in 4"
        ]
        == 100_000
    )
