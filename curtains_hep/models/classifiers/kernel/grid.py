"""The coarse search: every Gaussian kernel of a grid, in every three axes, at once."""

from __future__ import annotations

from itertools import combinations

import torch
from torch import Tensor

from curtains_hep.models.classifiers.kernel.forms import gaussians
from curtains_hep.models.classifiers.kernel.pool import EDGE, Pool

__all__ = ["seed_kernels"]

_BINS = 26
_NARROW, _WIDE = 0.2, 0.7
_MOST_TRIPLES = 400
_PER_TRIPLE = 12


def seed_kernels(pool: Pool, count: int) -> Tensor:
    """At most ``count`` kernels of height 1, on the most significant local excesses."""
    device, axes = pool.points.device, len(pool.points) - 1
    centres = torch.cat([torch.linspace(-2.5, 2.5, 21), torch.linspace(-2.0, 2.0, 5), torch.zeros(1)]).to(
        device
    )
    sharpness = torch.tensor([1 / _NARROW] * 21 + [1 / _WIDE] * 5 + [0.0], device=device)
    middles = (torch.arange(_BINS, device=device) + 0.5) * (2 * EDGE / _BINS) - EDGE
    profiles = torch.exp(-0.5 * ((middles[:, None] - centres) * sharpness) ** 2)
    # Narrow kernels are many, so chance gives them higher peaks; this evens the odds.
    crowding = torch.log1p(sharpness)

    cells = ((pool.points[:-1] + EDGE) * (_BINS / (2 * EDGE))).int().clamp(0, _BINS - 1)
    found = []
    for triple in _triples(axes):
        merit = _significance(pool, cells[list(triple)], profiles).clamp(min=0) ** 2 / 2
        for axis in range(len(triple)):
            merit = merit - crowding.view(-1, *[1] * axis)
        best, where = _peaks(merit)
        chosen = torch.full((len(best), axes), len(centres) - 1, device=device)
        chosen[:, list(triple)] = where
        found.append((best, chosen))
    merits, profile = (torch.cat(parts) for parts in zip(*found, strict=True))
    ranked = dict.fromkeys(map(tuple, profile[merits.argsort(descending=True, stable=True)].tolist()))
    picks = torch.tensor(list(ranked)[:count], device=device)
    return gaussians(centres[picks], sharpness[picks])


def _triples(axes: int) -> list[tuple[int, ...]]:
    """Every three axes or, where those are too many, each pair with one other axis."""
    every = list(combinations(range(axes), min(axes, 3)))
    if len(every) <= _MOST_TRIPLES:
        return every
    pairs = combinations(range(axes), 2)
    return [(a, b, [c for c in range(axes) if c not in (a, b)][(a + b) % (axes - 2)]) for a, b in pairs]


def _significance(pool: Pool, cells: Tensor, profiles: Tensor) -> Tensor:
    """The excess of data over template, in standard deviations, under every product of profiles."""
    index = cells[0]
    for further in cells[1:]:
        index = index * _BINS + further
    data, template = (
        torch.bincount(index[rows], pool.weights[rows], _BINS ** len(cells)).view([_BINS] * len(cells))
        for rows in (slice(pool.data_rows), slice(pool.data_rows, None))
    )
    squares = data + template
    for _ in cells:
        data, template = (torch.tensordot(counts, profiles, ([0], [0])) for counts in (data, template))
        squares = torch.tensordot(squares, profiles**2, ([0], [0]))
    # Square roots of effective counts stay normal down to a few events.
    unit = (squares + 1e-3) / (data + template + 1e-3)
    excess = (data / unit + 0.5).sqrt() - (template / (pool.ratio * unit) + 0.5).sqrt()
    return excess * (2 / (1 + 1 / pool.ratio) ** 0.5)


def _peaks(merit: Tensor) -> tuple[Tensor, Tensor]:
    """The values and ``(k, axes)`` positions of the highest local maxima."""
    around = merit
    for axis in range(merit.dim()):
        around = torch.maximum(around, torch.maximum(around.roll(1, axis), around.roll(-1, axis)))
    where = (merit >= around).nonzero()
    values = merit[tuple(where.T)]
    best = values.topk(min(_PER_TRIPLE, len(values)))
    return best.values, where[best.indices]
