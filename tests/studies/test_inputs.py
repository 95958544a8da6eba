from dataclasses import replace

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from curtains_hep import Events, InputError, convert, load_config, read_events
from curtains_hep.studies.inputs import UnreadInputs
from tests.io.samples import arrays, dijets, expected, jet, jet_lists, saved, table_of

DATA, SIGNAL, OTHER = (dijets(200, seed).drop(columns="label") for seed in range(3))
DELTA_ETA = abs(jet(DATA, 1).deltaeta(jet(DATA, 2)))
HARD = jet(DATA, 1).pt > 1500


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(events, features=None, signal=None, background=None, samples=None, **options):
    inputs = UnreadInputs(events, signal, background, samples=samples)
    return inputs.read(load_config(features=features, input=options))


def test_named_and_unnamed_signals_and_samples(tmp_path):
    files = [
        str(saved(name, SIGNAL[50 * at : 50 * at + 10 * at + 10]))
        for at, name in enumerate(["a.h5", "b.h5", "c.h5", "m=5.h5"])
    ]
    given = UnreadInputs(
        saved("data.h5", DATA), ["W' 3 TeV=a.h5", "m=5.h5", "x=b.h5", "x=c.h5"], samples=["mc=m=5.h5"]
    )
    assert given.sources().files["signal x"] == (str(tmp_path / "b.h5"), str(tmp_path / "c.h5"))
    for unread in (given, UnreadInputs.of(given.sources())):
        inputs = unread.read(load_config())
        assert {name: len(events) for name, events in inputs.signals.items()} == {
            "W' 3 TeV": 10,
            "signal": 40,
            "x": 50,
        }
        assert inputs.signal.ids.tolist() == list(range(100))
        assert len(inputs.samples["mc"]) == 40
    assert read(DATA, signal=files).signals == read(DATA, signal=arrays(SIGNAL)).signals == {}
    assert list(read(DATA, signal={"one": SIGNAL, "two": files}).signals) == ["one", "two"]
    with pytest.raises(InputError, match="--sample NAME=FILE"):
        read(DATA, samples=files)
    with pytest.raises(InputError, match="cannot name a signal"):
        read(DATA, signal={"../x": SIGNAL})


def test_each_signal_file_gives_its_own_signal_rows():
    mixed = SIGNAL[:100].assign(label=np.arange(100) < 30)
    signal = read(DATA, signal=[mixed, SIGNAL[100:150], SIGNAL[150:].assign(label=0)]).signal
    assert_allclose(table_of(signal), expected(SIGNAL.drop(range(30, 100))), rtol=2e-7)
    assert signal.cutflow["labelled as signal"] == signal.labels.sum() == 130


def test_an_unlabelled_file_among_labelled_ones_is_refused_until_it_gets_a_label():
    files = [DATA, SIGNAL.assign(label=1)]
    with pytest.raises(InputError, match=r"input\.defaults: \{label: 0\}"):
        read(files)
    assert read(files, defaults={"label": 0}).events.labels.sum() == 200
    assert read(files, label=False).events.labels is None
    extra = read(OTHER, background=files).background
    assert_array_equal(extra.labels, [0] * 200 + [1] * 200)


def test_a_weight_column_must_be_chosen_and_may_be_negative():
    weights = np.linspace(-1, 3, 200)
    for name in ("weight", "Weights", "event_weight"):
        with pytest.raises(InputError, match=f"input.weight={name}.*input.weight=false"):
            read(DATA, signal=SIGNAL.assign(**{name: weights}))
    assert_array_equal(read(DATA.assign(weight=weights), weight="2 * weight").events.weights, 2 * weights)
    assert_array_equal(read(DATA.assign(weight=weights), weight=False).events.weights, 1)
    assert_array_equal(read(DATA.assign(weight=1)).events.weights, 1)


def test_unweighted_data_combine_with_a_weighted_signal():
    signal = SIGNAL.assign(xsec=0.002, truth=1)
    inputs = read(DATA.assign(run=7), signal=signal, weight="xsec", label="truth", keep="run")
    assert (set(inputs.events.weights), set(inputs.signal.weights)) == ({1}, {0.002})
    assert (inputs.events.labels, list(inputs.events.kept), inputs.signal.kept) == (None, ["run"], {})
    with pytest.raises(InputError, match="no column 'xsc'"):
        read(DATA, signal=signal, weight="xsc")
    together = read([DATA.assign(truth=0), signal], weight="xsec", label="truth").events
    assert_array_equal(together.weights, [1] * 200 + [0.002] * 200)
    # Among other weighted files, a file without weights may be a mistake.
    with pytest.raises(InputError, match=r"input\.defaults: \{xsec: 1\}"):
        read([DATA, signal], weight="xsec")
    assert read([DATA, signal], weight="xsec", defaults={"xsec": 1}).events.weights.sum() == pytest.approx(
        200.4
    )


def test_an_extra_background_must_not_be_the_data():
    with pytest.raises(InputError, match="100 events of --background are also in the input"):
        read(DATA, background=[OTHER, DATA[:100]])


