import json
import sys
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("curtains-hep"))
SEARCH = ["--windows", "3200:3600:200", "--generator", "gated:Gated", "--seed", "7"]


def until(condition, seconds=180):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def numbers(folder):
    """A run's results, without its timings and settings."""
    results = json.loads((folder / "results.json").read_text())
    for window in results["windows"]:
        del window["seconds"]
    return {key: results[key] for key in ("global", "windows", "cutflow")}


def stored(folder):
    """When each finished step was written."""
    return {path: path.stat().st_mtime_ns for path in (folder / "steps").rglob("[!.]*.npz")}
