import gzip
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from curtains_hep.errors import InputError
from curtains_hep.io import delimited
from tests.io.samples import read, table_of

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "Event": 2**60 + np.arange(40),
        "Type": ["G", 'a, "b";\nc', "µ", "T"] * 10,
        "M": RNG.uniform(900, 5000, 40).round(2),
        "eta": RNG.normal(size=40).round(4),
        "pt": RNG.uniform(1, 90, 40).round(3),
    }
)
NUMBERS = TABLE.drop(columns="Type")
CLEAN, PLAIN = TABLE.to_csv(index=False), NUMBERS.to_csv(index=False)
HEADER, BODY = PLAIN.split("\n", 1)

SAVED = {
    "clean": CLEAN,
    "with an index": TABLE.to_csv(),
    "tabs": TABLE.to_csv(sep="\t", index=False),
    "bars": TABLE.to_csv(sep="|", index=False),
    "decimal commas": TABLE.to_csv(sep=";", decimal=",", index=False),
    "quoted decimal commas": TABLE.to_csv(decimal=",", index=False),
    "all quoted": TABLE.to_csv(quoting=1, index=False),
    "thousands": TABLE.assign(M=TABLE.M.map("{:,.2f}".format)).to_csv(index=False),
    "German thousands": re.sub(
        r";(\d)(\d{3},)", r";\1.\2", NUMBERS.to_csv(sep=";", decimal=",", index=False)
    ),
    "French thousands": re.sub(
        r";(\d)(\d{3},)", ";\\1\u00a0\\2", NUMBERS.to_csv(sep=";", decimal=",", index=False)
    ),
    "aligned": NUMBERS.to_string(index=False),
    "savetxt": "# made in 2024\n# " + PLAIN.replace(",", " "),
    "R": HEADER + "\n" + NUMBERS.to_csv(header=False),
    "title": "Muon pairs, run 2011A\n\n" + CLEAN,
    "spreadsheet title": "sep=,\nMuon pairs,,,,\nExported,2024,,,\n,,,,\n" + CLEAN,
    "units": f"{HEADER}\n,GeV,,GeV\n{BODY}",
    "units in the names": PLAIN.replace("M,", "M [GeV],", 1),
    "long preamble": "# 1, 2, 3, 4\n" * 300 + PLAIN,
    "padded": PLAIN.replace(",", " , "),
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty rows and a note": PLAIN.replace("\n", "\n,,,\n\n") + "Source: CMS\n",
    "totals": PLAIN + "Total,1,2,3\n",
    "two files in one": NUMBERS[:20].to_csv(index=False) + NUMBERS[20:].to_csv(index=False),
    "typographic minus": PLAIN.replace("-", "−"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "Latin-1": CLEAN.encode("cp1252"),
    "UTF-16": TABLE.to_csv(sep="\t", index=False).encode("utf-16"),
}


def pairs(path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(path, features=["eta", "pt"], mass="M", **options)


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_events(tmp_path, form, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 700)
    events = pairs(tmp_path / "a.csv", SAVED[form], keep="Event")
    assert_allclose(table_of(events), TABLE[["M", "eta", "pt"]], rtol=1e-7)
    assert_array_equal(events.mass, TABLE.M)
    assert events.kept["Event"].tolist() == TABLE.Event.tolist()
    assert events.cutflow == {"read": 40}


def test_compressed_files(tmp_path):
    for suffix in ("gz", "bz2", "xz"):
        TABLE.to_csv(tmp_path / f"a.csv.{suffix}")
    with zipfile.ZipFile(tmp_path / "a.csv.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    assert [len(pairs(path)) for path in tmp_path.iterdir()] == [40] * 4
    with pytest.raises(InputError, match="cut off"):
        pairs(tmp_path / "b.csv.gz", gzip.compress(CLEAN.encode())[:-20])


def test_missing_values_are_counted_and_truth_values_are_numbers(tmp_path):
    text = "M,eta,pt,good\n1.5,,,\n91.1,0.5,,TRUE\n92.1,NA,3,true\n90.1,0.1,4,False\n93.1,+0.2,5,True\n"
    events = pairs(tmp_path / "a.csv", text, select="good")
    assert events.cutflow == {"read": 5, "good": 3, "finite eta": 2, "finite pt": 1}


def test_a_mark_that_could_be_either_is_asked_about(tmp_path):
    path, text = tmp_path / "a.csv", "M;eta;pt\n3,512;1;2\n4,100;2;3\n"
    with pytest.raises(InputError, match=r"'3,512'.*input\.decimal"):
        pairs(path, text)
    assert pairs(path, decimal="point").mass.tolist() == [3512, 4100]
    assert pairs(path, decimal="comma", unit="GeV").mass.tolist() == [3.512, 4.1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PLAIN[:-12], "cut off or ragged"),
        (PLAIN + "1,2,3,4,5\n", "has 5 cells, where the others have 4"),
        (PLAIN + "1,91.2,high,3\n", "'eta' holds 'high', where a number is needed"),
        (NUMBERS.to_csv(sep=";", decimal=",", index=False) + "1;91.25;0;3\n", "'M' holds '91.25'"),
        (PLAIN.replace("Event", "pt"), "could mean"),
        (HEADER, "is empty"),
        (PLAIN.replace(",", ":"), "No table of numbers"),
        (PLAIN + "#REF!,91.2,x,3\n", "'eta' holds 'x'"),
        ("M," * 2**20, "characters long"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_is_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        pairs(tmp_path / "a.csv", content)
