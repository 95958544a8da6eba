"""Whole runs of the executable, and what can happen to them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

import curtains_hep
from curtains_hep.processes import fixed_arithmetic
from tests.cli.helpers import SEARCH, numbers, stored, until


@pytest.fixture
def copy(planned, tmp_path):
    return shutil.copytree(planned, tmp_path / "a [b] run")


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_killed_run_resumes_alone_and_redoes_nothing(start, run, copy, reference, tmp_path):
    elsewhere = {"cwd": tmp_path, "GATE": tmp_path}
    with start("resume", copy, "--workers", 2, **elsewhere) as driver:
        try:
            until(lambda: len(stored(copy)) == 3 and list(copy.glob("checkpoints/*/state-*")))
            assert "Another driver is working" in run("resume", copy, status=1)
            status = run("status", copy)
            assert "a [b] run: scan running, 3 of 6 steps done" in status
            assert ["3400-3600", "running", "waiting", "waiting"] in map(str.split, status.splitlines())
            children = psutil.Process(driver.pid).children(recursive=True)
        finally:
            driver.kill()
    assert len(children) == 3
    until(lambda: not any(map(alive, children)))

    before = stored(copy)
    (tmp_path / "open").touch()
    run("resume", copy, "--workers", 1, "--device", "cpu", **elsewhere)
    assert before.items() < stored(copy).items()
    assert (tmp_path / "attempt-2").exists(), "the checkpoint was lost"
    assert numbers(copy) == reference


def test_a_run_that_is_killed_while_it_plans_resumes(start, run, reference, tmp_path):
    out = tmp_path / "run"
    with start("scan", "events.parquet", "--out", out, *SEARCH) as driver:
        until((out / "run.json").exists)
        driver.kill()
    assert json.loads((out / "run.json").read_text())["plan"] is None
    run("resume", out, "--workers", 0, cwd=tmp_path)
    assert numbers(out) == reference


def test_a_failing_window_loses_no_other_and_can_be_retried_interrupted_and_cancelled(
    start, run, copy, reference, tmp_path
):
    (tmp_path / "fail").touch()
    printed = run("resume", copy, status=1, GATE=tmp_path)
    assert "3400-3600 template failed: The gate is [red]shut[/red]." in printed
    good, bad = numbers(copy)["windows"]
    assert good == reference["windows"][0] and bad["status"] == "failed"
    assert (copy / "report.html").exists()
    assert "scan failed" in run("status", copy)
    assert "gated.py" in (copy / "errors" / "3400-3600" / "template.txt").read_text()

    (tmp_path / "fail").unlink()
    with start("resume", copy, GATE=tmp_path) as driver:
        until((tmp_path / "attempt-2").exists)
        driver.send_signal(signal.SIGINT)
        printed = driver.communicate()[1]
    assert driver.returncode == 130
    assert printed.endswith(f"go on with: curtains-hep resume '{copy}'\n") and "Traceback" not in printed

    with start("resume", copy, "--workers", 0, GATE=tmp_path) as driver:
        until((tmp_path / "attempt-3").exists)
        assert curtains_hep.cancel(copy).stopped_driver
        assert "cancelled" in driver.communicate()[1]


def test_a_plain_script_with_its_own_plugin_gives_the_same_numbers(reference, public, tmp_path):
    """It has no ``__main__`` guard and no run folder, and its class exists nowhere else."""
    (tmp_path / "script.py").write_text(
        """
import curtains_hep
from curtains_hep.models.generators.f4f import FlowsForFlows

@curtains_hep.register_generator("mine")
class Mine(FlowsForFlows):
    class Options(FlowsForFlows.Options):
        unused: int = 1

events = curtains_hep.simulate(30_000, 60, seed=3)
result = curtains_hep.scan(events, {"windows": "3200:3600:200"}, generator="mine", seed=7)
print(result.global_.model_dump_json())
"""
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == reference["global"]
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_the_users_own_cluster_gives_the_same_numbers(run, copy, reference):
    """Its workers have several threads, and cannot import the plugin."""
    loopback = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    options = {"host": "127.0.0.1", "memory_limit": 0, **loopback}
    with mock.patch.dict(os.environ, fixed_arithmetic()):
        cluster = LocalCluster(n_workers=1, threads_per_worker=4, **options)
    with cluster:
        run("submit", "--scheduler", cluster.scheduler_address, "events.parquet", "--out", copy, *SEARCH)
        assert len(cluster.scheduler.workers) == 1
    assert numbers(copy) == reference


def test_another_run_is_refused_and_the_same_events_from_python_are_not(
    finished, events, public, monkeypatch
):
    monkeypatch.syspath_prepend(public)
    same = {
        "out": finished,
        "windows": "3200:3600:200",
        "generator": "gated:Gated",
        "seed": 7,
        "plan_only": True,
    }
    before = {path: path.stat().st_mtime_ns for path in finished.rglob("[!.]*")}
    with pytest.raises(curtains_hep.RunError, match="seed is 7 there and 8 here"):
        curtains_hep.scan(events, **same | {"seed": 8})
    with pytest.raises(curtains_hep.RunError, match=r"options\.gated:Gated\.epochs is \d+ there and 1 here"):
        curtains_hep.scan(events, **same, options={"gated:Gated": {"epochs": 1}})
    with pytest.raises(curtains_hep.RunError, match="the input events differ"):
        curtains_hep.scan(events[1:], **same)
    broken = replace(events[:1], mass=np.array([np.nan]))
    shuffled = curtains_hep.Events.concatenate([broken, events]).with_features(events.names[::-1])
    curtains_hep.scan(shuffled, **same, device="cpu")
    assert before == {path: path.stat().st_mtime_ns for path in finished.rglob("[!.]*")}


def test_report_writes_the_page_again(run, finished, copy):
    assert "no results yet" in run("report", copy, status=1)
    (finished / "report.html").unlink()
    run("report", finished, "--set", "style.experiment=CMS", "--set", "style.label=Private work")
    assert "Private work" in (finished / "report.html").read_text()
    run("export", finished, "--out", copy / "paper")
    assert list((copy / "paper" / "tables").glob("*.csv"))


def test_a_breakpoint_in_a_plugin_stops_in_the_commands_own_debugger(public, tmp_path):
    (tmp_path / "stopping.py").write_text(
        """
from curtains_hep.models.generators.sidebands import Sidebands

class Stopping(Sidebands):
    def fit(self, data):
        breakpoint()
        return super().fit(data)
"""
    )
    search = ["--windows", "3200:3600:200", "--generator", "stopping:Stopping", "--workers", "0"]
    command = [
        sys.executable,
        "-m",
        "curtains_hep",
        "scan",
        public / "events.parquet",
        "--out",
        "run",
        *search,
    ]
    typed = "p data.window.sr.width\nquit\n"
    done = subprocess.run(command, cwd=tmp_path, input=typed, capture_output=True, text=True, timeout=300)
    assert "(Pdb) 200.0" in done.stdout and done.stdout.count("(Pdb)") == 2
    assert done.returncode == 130, done.stderr
