"""The substructure of particles, against FastJet's contrib code and against sums by hand."""

import awkward as ak
import fastjet
import numpy as np
import pytest
import vector
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

from curtains_hep.io.substructure import PROPERTIES, substructure


def jets_of(particles):
    """The arguments for jets given as ``(k, 3)`` pT, η and φ."""
    pt, eta, phi = np.concatenate(particles).T
    four = vector.array({"pt": pt, "eta": eta, "phi": phi, "M": 0 * pt})
    flat = ak.zip({"px": four.px, "py": four.py, "pz": four.pz, "E": four.E})
    lists = ak.unflatten(flat, [len(jet) for jet in particles])
    return lists, np.arctan2(ak.sum(lists["py"], axis=1), ak.sum(lists["px"], axis=1)).to_numpy()


@pytest.fixture(scope="module")
def sprays():
    """Jets of 1 to 80 particles around up to four prongs. Every other one lies across φ = ±π."""
    rng = np.random.default_rng(0)
    jets = []
    for count in range(1, 81):
        prongs = rng.normal(0, 0.2, (rng.integers(1, 5), 2)) + np.array([rng.normal(), np.pi * (count % 2)])
        directions = rng.choice(prongs, count) + rng.normal(0, 0.08, (count, 2))
        jets.append(np.column_stack([rng.lognormal(2, 1.5, count), directions]))
    return jets


@pytest.fixture(scope="module")
def computed(sprays):
    return substructure(*jets_of(sprays), PROPERTIES)


@pytest.fixture(scope="module")
def sequence(sprays):
    return fastjet.ClusterSequence(jets_of(sprays)[0], fastjet.JetDefinition(fastjet.cambridge_algorithm, 10))


def test_the_taus_are_those_of_fastjet(computed, sequence):
    theirs = sequence.njettiness("UnnormalizedMeasure", "OnePass_KT_Axes", njets=[1, 2, 3, 4, 5], beta=1.0)
    ours = np.column_stack([computed[f"tau{n}"] for n in range(1, 6)])
    assert_allclose(ours, theirs.to_numpy(), rtol=1e-6, atol=1e-9)
    assert_array_equal(ours[:5] == 0, np.triu(np.ones((5, 5))))


def test_the_soft_drop_mass_is_that_of_fastjet(computed, sequence):
    theirs = sequence.exclusive_jets_softdrop_grooming(beta=0.0, symmetry_cut=0.1)["msoftdrop"].to_numpy()
    assert_allclose(computed["msd"], theirs, atol=1e-3)
    assert 0 < np.count_nonzero(computed["msd"] == 0) < 20


def test_the_counts_and_ptd_are_plain_sums(computed, sprays):
    assert_array_equal(computed["n"], np.arange(1, 81))
    assert_allclose(computed["ptd"], [np.linalg.norm(jet[:, 0]) / jet[:, 0].sum() for jet in sprays])


def test_other_exponents_use_the_axis_that_is_best_for_beta_1(computed, sprays):
    def tau(axis, jet, beta):
        return jet[:, 0] @ np.linalg.norm(jet[:, 1:] - axis, axis=1) ** beta

    for number in range(40, 80, 5):
        jet = sprays[number]
        best = minimize(tau, jet[:, 1:].mean(axis=0), (jet, 1), "Nelder-Mead", tol=1e-8).x
        assert computed["tau1b05"][number] == pytest.approx(tau(best, jet, 0.5), rel=0.02)
        assert computed["tau1b2"][number] == pytest.approx(tau(best, jet, 2), rel=0.02)


@pytest.mark.parametrize("prongs", [2, 3])
def test_hard_prongs_hold_the_axes(prongs):
    hard = np.array([[500, -0.4, 0], [400, 0.4, 0], [300, 0, 0.6]])[:prongs]
    soft = hard * [0.1, 1, 1] + [0, 0.03, 0.04]
    values = substructure(*jets_of([np.vstack([hard, soft])]), PROPERTIES)
    for suffix, beta in {"": 1, "b2": 2}.items():
        assert values[f"tau{prongs}{suffix}"] == pytest.approx(soft[:, 0].sum() * 0.05**beta, rel=0.01)
    floor = hard[:, 0].sum() * 1e-4**0.5
    assert values[f"tau{prongs}b05"] == pytest.approx(soft[:, 0].sum() * 0.05**0.5 + floor, rel=0.01)


def test_a_jet_does_not_depend_on_the_others_in_its_chunk(computed, sprays):
    for number in (0, 3, 50):
        alone = substructure(*jets_of([sprays[number]]), PROPERTIES)
        assert_array_equal(
            [alone[name][0] for name in PROPERTIES], [computed[name][number] for name in PROPERTIES]
        )
