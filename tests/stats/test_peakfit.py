import numpy as np
import pytest

from tests.benchmarks.peak_coverage import TRUTH, pulls


def test_the_errors_cover():
    found = pulls(background=2000, signal=300, experiments=16)
    assert len(found) == 16
    assert np.abs(found.mean(0)).max() < 0.75
    assert found.std(0) == pytest.approx(np.ones(len(TRUTH)), abs=0.45)
