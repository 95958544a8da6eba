"""A triangular flow whose parameters are polynomials in the mass, fitted by maximum likelihood.

Each feature's normal score is Gaussian given a few earlier ones, its parents. The mean and the log width
are quadratic in the parents and polynomial in the mass. With so few parameters, Fisher scoring finds the
maximum in a few passes over the events and leaves none of the noise of stochastic gradients, which a
classifier would learn. What the model lacks cancels in a transport, unless it too drifts with the mass.

The same code runs in NumPy on a CPU, where it spares the import of torch, and in torch on a GPU.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander

from curtains_hep.deferred import Deferred
from curtains_hep.events import Array, Arrays
from curtains_hep.lookup import blocks

torch = Deferred("torch")

__all__ = ["DriftFlow"]

Tensor = Any
"""An array of NumPy or of torch. Events lie along its last axis."""

_PARENTS = 4
"""All the earlier ones of the usual five features. The terms grow with the square of this."""
_TERMS = (_PARENTS + 1) * (_PARENTS + 2) // 2
_SWEEPS = 9
_MEAN_SWEEPS = (0, 5)
"""These sweeps over the events solve for the mean exactly, and the others each take a step in the width."""
_RIDGE = 20.0
"""The pull of every coefficient towards the identity, in events."""
_GRID = 9
"""The masses at which the marginal errors are measured. They are about as smooth as a parabola."""
_PROBE_VALUES = 150_000
"""The marginal errors are measured on about this many numbers, events times features."""
# Limits that keep outliers from steering the fit, and the transport finite far from the training events.
_SCORE_LIMIT = 5.0
_LOG_WIDTH_LIMIT = 2.5
_MASS_LIMIT = 1.5
_LEARNT = ("parents", "span", "coefficients", "marginal_errors")


@dataclass(frozen=True, eq=False)
class DriftFlow:
    """Moves normal scores between masses, so that their correlations become those of the new mass.

    Attributes:
        parents: ``(d, 4)`` the earlier features that each depends on, padded with -1.
        span: the lowest and highest mass of the fit.
        coefficients: ``(d, 2, degree + 1, terms)`` of the mean and the log width. Zeros give the identity.
        marginal_errors: ``(2, d, grid)`` how the flow alone shifts and widens each marginal, by mass. The
            marginals are known to stay normal, so this is an error of the model, and is taken out.
        device: where it computes.
    """

    parents: Array
    span: Array
    coefficients: Array
    marginal_errors: Array
    device: str = "cpu"

    @classmethod
    def fit(cls, scores: Array, mass: Array, weights: Array, degree: int, device: str = "cpu") -> DriftFlow:
        """Fit ``(n, d)`` scores whose marginals are standard normal at every mass."""
        span = np.array([mass.min(), mass.max()])
        columns = _to(device, scores.T.clip(-_SCORE_LIMIT, _SCORE_LIMIT))
        powers = _to(device, _powers(mass, span, degree))
        counts = _to(device, weights * (weights.sum() / np.square(weights).sum()))
        parents = _choose_parents(columns, powers, counts)
        coefficients = np.zeros((len(columns), 2, degree + 1, _TERMS), np.float32)
        for feature in range(1, len(columns)):
            terms = _terms(columns, parents[feature])
            coefficients[feature, ..., : len(terms)] = _regress(
                columns[feature], terms, powers, counts, device
            )
        raw = cls(parents, span, coefficients, np.zeros((2, len(columns), _GRID)), device)
        rows = slice(None, None, 1 + scores.size // _PROBE_VALUES)
        return replace(raw, marginal_errors=raw._measure_errors(scores[rows], mass[rows], weights[rows]))

    @classmethod
    def from_state(cls, state: Arrays, device: str = "cpu") -> DriftFlow:
        return cls(**{name: state[name] for name in _LEARNT}, device=device)

    def state(self) -> Arrays:
        return {name: getattr(self, name) for name in _LEARNT}

    def to_latent(self, scores: Array, mass: Array) -> tuple[Array, Array]:
        """The ``(n, d)`` latent values of these scores, and the ``(n,)`` log determinants of that map."""
        latent, log_determinant = np.empty_like(scores), np.zeros(len(mass), np.float32)
        for rows, columns, powers in self._chunks(scores, mass):
            # From the last feature down, so that each one's parents are still scores.
            for feature in reversed(range(1, len(columns))):
                mean, log_width = self._conditional(feature, columns, powers)
                columns[feature] = (columns[feature] - mean) * _library(mean).exp(-log_width)
                log_determinant[rows] -= _numpy(log_width)
            latent[rows] = _numpy(columns).T
        return latent, log_determinant

    def move(self, scores: Array, mass: Array, target: Array) -> Array:
        """The ``(n, d)`` scores at ``target`` that have the same latent values as these at ``mass``."""
        moved = self._from_latent(self.to_latent(scores, mass)[0], target)
        grid = np.linspace(self.span[0], self.span[1], self.marginal_errors.shape[-1])
        # The first feature has no parents, so the flow leaves it as it is.
        for column, shift, widening in zip(moved.T[1:], *self.marginal_errors[:, 1:], strict=True):
            column -= np.interp(target, grid, shift)
            column /= 1 + np.interp(target, grid, widening)
        return moved

    def _from_latent(self, latent: Array, mass: Array) -> Array:
        scores = np.empty_like(latent)
        for rows, columns, powers in self._chunks(latent, mass):
            for feature in range(1, len(columns)):
                mean, log_width = self._conditional(feature, columns, powers)
                columns[feature] = mean + columns[feature] * _library(mean).exp(log_width)
            scores[rows] = _numpy(columns).T
        return scores

    def _chunks(self, table: Array, mass: Array) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """Rows, a copy of their columns, and the polynomials of their masses."""
        degree = self.coefficients.shape[2] - 1
        for rows in _slices(len(mass), self.device):
            yield (
                rows,
                _to(self.device, table[rows].T),
                _to(self.device, _powers(mass[rows], self.span, degree)),
            )

    def _measure_errors(self, scores: Array, mass: Array, weights: Array) -> Array:
        shares = (weights / weights.sum()).astype(np.float32)

        def moments(values: Array) -> tuple[Array, Array]:
            values = values.clip(-_SCORE_LIMIT, _SCORE_LIMIT)
            mean = shares @ values
            return mean, np.sqrt(shares @ (values - mean) ** 2).clip(1e-3)

        # Comparing the same events before and after cancels most of their statistical noise.
        mean, width = moments(scores)
        latent, _ = self.to_latent(scores, mass)
        grid = np.linspace(self.span[0], self.span[1], _GRID)
        moved = (self._from_latent(latent, np.full(len(mass), point)) for point in grid)
        new_mean, new_width = np.stack([moments(values) for values in moved], axis=-1)
        return np.stack([new_mean - mean[:, None], new_width / width[:, None] - 1])

    def _conditional(self, feature: int, columns: Tensor, powers: Tensor) -> tuple[Tensor, Tensor]:
        terms = _terms(columns, self.parents[feature])
        return _predict(_to(self.device, self.coefficients[feature, ..., : len(terms)]), terms, powers)


def _predict(coefficients: Tensor, terms: Tensor, powers: Tensor) -> tuple[Tensor, Tensor]:
    """Each event's mean and log width."""
    polynomials = (coefficients.reshape(-1, len(terms)) @ terms).reshape(2, len(powers), -1)
    mean, log_width = (polynomials * powers).sum(1)
    return mean, log_width.clip(-_LOG_WIDTH_LIMIT, _LOG_WIDTH_LIMIT)


