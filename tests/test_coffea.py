import re
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import awkward as ak
import dask
import hist
import numpy as np
import pytest
from coffea import processor
from coffea.analysis_tools import PackedSelection, Weights
from coffea.dataset_tools import apply_to_fileset
from coffea.nanoevents import DelphesSchema, NanoAODSchema, NanoEventsFactory, PHYSLITESchema
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

from curtains_hep.coffea import ClassifierProcessor, DijetProcessor
from curtains_hep.errors import InputError
from curtains_hep.io.convert import convert
from tests.io.samples import dijets, expected, jet, read, table_of, write_nanoaod

# The samples have none of the collections that NanoAOD's jets point to.
pytestmark = pytest.mark.filterwarnings("ignore:Missing cross-reference", "ignore:Branch .* already exists")


@pytest.fixture(scope="module", params=["iterative", "futures", "dask"])
def executor(request):
    if request.param == "iterative":
        yield processor.IterativeExecutor(status=False)
    elif request.param == "futures":
        yield processor.FuturesExecutor(workers=2, status=False)
    else:
        local = {
            "n_workers": 1,
            "threads_per_worker": 2,
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "worker_dashboard_address": "127.0.0.1:0",
        }
        with Client(**local, set_as_default=False) as client:
            yield processor.DaskExecutor(client=client, status=False)


@pytest.fixture(scope="module")
def frame():
    return dijets(90)


@pytest.fixture(scope="module")
def fileset(tmp_path_factory, frame):
    folder = tmp_path_factory.mktemp("nano")
    a, b, c = (
        str(write_nanoaod(folder / f"{name}.root", frame[start : start + 30]))
        for name, start in zip("abc", (0, 30, 60), strict=True)
    )
    return {"signal": [c], "data": [b, a]}


def run(instance, fileset, executor=None, schema=NanoAODSchema, tree="Events", chunksize=11, **options):
    runner = processor.Runner(
        executor or processor.IterativeExecutor(status=False), schema=schema, chunksize=chunksize
    )
    return runner(fileset, processor_instance=instance, treename=tree, **options)


def test_every_executor_gives_the_readers_events_in_order(executor, fileset, frame):
    result = run(DijetProcessor(), fileset, executor)
    files = read(*sorted(fileset["data"] + fileset["signal"]))
    assert table_of(result["events"]).tobytes() == table_of(files).tobytes()
    assert_array_equal(result["events"].ids, np.arange(90))
    assert result["cutflow"] == files.cutflow
    assert_allclose(table_of(result["datasets"]["signal"]), expected(frame[60:]), rtol=2e-7)


def test_the_users_selection_weights_and_labels(fileset, frame):
    def select(events):
        selection = PackedSelection()
        selection.add("hard jet", ak.max(events.FatJet.pt, axis=1) > 1600)
        selection.add("even", events.event % 2 == 0)
        return selection

    def weight(events):
        weights = Weights(len(events))
        weights.add("generator", 1 + events.event % 3 / 2)
        return weights

    config = {"features": ["mj1", "event"], "input": {"select": "mj1 > 100", "weight": "2"}}
    instance = DijetProcessor(
        config, select=select, weight=weight, label=lambda events: events.metadata["dataset"] == "signal"
    )
    result = run(instance, fileset)
    rows = np.arange(90)
    hard, even, heavy = jet(frame, 1).pt > 1600, rows % 2 == 0, expected(frame)[:, 1] > 100
    kept = rows[hard & even & heavy]
    assert list(result["cutflow"].items()) == [
        ("read", 90),
        ("two jets", 90),
        ("hard jet", hard.sum()),
        ("even", (hard & even).sum()),
        ("mj1 > 100", len(kept)),
    ]
    assert_array_equal(result["events"].feature("event"), kept % 30)
    assert_array_equal(result["events"].weights, 2 + kept % 3)
    assert_array_equal(result["events"].labels, kept >= 60)


