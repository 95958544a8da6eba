import re
from pathlib import Path

import curtains_hep

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"^::: curtains_hep\.(\w+)$", (DOCS / "api.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(curtains_hep.__all__)


def test_every_question_of_the_cross_examination_has_advice():
    table = (DOCS / "statistics.md").read_text("utf-8").partition("| Question |")[2].partition("\n\n")[0]
    questions = re.findall(r"^\| ([^|]+\?) \|", table, re.M)
    advice = (DOCS / "troubleshooting.md").read_text("utf-8")
    assert questions
    assert [question for question in questions if question not in advice] == []


def test_every_picture_is_on_a_page():
    pages = "".join(path.read_text("utf-8") for path in [ROOT / "README.md", *DOCS.rglob("*.md")])
    assert [path.name for path in DOCS.rglob("*.png") if f"{path.name})" not in pages] == []
