import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curtains_hep.config import Config, load_config
from curtains_hep.errors import ConfigError


def test_flags_win_over_the_file_and_sections_merge(tmp_path):
    file = tmp_path / "analysis.yaml"
    file.write_text("seed: 3\nfolds: 4\noptions:\n  bdt: {trees: 7}\n")
    config = load_config(file, seed=5, folds=None, options={"bdt": {"leaves": 4}})
    assert (config.seed, config.folds, config.options) == (5, 4, {"bdt": {"trees": 7, "leaves": 4}})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(tmp_path, encoding):
    file = tmp_path / "analysis.yaml"
    file.write_bytes("# ΔR\r\nwindows: 20:50:10\r\ncuts: [1e-3, 0.05]\r\ninject:\r\n".encode(encoding))
    assert load_config(file) == load_config(windows=(20, 50, 10), cuts=[0.05, 0.001])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"windos": "1:2:1"}, "Unknown setting 'windos'. Did you mean 'windows'"),
        ({"input": {"mas": "m"}}, "'input.mas'. Did you mean 'mass'"),
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"windows": "3000:4600"}, "START:STOP:WIDTH"),
        ({"windows": "3000:4500:400"}, "nearest valid stop is 4600"),
        ({"windows": "3000:3100:200"}, "no window 200 wide fits"),
        ({"windows": "3000:4600:200:0.001"}, "the limit is 1000"),
        ({"windows": "3000:3200:200", "reach": 1e12}, "at most"),
        ({"cuts": [5]}, "Bad value 5 for 'cuts'"),
        ({"features": ["mj1", "mj1"]}, "listed twice"),
        ({"features": ["mjj"]}, "resonant variable"),
        ({"blind": "3600:3400"}, "lower edge must come first"),
        ({"windows": "3000:3200:200", "reach": 100}, "at least the side-band's width"),
    ],
)
def test_a_bad_setting_is_named(values, message):
    with pytest.raises(ConfigError, match=message):
        load_config(values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2\n", "duplicate key"),
        ("seed = 1\n", "key: value"),
        ("seed: " + "[" * 2000, "nested too deeply"),
        ("input: &a {derive: *a}", "nested too deeply"),
        ("a0: &a0 [0]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "repeats"),
        ("seed: 2024-13-45", "not valid YAML"),
    ],
    ids=lambda text: text[:20],
)
def test_an_ambiguous_file_is_refused(tmp_path, text, message):
    (tmp_path / "analysis.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_config(tmp_path / "analysis.yaml")


def test_the_paper_preset_changes_only_what_was_not_set():
    config = load_config(preset="paper", oversampling=2)
    assert (config.generator, config.classifier, config.oversampling) == ("curtains", "mlp", 2)
    assert len(config.scan_windows()) == 8
    assert load_config(config, preset="paper") == config
    assert Config.model_validate_json(config.model_dump_json()) == config
    assert load_config(config, preset="fast") == load_config(oversampling=2)


@pytest.mark.parametrize(
    "blind",
    [
        "3400:3600, 3000:3100",
        ["3000:3100", "3400:3600"],
        [(3400, 3600), {"low": 3000, "high": 3100}, "3400:3600"],
    ],
)
def test_several_blinded_ranges_in_any_form(blind):
    config = load_config(blind=blind)
    assert [(band.low, band.high) for band in config.hidden] == [(3000, 3100), (3400, 3600)]
    assert Config.model_validate_json(config.model_dump_json()) == config
    assert load_config({"blind": [3000, 3100]}, blind="3400:3600") == config


def test_null_is_a_value_for_a_models_option_alone(tmp_path):
    (tmp_path / "analysis.yaml").write_text("seed:\noptions:\n  bdt:\n  a.Forest: {max_features: null}\n")
    assert load_config(tmp_path / "analysis.yaml").options == {"a.Forest": {"max_features": None}}


@settings(derandomize=True, max_examples=50)
@given(st.integers(500, 3000), st.integers(1, 400), st.integers(1, 400), st.integers(0, 12))
def test_windows_tile_the_range_and_their_bands_touch(start, width, step, steps):
    stop = start + width + steps * step
    windows = load_config(windows=f"{start / 10}:{stop / 10}:{width / 10}:{step / 10}").scan_windows()
    assert len(windows) == steps + 1
    assert (windows[0].sr.low, windows[-1].sr.high) == pytest.approx((start / 10, stop / 10))
    bands = list(windows[0].bands.values())
    assert [band.high for band in bands[:-1]] == [band.low for band in bands[1:]]
