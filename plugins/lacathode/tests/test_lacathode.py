import numpy as np
from curtains_lacathode import LaCathode

import curtains_hep as ch

SHORT = {"layers": 2, "max_steps": 100}


def test_it_keeps_the_contract():
    ch.check_generator(LaCathode, SHORT)


def test_the_latent_space_hides_a_correlation_that_turns_with_the_mass():
    rng = np.random.default_rng(0)
    mass, (a, b) = rng.uniform(-5, 5, 20_000), rng.normal(size=(2, 20_000))
    correlation = 0.16 * mass
    events = ch.Events.from_columns(mass, {"a": a, "b": correlation * a + np.sqrt(1 - correlation**2) * b})
    trained = ch.fit_generator(LaCathode, events, "1:3", layers=2, max_steps=600)
    for inside in (mass < -3, (mass > 1) & (mass < 3), mass > 3):
        np.testing.assert_allclose(np.cov(trained.model.latent(events[inside]).T), np.eye(2), atol=0.15)
    np.testing.assert_allclose(np.cov(trained.model.latent(trained.sample()).T), np.eye(2), atol=0.04)
