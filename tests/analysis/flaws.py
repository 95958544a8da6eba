"""Samples without a resonance that have the flaws of real data, each with a signal to inject.

The first seven are small versions of the cases that the method was developed on. The others were made up
to try it on flaws that it had not met.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from curtains_hep import Events, simulate

USUAL = ["mj1", "delta_mj", "tau21_j1", "tau21_j2", "delta_r"]
FLAWS = {}


@dataclass(frozen=True)
class Flawed:
    """``hardest`` is a window where the flaw is at its worst, and ``home`` the signal's."""

    background: pd.DataFrame
    signal: pd.DataFrame
    hardest: str
    features: tuple = tuple(USUAL)
    windows: str = "3000:4200:200:100"
    home: str = "3400:3600:200"

    def events(self, injected=0):
        table = pd.concat([self.background, self.signal.head(injected)])
        weights = table["weight"].fillna(1.0) if "weight" in table else None
        return Events.from_columns(table.mass, {name: table[name] for name in self.features}, weights=weights)


def flaw(function):
    """Register a function of a random generator and a number of events."""
    FLAWS[function.__name__.replace("_", "-")] = function
    return function


def dijets(rng, size):
    """Background and signal of the built-in simulator, with the kinematics that its ΔR implies."""
    events = simulate(size, 5000, seed=int(rng.integers(2**31)))
    table = pd.DataFrame(events.features.astype(float), columns=USUAL).assign(mass=events.mass)
    table["delta_eta"] = np.sqrt(np.abs(table.delta_r**2 - np.pi**2))
    balance = np.exp(np.abs(rng.normal(0, 0.06, len(table))))
    pt = table.mass / (2 * np.cosh(table.delta_eta / 2))
    table = table.assign(pt_lead=pt * balance, pt_sublead=pt / balance)
    return table[events.labels == 0].copy(), table[events.labels == 1].copy()


@flaw
def no_subjets(rng, size):
    background, signal = dijets(rng, size)
    rows = rng.random(size) < 0.05
    background.loc[rows, "delta_mj"] += background.mj1[rows] + 1
    background.loc[rows, "mj1"] = -1
    return Flawed(background, signal, "3000:3200:200")


@flaw
def flagged(rng, size):
    background, signal = dijets(rng, size)
    background.loc[rng.random(size) < 0.05, "tau21_j1"] = -999
    return Flawed(background, signal, "3000:3200:200")


@flaw
def w_jets(rng, size):
    background, signal = dijets(rng, size)
    rows = (rng.random(size) < 0.04) & (background.mj1 + background.delta_mj > 90)
    background.loc[rows, "mj1"] = rng.normal(80.4, 2, rows.sum())
    background.loc[rows, "tau21_j1"] = rng.beta(4, 14, rows.sum())
    return Flawed(background, signal, "3000:3200:200")


@flaw
def tight_selection(rng, size):
    tables = (table.query("pt_lead > 1300 and delta_eta < 1.3") for table in dijets(rng, 3 * size))
    return Flawed(*tables, "3100:3300:200")


@flaw
def two_triggers(rng, size):
    tables = (table.query("pt_lead > 1650 or mj1 + delta_mj > 250") for table in dijets(rng, 2 * size))
    return Flawed(*tables, "3300:3500:200")


@flaw
def dijet_kinematics(rng, size):
    return Flawed(
        *dijets(rng, size), "3000:3200:200", ("mj1", "delta_mj", "pt_lead", "pt_sublead", "delta_eta")
    )


@flaw
def random_pairs(rng, size):
    """Independent muons above a threshold, whose features together constrain their mass."""

    def pairs(count, hardness):
        pt = 3 + rng.exponential(hardness, (2, count))
        eta, turn = rng.uniform(-2.1, 2.1, (2, count)), rng.uniform(0, 2 * np.pi, count)
        gap = np.abs(eta[0] - eta[1])
        mass = np.sqrt(2 * pt.prod(0) * (np.cosh(gap) - np.cos(turn)))
        together = np.abs(pt[0] + pt[1] * np.exp(1j * turn))
        columns = {"pt_pair": together, "pt_low": pt.min(0), "delta_eta": gap, "eta_max": np.abs(eta).max(0)}
        return pd.DataFrame(columns | {"mass": mass})

    signal = pairs(500_000, 12).query("pt_pair > 25 and 9 < mass < 10")
    signal = signal.assign(mass=rng.normal(9.5, 0.15, len(signal)))
    features = ("pt_pair", "pt_low", "delta_eta", "eta_max")
    return Flawed(pairs(size, 2), signal, "6:7:1", features, "6:12:1:0.5", "9:10:1")


