import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from curtains_hep import simulate
from tests.cli.helpers import COMMAND, SEARCH, numbers


@pytest.fixture(scope="session")
def events():
    """Too little signal for an excess, whose fit would double the time of every run."""
    return simulate(30_000, 60, seed=3)


@pytest.fixture(scope="session")
def public(events):
    """A folder with the input and the plugin, which the pool's user can read too."""
    with tempfile.TemporaryDirectory(prefix="curtains-test-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(Path(__file__).with_name("gated.py"), folder)
        columns = {name: events.feature(name) for name in events.names}
        table = pyarrow.table(columns | {"mjj": events.mass, "label": events.labels})
        pyarrow.parquet.write_table(table, folder / "events.parquet")
        yield folder


@pytest.fixture(scope="session")
def start(public):
    """Start the executable."""

    def start(*arguments, cwd=public, **variables):
        environment = os.environ | {"PYTHONPATH": str(public)} | {k: str(v) for k, v in variables.items()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([COMMAND, *map(str, arguments)], cwd=cwd, env=environment, **pipes)

    return start


@pytest.fixture(scope="session")
def run(start):
    """Run the executable, check how it ends, and return all that it printed."""

    def run(*arguments, status=0, **options):
        with start(*arguments, **options) as process:
            try:
                printed = "".join(process.communicate(timeout=600))
            finally:
                process.kill()
        assert process.returncode == status, printed
        assert "Traceback" not in printed, printed
        return printed

    return run


@pytest.fixture(scope="session")
def planned(run, public):
    """A ``--plan-only`` folder. Tests work on copies."""
    assert "resume planned" in run("scan", "events.parquet", "--out", "planned", *SEARCH, "--plan-only")
    return public / "planned"


@pytest.fixture(scope="session")
def finished(run, public, planned):
    """The same scan, straight through on two workers."""
    shutil.copytree(planned, public / "finished")
    printed = run("scan", "events.parquet", "--out", "finished", *SEARCH, "--workers", 2)
    assert "3400–3600" in printed and "Report: finished/report.html" in printed
    return public / "finished"


@pytest.fixture(scope="session")
def reference(finished):
    reference = numbers(finished)
    assert all(window["valid"] and window["z"] is not None for window in reference["windows"])
    return reference
