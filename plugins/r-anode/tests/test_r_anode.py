import numpy as np
import pytest
import torch
from curtains_r_anode import RAnode

import curtains_hep as ch


def test_it_keeps_the_contract():
    ch.check_classifier(RAnode, {"ensemble": 1, "max_steps": 60})


def test_it_finds_the_share_and_the_density_ratio_of_a_gaussian_signal():
    rng = np.random.default_rng(0)

    def sample(signal):
        features = np.r_[rng.normal([2, -1], 0.3, (signal, 2)), rng.normal(size=(10_000 - signal, 2))]
        mass = np.r_[rng.normal(0.5, 0.1, signal), rng.uniform(size=10_000 - signal)]
        return ch.Sample(features.astype(np.float32), np.ones(10_000), np.arange(10_000), mass=mass)

    model = RAnode(RAnode.Options(splines=0, ensemble=1, max_steps=300))
    model.fit(sample(300), sample(0))
    assert torch.sigmoid(model.fits[0].log_odds).item() == pytest.approx(0.03, abs=0.006)
    assert model.score(np.array([[2, -1]]))[0] == pytest.approx(5 / 2 - 2 * np.log(0.3), abs=0.3)