def test_the_users_jets_and_a_mask_with_gaps(fileset, frame):
    def jets(events):
        return events.FatJet[events.FatJet.pt > 1400]

    result = run(DijetProcessor(jets=jets, select=lambda events: ak.firsts(jets(events)).eta > -9), fileset)
    assert_allclose(table_of(result["events"]), expected(frame[jet(frame, 2).pt > 1400]), rtol=2e-7)


def test_a_selection_of_the_wrong_shape_is_named(fileset):
    events = NanoEventsFactory.from_root({fileset["signal"][0]: "Events"}).events()
    with pytest.raises(InputError, match="'selection' does not hold one number for each event"):
        DijetProcessor(select=lambda events: events.FatJet.pt > 0).process(events)


def test_generator_weights_must_be_chosen(tmp_path, frame):
    events = NanoEventsFactory.from_root({write_nanoaod(tmp_path / "a.root", frame, -2.0): "Events"}).events()
    with pytest.raises(InputError, match=r"input\.weight=genWeight.*a function as 'weight'"):
        DijetProcessor().process(events)
    assert DijetProcessor(weight=lambda events: events.genWeight).process(events)


def test_a_set_of_features_does_not_depend_on_the_chunks(tmp_path, frame):
    frame = frame[:4].copy()
    frame.loc[1, ["tau3j1", "tau3j2"]] = np.nan
    path = str(write_nanoaod(tmp_path / "a.root", frame))
    events = run(DijetProcessor({"features": "substructure"}), {"a": [path]}, chunksize=1)["events"]
    wanted = read(path, features="substructure")
    assert (events.names, events.cutflow, len(events)) == (wanted.names, wanted.cutflow, 3)


@pytest.mark.parametrize(
    ("name", "schema", "tree"),
    [
        ("nano_tt_v12", NanoAODSchema, "Events"),
        ("pfnano", NanoAODSchema, "Events"),
        ("delphes", DelphesSchema, "Delphes"),
    ],
)
def test_real_files_give_what_convert_writes(shared_data, tmp_path, name, schema, tree):
    path = str(shared_data / "formats" / f"{name}.root")
    # coffea's schema expects a mass for each track, which this version of Delphes did not write.
    options = {"iteritems_options": {"filter_name": "FatJet*"}} if name == "delphes" else {}
    config = {"input": {"weight": False}}
    result = run(DijetProcessor(config), {name: [path]}, schema=schema, tree=tree, chunksize=100, **options)
    assert result["cutflow"] == convert(path, tmp_path / "out.parquet", config)
    assert table_of(result["events"]).tobytes() == table_of(read(tmp_path / "out.parquet")).tobytes()


def lazily(instance, fileset, schema=NanoAODSchema, tree="Events", steps=None):
    """Each dataset's result from apply_to_fileset."""
    pytest.importorskip("dask_awkward")
    place = {"object_path": tree, "steps": steps}
    specs = {name: {"files": dict.fromkeys(sorted(paths), place)} for name, paths in fileset.items()}
    (results,) = dask.compute(apply_to_fileset(instance, specs, schemaclass=schema), scheduler="sync")
    return results


def test_apply_to_fileset_gives_what_the_runner_gives(fileset):
    def select(events):
        selection = PackedSelection()
        selection.add("hard jet", ak.max(events.FatJet.pt, axis=1) > 1500)
        return selection

    def weight(events):
        weights = Weights(None if dask.is_dask_collection(events) else len(events))
        weights.add("generator", events.genWeight * (events.event % 3 - 0.5))
        return weights

    options = {"keep": ["run", "event"], "select": "delta_eta < 1", "validation": "delta_eta > 1.2"}
    instance = DijetProcessor(
        {"input": options},
        select=select,
        weight=weight,
        label=lambda events: events.metadata["dataset"] == "signal",
        jets=lambda events: events.FatJet[events.FatJet.pt > 1250],
    )
    eager, lazy = run(instance, fileset), lazily(instance, fileset, steps=[[0, 13], [13, 30]])
    assert len(eager["validation"]) == sum(len(lazy[name]["validation"]) for name in fileset) > 0
    for name, wanted in eager["datasets"].items():
        assert lazy[name]["cutflow"] == wanted.cutflow and wanted.weights.min() < 0
        assert wanted.kept["event"].dtype == np.int64
        for column, values in wanted.to_arrays().items():
            assert_array_equal(lazy[name]["events"].to_arrays()[column], values)


