import pytest

from curtains_hep.config import load_config
from curtains_hep.pages.content import measured, region
from curtains_hep.pages.summary import summary_text
from curtains_hep.pages.verdict import summarise
from curtains_hep.results.base import Unblinding
from curtains_hep.results.scan import ScanResult
from curtains_hep.stats.significance import global_significance
from tests.pages import synthetic
from tests.pages.synthetic import resonance, treatment, unsearched, window

CONFIG = load_config(windows="3000:3600:200", cuts=[0.05, 0.01, 0.001, 0.0003])
FIRST, SECOND, THIRD = synthetic.regions(3000, 3)


def printed(windows, config=CONFIG, **changes):
    return summary_text(summarise(synthetic.scan(config, windows, **changes)))


def test_an_excess_is_placed_and_sized():
    found = window(CONFIG, SECOND, z=7)
    text = printed([window(CONFIG, FIRST), found], excesses=[resonance(found)], covered=[(3000, 3400)])
    assert "An excess at 3307 GeV: 6.5σ global" in text
    assert "At 3307 ± 14 GeV: 6.5σ global, and 7.0σ local in the window 3200–3400 GeV" in text
    assert "a σ of 96 ± 12 GeV, and holds 171 ± 24 events after the cut at ε = 5%" in text
    assert "The search covers 3000–3400 GeV" in text
    assert "0.1.0" not in text


def test_each_excess_is_listed():
    windows = [window(CONFIG, FIRST, z=5), window(CONFIG, SECOND), window(CONFIG, THIRD, z=9)]
    text = printed(windows, excesses=[resonance(windows[2], efficiency=None), resonance(windows[0])])
    assert "2 excesses, at 3107 and 3507 GeV: up to 8.5σ global" in text
    assert text.index("At 3507") < text.index("without any cut. It is") < text.index("At 3107")


def test_a_rejected_excess_claims_nothing_and_says_why():
    found = window(CONFIG, SECOND, z=7)
    text = printed([window(CONFIG, FIRST), found], rejected=[resonance(found, "No: it is a step.")])
    assert "No significant excess that passes the checks" in text
    assert "3200–3400 GeV (7.0σ local) claims nothing" in text
    assert "Is it a peak? No: it is a step." in text
    assert "An excess at" not in text
    assert "low mj1" not in text


def test_a_result_of_the_first_release_keeps_its_verdict_and_names_the_release():
    stored = synthetic.scan(CONFIG, [window(CONFIG, FIRST), window(CONFIG, SECOND, z=7)]).model_dump()
    old = {key: stored[key] for key in ("global", "windows", "cutflow", "config")}
    for item in old["windows"]:
        del item["z"], item["inclusive_z"], item["preparation"]
    del old["config"]["style"]
    text = summary_text(summarise(ScanResult.model_validate(old)))
    assert "An excess at 3200–3400 GeV: 6.5σ global" in text
    assert "z at 0.03%" in text
    assert "123 ± 17" in text
    assert "Release 0.1.0 made these numbers" in text


def test_a_fluctuation_is_not_described_as_an_excess():
    text = printed([window(CONFIG, FIRST, z=3.4)])
    assert "No significant excess\n" in text
    assert "low mj1" not in text


@pytest.mark.parametrize(
    "status, words",
    [
        ("analysed", "is not valid"),
        ("blinded", "is blinded"),
        ("skipped", "is skipped"),
        ("failed", "failed"),
    ],
)
def test_a_silent_window_claims_nothing_and_narrows_the_headline_and_the_range(status, words):
    text = printed(
        [window(CONFIG, FIRST), unsearched(SECOND, status, "See [bold]this[/x]."), window(CONFIG, THIRD)]
    )
    assert "No significant excess in 2 of 3 windows" in text
    assert f"3200–3400 GeV {words} and claims nothing. See [bold]this[/x]." in text
    assert "covers 3000–3200 and 3400–3600 GeV" in text
    assert text.count("12,345") == (2 if status == "blinded" else 3)


def test_no_valid_window_is_not_a_null_result():
    text = printed([window(CONFIG, FIRST, valid=False)])
    assert "this scan claims nothing" in text
    assert "No significant excess" not in text


def test_injection_blinding_and_unblinding_are_stated():
    config = load_config(CONFIG, inject=1000, blind="4000:4200")
    opened = [Unblinding(low=3400, high=3600, time="2026-05-04T10:00:00+00:00")]
    text = printed([window(config, FIRST)], config, unblindings=opened)
    assert "1,000 injected signal events" in text
    assert "4000–4200 GeV are hidden" in text
    assert "3400–3600 GeV was unblinded at 2026-05-04" in text


@pytest.mark.parametrize("name, needs, warned", [("mine:Oracle", ["truth"], True), ("supervised", [], False)])
def test_the_warning_about_truth_labels_follows_the_needs_and_not_the_name(name, needs, warned):
    config = load_config(CONFIG, classifier=name)
    assert ("truth labels" in printed([window(config, FIRST)], config, classifier_needs=needs)) == warned


