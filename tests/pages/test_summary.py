import pytest
from rich.console import Console

from curtains_hep.config import load_config
from curtains_hep.pages.content import measured
from curtains_hep.pages.summary import print_summary
from curtains_hep.pages.verdict import summarise
from curtains_hep.results.base import Unblinding
from tests.pages import synthetic

CONFIG = load_config(windows="3000:3600:200", cuts=[0.05, 0.01, 0.001, 0.0003])
FIRST, SECOND, THIRD = CONFIG.windows.regions()


def printed(windows, config=CONFIG, **changes):
    console = Console(width=80)
    with console.capture() as capture:
        print_summary(summarise(synthetic.scan(config, windows, **changes)), console)
    return capture.get()


def test_an_excess_is_placed_sized_and_qualified():
    text = printed([synthetic.window(CONFIG, FIRST), synthetic.window(CONFIG, SECOND, z=7)])
    assert "An excess at 3200–3400 GeV: 6.5σ global" in text
    assert "local significance is 7.0σ" in text
    assert "123 ± 17" in text
    assert "low mj1" in text
    assert "up to 3σ, and extrapolated beyond" in text


def test_a_fluctuation_is_not_described_as_an_excess():
    text = printed([synthetic.window(CONFIG, FIRST, z=3.4)])
    assert "No significant excess\n" in text
    assert "low mj1" not in text


@pytest.mark.parametrize(
    "status, words", [("analysed", "is not valid"), ("blinded", "is blinded"), ("failed", "failed")]
)
def test_a_silent_window_claims_nothing_and_narrows_the_headline(status, words):
    silent = synthetic.window(
        CONFIG, SECOND, z=9, valid=False, status=status, problems=["See [bold]this[/x]."]
    )
    text = printed([synthetic.window(CONFIG, FIRST), silent])
    assert "No significant excess in 1 of 2 windows" in text
    assert f"3200–3400 GeV {words} and claims nothing. See [bold]this[/x]." in text
    assert "9.0" not in text


def test_no_valid_window_is_not_a_null_result():
    text = printed([synthetic.window(CONFIG, FIRST, valid=False)])
    assert "this scan claims nothing" in text
    assert "No significant excess" not in text


def test_injection_blinding_and_unblinding_are_stated():
    config = load_config(CONFIG, inject=1000, blind="4000:4200")
    opened = [Unblinding(low=3400, high=3600, time="2026-05-04T10:00:00+00:00")]
    text = printed([synthetic.window(config, FIRST)], config, unblindings=opened)
    assert "1,000 injected signal events" in text
    assert "4000–4200 GeV are hidden" in text
    assert "3400–3600 GeV was unblinded at 2026-05-04" in text


@pytest.mark.parametrize(
    "value, error, text",
    [(1839.2, 17.2, "1,839 ± 17"), (63.21, 4.64, "63.2 ± 4.6"), (0.0123, 0.00087, "0.01230 ± 0.00087")],
)
def test_counts_keep_their_digits_at_any_scale_of_weights(value, error, text):
    assert measured(value, error) == text
