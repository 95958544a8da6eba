"""Follows each tutorial as a reader would, from the blocks of its Markdown.

A `python` or `sh` block is run, and a `yaml` block is saved under the name in its first line. Each line of a
`text` block must be in the output of the last block that ran, with `…` for anything.
"""

import io
import json
import os
import re
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from curtains_hep import load_config
from tests.cli.helpers import COMMAND
from tests.pages.test_export import assert_accepted

ROOT = Path(__file__).parents[2]
TUTORIALS = ROOT / "docs" / "tutorials"
BLOCK = re.compile(r"(<!--[^\n]*--dry-run[^\n]*\n\n)?^```(\w+)\n(.*?)^```", re.S | re.M)
NUMBER = r"(?<![\w.,])-?\d+(?:,\d{3})*(?:\.\d+)?"


def shows(output, line):
    """Whether the words are the same, and the numbers as close as another processor would leave them."""
    words = re.split(NUMBER, " ".join(line.split()))
    pattern = f"({NUMBER})".join(re.escape(part).replace("…", ".*?") for part in words)
    matches = (re.fullmatch(pattern, " ".join(printed.split())) for printed in output.splitlines())
    expected = pytest.approx(floats(re.findall(NUMBER, line)), rel=0.3, abs=1)
    return any(match and floats(match.groups()) == expected for match in matches)


def floats(numbers):
    return [float(number.replace(",", "")) for number in numbers]


def follow(name):
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}
    variables, output = {}, ""
    for too_long, language, block in BLOCK.findall((TUTORIALS / name).read_text("utf-8")):
        if language == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(block, variables)
            output = printed.getvalue()
        elif language == "sh":
            command = f"{block.strip()} --dry-run" if too_long else block
            done = subprocess.run(["sh", "-ec", command], env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            output = done.stdout
        elif language == "yaml":
            Path(block.splitlines()[0].removeprefix("# ")).write_text(block, "utf-8")
        else:
            assert [line for line in block.splitlines() if not shows(output, line)] == [], output
    return variables


def results(folder):
    return json.loads(Path(folder, "results.json").read_text("utf-8"))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "is_shown"),
    [
        ("An excess at 3505 GeV: 9.5σ global", True),
        ("An excess at … 9σ global", True),
        ("An excess at 3505 GeV: 4.0σ global", False),
        ("An excess at 3505 GeV: 9.5σ local", False),
        ("An excess", False),
    ],
)
def test_a_line_is_shown_only_with_its_words_and_numbers(line, is_shown):
    assert shows("Events\nAn excess at  3,498 GeV: 9.9σ global\n", line) == is_shown


def test_the_first_search_finds_what_the_plain_bump_hunt_misses():
    variables = follow("first-search.md")
    result = variables["result"]
    (excess,) = result.excesses
    assert excess.z > 5
    assert excess.mass == pytest.approx(3500, abs=50)
    assert all(window.inclusive_z < 2 and window.closure_auc < 0.55 for window in result.windows)
    assert len(variables["selected"]) > 2 * 37
    assert list(result.plots)[:3] == ["excess-1", "inclusive", "significance"]
    assert "Is it a peak?" in Path("run/report.html").read_text("utf-8")


def test_the_muon_pairs_show_both_charmonium_states(shared_data):
    Path("dimuons.h5").symlink_to(shared_data / "cms" / "dimuons.h5")
    follow("cms-dimuons.md")
    assert load_config("dimuons.yaml") == load_config(ROOT / "jobs" / "cms-dimuons.yaml")
    found = results("charmonium")
    assert [excess["mass"] for excess in found["excesses"]] == pytest.approx([3.097, 3.686], rel=0.004)
    assert all(window["valid"] for window in found["windows"] + found["validation"])
    jpsi, beside = found["windows"][:2]
    assert jpsi["closure_auc"] > 0.6
    assert beside["inclusive_z"] < -5


def test_the_blind_analysis_ends_with_a_limit_for_hepdata():
    follow("blind-analysis.md")
    assert results("search")["excesses"] == []
    limits = results("limits")
    lowest, *_, highest = (limit["events"] for limit in limits["expected"])
    assert lowest < limits["observed"]["events"] < highest
    named = re.findall(r"`([\w/]+\.(?:tex|pdf|txt))`", (TUTORIALS / "blind-analysis.md").read_text("utf-8"))
    assert named and all(Path("paper", name).is_file() for name in named)
    assert_accepted(Path("paper/hepdata"))
