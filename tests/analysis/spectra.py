"""Mass spectra without a resonance, but with shapes that a bump hunt could take for one."""

import numpy as np
from scipy.special import expit, ndtr

from curtains_hep import Events


def falling(mass):
    return (mass / 1000) ** -4.5


SPECTRA = {
    "slow turn-on": lambda m: falling(m) * ndtr((m - 1300) / 110),
    "sharp turn-on": lambda m: falling(m) * ndtr((m - 1310) / 20),
    "two triggers": lambda m: falling(m) * (0.3 * expit((m - 1150) / 25) + 0.7 * expit((m - 1620) / 40)),
    "prescale": lambda m: falling(m) * np.where(m < 1530, 0.4, 1),
    "threshold": lambda m: falling(m) * np.sqrt((1 - (1210 / m) ** 2).clip(0)),
    "end point": lambda m: m * (1900 - m).clip(0) ** 0.5 + 200,
    "hump": lambda m: falling(m) + 0.5 * np.exp(-0.5 * ((m - 1600) / 190) ** 2),
    "rising": lambda m: m**3,
}


def draw(density, size, rng, low=1000, high=2400):
    grid = np.linspace(low, high, 20_001)
    cumulative = np.r_[0, density((grid[1:] + grid[:-1]) / 2).cumsum()]
    return np.interp(rng.random(size), cumulative / cumulative[-1], grid)


def without_features(mass):
    return Events.from_columns(mass, {"x": np.zeros(len(mass))})
