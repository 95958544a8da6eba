import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import kstest

from curtains_hep.events import Events
from curtains_hep.results.scan import MassFit
from curtains_hep.stats.massfit import dijet_density, draw_masses, fit_sidebands
from curtains_hep.windows import Band, Window

TRUTH = MassFit(p1=1.0, p2=9.0, p3=-4.0, sqrt_s=13000.0)
WINDOW = Window(Band(3300, 3700), 600, 200, 600)

ZFIT_EVENT_BY_EVENT = """
import json, sys, numpy as np, zfit, zfit.z.numpy as znp
zfit.run.set_graph_mode(False)
class Dijet(zfit.pdf.ZPDF):
    _PARAMS = ("p2", "p3")
    def _unnormalized_pdf(self, x):
        z = x.unstack_x() / 13000
        return ((1 - z) / 0.73) ** self.params["p2"] * (z / 0.27) ** self.params["p3"]
space = zfit.Space("m", 2700, 4300)
p2, p3 = zfit.Parameter("p2", 5.0), zfit.Parameter("p3", -3.0)
bands = [zfit.Space("m", 2700, 3300), zfit.Space("m", 3700, 4300)]
model = zfit.pdf.TruncatedPDF(Dijet(obs=space, p2=p2, p3=p3), bands)
loss = zfit.loss.UnbinnedNLL(model, zfit.Data(np.array(json.load(sys.stdin)), obs=space))
result = zfit.minimize.Minuit(gradient=True, tol=1e-5).minimize(loss)
print(json.dumps([result.params[p]["value"] for p in (p2, p3)]))
"""


def events_of(mass, weights=None):
    return Events.from_columns(mass, {"x": np.zeros(len(mass))}, weights=weights)


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    mass = draw_masses(TRUTH, Band(2700, 4300), 20_000, rng)
    flat = rng.uniform(2700, 4300, 200_000)
    diphoton = Window(Band(120, 130), 10, 10, 30)
    cases = {
        "plain": (events_of(mass), WINDOW),
        "peak in the SR": (events_of(np.r_[mass, rng.uniform(3400, 3600, 5000)]), WINDOW),
        "weighted": (events_of(flat, dijet_density(TRUTH, flat)), WINDOW),
        "diphoton": (events_of(100 + rng.exponential(30, 3000)), diphoton),
    }
    return mass, {name: fit_sidebands(*case, 13000.0) for name, case in cases.items()}


def shape(fit):
    density = dijet_density(fit, np.linspace(2700, 4300, 9))
    return density / density.mean()


def test_the_fit_equals_zfits_own_unbinned_likelihood(fitted):
    mass, fits = fitted
    sidebands = json.dumps(mass[WINDOW.in_sidebands(mass)].tolist())
    run = subprocess.run(
        [sys.executable, "-c", ZFIT_EVENT_BY_EVENT], input=sidebands, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    p2, p3 = json.loads(run.stdout.splitlines()[-1])
    np.testing.assert_allclose(
        shape(fits["plain"]), shape(MassFit(p1=1, p2=p2, p3=p3, sqrt_s=13000)), rtol=5e-3
    )


def test_the_fit_predicts_the_signal_region_without_seeing_it(fitted):
    mass, fits = fitted
    predicted = quad(lambda m: dijet_density(fits["plain"], np.array(m)), 3300, 3700)[0]
    assert predicted == pytest.approx(WINDOW.sr.contains(mass).sum(), rel=0.06)
    assert fits["peak in the SR"] == fits["plain"]


def test_weights_shape_the_fit(fitted):
    np.testing.assert_allclose(shape(fitted[1]["weighted"]), shape(TRUTH), rtol=0.02)


def test_a_spectrum_far_below_the_collision_energy_fits_too(fitted):
    low, high = dijet_density(fitted[1]["diphoton"], np.array([115.0, 135.0]))
    assert low / high == pytest.approx(np.exp(20 / 30), rel=0.2)


def test_drawn_masses_follow_the_function():
    band = Band(3000, 3400)
    masses = draw_masses(MassFit(p1=1, p2=0, p3=-5, sqrt_s=13000), band, 20_000, np.random.default_rng(1))
    assert band.contains(masses).all()
    assert kstest(masses, lambda m: (3000**-4 - m**-4) / (3000**-4 - 3400**-4)).pvalue > 0.01
