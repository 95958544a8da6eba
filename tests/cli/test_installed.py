"""The package as users get it: built from a git URL, and run far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def test_the_demo_finds_its_signal_when_installed_from_a_git_url(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(CHECKOUT / "curtains_hep", source / "curtains_hep")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm source"):
        subprocess.run(["git", *command.split()], cwd=source, check=True)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, f"git+{source.as_uri()}"], check=True
    )

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert python("-c", "import curtains_hep; print(curtains_hep.__file__)").startswith(str(site))
    assert "An excess at " in python("-m", "curtains_hep", "demo")
    results = json.loads((tmp_path / "demo" / "results.json").read_text())
    (excess,) = results["excesses"]
    assert results["global"]["z"] > 5 and abs(excess["mass"] - 3500) < 3 * excess["mass_error"] < 50
    assert all(window["valid"] for window in results["windows"])
    assert (tmp_path / "demo" / "report.html").stat().st_size > 100_000
