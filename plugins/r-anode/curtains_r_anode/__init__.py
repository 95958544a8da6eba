"""R-ANODE (arXiv:2312.11629) as a curtains-hep classifier.

It works in the generator's latent space, where the frozen background density is a standard normal. The ratio
of two densities is the same in any coordinates, so this is the published model.
"""

import math
from typing import Annotated, ClassVar

import numpy as np
import torch
from nflows import transforms
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

import curtains_hep as ch

__all__ = ["RAnode", "RAnodeOptions"]

_FIRST_SHARE = 0.01
"""Where a learnt signal share starts."""
_TAILS = 4.0
"""The splines are the identity beyond this many standard deviations."""


class RAnodeOptions(
    ch.TrainingOptions.with_defaults(epochs=100, max_steps=150, batch_size=1024, learning_rate=0.05)
):
    share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The signal's share of the signal region, w. By default it is learnt."""
    splines: Annotated[int, Field(ge=0, le=64)] = 1
    """The autoregressive splines, of 8 bins, in the signal's density. With none it is a Gaussian."""
    hidden: Annotated[int, Field(ge=1, le=4096)] = 16
    """The nodes of each spline's hidden layers."""
    ensemble: Annotated[int, Field(ge=1, le=100)] = 2
    """The number of fits whose density ratios are averaged."""


class Mixture(nn.Module):
    """w p_S + (1 − w) p_B, over the latent features and a mass that is standard normal for the background."""

    def __init__(self, features: int, options: RAnodeOptions) -> None:
        super().__init__()
        share = options.share or _FIRST_SHARE
        self.log_odds = nn.Parameter(torch.tensor(math.log(share / (1 - share))), options.share is None)
        # The last entries are the mass's. Each fit starts a little away from the background, and elsewhere.
        self.mean = nn.Parameter(0.3 * torch.randn(features + 1))
        self.log_width = nn.Parameter(torch.zeros(features + 1))
        self.splines = nn.ModuleList(_spline(features, options.hidden) for _ in range(options.splines))

    def log_ratio(self, x: Tensor) -> Tensor:
        """log p_S/p_B of the features alone."""
        latent, log_determinant = (x - self.mean[:-1]) / self.log_width[:-1].exp(), -self.log_width[:-1].sum()
        for spline in self.splines:
            latent, log_slope = spline(latent)
            latent, log_determinant = latent.flip(1), log_determinant + log_slope
        return log_determinant + (x.square() - latent.square()).sum(1) / 2

    def loss(self, x: Tensor, mass: Tensor) -> Tensor:
        pull = (mass - self.mean[-1]) / self.log_width[-1].exp()
        peak = (mass.square() - pull.square()) / 2 - self.log_width[-1]
        return -torch.logaddexp(
            logsigmoid(self.log_odds) + self.log_ratio(x) + peak, logsigmoid(-self.log_odds)
        )


def _spline(features: int, hidden: int, bins: int = 8) -> transforms.Transform:
    spline = transforms.MaskedPiecewiseRationalQuadraticAutoregressiveTransform(
        features, max(hidden, features), None, bins, "linear", _TAILS, num_blocks=1
    )
    # Start at the identity: equal bins, and slopes of softplus(0.54) = 1.
    last = spline.autoregressive_net.final_layer
    last.weight.data.zero_()
    last.bias.data = torch.tensor([0.0] * 2 * bins + [0.54] * (bins - 1)).repeat(features)
    return spline


class RAnode(ch.Classifier):
    """Fits the signal's density on top of the generator's background, and scores by their ratio."""

    Options = RAnodeOptions
    presets: ClassVar = {
        "paper": {
            "splines": 6,
            "hidden": 64,
            "ensemble": 20,
            "epochs": 300,
            "max_steps": 0,
            "batch_size": 256,
            "learning_rate": 3e-4,
        },
    }
    needs = frozenset({"latent", "mass"})
    references = ("arXiv:2312.11629",)
    on_gpu = True

    def describe(self) -> str:
        share = f"fixed at {self.options.share:g}" if self.options.share else "learnt"
        return (
            f"R-ANODE: the mean density ratio of {self.options.ensemble} fits of a signal flow on top of the "
            f"generator's background density, with the signal's share {share} and its mass peak a "
            "separate factor."
        )

    def fit(self, data: ch.Sample, template: ch.Sample) -> None:
        self.features = data.features.shape[1]
        # Ranked among the template's, the background's masses are standard normal too.
        order = np.argsort(template.mass)
        below = np.cumsum(template.weights[order]) / template.weights.sum()
        ranks = np.interp(data.mass, template.mass[order], below).clip(1e-4, 1 - 1e-4)
        columns = data.features, torch.special.ndtri(torch.from_numpy(ranks)).numpy()
        self.fits = nn.ModuleList(
            ch.train_network(
                self, self._build, Mixture.loss, *columns, weights=data.weights, name=f"fit {number}"
            )
            for number in range(self.options.ensemble)
        )

    def score(self, features: np.ndarray) -> np.ndarray:
        def log_mean_ratio(x: Tensor) -> Tensor:
            return torch.stack([fit.log_ratio(x) for fit in self.fits]).logsumexp(0) - math.log(
                len(self.fits)
            )

        return ch.apply_network(self, log_mean_ratio, features)

    def state(self) -> dict[str, np.ndarray]:
        return {"features": np.array(self.features)} | ch.network_state(self.fits)

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self.features, count = int(state["features"]), self.options.ensemble
        self.fits = ch.load_network(self, lambda: nn.ModuleList(self._build() for _ in range(count)), state)

    def _build(self) -> Mixture:
        return Mixture(self.features, self.options)
