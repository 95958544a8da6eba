import csv
import json
import re
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
import yaml
from hepdata_validator.full_submission_validator import FullSubmissionValidator

from curtains_hep import RunError, export, load, load_config
from curtains_hep.config.style import StyleOptions
from curtains_hep.pages.data import Bins, Column, DataTable
from curtains_hep.pages.export.hepdata import to_hepdata
from curtains_hep.pages.export.latex import to_latex
from curtains_hep.pages.export.spreadsheet import to_csv
from tests.pages import synthetic
from tests.pages.synthetic import unsearched, window
from tests.runs import release

FORMULAS = ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t=1"]
OTHERS = [
    "3500-500",
    "no",
    "1e5",
    "null",
    'a;=b,"c"',
    r"\input{/etc/passwd} 5% & #_^~",
    "[3] $x$",
    "a\n\nb: c",
    "質量",
]
TEXTS = FORMULAS + OTHERS
AWKWARD = DataTable(
    "awkward",
    "50% of {it}: $x$",
    [Column("name", "Name & co", TEXTS), Bins("m_x", [(-2.0, np.float64(1e-5))] * len(TEXTS), "$")],
    [
        Column(
            "z",
            "z",
            [-1.5, None, float("nan"), float("inf"), *np.arange(11.0)],
            errors=[0.25, 1, 1, 1, *[0] * 11],
        ),
        Column(
            "limit", "σ×B", [1e-5] * len(TEXTS), "fb", bands={"1sigma": [(None, 3e-5), *[(1e-5, 1e-5)] * 14]}
        ),
        Column("text", "Text", TEXTS),
    ],
)


def assert_accepted(folder):
    validator = FullSubmissionValidator(autoload_remote_schemas=False)
    # The validator leaves its files open.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        accepted = validator.validate(directory=str(folder))
    assert accepted, [item.message for items in validator.get_messages().values() for item in items]


def test_csv_keeps_numbers_exact_and_lets_no_text_run_as_a_formula():
    rows = list(csv.DictReader(to_csv(AWKWARD).splitlines(keepends=True)))
    assert [row["name"] for row in rows] == [f"'{text}" for text in FORMULAS] + OTHERS
    assert [rows[0][name] for name in ("low", "z", "limit_1sigma_low", "limit_1sigma_high")] == [
        "-2.0",
        "-1.5",
        "",
        "3e-05",
    ]
    assert float(rows[0]["high"]) == 1e-5


def test_latex_keeps_text_as_text_and_splits_a_wide_table():
    parts = to_latex(AWKWARD).split(r"\begin{table}")[1:]
    assert len(parts) > 1
    for part in parts:
        rows = [line for line in part.splitlines() if line.endswith(r"\\")]
        assert len(rows) == len(TEXTS) + 1
        assert len({row.replace(r"\&", "").count("&") for row in rows}) == 1
        assert r"\input" not in part
        assert not re.search(r"(?<!\\)[%$#_^]", part)
        assert not any(row.startswith("[") for row in rows)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_latex_compiles_the_tables(tmp_path):
    long = DataTable(
        "long",
        "ε, 3σ and fb⁻¹",
        [Column("x", "[x] of a long heading", range(90))],
        [Column("y", "y", [True] * 90)],
    )
    body = to_latex(AWKWARD).replace("質量", "") + to_latex(long)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{longtable}}\begin{{document}}{body}\end{{document}}", "utf-8"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"],
        cwd=tmp_path,
        capture_output=True,
        stdin=subprocess.DEVNULL,
        check=False,
    )
    assert done.returncode == 0, done.stdout


def test_hepdata_accepts_awkward_tables_and_reads_text_as_text(tmp_path):
    for name, text in to_hepdata([AWKWARD], "a: b", StyleOptions(sqrt_s=13.6, luminosity=138)).items():
        (tmp_path / name).write_text(text, "utf-8")
    assert_accepted(tmp_path)
    z, limit, text = yaml.safe_load((tmp_path / "awkward.yaml").read_bytes())["dependent_variables"]
    assert [item["value"] for item in text["values"]] == [item.replace("$", r"\$") for item in TEXTS]
    assert z["values"][:2] == [{"value": -1.5, "errors": [{"symerror": 0.25}]}, {"value": "-"}]
    assert limit["values"][0]["value"] == 1e-5
    assert limit["values"][0]["errors"][0]["asymerror"] == {"minus": "", "plus": pytest.approx(2e-5)}
    assert limit["qualifiers"][0] == {"name": "SQRT(S)", "units": "GeV", "value": 13600}


@pytest.fixture
def blind_run(folder_of):
    config = load_config(windows="3000:3400:200", blind="3200:3400", features=["=x"])
    first, second = synthetic.regions(3000, 2)
    hidden = unsearched(second, "blinded").model_copy(update={"events": 98_765})
    return folder_of(config, [window(config, first, max_sic=None, closure={}), hidden]).path


def test_the_export_of_a_blind_run_holds_nothing_blinded(blind_run, tmp_path):
    out = export(blind_run, tmp_path / "paper")
    assert_accepted(out / "hepdata")
    assert "Blinded" in (out / "hepdata/submission.yaml").read_text("utf-8")
    texts = [
        path.read_text("utf-8") for suffix in ("csv", "tex", "yaml") for path in out.rglob(f"*.{suffix}")
    ]
    assert any("12345" in text for text in texts)
    assert not any("98765" in text or str(tmp_path) in text for text in texts)
    result = load(blind_run)
    assert not result.events()["mjj"].between(3200, 3400).any()
    for hand_over in (result.scores, result.template, result.classifiers):
        with pytest.raises(RunError, match="blinded"):
            hand_over(3300)


def test_an_export_replaces_its_own_files_and_never_the_users(blind_run, tmp_path):
    out = tmp_path / "paper"
    out.mkdir()
    (out / "events.parquet").write_text("the input")
    with pytest.raises(RunError, match=r"events\.parquet is in the way"):
        export(blind_run, out)
    assert [path.name for path in out.iterdir()] == ["events.parquet"]

    (out / "events.parquet").rename(out / "mine.parquet")
    listed = json.loads((export(blind_run, out) / "export.json").read_text())
    (out / "tables/windows.csv").rename(out / "tables/stale.csv")
    listed["sha256"]["tables/stale.csv"] = listed["sha256"]["tables/windows.csv"]
    (out / "export.json").write_text(json.dumps(listed))
    export(blind_run, out, style={"luminosity": 138})
    assert not (out / "tables/stale.csv").exists()
    assert "LUMINOSITY" in (out / "hepdata/windows.yaml").read_text("utf-8")

    (out / "hepdata/submission.yaml").write_text("edited")
    with pytest.raises(RunError, match=r"submission\.yaml is in the way"):
        export(blind_run, out)
    assert (out / "mine.parquet").read_text() == "the input"


@pytest.mark.parametrize("name", ["scan", "compare", "calibrate", "limits"])
def test_each_kind_of_run_of_the_first_release_loads_and_exports(name, tmp_path):
    folder = release.unpack(name, tmp_path)
    stored = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    out, result = export(folder, tmp_path / "paper"), load(folder)
    assert_accepted(out / "hepdata")
    assert "curtains-hep 0.1.0" in (out / "method.txt").read_text("utf-8")
    assert {path.stem for path in out.glob("tables/*.csv")} == set(result.tables)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == stored
    if name == "scan":
        leading = next(item for item in result.windows if item.low == result.global_.low)
        assert len(pd.read_parquet(out / "events.parquet")) == (
            leading.best.observed if result.global_.z >= 3 else 0
        )
