import re
import subprocess
from pathlib import Path

import pytest

from curtains_hep import ConfigError
from curtains_hep.clusters.condor.job import describe, worker_script
from curtains_hep.clusters.condor.site import Site, choose_site, load_site

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "name", ["generic", "lxplus", "local", *sorted(ROOT.glob("jobs/sites/*.yaml"))], ids=str
)
def test_every_profile_describes_a_job(name):
    assert "request_gpus" in describe(load_site(name))


def test_a_file_changes_its_base_and_flags_change_the_file(tmp_path):
    (tmp_path / "mine.py").touch()
    file = tmp_path / "site.yaml"
    file.write_text(
        "base: lxplus\nworkers: 9\nsubmit: {+Group: '\"exo\"'}\ntransfer: mine.py\ncontainer: my.sif\n"
    )
    site = choose_site(file, None, None, "cpu")
    assert (site.workers, site.gpus, site.scheduler_ports) == (9, 0, "8786")
    assert site.submit == {"MY.SendCredential": "True", "+Group": '"exo"'}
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
    commands = [line for line in describe(site).splitlines() if not line.startswith("#")]
    assert "container_image = /images/$(DOLLAR)(Process).sif" in commands
    assert not any("touch" in line for line in commands)


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs" / "grid.md").read_text()
    assert [key for key in Site.model_fields if f"`{key}`" not in manual] == []
