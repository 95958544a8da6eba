import pytest

from curtains_hep import simulate
from curtains_hep.analysis.steps import build_templates, search_without_plots
from curtains_hep.models import registry
from curtains_hep.models.contract import Context
from curtains_hep.results.scan import WindowResult
from tests.analysis.windows import subset_for

CLASSIFIERS = [*registry.names("classifier"), "sklearn.ensemble.HistGradientBoostingClassifier"]


@pytest.mark.parametrize("generator", registry.names("generator"))
def test_a_generator_serves_every_classifier(generator, device):
    events, background = simulate(20_000, 600, seed=0), simulate(40_000, seed=1)
    if generator == "sidebands":
        # Unmoved side-bands cannot stand in for a feature that follows the mass.
        events = events.with_features(events.names[:-1])
    options = {CLASSIFIERS[-1]: {"max_iter": 10}, "supervised": {"trees": 20}}
    if "max_steps" in registry.load("generator", generator).Options.model_fields:
        options[generator] = {"max_steps": 20}
    subsets = [
        subset_for(
            events, background=background, generator=generator, classifier=name, folds=2, options=options
        )
        for name in CLASSIFIERS
    ]
    template = build_templates(subsets[:1], Context(device))[0]
    for name, record in zip(
        CLASSIFIERS,
        search_without_plots([(subset, template) for subset in subsets], Context(device)),
        strict=True,
    ):
        window = WindowResult(**record.values)
        assert window.valid, name
        # A random cut at 5% has an SIC of 0.22.
        assert window.cuts[0].sic > 1, name
        assert window.z >= 3, name
