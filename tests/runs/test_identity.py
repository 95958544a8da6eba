"""What continues, extends or unblinds a run, and what is another one. The study here only keeps notes."""

import importlib
import json
import shutil
import subprocess
import sys
import textwrap
from types import ModuleType

import pytest

import curtains_hep
from curtains_hep import Config, ConfigError, InputError, PluginError, RunError, load_config, simulate
from curtains_hep.results.base import Result
from curtains_hep.runs.code import fingerprint
from curtains_hep.runs.folder import RunFolder
from curtains_hep.runs.plan import pack_plan
from curtains_hep.runs.tasks import Record, Task
from curtains_hep.studies.base import Study
from curtains_hep.studies.inputs import UnreadInputs
from curtains_hep.studies.kinds import STUDIES
from curtains_hep.studies.placement import Placement
from curtains_hep.studies.planning import Order, open_run, rehearse

EVENTS = simulate(2000, seed=0)
PLUGIN = """
import curtains_hep, helper
from curtains_hep.models.generators.sidebands import Sidebands

class Mine(Sidebands):
    shift = helper.SHIFT
"""


class Notes(Study):
    @classmethod
    def plan(cls, config, inputs):
        return pack_plan({"events": inputs.events}, [], blind=config.blind is not None)

    def tasks(self):
        def gather():
            if self.config.seed == 13:
                raise InputError("Every trial would say this.")

        def step(inputs, context):
            return [Record()]

        names = (self.config.generator, self.config.classifier)
        return [Task(f"step{n}", "", "note", step, gather, models=(name,)) for n, name in enumerate(names)]

    def finish(self, failures):
        self.folder.write_results(Result())


@pytest.fixture
def out(tmp_path, monkeypatch):
    for kind in STUDIES:
        monkeypatch.setitem(STUDIES, kind, Notes)
    return tmp_path / "run"


def order(kind="scan", events=EVENTS, unblind=False, redo=False, **settings):
    config = load_config({"generator": "sidebands", "classifier": "kernel"}, **settings)
    return Order(kind, UnreadInputs(events), config, unblind, redo)


@pytest.fixture
def run(out):
    def run(*arguments, **settings):
        wanted = order(*arguments, **settings)
        Placement(workers=0).run(lambda cluster: open_run(wanted, out, cluster), wanted, out, page=False)
        return RunFolder(out)

    return run


def times(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("steps/*")}


def test_what_counts_as_the_same_run(run, capsys):
    run(windows="3000:3400:200")
    assert "already finished" not in capsys.readouterr().err
    run(device="cpu", input={"jets": "Jet"}, compare={"seeds": 9}, windows=(3000, 3400, 200))
    assert "already finished" in capsys.readouterr().err
    for settings, message in [
        ({"kind": "limits"}, "made by 'scan', not 'limits'"),
        ({"windows": "3000:3200:200"}, r"windows\.stop is 3400\.0 there and 3200\.0 here"),
        ({"blind": "3400:3600"}, "blind is null there"),
        ({"events": EVENTS[1:]}, "the input events differ"),
    ]:
        with pytest.raises(RunError, match=message):
            run(**{"windows": "3000:3400:200"} | settings)


def test_a_revisable_setting_is_stored_and_keeps_the_steps(run, out):
    run("limits")
    before = times(out)
    assert run("limits", style={"label": "Internal"}).config.style.label == "Internal"
    assert run("limits", limits={"luminosity": 139, "acceptance": 0.5}).config.limits.luminosity == 139
    assert times(out) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"generator": "absent"}, "Unknown generator"),
        ({"blind": "3.4:3.6"}, "hides no event.*Did you mean 3400:3600"),
        ({"blind": ["3400:3600", "9000:9100"]}, "9000:9100 hides no event"),
        ({"unblind": True}, "holds none"),
        ({"seed": 13}, "Every trial"),
    ],
)
def test_a_refused_start_leaves_nothing_and_a_dry_run_refuses_it_too(run, out, settings, message):
    with pytest.raises(curtains_hep.CurtainsError, match=message):
        rehearse(order(**settings), out)
    with pytest.raises(curtains_hep.CurtainsError, match=message):
        run(**settings)
    assert not out.exists()


def test_a_run_that_cannot_fit_is_refused_at_the_start(run, out, monkeypatch):
    monkeypatch.setattr(Notes, "memory_gb", lambda self: 1e6)
    with pytest.raises(RunError, match=r"needs about 1000000\.0 GB"):
        run()
    assert not out.exists()


