from dataclasses import replace

import numpy as np
import pytest

from curtains_hep.analysis.samples import hide
from curtains_hep.analysis.shuffle import Shuffler
from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.io.simulator import simulate
from curtains_hep.windows import Band, Bands, Window

SR = Band(3400, 3600)
WINDOWS = [Window(SR, sideband=200, outer=200, reach=600)]


@pytest.fixture(scope="module")
def events():
    sample = simulate(100_000, 600, seed=1)
    return sample[Band(2800, 4200).contains(sample.mass)]


def signal_like(sample):
    return (np.abs(sample.feature("mj1") - 100) < 25) & (np.abs(sample.feature("delta_mj") - 400) < 60)


def contrast(sample):
    """The share of signal-like events in the SR, over their share next to it."""
    inside, like = SR.contains(sample.mass), signal_like(sample)
    return like[inside].mean() / like[Band(3100, 3900).contains(sample.mass) & ~inside].mean()


def test_a_resonance_is_removed_without_its_labels(events):
    assert contrast(events) > 1.6
    assert contrast(Shuffler(events.without_labels(), WINDOWS).draw(0)) == pytest.approx(1, abs=0.25)


def test_masses_drift_and_correlations_are_kept(events):
    shuffled = Shuffler(events, WINDOWS).draw(0)
    assert np.array_equal(np.sort(shuffled.mass), np.sort(events.mass))
    correlations = [np.corrcoef(sample.mass, sample.features.T) for sample in (events, shuffled)]
    assert correlations[0][0, -1] > 0.4
    np.testing.assert_allclose(*correlations, atol=0.04)


def test_no_event_is_used_twice_and_seeds_decide():
    numbered = Events.from_columns(np.full(5000, 3500.0), {"number": np.arange(5000)})
    first, again, other = (Shuffler(numbered, WINDOWS).draw(seed).feature("number") for seed in (0, 0, 1))
    np.testing.assert_allclose(np.sort(first), np.arange(5000), atol=0.1)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("hidden", [SR, Band(2900, 4100)])
def test_blinded_events_get_features(events, hidden):
    shuffled = Shuffler(hide(events, Bands([hidden])), WINDOWS).draw(0)
    assert len(shuffled) == len(events)
    medians = [np.median(sample[SR.contains(sample.mass)].features, axis=0) for sample in (events, shuffled)]
    np.testing.assert_allclose(*medians, rtol=0.15)


def test_a_sample_that_is_all_blinded_is_refused(events):
    with pytest.raises(InputError, match="blinded"):
        Shuffler(hide(events, Bands([Band(2000, 4199)])), WINDOWS)


def test_flags_stay_flags(events):
    features = np.where(np.arange(len(events))[:, None] % 20, events.features, -999)
    shuffled = Shuffler(replace(events, features=features), WINDOWS).draw(0)
    assert (shuffled.features == -999).mean() == pytest.approx(0.05, abs=0.004)
