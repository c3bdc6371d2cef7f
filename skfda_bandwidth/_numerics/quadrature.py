"""Rules of integration."""

import functools

import numpy as np
from scipy.special import roots_legendre

from .._typing import Floats
from .grids import bands


def trapezoid_weights(grid: Floats) -> Floats:
    """Return the weights of the trapezoid rule, which leave out any hole."""
    if len(grid) == 1:
        return np.ones(1)
    halves = np.diff(grid) / 2
    halves[[band.stop - 1 for band in bands(grid)[:-1]]] = 0
    return np.asarray(np.append(halves, 0) + np.append(0, halves))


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
