import sys
from unittest import mock

import numpy as np
import pytest

from curtains_hep.stats import peakfit
from curtains_hep.stats.peakfit import MassHistogram, fit_peak
from curtains_hep.windows import Band, Bands
from tests.benchmarks.peak_coverage import TRUTH, pulls


def test_the_errors_cover():
    found = pulls(background=2000, signal=300, experiments=16)
    assert len(found) == 16
    assert np.abs(found.mean(0)).max() < 0.75
    assert found.std(0) == pytest.approx(np.ones(len(TRUTH)), abs=0.45)


def test_rounded_masses_give_the_same_peak():
    rng = np.random.default_rng(5)
    mass = np.r_[2900 + rng.exponential(450, 300_000), rng.normal(3510, 80, 5000)]
    exact, rounded = (
        fit_peak(MassHistogram.of(values, np.ones(len(mass)), Band(3000, 4000), Bands(), 200, 65), 3490, 65)
        for values in (mass, np.rint(mass / 16) * 16)
    )
    assert rounded.events == pytest.approx(exact.events, abs=0.5 * exact.events_error)
    assert rounded.events_error == pytest.approx(exact.events_error, rel=0.2)


@pytest.mark.parametrize("loaded_by_user", [False, True])
def test_tensorflow_is_kept_off_the_gpu(monkeypatch, loaded_by_user):
    tensorflow = mock.Mock()
    monkeypatch.setattr(peakfit, "import_module", lambda name: tensorflow)
    with mock.patch.dict(sys.modules, zfit=mock.Mock(), tensorflow=tensorflow):
        if not loaded_by_user:
            del sys.modules["tensorflow"]
        peakfit._zfit.__wrapped__()
    assert tensorflow.config.set_visible_devices.call_args == (
        None if loaded_by_user else mock.call([], "GPU")
    )