@flaw
def growing_spike(rng, size):
    """A fit that fails returns nearly its starting value, and fails more often at a high mass."""
    background, signal = dijets(rng, size)
    rows = rng.random(size) < 0.03 * (background.mass / 3000) ** 4
    background.loc[rows, "tau21_j2"] = rng.normal(0.5, 1e-4, rows.sum())
    return Flawed(background, signal, "3200:3400:200")


@flaw
def coarse_and_saturated(rng, size):
    """As a trigger would store them: in few steps, with a ceiling, and with a count that follows the mass."""

    def coarse(table):
        return table.assign(
            mj1=table.mj1.round(-1),
            delta_mj=table.delta_mj.clip(upper=380).round(-1),
            tau21_j1=table.tau21_j1.round(1),
            tau21_j2=table.tau21_j2.round(1),
            tracks=rng.poisson((table.mass / 1000) ** 2.5),
        )

    return Flawed(*map(coarse, dijets(rng, size)), "3000:3200:200", (*USUAL[:4], "tracks"))


@flaw
def moving_edges(rng, size):
    """Cuts on jet masses that scale with the dijet mass."""
    keep = "mj1 > 0.015 * mass and delta_mj < 0.15 * mass"
    return Flawed(*(table.query(keep) for table in dijets(rng, size)), "3100:3300:200")


@flaw
def sliding_line(rng, size):
    """One jet in a hundred is given a mass in proportion to the dijet mass."""
    background, signal = dijets(rng, size)
    rows = rng.random(size) < 0.01
    background.loc[rows, "mj1"] = 0.05 * background.mass[rows] + rng.normal(0, 2, rows.sum())
    return Flawed(background, signal, "3200:3400:200")


@flaw
def prescaled(rng, size):
    """Below a sharp threshold, only a third of the events with a one-prong light jet are kept."""
    background, signal = dijets(rng, size)
    lost = (background.mass < 3740) & (background.tau21_j1 > 0.6) & (rng.random(size) < 2 / 3)
    return Flawed(background[~lost], signal, "3700:3900:200")


@flaw
def flag_turns_on(rng, size):
    """A detector saturates above some energy, and then flags a tenth of the jets."""
    background, signal = dijets(rng, size)
    background.loc[rng.random(size) < 0.1 * expit((background.mass - 3200) / 50), "tau21_j2"] = -1
    return Flawed(background, signal, "3200:3400:200")


@flaw
def mass_in_a_ratio(rng, size):
    """Two of the features give the mass exactly."""
    tables = (table.assign(pt_ratio=table.pt_lead / table.mass) for table in dijets(rng, size))
    return Flawed(*tables, "3000:3200:200", (*USUAL[:4], "pt_lead", "pt_ratio"))


@flaw
def weighted_slices(rng, size):
    """Simulation in slices of pT, with a weight for each slice and a sixth of the events negative."""
    background, signal = dijets(rng, 2 * size)
    thinning = np.select([background.pt_lead < 1400, background.pt_lead < 1700], [3.0, 1.5], 1.0)
    signs = np.where(rng.random(2 * size) < 1 / 6, -1, 1)
    background = background.assign(weight=0.75 * thinning * signs)[rng.random(2 * size) < 1 / thinning]
    return Flawed(background, signal, "3200:3400:200")


@flaw
def hot_tower(rng, size):
    """A noisy calorimeter cell adds 150 GeV to the jets that hit it, and so moves their events up in mass."""
    background, signal = (
        table.assign(eta=rng.normal(0, 0.7, len(table)), phi=rng.uniform(-np.pi, np.pi, len(table)))
        for table in dijets(rng, size)
    )
    rows = np.hypot(background.eta - 0.4, background.phi - 1.2) < 0.2
    background.loc[rows, "mass"] *= np.sqrt(1 + 150 / background.pt_lead[rows])
    return Flawed(background, signal, "3000:3200:200", (*USUAL[:4], "eta", "phi"))


