"""Plugins as their authors ship them: built and installed by pip, then used through the command."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import curtains_hep
from curtains_hep import load_config
from curtains_hep.models import registry

ROOT = Path(__file__).parents[3]


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)


@pytest.fixture
def shell(tmp_path):
    """Runs a script in ``tmp_path / "work"``. pip needs no index, and installs beside that folder."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(tmp_path / "site"),
        "PIP_TARGET": str(tmp_path / "site"),
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one inverted
    }

    def run(script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path / "work", env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_tutorial_runs_as_written(tmp_path, shell):
    work = tmp_path / "work"
    work.mkdir()
    for block in blocks("plugins.md", "python|toml"):
        (work / block.splitlines()[0].removeprefix("# ")).write_text(block)
    packaged, decorated = map(shell, blocks("plugins.md", "sh"))

    assert "linear (from linear-shift)" in packaged
    assert "The share of the trend that is applied." in packaged
    results = json.loads((work / "run" / "results.json").read_text())
    assert results["config"]["options"]["linear"] == {"strength": 0.9}
    assert results["windows"][0]["closure_auc"] < 0.6
    assert (work / "run" / "report.html").exists()
    assert "events with closure 0.5" in packaged
    assert abs(float(decorated.rpartition("z =")[2])) < 3


def test_the_shipped_plugins_install_and_are_listed(tmp_path, shell):
    shutil.copytree(ROOT / "plugins", tmp_path / "work")
    listed = shell("pip install ./*/ && curtains-hep plugins")
    for name in ("flow-matching", "lacathode", "r-anode", "radot", "salad"):
        assert f"{name} (from curtains-{name}" in listed


@pytest.mark.parametrize(
    "file", sorted(ROOT.glob("plugins/*/curtains_*/*.py")), ids=lambda file: file.parent.name
)
def test_a_shipped_plugin_uses_public_names_alone(file):
    text = file.read_text()
    assert not re.search(r"(from|import) curtains_hep\.", text)
    assert set(re.findall(r"\bch\.(\w+)", text)) <= set(curtains_hep.__all__)


@pytest.mark.parametrize("example", blocks("models.md", "yaml"), ids=lambda example: example.split()[1])
def test_the_documented_options_are_valid(example):
    config = load_config(YAML(typ="safe").load(example))
    registry.check_models(config)
    assert config.classifier in config.options


def test_the_documented_variants_are_those_of_the_documented_flags():
    (example,) = blocks("compare.md", "yaml")
    typed = load_config(compare={"variants": ["bdt.trees=10,40", "bdt.leaves=8,32"]})
    assert load_config(YAML(typ="safe").load(example)).compare.variants == typed.compare.variants
