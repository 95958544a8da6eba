import re
import subprocess
from pathlib import Path

import pytest

from curtains_hep import ConfigError, RunError
from curtains_hep.clusters.base import Demand
from curtains_hep.clusters.condor.job import describe, worker_script
from curtains_hep.clusters.condor.request import request_for
from curtains_hep.clusters.condor.site import Site, choose_site, load_site

ROOT = Path(__file__).parents[2]


def job_of(site, **demand):
    return describe(request_for(site.model_copy(update={"check_pool": False}), Demand(1, **demand)))


@pytest.mark.parametrize(
    "name", ["generic", "lxplus", "local", *sorted(ROOT.glob("jobs/sites/*.yaml"))], ids=str
)
def test_every_profile_describes_a_job(name):
    assert "request_gpus" in job_of(load_site(name))


def test_a_file_changes_its_base_and_flags_change_the_file(tmp_path):
    (tmp_path / "mine.py").touch()
    file = tmp_path / "site.yaml"
    file.write_text(
        "base: lxplus\nworkers: 9\nsubmit: {+Group: '\"exo\"'}\ntransfer: mine.py\ncontainer: my.sif\n"
    )
    site = choose_site(file, None, None, "cpu")
    assert (site.workers, site.gpus, site.scheduler_ports) == (9, 0, "8786")
    assert site.submit == load_site("lxplus").submit | {"+Group": '"exo"'}
    assert (site.transfer, site.container) == ((str(tmp_path / "mine.py"),), str(tmp_path / "my.sif"))
    assert choose_site(file, 2, 1, "auto").workers == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("worker: 2", "Did you mean 'workers'?"),
        ("worker_ports: 9-1", "LOW:HIGH"),
        ('requirements: "true\\nqueue 1000"', "one line"),
        ("submit: {'queue 5 #': x}", "submit"),
        ("transfer: [absent.py]", "does not exist"),
    ],
)
def test_a_bad_profile_is_named(tmp_path, text, message):
    (tmp_path / "site.yaml").write_text(text)
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_site(tmp_path / "site.yaml")


@pytest.mark.parametrize(
    ("gpus", "device", "networks", "asked"),
    [
        (None, "auto", False, 0),
        (None, "auto", True, 1),
        (None, "cpu", True, 0),
        (None, "cuda", False, 1),
        (1, "auto", False, 1),
        (0, "auto", True, 0),
    ],
)
def test_a_gpu_is_asked_for_networks_or_by_the_user(gpus, device, networks, asked):
    job = job_of(choose_site("generic", None, gpus, device), networks=networks)
    assert f"request_gpus = {asked}" in job and ("Capability >= 7.5" in job) == bool(asked)


def test_memory_follows_the_events_and_too_little_is_refused():
    assert request_for(Site(check_pool=False), Demand(1, memory_gb=6.2)).memory_gb == 7
    with pytest.raises(RunError, match=r"needs about 6\.2 GB .* gives 4"):
        request_for(Site(memory_gb=4), Demand(1, memory_gb=6.2))


def test_a_profiles_values_stay_as_they_were_typed(tmp_path):
    (tmp_path / "site.yaml").write_text(
        "environment: {VER: 3.10, ID: 007, ON: true, DAY: 2024-01-05}\nworkers: 7"
    )
    site = load_site(tmp_path / "site.yaml")
    assert site.environment == {"VER": "3.10", "ID": "007", "ON": "true", "DAY": "2024-01-05"}
    assert site.workers == 7


def test_text_stays_text(tmp_path):
    text = """a "b" 'c' $(touch x) `touch y` $HOME"""
    site = Site(environment={"NOTE": text}, python=text, container="/images/$(Process).sif", setup=["cd /"])
    command = [
        "bash",
        "-c",
        worker_script(site),
        "worker.sh",
        "-c",
        'echo "$NOTE|$CURTAINS_PYTHON|$HOME|$PWD"',
    ]
    printed = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True, check=True).stdout
    assert printed == f"{text}|{text}|{tmp_path}|{tmp_path}\n"
    assert not list(tmp_path.iterdir())
    commands = [line for line in job_of(site).splitlines() if not line.startswith("#")]
    assert "container_image = /images/$(DOLLAR)(Process).sif" in commands
    assert not any("touch" in line for line in commands)


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs" / "grid.md").read_text()
    assert [key for key in Site.model_fields if f"`{key}`" not in manual] == []