@flaw
def two_eras(rng, size):
    """A later run has more pile-up, heavier jets and a higher trigger threshold."""
    background, signal = dijets(rng, 2 * size)
    late = rng.random(2 * size) < 0.6
    background = background.assign(
        vertices=rng.poisson(np.where(late, 45, 20)), mj1=background.mj1 + 6 * late
    )
    recorded = ~late | (rng.random(2 * size) < expit((background.mass - 3250) / 70))
    signal = signal.assign(vertices=rng.poisson(rng.choice([45, 20], len(signal))))
    return Flawed(background[recorded], signal, "3300:3500:200", (*USUAL, "vertices"))


@flaw
def top_pairs(rng, size):
    """A known process with two heavy jets, which sets in where its decay products merge and then fades."""
    background, signal = dijets(rng, size)
    share = 0.02 * expit((background.mass - 2950) / 120) * (3000 / background.mass) ** 3
    rows = rng.random(size) < share
    masses = np.sort(rng.normal(173, 12, (2, rows.sum())), axis=0)
    background.loc[rows, "mj1"], background.loc[rows, "delta_mj"] = masses[0], masses[1] - masses[0]
    return Flawed(background, signal, "3100:3300:200")


@flaw
def rounded_mass(rng, size):
    """Every column is stored with seven bits of mantissa, so the mass comes in steps of 16 or 32 GeV."""

    def rounded(table):
        mantissa, exponent = np.frexp(table.to_numpy())
        return pd.DataFrame(np.ldexp(np.rint(mantissa * 256) / 256, exponent), columns=table.columns)

    return Flawed(*map(rounded, dijets(rng, size)), "3200:3400:200")


@flaw
def three_bodies(rng, size):
    """Two of the three pairs' masses in a three-body system: the Dalitz plot grows with the mass."""

    def triples(mass, shares):
        pairs = mass[:, None] * np.sqrt(shares)
        columns = {"m12": pairs[:, 0], "m13": pairs[:, 1], "isolation": rng.exponential(1, len(mass))}
        return pd.DataFrame(columns | {"mass": mass, "flight": rng.standard_t(3, len(mass))})

    background = triples(2 + rng.exponential(2, size), rng.dirichlet([1, 1, 1], size))
    signal = triples(rng.normal(5.3, 0.1, 5000), rng.dirichlet([1, 1, 1], 5000))
    signal = signal.assign(flight=4 + rng.exponential(5, 5000), isolation=signal.isolation / 4)
    features = ("m12", "m13", "isolation", "flight")
    return Flawed(background, signal, "4:4.3:0.3", features, "4:5.8:0.3:0.15", "5.15:5.45:0.3")


@flaw
def photon_pairs(rng, size):
    """Fixed pT cuts shape the spectrum and the angle. Most isolations are zero, and jets are counted."""

    def pairs(mass, jets, isolated):
        count = len(mass)
        cosine, boost = rng.uniform(0, 0.95, count), rng.exponential(12 * (1 + jets))
        pt, lean = mass / 2 * np.sqrt(1 - cosine**2), boost * rng.random(count) / 2
        isolation = rng.exponential(2, count) * (rng.random(count) > isolated)
        columns = {"cos_theta": cosine, "pt_pair": boost, "jets": jets, "isolation": isolation, "mass": mass}
        return pd.DataFrame(columns)[(pt + lean > 40) & (pt - lean > 30)]

    background = pairs(60 + rng.exponential(45, 3 * size), rng.poisson(0.6, 3 * size), 0.6)
    signal = pairs(rng.normal(125, 2.5, 20_000), 3 + rng.poisson(1, 20_000), 0.9)
    features = ("cos_theta", "pt_pair", "jets", "isolation")
    return Flawed(background, signal, "90:100:10", features, "90:150:10:5", "120:130:10")


@flaw
def stars(rng, size):
    """A proper motion that is negative, and a sample that turns from halo to disc stars as it rises."""

    def sample(count, mean, spread, colour, brightness):
        return pd.DataFrame(
            {
                "mass": rng.normal(mean, spread, count),
                "across": rng.normal(mean / 2, spread, count),
                "colour": rng.normal(*colour, count),
                "magnitude": 20.2 - rng.exponential(brightness, count),
            }
        )

    halo, disc = sample(size // 3, -6, 7, (0.7, 0.15), 1.0), sample(2 * size // 3, -1, 3, (1.1, 0.3), 1.8)
    stream = sample(5000, -12.5, 0.35, (0.6, 0.05), 0.8)
    features = ("across", "colour", "magnitude")
    return Flawed(pd.concat([halo, disc]), stream, "-9:-8:1", features, "-14:-8:1:0.5", "-13:-12:1")
