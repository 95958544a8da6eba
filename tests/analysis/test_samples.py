from dataclasses import replace

import numpy as np
import pytest

from curtains_hep import Events, InputError, load_config, simulate
from curtains_hep.analysis.samples import check_sample, hide, inject, sorted_masses, thin_band
from curtains_hep.windows import Band, Bands

MASS = np.random.default_rng(0).normal(size=5000)
SIGNAL = Events.from_columns(MASS, {"a": MASS}, labels=np.ones(5000))
BACKGROUND = Events.from_columns([9.0], {"a": [1]}, labels=[0], kept={"event": [2**60 + 1]})
WEIGHTS = {
    "cross section": np.full(5000, 0.002),
    "reweighted": np.exp(0.7 * MASS) * 300,
    "negative": np.where((MASS > 0) & (np.arange(5000) % 3 == 0), -0.01, 0.01),
}


@pytest.mark.parametrize("kind", WEIGHTS)
def test_injection_adds_that_many_events_worth_with_the_weighted_shape(kind):
    weights, means = WEIGHTS[kind], []
    for seed in range(30):
        events, spare = inject(BACKGROUND, replace(SIGNAL, weights=weights), 400, seed)
        added = events[1:]
        assert added.weights.sum() == 400 and set(np.abs(added.weights)) == {1}
        assert sorted([*added.ids, *spare.ids]) == list(range(5000))
        means.append([np.average(part.mass, weights=part.weights) for part in (added, spare)])
    assert np.mean(means, axis=0) == pytest.approx(np.average(MASS, weights=weights), abs=0.04)
    assert events.kept["event"][:2].tolist() == [2**60 + 1, 0]


def test_a_few_heavy_events_cannot_stand_for_many():
    signal = replace(SIGNAL, weights=np.where(np.arange(5000) < 10, 1e6, 1))
    with pytest.raises(InputError, match=r"only 10 \(the effective size of 5,000 weighted events\)"):
        inject(BACKGROUND, signal, 400, 0)


def test_blinding_blanks_the_kept_columns_too():
    events = Events.from_columns([1, 2], {"a": [5, 6]}, kept={"event": [7, 8], "pt": [0.5, 0.6]})
    hidden = hide(events, Bands([Band(1.5, 3)]))
    np.testing.assert_array_equal([hidden.kept["event"], hidden.kept["pt"]], [[7, 0], [0.5, np.nan]])
    assert events.kept["event"].tolist() == [7, 8]


def test_a_sample_is_refused_only_if_no_window_can_be_analysed():
    events, config = simulate(5000, seed=0), load_config(windows="3000:9000:200")
    windows, masses = config.scan_windows(), sorted_masses(events)
    assert thin_band(windows[0], masses) is None
    assert thin_band(windows[-1], masses) == "SR (8800-9000) is empty."
    assert thin_band(windows[0], masses[masses > 3000]) == "SB1 (2800-3000) is empty."
    assert thin_band(windows[0], masses[masses > 3000], sidebands=False) is None
    check_sample(config, events, windows, None)
    with pytest.raises(InputError, match="No window has enough events"):
        check_sample(config, events[:40], windows, None)
    in_tev = load_config(windows="3:4:0.2")
    with pytest.raises(InputError, match="--windows is in GeV, not in TeV"):
        check_sample(in_tev, events, in_tev.scan_windows(), None)
