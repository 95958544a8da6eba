import importlib

import numpy as np
import pytest

import curtains_hep
from curtains_hep import Events, load_config
from curtains_hep.analysis.findings import inclusive_z, spectrum_counts
from curtains_hep.runs.folder import RunFolder
from curtains_hep.stats import peakfit
from curtains_hep.stats.comb import FineSpectrum
from curtains_hep.stats.significance import to_global
from curtains_hep.studies.scan import Scan
from curtains_hep.windows import automatic_regions
from tests.analysis.spectra import SPECTRA, draw, falling, without_features

QUICK = {"features": ["x"], "input": {"mass": "m"}, "classifier": "kernel", "folds": 2, "workers": 0}


def with_noise(mass, rng):
    return Events.from_columns(mass, {"x": rng.normal(size=len(mass))})


@pytest.mark.parametrize("name", SPECTRA)
def test_the_plain_hunt_takes_no_turn_on_or_edge_for_a_peak(name):
    events, config = without_features(draw(SPECTRA[name], 50_000, np.random.default_rng(5))), load_config()
    windows = config.scan_windows(events.mass)
    assert (
        to_global(max(inclusive_z(events, window, config) or 0 for window in windows), 2 * len(windows)) < 3
    )


@pytest.mark.parametrize("size", [400_000, 1_000_000, 4_000_000])
def test_a_peak_that_is_only_the_least_wrong_shape_does_not_count(size):
    events = without_features(draw(SPECTRA["two triggers"], size, np.random.default_rng(size)))
    config = load_config(windows="1300:1500:200")
    assert inclusive_z(events, config.scan_windows()[0], config) < 3


@pytest.mark.parametrize("place", [1580, 1820])
def test_the_shoulder_of_a_dip_is_no_peak(place):
    def dented(mass):
        return falling(mass) * (1 - 0.4 * np.exp(-0.5 * ((mass - place) / 40) ** 2))

    events, config = without_features(draw(dented, 400_000, np.random.default_rng(0))), load_config()
    windows = load_config(windows="1300:2100:200:50").scan_windows()
    assert max(inclusive_z(events, window, config) for window in windows) < 3


@pytest.mark.parametrize("step", [1, 7, 16, 40])
def test_rounded_masses_fake_no_peak_and_hide_none(step):
    rng, config = np.random.default_rng(step), load_config()
    mass = draw(falling, 1_000_000, rng)
    smooth, peaked = (
        without_features(np.floor(values / step) * step)
        for values in (mass, np.r_[mass, rng.normal(1800, 30, 4000)])
    )
    windows = config.scan_windows(smooth.mass)
    z = [z for window in windows if (z := inclusive_z(smooth, window, config)) is not None]
    assert np.abs(z).max() < 3.5
    assert 0.4 < np.std(z) < 1.4
    assert max(inclusive_z(peaked, w, config) for w in windows if w.sr.contains(np.array(1800))) > 5


def calibrated_by_run(rounded, rng):
    return rounded * rng.choice([1, 1.0031, 0.9983], len(rounded))


def jittered(rounded, rng):
    return rounded + rng.normal(0, 1, len(rounded))


@pytest.mark.parametrize("step", [20, 50])
@pytest.mark.parametrize("disturb", [calibrated_by_run, jittered])
def test_nor_do_masses_that_were_rounded_and_then_disturbed(step, disturb):
    rng, config = np.random.default_rng(step), load_config()
    mass = draw(falling, 300_000, rng)
    smooth, peaked = (
        without_features(disturb(np.rint(values / step) * step, rng))
        for values in (mass, np.r_[mass, rng.normal(1800, 30, 2000)])
    )
    windows = config.scan_windows(smooth.mass)
    assert max(inclusive_z(smooth, window, config) or 0 for window in windows) < 3
    assert max(inclusive_z(peaked, w, config) for w in windows if w.sr.contains(np.array(1800))) > 5


def test_smearing_a_comb_does_not_show_what_is_blinded():
    rng, config = np.random.default_rng(0), load_config(windows="1400:1500:100", blind="1700:1800")
    mass = jittered(np.rint(draw(falling, 300_000, rng) / 25) * 25, rng)
    without, with_signal = (
        spectrum_counts(without_features(values), config.scan_windows()[0], config).passed
        for values in (mass, np.r_[mass, np.full(300, 1701.0)])
    )
    np.testing.assert_allclose(with_signal, without, atol=0.5)