@pytest.mark.filterwarnings("ignore:Skipping .* as it is")
@pytest.mark.parametrize("lazy", [False, True])
def test_real_physlite_gives_what_the_reader_gives(shared_data, lazy):
    path = str(shared_data / "formats" / "physlite.root")
    options = {"jets": "AnalysisLargeRJetsAuxDyn", "unit": "MeV", "keep": "EventInfoAuxDyn.eventNumber"}
    options["weight"] = "EventInfo.mcEventWeights[0]"
    arguments = DijetProcessor({"input": options}), {"tt": [path]}
    where = {"schema": PHYSLITESchema, "tree": "CollectionTree"}
    result = lazily(*arguments, **where)["tt"] if lazy else run(*arguments, chunksize=100, **where)
    for name, values in read(path, **options).to_arrays().items():
        assert_array_equal(result["events"].to_arrays()[name], values)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The variables that the manual's examples leave, after running on 300 signal events among 20,000."""
    folder = tmp_path_factory.mktemp("example")
    (folder / "nano").mkdir()
    frame = dijets(20_000)
    peak = frame.index[abs(expected(frame)[:, 0] - 3500) < 150][:300]
    frame.loc[peak, ["mj1", "mj2"]] = np.random.default_rng(0).normal([700, 100], 8, (300, 2))
    for start in (0, 1):
        write_nanoaod(folder / "nano" / f"{start}.root", frame[start::2])
    manual = (Path(__file__).parents[1] / "docs" / "coffea.md").read_text()
    variables = {}
    with chdir(folder):
        exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), variables)
    return SimpleNamespace(folder=folder, **variables)


def test_the_manuals_example_finds_the_signal_again(example):
    cut = next(cut for cut in example.result.windows[0].cuts if cut.efficiency == 0.01)
    assert example.heavier_jet.sum(flow=True).value == example.counts["events"] == cut.observed
    assert example.heavier_jet[hist.loc(660) : hist.loc(750) : sum].value > 250
    assert example.filled["cutflow"] == example.selected["cutflow"]


def test_every_executor_reproduces_the_scans_counts(executor, example):
    fileset = {path.stem: [str(path)] for path in (example.folder / "nano").iterdir()}
    instance = ClassifierProcessor(example.folder / "run", weight=lambda events: 2)
    spectrum = run(instance, fileset, executor, chunksize=4000)["histograms"]["mjj"][sum, "3300-3700", :, :]
    (window,) = example.result.windows
    assert spectrum["none", :].values().sum() == spectrum["none", sum].value == 2 * window.events
    for cut in window.cuts:
        assert spectrum[f"{cut.efficiency:g}", sum].value == 2 * cut.observed


def test_apply_to_fileset_fills_the_same_histograms(example):
    instance = ClassifierProcessor(example.folder / "run", example.axes, select=example.select)
    result = lazily(instance, {"data": [str(path) for path in (example.folder / "nano").iterdir()]})["data"]
    assert result == example.filled


def test_a_chunk_without_selected_events_adds_nothing(example, fileset):
    instance = ClassifierProcessor(example.folder / "run", select=lambda events: events.event < 0)
    result = run(instance, fileset, chunksize=30)
    assert result["histograms"]["mjj"].sum(flow=True).value == result["cutflow"]["selection"] == 0
