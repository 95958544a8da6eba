import pytest
from distributed import Client
from rich.console import Console

from curtains_hep.pages.summary import print_summary
from curtains_hep.studies.kinds import summarise


@pytest.fixture(scope="package")
def client():
    """One Dask worker in this process, which spares each study the start of its own."""
    with Client(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        worker_dashboard_address="127.0.0.1:0",
        dashboard_address="127.0.0.1:0",
        set_as_default=False,
    ) as shared:
        yield shared


@pytest.fixture
def printed():
    def summary(result):
        console = Console(width=80)
        with console.capture() as capture:
            print_summary(summarise(result), console)
        return capture.get()

    return summary
