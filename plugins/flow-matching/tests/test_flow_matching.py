import numpy as np
import pytest
from curtains_flow_matching import FlowMatching

import curtains_hep as ch


def test_it_keeps_the_contract():
    ch.check_generator(FlowMatching, {"blocks": 1, "max_steps": 150, "solver_steps": 4})


def test_it_interpolates_a_correlation_into_the_signal_region():
    rng = np.random.default_rng(0)
    mass, (a, b) = rng.uniform(-5, 5, 20_000), rng.normal(size=(2, 20_000))
    correlation = 0.16 * mass
    events = ch.Events.from_columns(mass, {"a": a, "b": correlation * a + np.sqrt(1 - correlation**2) * b})
    template = ch.fit_generator(FlowMatching, events, "1:3", blocks=1, max_steps=500).sample()
    assert np.cov(template.features.T) == pytest.approx(np.array([[1, 0.32], [0.32, 1]]), abs=0.07)
