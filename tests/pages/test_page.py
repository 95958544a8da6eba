import re
import shutil
from html import unescape

import matplotlib
import pytest

from curtains_hep import load
from curtains_hep.config import load_config
from curtains_hep.errors import RunError
from curtains_hep.studies.scan import Scan
from tests.pages import synthetic
from tests.pages.synthetic import resonance, unsearched, window
from tests.runs.helpers import planned_folder

MARKUP = "<script>document.title='run'</script>"
NAMES = [MARKUP, r"$\nonsense{$", "質量"]


def linked_plots(page):
    return re.findall(r'href="plots/([^"]+)\.pdf"', page.read_text("utf-8"))


@pytest.mark.browser
def test_the_page_works_in_a_browser_on_a_phone_and_in_print(page_of):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    config = load_config(
        windows="3000:3400:200", cuts=[0.01, 0.001], features=NAMES, input={"mass": "$m_{x$"}
    )
    first, second = synthetic.regions(3000, 2)
    found, broken = window(config, first, z=6), window(config, second, valid=False, problems=[MARKUP])
    path = page_of(config, [found, broken], excesses=[resonance(found)], validation=[found, broken])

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
        assert page.inner_text("h1") == "An excess at 3107: 5.5σ global"
        assert page.locator("h1").bounding_box()["y"] < 100
        assert MARKUP in page.inner_text("header")
        assert page.locator("script").count() == 0
        assert page.locator("tr.warning").first.inner_text().endswith("not valid: claims nothing")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) > 5
        assert all(widths)
        assert linked_plots(path)[:3] == ["excess-1", "inclusive", "significance"]

        folded = page.locator("details img").first
        assert not folded.evaluate("image => image.checkVisibility()")
        page.emulate_media(media="print")
        assert folded.evaluate("image => image.checkVisibility()")


def test_many_windows_and_features_give_a_small_page_with_a_pdf_per_plot(page_of):
    config = load_config(cuts=[0.01], features=[f"x{i}" for i in range(14)], input={"mass": "m_mumu"})
    windows = [window(config, sr, valid=index % 9 > 0) for index, sr in enumerate(synthetic.decades(2, 130))]
    with matplotlib.rc_context({"text.usetex": True}):
        path = page_of(config, windows)
        assert matplotlib.rcParams["text.usetex"]

    html = path.read_text(encoding="utf-8")
    linked = {path.parent / f"plots/{name}.pdf" for name in linked_plots(path)}
    assert linked == set(path.parent.rglob("*.pdf"))
    assert len(linked) == html.count("<img") < 10
    assert len(html) < 1_000_000
    assert all(file.read_bytes().startswith(b"%PDF") for file in linked)
    assert "windows overlap" in html
    assert "GeV" not in html[: html.index("<pre>")]
    assert html.count('<td class="remark"') == 15


def test_every_plot_of_detail_can_be_drawn_for_a_negative_variable(folder_of):
    config = load_config(cuts=[0.05, 0.01], features=["g", "colour"], input={"mass": "pmra"})
    windows = [window(config, sr, z=index) for index, sr in enumerate(synthetic.regions(-14, 2, 2, 2))]
    plots = load(folder_of(config, windows).path).plots
    assert {"spectrum-paper", "spectrum-0.01", "roc", "-12--10/pass-fraction", "-12--10/corner-OB2"} <= set(
        plots
    )
    for name in {name.rpartition("/")[2].rstrip("0123456789."): name for name in plots}.values():
        texts = [
            label
            for axes in plots[name].axes
            for label in (axes.get_xlabel(), axes.get_ylabel(), axes.get_title("left"))
        ]
        assert not any("GeV" in text or "JJ" in text for text in texts), name


def test_a_new_page_removes_the_plots_of_the_last_and_no_other_file(folder_of):
    config = load_config(windows="3000:3200:200", features=["x"])
    (sr,) = synthetic.regions(3000, 1)
    folder = folder_of(config, [window(config, sr, max_sic=None)])
    assert "3000-3200/corner-SR" in linked_plots(Scan.write_report(folder))
    (folder.path / "plots/mine.pdf").write_text("mine")
    folder.write_results(synthetic.scan(config, [unsearched(sr, "failed")]))
    Scan.write_report(folder)
    assert {path.name for path in (folder.path / "plots").iterdir()} == {"inclusive.pdf", "mine.pdf"}


def test_a_scan_that_failed_everywhere_has_a_page_whose_configuration_loads(page_of, tmp_path):
    config = load_config(windows="3000:3200:200", seed=7, style={"experiment": "LHCb", "label": 2024})
    html = page_of(config, [unsearched(synthetic.regions(3000, 1)[0], "failed")]).read_text("utf-8")
    assert "this scan claims nothing" in html
    (tmp_path / "again.yaml").write_text(unescape(re.search("<pre>(.*)</pre>", html, re.S)[1]), "utf-8")
    assert load_config(tmp_path / "again.yaml").model_dump() == config.model_dump()


@pytest.mark.parametrize(
    "content, message", [(None, "no results yet"), ('{"format": 1', "damaged"), ('{"format": 99}', "Upgrade")]
)
def test_unusable_results_are_named(tmp_path, content, message):
    folder = planned_folder(tmp_path / "run", load_config())
    if content:
        folder.results_path.write_text(content)
    with pytest.raises(RunError, match=message):
        load(folder.path)
