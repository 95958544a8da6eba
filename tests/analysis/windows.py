"""One window's steps, run in this process."""

from curtains_hep.analysis.steps import analyse_windows
from curtains_hep.analysis.window import WindowData
from curtains_hep.config import load_config
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import MassFit, WindowResult

# Near enough to the simulator's spectrum, and it spares these tests zfit's start-up.
SPECTRUM = MassFit(p1=1.0, p2=25.0, p3=3.0, sqrt_s=13000.0)


def job_for(events, windows="3400:3600:200", background=None, **settings):
    config = load_config(windows=windows, **settings)
    return WindowData.build(config, config.scan_windows()[0], events, SPECTRUM, background=background)


def analyse(events, **settings):
    return WindowResult(**analyse_windows([job_for(events, **settings)], Context())[0].values)
