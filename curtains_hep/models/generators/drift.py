"""A triangular flow whose parameters are polynomials in the mass, fitted by maximum likelihood.

Each feature's normal score is Gaussian given a few earlier ones, its parents. The mean and the log width
are quadratic in the parents and polynomial in the mass. With so few parameters, Fisher scoring finds the
maximum in a few passes over the events and leaves none of the noise of stochastic gradients, which a
classifier would learn. What the model lacks cancels in a transport, unless it too drifts with the mass.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.polynomial.legendre import legvander

from curtains_hep.events import Array, Arrays

__all__ = ["DriftFlow"]

_PARENTS = 4
_TERMS = (_PARENTS + 1) * (_PARENTS + 2) // 2
_SWEEPS = 3
_RIDGE = 20.0
"""The pull of every coefficient towards the identity, in events."""
_GRID = 15
_PROBE_VALUES = 300_000
"""The marginal_errors are measured on about this many numbers, events times features."""
_CHUNK = 8192
# Limits that keep outliers from steering the fit, and the transport finite far from the training events.
_SCORE_LIMIT = 5.0
_LOG_WIDTH_LIMIT = 2.5
_MASS_LIMIT = 1.5


@dataclass(frozen=True, eq=False)
class DriftFlow:
    """Moves normal scores between masses, so that their correlations become those of the new mass.

    Attributes:
        parents: ``(d, 4)`` the earlier features that each depends on, padded with -1.
        span: the lowest and highest mass of the fit.
        coefficients: ``(d, 2, degree + 1, terms)`` of the mean and the log width. Zeros give the identity.
        marginal_errors: ``(2, d, grid)`` how the flow alone shifts and widens each marginal, by mass. The
            marginals are known to stay normal, so this is an error of the model, and is taken out.
    """

    parents: Array
    span: Array
    coefficients: Array
    marginal_errors: Array

    @classmethod
    def fit(cls, scores: Array, mass: Array, weights: Array, degree: int) -> DriftFlow:
        """Fit ``(n, d)`` scores whose marginals are standard normal at every mass."""
        span = np.array([mass.min(), mass.max()])
        columns = np.ascontiguousarray(scores.T).clip(-_SCORE_LIMIT, _SCORE_LIMIT)
        powers = _powers(mass, span, degree)
        weights = (weights * (weights.sum() / np.square(weights).sum())).astype(np.float32)
        parents = _choose_parents(columns, powers, weights)
        coefficients = np.zeros((len(columns), 2, degree + 1, _TERMS), np.float32)
        for feature in range(1, len(columns)):
            terms = _terms(columns, parents[feature])
            coefficients[feature, ..., : len(terms)] = _regress(columns[feature], terms, powers, weights)
        raw = cls(parents, span, coefficients, np.zeros((2, len(columns), _GRID)))
        rows = slice(None, None, 1 + scores.size // _PROBE_VALUES)
        return replace(
            raw, marginal_errors=raw._measure_marginal_errors(scores[rows], mass[rows], weights[rows])
        )

    @classmethod
    def from_state(cls, state: Arrays) -> DriftFlow:
        return cls(*(state[item.name] for item in fields(cls)))

    def state(self) -> Arrays:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def move(self, scores: Array, mass: Array, target: Array) -> Array:
        """The ``(n, d)`` scores at ``target`` that have the same latent values as these at ``mass``."""
        moved = np.empty_like(scores)
        degree = self.coefficients.shape[2] - 1
        for start in range(0, len(mass), _CHUNK):
            rows = slice(start, start + _CHUNK)
            old = np.ascontiguousarray(scores[rows].T)
            new = old.copy()
            here, there = _powers(mass[rows], self.span, degree), _powers(target[rows], self.span, degree)
            for feature in range(1, len(old)):
                mean, width = self._conditional(feature, old, here)
                new_mean, new_width = self._conditional(feature, new, there)
                new[feature] = new_mean + (old[feature] - mean) * (new_width / width)
            if self.marginal_errors.any():
                grid = np.linspace(self.span[0], self.span[1], _GRID)
                for column, shift, widening in zip(new, *self.marginal_errors, strict=True):
                    column -= np.interp(target[rows], grid, shift)
                    column /= 1 + np.interp(target[rows], grid, widening)
            moved[rows] = new.T
        return moved

    def _measure_marginal_errors(self, scores: Array, mass: Array, weights: Array) -> Array:
        def moments(values: Array) -> tuple[Array, Array]:
            values = values.clip(-_SCORE_LIMIT, _SCORE_LIMIT)
            mean = weights @ values / weights.sum()
            return mean, np.sqrt(weights @ (values - mean) ** 2 / weights.sum()).clip(1e-3)

        # Comparing the same events before and after cancels most of their statistical noise.
        mean, width = moments(scores)
        grid = np.linspace(self.span[0], self.span[1], _GRID)
        moved = (self.move(scores, mass, np.full(len(mass), point)) for point in grid)
        new_mean, new_width = np.stack([moments(values) for values in moved], axis=-1)
        return np.stack([new_mean - mean[:, None], new_width / width[:, None] - 1])

    def _conditional(self, feature: int, columns: Array, powers: Array) -> tuple[Array, Array]:
        terms = _terms(columns, self.parents[feature])
        mean, log_width = ((self.coefficients[feature, ..., : len(terms)] @ terms) * powers).sum(axis=1)
        return mean, _width(log_width)


def _width(log_width: Array) -> Array:
    return np.exp(log_width.clip(-_LOG_WIDTH_LIMIT, _LOG_WIDTH_LIMIT))


def _powers(mass: Array, span: Array, degree: int) -> Array:
    """``(degree + 1, n)`` Legendre polynomials of the mass."""
    position = np.clip((2 * mass - span.sum()) / max(np.ptp(span), 1e-9), -_MASS_LIMIT, _MASS_LIMIT)
    return legvander(position.astype(np.float32), degree).T


def _terms(columns: Array, parents: Array) -> Array:
    """``(terms, n)``: a constant, the parents' scores, and their products, which level off in the tails."""
    linear = columns[parents[parents >= 0]].clip(-_SCORE_LIMIT, _SCORE_LIMIT)
    soft = 2 * np.tanh(linear / 2)
    products = [soft[index] * soft[: index + 1] for index in range(len(soft))]
    return np.concatenate([np.ones_like(linear[:1]), linear, *products])


