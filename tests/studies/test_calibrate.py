import numpy as np
import pytest

import curtains_hep
from curtains_hep.errors import ConfigError, InputError
from curtains_hep.events import Events
from curtains_hep.io.simulator import simulate

SETTINGS = {"windows": "3200:3600:200", "cuts": [0.05, 0.01], "classifier": "kernel", "folds": 3}


def calibrate(sample, out=None, settings=SETTINGS, **options):
    return curtains_hep.calibrate(sample, settings | {"calibrate": options}, workers=0, out=out)


def test_simulated_scans_are_independent_and_give_a_page(tmp_path, printed):
    result = calibrate(None, tmp_path, experiments=3, events=20_000)
    assert (result.source, result.experiments, result.windows, result.invalid) == ("simulator", 3, 6, 0)
    assert len(set(result.global_p)) == 3
    for cut in result.cuts:
        assert len(set(cut.z.values)) == 6
        assert cut.z.mean == pytest.approx(np.mean(cut.z.values), abs=1e-3)
    assert {path.stem for path in (tmp_path / "plots").iterdir()} >= {"z", "global-p"}
    assert "Too few significances" in printed(result)


def test_an_excess_of_the_input_leaves_the_shuffled_scans_but_is_not_passed():
    result = calibrate(simulate(30_000, 600, seed=2).without_labels(), experiments=4)
    assert (result.source, result.events, result.windows) == ("input", 30_600, 8)
    assert max(max(cut.z.values) for cut in result.cuts) < 3
    assert result.unshuffled.z > 5
    assert "the input as it is gives" in result.overstated[0]


def test_tail_trials_split_any_pool_fairly_and_leave_labelled_signal_out(printed):
    events = simulate(60_000, 500, seed=4).with_features(["mj1", "delta_mj"])
    settings = SETTINGS | {"features": events.names, "oversampling": 2, "cuts": [0.05, 0.001]}
    result = calibrate(events, None, settings, mode="tail", experiments=40, events=1000)
    loose, tight = result.cuts
    assert result.cutflow["background kept"] == 60_000
    assert len(loose.z.values) == len(result.global_p) == 40
    assert abs(loose.z.mean) < 0.5
    assert 0.6 < loose.z.width < 1.3
    assert tight.z is None
    assert [rate.z for rate in result.tail_rates] == [4, 5, 7]
    assert all(rate.ratio < 3 for rate in result.tail_rates)
    assert "z is too large" not in printed(result)
    faulted = result.model_copy(update={"overstated": ("the global p is too often small",)})
    assert "do not quote it for this configuration" in printed(faulted)


def test_tail_trials_can_be_simulated():
    result = calibrate(None, mode="tail", experiments=2, events=1000)
    assert (result.source, result.experiments, result.events) == ("simulator", 2, 1000)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"classifier": "supervised"}, "truth labels"),
        ({"generator": "idealised-over"}, "extra background"),
        ({"features": ["mj1", "width"]}, "simulator has no feature 'width'"),
        ({"calibrate": {"experiments": 5000}}, "tail"),
    ],
)
def test_settings_that_cannot_be_calibrated_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        curtains_hep.calibrate(None, settings)


@pytest.mark.parametrize("mode, message", [("scan", "the input has 3,000"), ("tail", "need 50,000 events")])
def test_more_events_than_the_input_has_are_refused(mode, message):
    events = Events.from_columns(np.linspace(2600, 4000, 3000), {"x": np.arange(3000)})
    with pytest.raises(InputError, match=message):
        calibrate(events, None, SETTINGS | {"features": ["x"], "oversampling": 4}, mode=mode, events=10_000)