def test_only_unblind_opens_a_range(run, out, monkeypatch):
    both = ["3400:3600", "3000:3100"]
    run(blind=both)
    before = times(out)
    (out / "plots").mkdir()
    for settings, message in [
        ({}, "blinded at 3000:3100 and 3400:3600"),
        ({"blind": both[0]}, "blinded at 3000:3100, which"),
        ({"blind": both[0], "unblind": True}, "opens all"),
        ({"unblind": True, "seed": 1}, "seed is 0 there"),
    ]:
        with pytest.raises(RunError, match=message):
            run(**settings)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, "store_manifest", interrupt)
        run(unblind=True)
    assert RunFolder(out).values("summary")["blind"] and not RunFolder(out).unblindings

    for settings in ({"blind": both[::-1], "unblind": True}, {"blind": both, "unblind": True}, {}):
        opened = run(**settings)
        assert not opened.values("summary")["blind"] and opened.config.blind is None
        assert [(item.low, item.high) for item in opened.unblindings] == [(3000, 3100), (3400, 3600)]
    assert times(out) == before and not (out / "plots").exists()
    with pytest.raises(RunError, match="was unblinded at"):
        run(blind=both)


def test_a_blind_run_that_was_killed_while_planning_stays_blind(run, out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Notes, "plan", lambda *arguments: sys.exit())
        run(blind="3400:3600")
    with pytest.raises(RunError, match="--unblind"):
        run()


@pytest.mark.parametrize("name", ["steps/step0.npz", "plan/events.npz", "results.json"])
def test_a_cut_off_file_is_not_finished_and_is_made_again(run, out, name):
    run()
    assert curtains_hep.status(out).state == "finished"
    whole = (out / name).read_bytes()
    (out / name).write_bytes(whole[: len(whole) // 2])
    assert curtains_hep.status(out).state in ("stopped", "failed")
    run()
    assert curtains_hep.status(out).state == "finished"


def test_status_imports_nothing_that_the_folder_names(run, out, tmp_path):
    run()
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    manifest = json.loads((out / "run.json").read_text())
    manifest["config"] |= {"generator": "trap:Model", "classifier": "decorated-elsewhere"}
    (out / "run.json").write_text(json.dumps(manifest))
    command = [sys.executable, "-X", "importtime", "-m", "curtains_hep", "status", out]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "scan finished, 2 of 2" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not loaded & {"trap", "torch", "sklearn", "distributed", "matplotlib"}


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "helper.py").write_text("SHIFT = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield {"generator": "mine:Mine"}
    for name in ("mine", "helper"):
        sys.modules.pop(name, None)


def test_an_edited_plugin_is_another_run_unless_its_steps_are_redone(run, out, tmp_path, plugin):
    run(**plugin)
    before = times(out)
    (tmp_path / "helper.py").write_text("SHIFT = 200\n")
    with pytest.raises(PluginError, match=r"helper\.py has been edited.*reload"):
        run(**plugin)
    importlib.reload(sys.modules["helper"])
    with pytest.raises(RunError, match=r"the code of the generator 'mine:Mine' has changed\. Add --redo"):
        run(**plugin)
    with pytest.raises(RunError, match="has changed"):
        curtains_hep.resume(out, workers=0)
    assert times(out) == before

    run(**plugin, redo=True)
    after = times(out)
    assert after["step0.npz"] != before["step0.npz"] and after["step1.npz"] == before["step1.npz"]
    run(**plugin)
    sys.modules["mine"].__version__ = "2"
    with pytest.raises(RunError, match="is now 2"):
        run(**plugin)
    shutil.rmtree(out / "steps")
    assert run(**plugin).manifest.models["mine:Mine"].version == "2"


def test_of_a_script_only_what_the_model_uses_counts(monkeypatch):
    def digest(text):
        monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
        exec(textwrap.dedent(text), vars(main))
        return fingerprint(main.Model)

    script = """
        import numpy as np
        LAYERS, seeds = [64, 64], 3
        def scale(x): return [2 * np.sqrt(item) for item in x]
        class Model:
            needs = frozenset({"truth", "background"})
            def fit(self, x, rate=0.1): return scale(x), LAYERS, super().__init__()
    """
    first = digest(script)
    assert digest("\n\n" + script.replace(", 3", ", 5  # more")) == first
    for edit in [("64]", "32]"), ("2 *", "3 *"), ("sqrt", "log"), ("0.1", "0.2"), ('"truth", ', "")]:
        assert digest(script.replace(*edit)) != first, edit


def test_options_that_cannot_be_stored_are_refused(run):
    with pytest.raises(ConfigError, match="plain numbers"):
        run(options={"kernel": {"anything": Config}})