def _choose_parents(columns: Array, powers: Array, weights: Array) -> Array:
    """For each feature, the earlier ones whose correlation with it is largest or drifts most."""
    strength = np.sum([((columns * (power * weights)) @ columns.T) ** 2 for power in powers], axis=0)
    parents = np.full((len(columns), _PARENTS), -1)
    for feature in range(1, len(columns)):
        best = np.argsort(-strength[feature, :feature], kind="stable")[:_PARENTS]
        parents[feature, : len(best)] = best
    return parents


def _regress(values: Array, terms: Array, powers: Array, weights: Array) -> Array:
    """``(2, degree + 1, terms)`` coefficients of the mean and log width that make ``values`` most likely."""
    design = (powers[:, None] * terms).reshape(-1, len(values))
    ridge = _RIDGE * np.eye(len(design))
    width_information = 2 * (design * weights) @ design.T + ridge
    log_width = np.zeros(len(design), np.float32)
    for _ in range(_SWEEPS):
        weighted = design * (weights / _width(log_width @ design) ** 2)
        mean = np.linalg.solve(weighted @ design.T + ridge, weighted @ values).astype(np.float32)
        residuals = values - mean @ design
        for _ in range(_SWEEPS):
            pulls = (residuals / _width(log_width @ design)).clip(-_SCORE_LIMIT, _SCORE_LIMIT)
            gradient = design @ (weights * (pulls**2 - 1)) - _RIDGE * log_width
            log_width += np.linalg.solve(width_information, gradient).astype(np.float32)
    return np.stack([mean, log_width]).reshape(2, len(powers), len(terms))
