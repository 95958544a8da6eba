import re
import shutil
from html import unescape

import matplotlib
import pytest

from curtains_hep.config import load_config
from curtains_hep.errors import RunError
from curtains_hep.runs.folder import RunFolder
from curtains_hep.studies.scan import Scan
from tests.pages import synthetic

MARKUP = "<script>document.title='run'</script>"
NAMES = [MARKUP, r"$\nonsense{$", "質量"]


@pytest.mark.browser
def test_the_page_works_in_a_browser_on_a_phone_and_in_print(page_of):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    config = load_config(
        windows="3000:3400:200", cuts=[0.01, 0.001], features=NAMES, input={"mass": "$m_{x$"}
    )
    first, second = config.windows.regions()
    broken = synthetic.window(config, second, valid=False, problems=[MARKUP])
    path = page_of(config, [synthetic.window(config, first, z=6), broken])

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 360, "height": 740}
        )
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())

        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert not errors
        assert page.inner_text("h1") == "An excess at 3000–3200 GeV: 5.5σ global"
        assert page.locator("h1").bounding_box()["y"] < 100
        assert MARKUP in page.inner_text("header")
        assert page.locator("script").count() == 0
        assert page.locator("tr.warning").first.inner_text().endswith("not valid: claims nothing")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) > 15
        assert all(widths)

        folded = page.locator("details img").first
        assert not folded.evaluate("image => image.checkVisibility()")
        page.emulate_media(media="print")
        assert folded.evaluate("image => image.checkVisibility()")


def test_many_overlapping_windows_and_features_give_a_bounded_page_with_a_pdf_per_plot(page_of):
    config = load_config(windows="3000:5180:200:20", cuts=[0.01], features=[f"x{i}" for i in range(14)])
    windows = [synthetic.window(config, sr, z=6 if sr.low == 3500 else 0) for sr in config.windows.regions()]
    with matplotlib.rc_context({"text.usetex": True}):
        path = page_of(config, windows)
        assert matplotlib.rcParams["text.usetex"]

    html = path.read_text(encoding="utf-8")
    linked = {path.parent / link for link in re.findall(r'href="(plots/[^"]+)"', html)}
    assert linked == set(path.parent.rglob("*.pdf"))
    assert len(linked) == html.count("<img") < 50
    assert all(file.read_bytes().startswith(b"%PDF") for file in linked)
    assert "windows overlap" in html
    assert "The 12 features that differ most" in html
    assert all(f"{window.low:g}–{window.high:g}" in html for window in windows)


def test_a_scan_that_failed_everywhere_has_a_page_whose_configuration_loads(page_of, tmp_path):
    config = load_config(windows="3000:3200:200", seed=7)
    lost = {"status": "failed", "valid": False, "cuts": [], "closure": {}, "max_sic": None, "mass_fit": None}
    html = page_of(config, [synthetic.window(config, config.windows.regions()[0], **lost)]).read_text("utf-8")
    assert "this scan claims nothing" in html
    (tmp_path / "again.yaml").write_text(unescape(re.search("<pre>(.*)</pre>", html, re.S)[1]), "utf-8")
    assert load_config(tmp_path / "again.yaml").model_dump() == config.model_dump()


@pytest.mark.parametrize(
    "content, message", [(None, "no results yet"), ('{"format": 1', "damaged"), ('{"format": 99}', "Upgrade")]
)
def test_unusable_results_are_named(tmp_path, content, message):
    folder = RunFolder.create(tmp_path / "run", "scan", load_config(), {})
    if content:
        folder.results_path.write_text(content)
    with pytest.raises(RunError, match=message):
        Scan.write_report(folder)
