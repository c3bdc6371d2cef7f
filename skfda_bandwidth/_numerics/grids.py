"""Grids: when two are the same, their holes, and integrals over them.

A hole is a long step that interrupts an even grid, as where a range of
wavelengths was cut out of a spectrum. Integrals and splines should not span
it.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from scipy.special import roots_legendre

from .arrays import Floats

# Grids closer than this fraction of a step differ only by rounding.
_ROUNDING = 1e-3
# A hole is a step over this many times as long as both adjacent ones, so that
# it lacks two points or more.
HOLE_STEPS = 2.5
# On one side, a hole must also have four steps that differ by under a fifth.
# A grid that is merely uneven hardly ever has those.
_EVEN_STEPS = 4
_EVEN_RATIO = 1.2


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
    """Return the slices of a grid's points that lie between its holes."""
    steps = np.diff(grid)
    inner = np.arange(1, len(steps) - 1)
    longer_neighbor = np.maximum(steps[inner - 1], steps[inner + 1])
    cuts = [0, len(grid)]
    long_steps = inner[steps[inner] > HOLE_STEPS * longer_neighbor]
    for i in long_steps.tolist():
        sides = (
            steps[max(i - _EVEN_STEPS, 0) : i],
            steps[i + 1 : i + 1 + _EVEN_STEPS],
        )
        if any(
            len(s) == _EVEN_STEPS and s.max() < _EVEN_RATIO * s.min()
            for s in sides
        ):
            cuts.insert(-1, i + 1)
    return list(itertools.starmap(slice, itertools.pairwise(cuts)))


def without_holes(grid: Floats) -> Floats:
    """Return the grid with each hole shrunk to the step before it."""
    shifts = np.zeros(len(grid))
    for band in stretches(grid)[1:]:
        # The second difference is the hole's length minus the step before it.
        shifts[band.start :] += np.diff(
            grid[band.start - 2 : band.start + 1], 2
        )
    return grid - shifts


def product_weights(weights: list[Floats]) -> Floats:
    """Combine the weights along each axis into those of a flattened grid."""
    return functools.reduce(np.multiply.outer, weights).ravel()


def gauss_legendre(breaks: Floats, n_nodes: int) -> tuple[Floats, Floats]:
    """Return the nodes and weights of composite Gauss-Legendre quadrature.

    Each piece between two consecutive `breaks` gets `n_nodes` nodes.
    """
    nodes, weights = roots_legendre(n_nodes)
    halves = np.diff(breaks)[:, np.newaxis] / 2
    points = breaks[:-1, np.newaxis] + halves * (nodes + 1)
    return points.ravel(), (halves * weights).ravel()


def weighted_values(values: Floats, weights: Floats) -> Floats:
    """Multiply values at quadrature nodes by the roots of their weights.

    The squared norm of a row is then the integral of the squared curve.

    Args:
        values: Of shape (n, nodes, coordinates); the nodes may span several
            axes.
        weights: Of shape (nodes,).

    Returns:
        A row for each curve, of shape (n, nodes * coordinates).
    """
    shaped = values.reshape(len(values), len(weights), -1)
    scaled = shaped * np.sqrt(weights)[:, np.newaxis]
    return scaled.reshape(len(values), -1)
