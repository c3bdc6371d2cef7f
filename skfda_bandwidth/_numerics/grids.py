"""Grids: when two are the same, their holes, and integrals over them."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from scipy.special import roots_legendre

from .arrays import Floats

# Grids closer than this fraction of a step differ only by rounding.
_ROUNDING = 1e-3
# A hole lacks two points or more, beside four steps that differ by under a
# fifth, which a grid that is merely uneven hardly ever has.
HOLE_STEPS = 2.5
_EVEN_STEPS = 4
_EVEN = 1.2


def same_grid(first: Floats, second: Floats) -> bool:
    """Whether two ascending grids differ only by rounding."""
    if len(first) != len(second):
        return False
    step = np.diff(second).min() if len(second) > 1 else 0
    return bool(np.abs(first - second).max() <= _ROUNDING * step)


def is_even(grid: Floats) -> bool:
    """Whether the steps of a grid differ only by rounding."""
    return same_grid(grid, np.linspace(grid[0], grid[-1], len(grid)))


def grid_as_points(grid: Sequence[Floats]) -> Floats:
    """Return the points of a product grid, a row for each."""
    axes = np.meshgrid(*grid, indexing="ij")
    return np.column_stack([axis.ravel() for axis in axes])


def stretches(grid: Floats) -> list[slice]:
    """Cut a grid at its holes: the long steps that interrupt even ones."""
    steps = np.diff(grid)
    inner = np.arange(1, len(steps) - 1)
    beside = np.maximum(steps[inner - 1], steps[inner + 1])
    cuts = [0, len(grid)]
    for i in inner[steps[inner] > HOLE_STEPS * beside].tolist():
        sides = (
            steps[max(i - _EVEN_STEPS, 0) : i],
            steps[i + 1 : i + 1 + _EVEN_STEPS],
        )
        if any(
            len(s) == _EVEN_STEPS and s.max() < _EVEN * s.min() for s in sides
        ):
            cuts.insert(-1, i + 1)
    return list(itertools.starmap(slice, itertools.pairwise(cuts)))


def without_holes(grid: Floats) -> Floats:
    """Return the grid with each hole shrunk to the step before it."""
    shifts = np.zeros(len(grid))
    for band in stretches(grid)[1:]:
        shifts[band.start :] += np.diff(
            grid[band.start - 2 : band.start + 1], 2
        )
    return grid - shifts


def product_weights(weights: list[Floats]) -> Floats:
    """Combine the weights along each axis into those of a flattened grid."""
    return functools.reduce(np.multiply.outer, weights).ravel()


def gauss_legendre(breaks: Floats, n_nodes: int) -> tuple[Floats, Floats]:
    """Return the nodes and weights of a rule on each piece between breaks."""
    nodes, weights = roots_legendre(n_nodes)
    halves = np.diff(breaks)[:, np.newaxis] / 2
    points = breaks[:-1, np.newaxis] + halves * (nodes + 1)
    return points.ravel(), (halves * weights).ravel()


def weighted_values(values: Floats, weights: Floats) -> Floats:
    """Scale values at quadrature nodes, and flatten each curve."""
    shaped = values.reshape(len(values), len(weights), -1)
    scaled = shaped * np.sqrt(weights)[:, np.newaxis]
    return scaled.reshape(len(values), -1)
