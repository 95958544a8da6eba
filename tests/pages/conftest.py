import pytest

from curtains_hep.pages import stored
from curtains_hep.runs.folder import RunFolder
from curtains_hep.studies.scan import Scan
from tests.pages import synthetic


@pytest.fixture
def page_of(tmp_path, monkeypatch):
    """Writes the page of a made-up scan, and returns its path."""
    monkeypatch.setattr(
        stored, "load_events", lambda folder: synthetic.events(folder.config.features, 20_000)
    )
    monkeypatch.setattr(
        stored, "load_display", lambda folder, window: synthetic.display(folder.config, window)
    )

    def write(config, windows, **changes):
        folder = RunFolder.create(tmp_path / "run", "scan", config, {})
        folder.write_results(synthetic.scan(config, windows, **changes))
        return Scan.write_report(folder)

    return write
