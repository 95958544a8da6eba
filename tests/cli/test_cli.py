"""Flags and bad input."""

import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import typer

from curtains_hep import ConfigError, api, cli
from curtains_hep.cli.settings import configure


@pytest.fixture
def main(monkeypatch, tmp_path, public, capsys):
    """Call the command in this process, in an empty folder. Returns its exit status and what it printed."""

    def main(line):
        monkeypatch.setattr(
            sys, "argv", ["curtains-hep", *line.format(input=public / "events.parquet").split()]
        )
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    # The command would set these for the rest of the tests.
    for name in ("fixed_arithmetic", "collect_less"):
        monkeypatch.setattr(f"curtains_hep.cli.verbs.{name}", dict)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    return main


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "curtains_hep", "scan", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "START:STOP:WIDTH[:STEP]" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "torch", "distributed", "matplotlib"}


def test_the_manual_lists_every_verb_and_flag():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    verbs = {name: verb for name, verb in typer.main.get_command(cli.app).commands.items() if not verb.hidden}
    flags = {name for verb in verbs.values() for item in verb.params for name in item.opts if "--" in name}
    assert [name for name in (*verbs, *flags) if not re.search(f"[`[ ]{name}[`\\] ]", manual)] == []


def test_bad_input_is_one_line_and_leaves_nothing(run, tmp_path):
    printed = run("scan", "absent.h5", "--out", "deep/run", cwd=tmp_path, status=1)
    assert printed.startswith("Error: ") and "absent.h5" in printed and printed.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scan {input} --out run --windows 3000:4600", "START:STOP:WIDTH"),
        ("scan {input} --out run --windows 9000:9200:200", "9000"),
        ("scan {input} --out run --preset papr", "Did you mean 'paper'?"),
        ("scan {input} --out run --generator curtain", "Did you mean 'curtains'?"),
        ("scan {input} --out run --set fold=3", "Did you mean 'folds'?"),
        ("scan {input} --out run --set folds", "KEY=VALUE"),
        ("scan {input} --out run --workers -1", "between 0 and"),
        ("scan {input} --out {input}", "it is a file"),
        ("submit {input} --out run", "--grid for HTCondor"),
        ("submit {input} --out run --grid --site lxplu", "Did you mean 'lxplus'?"),
        ("submit {input} --out run --grid --scheduler tcp://127.0.0.1:1", "Choose one"),
        ("submit {input} --out run --grid --gpus 0 --device cuda", "ask for no GPU"),
        ("compare {input} --out run --gpus 1", "needs --grid"),
        ("scan {input} --out run --blind 3.4:3.6", "Did you mean 3400:3600?"),
        ("submit {input} --out run --grid --dry-run --windows 3:4.6:0.2", "not in TeV"),
        (
            "submit {input} --out run --grid --dry-run --windows 2000:2200:200 --set input.select=mjj>2000",
            "SB1",
        ),
        ("submit {input} --out run --grid --dry-run --inject 5000", "inject"),
        ("submit {input} --out run --grid --dry-run --generator idealised-over", "--background"),
        ("compare {input} --out run --injections 100,5000 --workers 0", "inject"),
        ("report run --set folds=3", "Only style"),
        ("resume run", "not a run folder"),
        ("status .", "not a run folder"),
        ("cancel run", "not a run folder"),
    ],
)
def test_bad_input_names_its_cause(main, tmp_path, line, message):
    status, _ = main(line)
    assert status.startswith("Error: ") and message in status
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused_before_the_inputs_are_read(main):
    assert "no GPU" in main("scan absent.h5 --out run --device cuda")[0]


def test_clusters_that_are_not_there_are_refused_before_the_inputs_are_read(main, monkeypatch):
    monkeypatch.setattr("curtains_hep.clusters.dask._CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert "Cannot reach a Dask scheduler" in main(f"submit absent.h5 --out run --scheduler {address}")[0]
    monkeypatch.setenv("PATH", "")
    assert "condor_q is not on the PATH" in main("submit absent.h5 --out run --grid --site local")[0]


def test_a_dry_run_prints_the_description_and_writes_nothing(main, tmp_path):
    status, printed = main("submit {input} --out run --grid --dry-run")
    assert status == 0 and "request_gpus = 0" in printed
    assert "request_gpus = 1" in main("submit {input} --out run --grid --preset paper --dry-run")[1]
    assert "The run can start" in main("scan {input} --out run --workers 0 --dry-run")[1]
    assert not list(tmp_path.iterdir())


def test_each_studys_flags_reach_its_section(main, monkeypatch):
    seen = []
    monkeypatch.setattr(api, "run_study", lambda order, *rest, **more: seen.append(order.config))
    main("compare x --out run --generators curtains,sidebands --injections 500 --injections 0 --seeds 2")
    main("calibrate --out run --mode tail --experiments 9 --events 2000")
    main("limits x --out run --strengths 10,20 --luminosity 139 --acceptance 0.5 --systematic jes=0.05")
    api.compare("x", generators=["curtains", "sidebands"], injections=[500, 0], seeds=2)
    api.calibrate(mode="tail", experiments=9, events=2000)
    compare, calibrate, limits, *from_python = seen
    assert (compare.compare.generators, compare.compare.injections) == (("curtains", "sidebands"), (500, 0))
    assert from_python == [compare, calibrate]
    assert calibrate.calibrate.model_dump(exclude_unset=True) == {
        "mode": "tail",
        "experiments": 9,
        "events": 2000,
    }
    assert (limits.limits.strengths, limits.limits.systematics) == ((10, 20), {"jes": 0.05})


def test_convert_and_plugins(main, tmp_path):
    status, printed = main("convert {input} --out small.root --set input.select=mjj>3000")
    assert status == 0 and "30,060" in printed and "mjj>3000" in printed
    assert (tmp_path / "small.root").exists()
    assert "generator curtains (from curtains-hep)" in main("plugins")[1]


def test_flags_override_set_which_overrides_the_file(tmp_path):
    file = tmp_path / "search.yaml"
    file.write_text("seed: 1\nfolds: 3\nblind: 3400:3600\ninput: {mass: m, jets: Jet}\n")
    forest = "sklearn.ensemble.RandomForestClassifier"
    assignments = ["seed=2", "folds = 4", "blind=null", "input.mass=mgg", "cuts=0.01, 1e-3", "features=mj1"]
    config = configure(file, [*assignments, f"options.{forest}.max_depth=3", "options.mlp.hidden=8"], seed=3)
    assert (config.seed, config.folds, config.blind) == (3, 4, None)
    assert (config.cuts, config.features) == ((0.01, 0.001), ("mj1",))
    assert (config.input.mass, config.input.jets) == ("mgg", "Jet")
    assert config.options == {forest: {"max_depth": 3}, "mlp": {"hidden": 8}}
    with pytest.raises(ConfigError, match="not valid YAML"):
        configure(None, ["cuts=[0.1"])


def test_a_second_selection_or_blinded_range_adds_to_the_first(tmp_path):
    (tmp_path / "search.yaml").write_text("blind: 3000:3100\n")
    assignments = ["input.select=mj1 > 20", "input.select=delta_r < 4", "blind=3200:3300"]
    assignments += ["input.derive={a: mj1 + 1}", "input.derive={b: mj1 + 2}"]
    config = configure(tmp_path / "search.yaml", assignments, blind=["3400:3500", "3600:3700"])
    assert config.input.select == ("mj1 > 20", "delta_r < 4") and list(config.input.derive) == ["a", "b"]
    assert [band.low for band in config.hidden] == [3000, 3200, 3400, 3600]