@pytest.mark.parametrize("gap", [60, 120])
def test_a_family_of_resonances_is_no_comb(gap):
    rng = np.random.default_rng(gap)
    peaks = [rng.normal(1500 + number * gap, 5, 10_000 // (number + 1)) for number in range(3)]
    mass = np.concatenate([draw(falling, 100_000, rng), *peaks])
    for window in load_config().scan_windows(mass):
        assert FineSpectrum.around(window.sr, mass, np.ones(len(mass))).smearing() == 0


def test_the_bend_of_a_power_law_is_not_taken_for_a_step():
    rng, config = np.random.default_rng(0), load_config(windows="1700:1900:200")
    events = without_features(np.r_[draw(falling, 1_000_000, rng), rng.normal(1800, 30, 3000)])
    assert inclusive_z(events, config.scan_windows()[0], config) > 8


def test_a_comb_that_runs_to_the_end_of_the_spectrum_is_no_peak():
    rng, config = np.random.default_rng(0), load_config(windows="1088:1155:67")
    mass = draw(falling, 2_000_000, rng)
    events = without_features(np.where(rng.random(len(mass)) < 0.3, np.rint(mass / 50) * 50, mass))
    assert (inclusive_z(events, config.scan_windows()[0], config) or 0) < 3


@pytest.mark.parametrize("flag", [1500.0, 9999.0])
def test_a_flag_among_the_masses_is_no_peak(flag):
    events = without_features(np.r_[draw(falling, 20_000, np.random.default_rng(6)), np.full(500, flag)])
    config = load_config()
    windows = [window for window in config.scan_windows(events.mass) if window.sr.contains(np.array(flag))]
    assert [(inclusive_z(events, window, config) or 0) < 3 for window in windows] == [True, True]


def test_several_plain_peaks_are_each_listed_even_beyond_the_background():
    rng = np.random.default_rng(0)
    peaks = {1300: 6000, 1600: 500, 3500: 60}
    mass = np.r_[
        draw(falling, 20_000, rng), *(rng.normal(at, 0.012 * at, size) for at, size in peaks.items())
    ]
    result = curtains_hep.scan(with_noise(mass, rng), **QUICK)
    found = sorted(result.excesses, key=lambda excess: excess.mass)
    assert len(found) == 3
    for excess, (at, size) in zip(found, peaks.items(), strict=True):
        assert excess.z > 5
        assert excess.efficiency is None
        assert abs(excess.mass - at) < 4 * excess.mass_error
        assert abs(excess.width - 0.012 * at) < 4 * excess.width_error
        assert abs(excess.events - size) < 4 * excess.events_error
    assert result.windows[-1].status == "skipped"
    ((low, high),) = result.covered
    assert low < 1100 < 2200 < high < 2500


def test_a_peak_is_fitted_once_its_neighbours_are_searched(tmp_path):
    rng = np.random.default_rng(3)
    events = with_noise(np.r_[draw(falling, 20_000, rng), rng.normal(1350, 15, 1000)], rng)
    curtains_hep.scan(events, windows="1200:1800:100", out=tmp_path, **QUICK)
    scan = Scan(RunFolder(tmp_path))

    def early_without(window):
        (tmp_path / "steps" / window / "search.npz").unlink()
        return [task.key for task in scan.early_tasks()]

    assert early_without("1500-1600") == ["1300-1400/peak-plain"]
    assert early_without("1400-1500") == []


def test_without_zfit_an_excess_keeps_its_first_estimates(monkeypatch):
    monkeypatch.setattr(peakfit, "_zfit", lambda: importlib.import_module("no_zfit_here"))
    rng = np.random.default_rng(3)
    events = with_noise(np.r_[draw(falling, 20_000, rng), rng.normal(1500, 20, 1000)], rng)
    (excess,) = curtains_hep.scan(events, **QUICK, windows="1450:1550:100").excesses
    assert (excess.mass, excess.mass_error) == (pytest.approx(1500, abs=10), None)


def test_a_variable_of_both_signs_is_scanned():
    rng = np.random.default_rng(1)
    motion = np.r_[rng.normal(-1, 3, 15_000), rng.normal(-4, 0.2, 60)]
    events = Events.from_columns(motion, {"x": np.r_[rng.normal(size=15_000), rng.normal(3, 0.2, 60)]})
    (excess,) = curtains_hep.scan(events, **QUICK | {"resolution": 0.08}).excesses
    assert excess.mass == pytest.approx(-4, abs=0.15)
    assert excess.features == ("x",)


@pytest.mark.parametrize("unit", [1e-3, 1.0, -1.0, 1e6])
def test_automatic_windows_overlap_by_half_in_any_unit(unit):
    mass = unit * draw(falling, 50_000, np.random.default_rng(2))
    regions = automatic_regions(np.r_[mass, np.zeros(500)], 0.06)
    assert regions[0].low < mass.min() < mass.max() < regions[-1].high
    for first, second, third in zip(regions, regions[1:], regions[2:], strict=False):
        assert first.low < second.low < first.high == third.low
        assert first.width / abs(first.centre) == pytest.approx(0.06, rel=0.03)


def test_real_muon_pairs_show_the_known_resonances_and_no_other(shared_data, request):
    config = request.config.rootpath / "jobs" / "cms-dimuons.yaml"
    events = curtains_hep.read_events(shared_data / "cms" / "dimuons.h5", load_config(config))
    config = load_config(config)
    found = [w.sr for w in config.scan_windows(events.mass) if (inclusive_z(events, w, config) or 0) > 4]
    known = np.array([3.097, 3.686, 9.46, 91.19])
    assert all(any(region.contains(known[[k]])[0] for region in found) for k in range(4))
    assert all(
        np.abs(np.r_[known, 10.02, 10.36] - region.centre).min() < 0.7 * region.width for region in found
    )