def test_what_was_done_to_each_feature_is_named():
    done = [treatment("a"), treatment("b", tied=0.3), treatment("c", follows_mass=True), treatment("d")]
    later = [*done[:2], treatment("c", blur=0.25), done[3]]
    text = printed([window(CONFIG, FIRST, preparation=done), window(CONFIG, SECOND, preparation=later)])
    assert "b also had ties broken at random." in text
    assert "c also was ranked among events of like mass and was blurred with noise." in text
    assert "Nothing more was done to a and d." in text


def test_each_window_of_the_validation_region_gets_a_verdict():
    judged = [window(CONFIG, FIRST), window(CONFIG, SECOND, valid=False), unsearched(THIRD, "skipped")]
    text = printed([window(CONFIG, sr) for sr in (FIRST, SECOND, THIRD)], validation=judged)
    rows = text.splitlines()[2:5]
    assert [verdict in row for verdict, row in zip(["passes", "fails", "not tested"], rows, strict=True)] == [
        True
    ] * 3
    assert "1 of 3 windows passed, 1 failed (at 3200–3400 GeV), and 1 could not be tested" in text


def test_many_windows_fit_a_terminal_and_hide_no_peak():
    windows = [
        window(CONFIG, sr, z=8.8 if index == 77 else 0.1)
        for index, sr in enumerate(synthetic.decades(2, 120))
    ]
    windows += [unsearched(sr, "skipped") for sr in synthetic.decades(2, 130)[120:]]
    lines = printed(windows).splitlines()
    table = lines[: next(index for index, line in enumerate(lines) if line.startswith("A row holds"))]
    assert len(lines) < 32
    assert max(map(len, table)) <= 80
    assert sum("8.8" in line for line in table) == 1
    assert sum("10 windows at" in line and "are skipped" in line for line in lines) == 1


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"input": {"mass": "pmra"}}, "−14 to −12 in pmra"),
        ({"input": {"mass": "pmra"}, "style": {"units": {"pmra": "mas/yr"}}}, "−14 to −12 mas/yr in pmra"),
    ],
)
def test_another_variable_brings_no_stray_unit(settings, words):
    config = load_config(CONFIG, **settings)
    found = window(config, synthetic.regions(-14, 1, 2)[0], z=7)
    text = printed([found], config, excesses=[resonance(found)])
    assert words in text
    assert "An excess at −12.93" in text
    assert "GeV" not in text


@pytest.mark.parametrize(
    "value, error, text",
    [(1839.2, 17.2, "1,839 ± 17"), (63.21, 4.64, "63.2 ± 4.6"), (0.0123, 0.00087, "0.01230 ± 0.00087")],
)
def test_counts_keep_their_digits_at_any_scale_of_weights(value, error, text):
    assert measured(value, error) == text


@pytest.mark.parametrize(
    "low, high, text",
    [
        (3400.5, 3600.5, "3400.5–3600.5"),
        (3.04531234, 3.22803108, "3.045–3.228"),
        (0.31234567, 110.7654321, "0.3123–110.8"),
        (3.4e6, 3.6e6, "3400000–3600000"),
        (1000.0123456, 1000.0654321, "1000.0123–1000.0654"),
        (-1, 0, "−1 to 0"),
    ],
)
def test_a_range_is_short_and_keeps_its_edges_apart(low, high, text):
    assert region(low, high) == text


def test_an_excess_whose_fit_failed_is_listed_without_errors():
    found = window(CONFIG, SECOND, z=7)
    rough = resonance(found, mass_error=None, width_error=None, events_error=None, spectrum=None)
    text = printed([found], excesses=[rough])
    assert "At about 3307 GeV" in text
    assert "could not be fitted" in text


def test_an_excess_in_a_window_that_fails_validation_carries_a_warning():
    found = window(CONFIG, SECOND, z=7)
    text = printed([found], excesses=[resonance(found)], validation=[window(CONFIG, SECOND, valid=False)])
    assert "at 3307 GeV lies in a window that fails in the validation region" in text


def test_a_bump_hunt_alone_is_no_null_result_of_the_search():
    thin = unsearched(FIRST, "skipped").model_copy(update={"inclusive_z": 1.0})
    result = synthetic.scan(CONFIG, [thin]).model_copy(update={"global_": global_significance([thin])})
    assert summarise(result).headline == "No result: this scan claims nothing"


def test_a_plain_peak_in_a_skipped_window_is_not_denied():
    thin = unsearched(SECOND, "skipped").model_copy(update={"inclusive_z": 7.0})
    peak = resonance(window(CONFIG, SECOND, z=7), efficiency=None)
    text = printed([window(CONFIG, FIRST), thin], excesses=[peak])
    assert "The excess there is the plain bump hunt's" in text
    assert "Elsewhere, at most the plain bump hunt ran" in text
