from dataclasses import replace

import numpy as np
import pytest

from curtains_hep import CurtainsError, load_config, simulate
from curtains_hep.analysis.samples import inject, split_signal
from curtains_hep.analysis.window import stack_label
from curtains_hep.runs.tasks import InputEvents
from curtains_hep.stats.span import usable_span
from curtains_hep.studies.scan import Scan

EVENTS = simulate(20_000, 500, seed=0)


def test_injection_keeps_all_background_and_spares_the_other_signal():
    events, spare = inject(*split_signal(InputEvents(EVENTS)), 100, seed=1)
    assert np.bincount(events.labels).tolist() == [20_000, 100]
    assert sorted([*events.ids, *spare.ids]) == EVENTS.ids.tolist()
    assert list(events.cutflow.values())[-2:] == [20_000, 20_100]
    assert set(inject(*split_signal(InputEvents(EVENTS)), 100, seed=2)[0].ids) != set(events.ids)


def test_a_signal_file_replaces_the_labelled_rows():
    other = simulate(0, 300, seed=1, mass=4000).without_labels()
    events, _ = inject(*split_signal(InputEvents(EVENTS, other)), 200, seed=0)
    assert np.median(events.mass[events.labels == 1]) == pytest.approx(4000, rel=0.03)
    assert len(set(events.ids)) == 20_200


def test_the_control_region_stays_off_the_turn_on():
    first, last = load_config(windows="3000:4600:200").scan_windows()[::7]
    events = simulate(200_000, seed=1)
    assert first.span.low < usable_span(events.mass, events.weights, first).low <= first.sb1.low
    assert usable_span(events.mass, events.weights, last) == last.span


@pytest.mark.parametrize(
    ("inputs", "settings", "message"),
    [
        (InputEvents(EVENTS), {"inject": 501}, "there are only 500"),
        (InputEvents(EVENTS, EVENTS), {}, "--signal needs --inject"),
        (InputEvents(EVENTS), {"windows": "9000:9200:200"}, "9000-9200, lies outside the data"),
        (
            InputEvents(EVENTS[EVENTS.mass > 3000]),
            {},
            r"SB1 \(2800-3000\) is empty",
        ),
        (InputEvents(replace(EVENTS, mass=EVENTS.mass / 1000)), {}, "in TeV"),
        (InputEvents(replace(EVENTS, mass=EVENTS.mass * 1000)), {}, "in MeV"),
        (InputEvents(EVENTS[:10]), {"windows": "auto"}, "too few"),
        (InputEvents(EVENTS), {"reach": 1e12}, "at most 100 side-bands"),
        (InputEvents(EVENTS.without_labels()), {"classifier": "supervised"}, "needs truth labels"),
        (InputEvents(EVENTS), {"generator": "idealised-over"}, "--background"),
    ],
)
def test_a_sample_that_cannot_serve_is_refused_with_the_cause(inputs, settings, message):
    with pytest.raises(CurtainsError, match=message):
        Scan.plan(load_config({"windows": "3000:3200:200"} | settings), inputs)


@pytest.mark.parametrize(("preset", "stacked"), [("fast", False), ("paper", True)])
def test_only_networks_are_sent_to_a_gpu(preset, stacked):
    config = load_config(preset=preset, generator="curtains-f4f")
    assert [stack_label(config, kind) is not None for kind in ("generator", "classifier")] == [stacked] * 2
