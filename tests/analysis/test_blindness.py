from dataclasses import replace

import numpy as np
import pytest

import curtains_hep
from curtains_hep import Band, simulate
from curtains_hep.analysis.steps import build_templates
from curtains_hep.analysis.templates import window_template
from curtains_hep.models.classifiers.bdt import BoostedTrees
from curtains_hep.models.contract import Context
from curtains_hep.runs.folder import RunFolder
from tests.analysis.windows import analyse, subset_for

SR = Band(3400, 3600)


def scrambled(events, band):
    """Other features in ``band``, and other labels everywhere."""
    features = np.where(band.contains(events.mass)[:, None], events.features[::-1] * 2, events.features)
    return replace(events, features=features, labels=1 - events.labels)


@pytest.mark.parametrize(
    "generator", ["curtains-f4f", "curtains", "cathode-local", "cathode-full", "sidebands"]
)
def test_a_template_depends_on_neither_the_signal_regions_features_nor_labels(generator):
    events = simulate(10_000, 200, seed=0)
    options = {} if generator == "sidebands" else {generator: {"max_steps": 10}}

    def template(sample):
        subset = subset_for(sample, generator=generator, options=options)
        (record,) = build_templates([subset], Context())
        return record.arrays | window_template(subset, record, Context())[0].to_arrays()

    first, second = template(events), template(scrambled(events, SR))
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_array_equal(first[key], second[key])
    assert not np.array_equal(first["features"], template(scrambled(events, Band(3200, 3400)))["features"])


def test_copies_of_one_source_share_a_fold():
    subset = subset_for(simulate(10_000, seed=1), generator="sidebands", oversampling=20)
    record = build_templates([subset], Context())[0]
    template, folds = window_template(subset, record, Context())
    sources = template.source_ids
    assert len(set(sources)) < len(sources) / 5
    assert len(set(zip(sources, folds, strict=True))) == len(set(sources))


class Watched(BoostedTrees):
    """Fails if it is handed more than features, or is asked about an event that it trained on."""

    def fit(self, data, template):
        assert (data.labels, data.mass, template.labels, template.mass) == (None,) * 4
        self.seen = {row.tobytes() for row in data.features}
        super().fit(data, template)

    def score(self, features):
        assert self.seen.isdisjoint(row.tobytes() for row in features)
        return super().score(features)


def test_labels_serve_only_the_truth_figures_and_every_score_is_out_of_fold():
    events = simulate(20_000, 100, seed=2)
    labelled, bare = (
        analyse(sample, classifier=f"{__name__}:Watched") for sample in (events, events.without_labels())
    )
    assert labelled.cuts[0].sic is not None
    assert [cut.model_copy(update={"sic": None}) for cut in labelled.cuts] == list(bare.cuts)


def test_blinding_hides_a_range_and_unblinding_reuses_what_did_not_need_it(tmp_path):
    events = simulate(40_000, 200, seed=3)
    settings = {"windows": "3000:3600:200", "workers": 0, "classifier": "kernel"}
    blind = curtains_hep.scan(events, out=tmp_path / "run", blind="3400:3600", **settings)

    beyond, neighbour, hidden = blind.windows
    assert [window.status for window in blind.windows] == ["analysed", "blinded", "blinded"]
    assert (hidden.cuts, hidden.closure_auc, neighbour.closure) == ((), None, {})
    assert set(hidden.closure) == {"OB1", "SB1", "SB2", "OB2"}
    assert blind.global_.low == beyond.low
    secret = events.feature("delta_r")[SR.contains(events.mass) & (events.labels == 1)]
    for file in (tmp_path / "run").rglob("*.npz"):
        for key, values in np.load(file).items():
            if key.endswith("features") and ("data" in key or file.stem == "events"):
                assert np.isin(secret, values).mean() < 0.2, (file, key)

    template = tmp_path / "run" / "steps" / "3400-3600" / "template.npz"
    written = template.stat().st_mtime_ns
    opened = curtains_hep.scan(events, out=tmp_path / "run", unblind=True, **settings)
    assert template.stat().st_mtime_ns == written
    assert [(item.low, item.high) for item in RunFolder(tmp_path / "run").unblindings] == [(3400, 3600)]
    never_blind = curtains_hep.scan(events, **settings)
    assert [window.cuts for window in opened.windows] == [window.cuts for window in never_blind.windows]
    assert opened.global_.low == 3400
