import numpy as np
import pytest
from scipy.stats import chisquare, kstest

from curtains_hep.errors import InputError
from curtains_hep.events import Events, Template
from curtains_hep.seeds import assign_folds, derive_seed, event_draws


@pytest.fixture
def events():
    rng = np.random.default_rng(0)
    features = {"a": rng.normal(size=5000), "b": rng.integers(0, 3, 5000)}
    return Events.from_columns(rng.uniform(100, 200, 5000), features, labels=rng.integers(0, 2, 5000))


def test_selection_keeps_each_event_whole(events):
    chosen = events[events.feature("a") > 1]
    assert 0 < len(chosen) < len(events)
    np.testing.assert_array_equal(chosen.features, events.features[chosen.ids])
    np.testing.assert_array_equal(chosen.mass, events.mass[chosen.ids])
    np.testing.assert_array_equal(chosen.labels, events.labels[chosen.ids])


def test_a_mask_of_another_table_is_refused(events):
    with pytest.raises(IndexError, match="there are 5000 events"):
        events[events[:100].mass > 150]


def test_a_template_survives_storage(events):
    template = Template.from_arrays(events.to_arrays() | {"source_ids": events.ids[::-1]})
    again = Template.from_arrays(template.to_arrays())
    assert again.names == ("a", "b")
    assert again.source_mass is None
    np.testing.assert_array_equal(again.source_ids, events.ids[::-1])


def test_columns_of_unequal_length_are_named():
    with pytest.raises(InputError, match="'b'"):
        Events.from_columns([1, 2], {"a": [1, 2], "b": [1]})


def test_an_unknown_feature_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'tau21'"):
        Events.from_columns([1], {"tau21": [1]}).feature("tau12")


def test_an_event_keeps_its_fold_in_any_order_or_chunk(events):
    folds = assign_folds(events, 5, seed=1)
    rows = np.random.default_rng(1).integers(0, len(events), 300)
    np.testing.assert_array_equal(assign_folds(events[rows], 5, seed=1), folds[rows])
    assert chisquare(np.bincount(folds)).pvalue > 0.01
    assert (assign_folds(events, 5, seed=2) == folds).mean() == pytest.approx(0.2, abs=0.03)


def test_draws_are_uniform_and_independent_between_purposes(events):
    first, second = event_draws(events, 0, "one"), event_draws(events, 0, "two")
    assert kstest(first, "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef([first, second, events.mass, events.feature("a")])[0, 1:]).max() < 0.05


def test_seeds_differ_with_each_label():
    assert len({derive_seed(seed, step) for seed in range(30) for step in ("a", "b")}) == 60


def test_kept_columns_survive_indexing_and_storage():
    kept = {"event": np.array([2**64 - 1, 5, 7], np.uint64), "good": [True, False, True]}
    events = Events.from_columns([1, 2, 3], {"a": [1, 2, 3]}, kept=kept)
    again = Events.from_arrays(events[np.array([True, False, True])][:2].to_arrays())
    assert {name: values.tolist() for name, values in again.kept.items()} == {
        "event": [2**64 - 1, 7],
        "good": [True, True],
    }
    assert not events.without_kept().kept


def test_joining_changes_no_kept_value_and_blanks_those_that_a_part_lacks():
    def part(**kept):
        return Events.from_columns([1], {"a": [1]}, kept=kept)

    joined = Events.concatenate([part(n=np.uint64([2**63 + 1]), x=[0.5]), part(n=[2**62 + 1]), part()])
    assert joined.kept["n"].tolist() == [2**63 + 1, 2**62 + 1, 0]
    np.testing.assert_array_equal(joined.kept["x"], [0.5, np.nan, np.nan])
    assert joined.cutflow == {"read": 3}
    for other in ([-1], [0.5]):
        with pytest.raises(InputError, match="'n' has different types"):
            Events.concatenate([part(n=np.uint64([2**63 + 1])), part(n=other)])


def test_joining_goes_by_the_names_of_the_features(events):
    joined = Events.concatenate([events, events.with_features(["b", "a"])])
    np.testing.assert_array_equal(joined.features[5000:], events.features)
