import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from curtains_hep.errors import InputError
from curtains_hep.events import Events
from curtains_hep.io.convert import convert
from curtains_hep.io.duplicates import find_copies, fingerprints
from tests.io.samples import read, saved, table_of


def copies(mass, *features):
    return find_copies(fingerprints(Events.from_columns(mass, dict(enumerate(features)))))[0]


def honest(kind, rows, rng):
    mass = 100 + rng.exponential(30, rows)
    count, flag, pt = rng.poisson(2, rows), rng.random(rows) < 0.05, rng.integers(20, 60, (2, rows))
    placeholder = rng.random(rows) < 0.1
    return {
        "one count": (mass, count),
        "rounded": (mass.round(2), count, flag),
        "coarse": (mass.round(-1), flag),
        "two decimals": (mass.round(2), rng.random(rows).round(2), rng.normal(size=rows).round(2)),
        "mass from coarse features": (np.hypot(pt[0], np.pi * pt[1]) + count / 7, *pt, count),
        "mostly flagged": (mass.round(1), *np.where(flag, rng.normal(size=(3, rows)), -999)),
        "placeholders": np.where(placeholder, -999, [mass, *rng.normal(size=(3, rows))]),
    }[kind]


KINDS = ["one count", "rounded", "coarse", "two decimals", "mass from coarse features", "mostly flagged"]


@pytest.mark.parametrize("kind", [*KINDS, "placeholders"])
@pytest.mark.parametrize("rows", [30, 300, 3000, 60_000])
def test_events_that_agree_by_chance_are_no_copies(kind, rows):
    for seed in range(60 if rows < 1000 else 2):
        columns = np.array(honest(kind, rows, np.random.default_rng(seed)), float)
        assert not len(copies(*columns))
        # Two files, each sorted.
        halves = [half[:, np.lexsort(half[::-1])] for half in np.split(columns, 2, axis=1)]
        assert not len(copies(*np.hstack(halves)))


@pytest.mark.parametrize("kind", ["one count", "rounded", "two decimals", "mass from coarse features"])
def test_a_copied_stretch_is_found_among_coarse_values(kind):
    columns = np.array(honest(kind, 20_000, np.random.default_rng(0)), float)
    found = copies(*np.hstack([columns, columns[:, 3000:4000]]))
    assert_array_equal(found, np.arange(20_000, 21_000))


@pytest.mark.parametrize("repeated", [np.arange(40), np.zeros(100, int), np.arange(20_000) % 7000])
def test_copies_are_found_in_any_order(repeated):
    rng = np.random.default_rng(0)
    columns = rng.normal(100, 10, (4, 20_000))
    rows = rng.permutation(np.append(np.arange(20_000), repeated))
    left = np.delete(rows, copies(*columns[:, rows]))
    assert_array_equal(np.sort(left), np.arange(20_000))


def test_one_file_under_two_names_is_refused_or_dropped(tmp_path, frame):
    first, out = saved(tmp_path / "a.h5", frame), tmp_path / "out.parquet"
    frame[::-1].to_csv(second := tmp_path / "b.csv")
    for use in (lambda: read(first, second), lambda: convert([first, second], out)):
        with pytest.raises(InputError, match=r"60 events are copies.*b\.csv repeats events of .*a\.h5"):
            use()
    assert not out.exists()
    assert len(read(first, second, duplicates="keep")) == 120
    events = read(first, second, duplicates="drop")
    assert_array_equal(table_of(events), table_of(read(first)))
    assert convert([first, second], out, {"input": {"duplicates": "drop"}}) == events.cutflow
    assert events.cutflow["not a duplicate"] == len(pd.read_parquet(out)) == 60