TABLES = {
    "pandas": lambda frame: frame.assign(note="text", mixed=[1, "a"] * 100),
    "indexed": lambda frame: frame.set_index("event"),
    "nullable": lambda frame: frame.astype({"event": "UInt64", "mj1": "Float64"}),
    "awkward": lambda frame: ak.Array(arrays(frame)),
    "jets": lambda frame: ak.Array({"FatJet": ak.zip(jet_lists(frame)), "event": frame.event.to_numpy()}),
    "arrow": pa.table,
    "dict": arrays,
    "records": lambda frame: frame.to_records(),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_in_memory_is_read_as_its_file_is(kind):
    frame = DATA.assign(event=2**60 + np.arange(200))
    options = {
        "derive": {"twice": "2 * mj1"},
        "select": "pt_lead > 1500",
        "weight": "pt_lead",
        "keep": "event",
    }
    events, wanted = (
        read(given, ["twice"], **options).events for given in (TABLES[kind](frame), saved("a.h5", frame))
    )
    assert events.cutflow == wanted.cutflow == {"read": 200, "two jets": 200, "pt_lead > 1500": HARD.sum()}
    assert_allclose(table_of(events), table_of(wanted), rtol=2e-7)
    assert_allclose(events.weights, wanted.weights)
    assert events.kept["event"].tolist() == frame.event[HARD].tolist()


def test_events_get_the_settings_that_they_have_not_had():
    in_tev = DATA.assign(**(DATA.filter(regex="^[pm]") / 1000), run=np.arange(200))
    options = {"unit": "TeV", "select": ["pt_lead > 1500"], "weight": "2", "keep": "run"}
    events = read_events(in_tev, {"input": options})
    again = read(events, **options).events
    assert again.cutflow == events.cutflow
    for name, values in events.to_arrays().items():
        assert_array_equal(again.to_arrays()[name], values)

    fewer = read(events[10:], ["ratio"], derive={"ratio": "mj1 / mjj"}, select="run < 99 and mj1 > 99").events
    wanted = events[10:][(events.kept["run"][10:] < 99) & (events.feature("mj1")[10:] > 99)]
    assert_allclose(fewer.features[:, 0], wanted.feature("mj1") / wanted.mass, rtol=2e-7)
    assert list(fewer.cutflow.values()) == [200, 200, len(events), len(events) - 10, len(wanted)]
    with pytest.raises(InputError, match="'delta_eta', which is neither a feature nor a kept column"):
        read(events, select="delta_eta < 1")


def test_events_get_the_checks_of_a_file():
    events = read_events(DATA)
    features = events.features.copy()
    features[0, 0] = features[1, 1] = np.nan
    checked = read(replace(events, features=features, ids=np.zeros(200)), ["delta_r", "mj1"]).events
    assert checked.names == ("delta_r", "mj1") and checked.ids.tolist() == list(range(199))
    assert checked.cutflow["finite mj1"] == 199
    for bad, message in [
        (replace(events, mass=events.mass * 1000), "MeV"),
        (Events.from_columns([3000.0], {"mj1": [1]}), "no feature 'delta_mj'"),
        (Events.concatenate([events, events]), "copies"),
        (events[:0], "is empty"),
        (3, "not int"),
    ]:
        with pytest.raises(InputError, match=message):
            read(bad)
    with pytest.raises(InputError, match=r"probably in TeV\. Convert Events to GeV"):
        read(replace(events, mass=events.mass / 1000), unit="TeV")


@pytest.mark.parametrize("converted", [None, "a.parquet", "a.root"])
def test_the_validation_region_replaces_the_cuts_on_its_own_columns(converted):
    options = {"select": "pt_lead > 1500 and delta_eta < 1", "validation": "0.8 < delta_eta < 2"}
    if converted:
        convert(DATA, converted, {"input": options})
    inputs = read(converted or DATA, **options)
    assert_allclose(table_of(inputs.events), expected(DATA[HARD & (DELTA_ETA < 1)]), rtol=2e-7)
    region = HARD & (DELTA_ETA >= 1) & (DELTA_ETA < 2)
    assert_allclose(table_of(inputs.validation), expected(DATA[region]), rtol=2e-7)
    assert list(inputs.validation.cutflow) == [
        "read",
        "two jets",
        "pt_lead > 1500",
        options["validation"],
        "outside the search region",
    ]
    alone = read(converted or DATA, select=options["select"])
    assert alone.validation is None and alone.events.cutflow == inputs.events.cutflow


def test_a_validation_region_inside_the_search_is_refused():
    with pytest.raises(InputError, match=r"validation region.*'outside the search region'"):
        read(DATA, validation="delta_eta > 1")


def test_a_set_of_features_shrinks_to_what_the_main_input_has():
    inputs = read(DATA, "substructure", signal=SIGNAL.assign(tau4j1=1.0, tau4j2=1.0))
    assert inputs.signal.names == inputs.events.names
    assert "tau43" in list(inputs.events.cutflow)[-1] and not any(
        "tau43" in name for name in inputs.events.names
    )
