"""One window's steps, run in this process."""

from curtains_hep.analysis.steps import analyse_windows
from curtains_hep.analysis.window import WindowData
from curtains_hep.config import load_config
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import WindowResult


def subset_for(events, windows="3400:3600:200", background=None, **settings):
    config = load_config(windows=windows, **settings)
    return WindowData.build(config, config.scan_windows(events.mass)[0], events, background=background)


def analyse(events, **settings):
    return WindowResult(**analyse_windows([subset_for(events, **settings)], Context())[0].values)
