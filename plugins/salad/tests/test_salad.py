from dataclasses import replace

import numpy as np
import pytest
from curtains_salad import Salad

import curtains_hep as ch


def events(seed, shift, low=0):
    rng = np.random.default_rng(seed)
    mass = rng.uniform(low, 10, 30_000)
    return ch.Events.from_columns(mass, {"x": rng.normal(shift(mass))})


def test_it_keeps_the_contract():
    ch.check_generator(Salad, {"max_steps": 150})


def test_an_error_that_grows_with_the_mass_is_weighted_away():
    simulation = replace(events(1, lambda mass: 0 * mass), labels=np.arange(30_000) < 1000)
    data = events(0, lambda mass: 0.1 * mass)
    template = ch.fit_generator(
        Salad, data, "4:6", samples={"simulation": simulation}, max_steps=300
    ).sample()
    assert len(template) == ch.Band(4, 6).contains(simulation.mass[1000:]).sum()
    assert np.average(template.feature("x"), weights=template.weights) == pytest.approx(0.5, abs=0.07)


def test_a_missing_or_misplaced_simulation_is_named():
    data = events(0, np.sin)
    with pytest.raises(ch.ConfigError, match="--sample simulation=FILE"):
        ch.fit_generator(Salad, data, "4:6")
    with pytest.raises(ch.InputError, match="'simulation' has"):
        ch.fit_generator(Salad, data, "4:6", samples={"simulation": events(1, np.sin, low=9)})