def _to(device: str, values: Array) -> Tensor:
    """A float32 copy on the device."""
    copy = np.array(values, np.float32, order="C")
    return copy if device == "cpu" else torch.from_numpy(copy).to(device)


def _numpy(values: Tensor) -> Array:
    return values if isinstance(values, np.ndarray) else values.cpu().numpy()


def _library(values: Tensor) -> Any:
    return np if isinstance(values, np.ndarray) else torch


def _slices(count: int, device: str) -> list[slice]:
    """A CPU is fastest on what fits in its cache, and a GPU on as much as possible."""
    return blocks(count, 4096 if device == "cpu" else 1_000_000)


def _powers(mass: Array, span: Array, degree: int) -> Array:
    """``(degree + 1, n)`` Legendre polynomials of the mass."""
    position = np.clip((2 * mass - span.sum()) / (np.ptp(span) or 1), -_MASS_LIMIT, _MASS_LIMIT)
    return legvander(position.astype(np.float32), degree).T


def _terms(columns: Tensor, parents: Array) -> Tensor:
    """``(terms, n)``: a constant, the parents' scores, and their products, which level off in the tails."""
    library = _library(columns)
    linear = columns[parents[parents >= 0].tolist()].clip(-_SCORE_LIMIT, _SCORE_LIMIT)
    soft = 2 * library.tanh(linear / 2)
    products = [soft[index] * soft[: index + 1] for index in range(len(soft))]
    return library.concatenate([library.ones_like(linear[:1]), linear, *products])


def _choose_parents(columns: Tensor, powers: Tensor, weights: Tensor) -> Array:
    """For each feature, the earlier ones whose correlation with it is largest or drifts most."""
    strength = _numpy(sum(((columns * (power * weights)) @ columns.T) ** 2 for power in powers))
    parents = np.full((len(columns), _PARENTS), -1)
    for feature in range(1, len(columns)):
        best = np.argsort(-strength[feature, :feature], kind="stable")[:_PARENTS]
        parents[feature, : len(best)] = best
    return parents


def _regress(values: Tensor, terms: Tensor, powers: Tensor, weights: Tensor, device: str) -> Array:
    """``(2, degree + 1, terms)`` coefficients of the mean and log width that make ``values`` most likely.

    The design matrix is the outer product of ``powers`` and ``terms``, and is never held whole.
    """
    library, size = _library(values), len(powers) * len(terms)
    chunks = [
        (values[rows], terms[:, rows], powers[:, rows], weights[rows])
        for rows in _slices(len(values), device)
    ]
    coefficients, ridge = np.zeros((2, size)), _RIDGE * np.eye(size)
    for sweep in range(_SWEEPS):
        of_mean = sweep in _MEAN_SWEEPS
        current, gradient, information = _to(device, coefficients.reshape(2, len(powers), -1)), 0, 0
        for value, term, power, weight in chunks:
            mean, log_width = _predict(current, term, power)
            inverse_width = library.exp(-log_width)
            pull = (value - mean) * inverse_width
            slope = pull * inverse_width if of_mean else (pull**2).clip(0, _SCORE_LIMIT**2) - 1
            # BLAS takes three times as long for one product of two such thin matrices.
            gradient = gradient + library.stack([term @ row for row in power * (slope * weight)])
            if of_mean:
                design = ((power * (library.sqrt(weight) * inverse_width))[:, None] * term).reshape(size, -1)
                information = information + design @ design.T
        if not sweep:
            # The information on a log width is twice that on a mean whose width is 1, as it is at first.
            width_information = 2 * _numpy(information)
        fitted, curvature = (
            (coefficients[0], _numpy(information)) if of_mean else (coefficients[1], width_information)
        )
        fitted += np.linalg.solve(curvature + ridge, _numpy(gradient).ravel() - _RIDGE * fitted)
    return coefficients.reshape(2, len(powers), -1)
