import pytest

from curtains_hep.pages import stored
from curtains_hep.studies.scan import Scan
from tests.pages import synthetic


@pytest.fixture
def folder_of(tmp_path, monkeypatch):
    """Writes the folder of a made-up scan, and returns it."""
    monkeypatch.setattr(
        stored, "load_display", lambda folder, window: synthetic.display(folder.config, window)
    )
    return lambda *arguments, **changes: synthetic.folder(tmp_path / "run", *arguments, **changes)


@pytest.fixture
def page_of(folder_of):
    """Writes the page of a made-up scan, and returns its path."""
    return lambda *arguments, **changes: Scan.write_report(folder_of(*arguments, **changes))
