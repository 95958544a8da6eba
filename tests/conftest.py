import os
import signal
from pathlib import Path

import pytest

# As in a worker. The models are too small to gain from threads, which only slow parallel tests.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts a background job with Ctrl-C ignored, and the tests that interrupt a run would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="run the model tests on this torch device")
    parser.addoption(
        "--require-tools",
        action="store_true",
        help="fail, not skip, the tests that need HTCondor or Chromium",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    needs_tool = item.get_closest_marker("condor") or item.get_closest_marker("browser")
    if report.skipped and needs_tool and item.config.getoption("--require-tools"):
        report.outcome, report.longrepr = "failed", f"--require-tools forbids this skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("--device")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real and full-size samples beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the sample folder is not beside the checkout")
    return SHARED_DATA
