"""Leave-one-out errors of every training curve under every candidate."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._engine.kernel_weights import own_weights, window_means
from .._engine.neighbors import neighbor_radii
from .._numerics.euclidean import squared_norms
from .._typing import Floats, Indices
from ._base import Problem


def count_errors(problem: Problem, counts: Indices) -> Floats:
    """Return the squared errors, by scored curve and number of neighbours."""
    radii = partial(neighbor_radii, n_neighbors=counts)
    return _errors(problem, radii, len(counts), None)


def bandwidth_errors(
    problem: Problem,
    bandwidths: Floats,
    factor: Callable[[Floats], Floats] | None = None,
) -> Floats:
    """Return the squared errors, by scored curve and bandwidth.

    Args:
        problem: The distances, responses and kernel.
        bandwidths: The candidates, ascending.
        factor: Maps a curve's weight in its own fit to a factor on its error.
    """
    return _errors(problem, lambda _: bandwidths, len(bandwidths), factor)


def _errors(
    problem: Problem,
    candidates: Callable[[Floats], Floats],
    n_candidates: int,
    factor: Callable[[Floats], Floats] | None,
) -> Floats:
    distances, y = problem.distances, problem.y
    work = partial(_block_errors, problem, candidates, factor)
    width = n_candidates * (y.shape[1] + 1)
    return distances.stack(work, "Leave-one-out errors", width=width)


def _block_errors(
    problem: Problem,
    candidates: Callable[[Floats], Floats],
    factor: Callable[[Floats], Floats] | None,
    block: Floats,
    rows: slice,
) -> Floats:
    distances, y, _, kernel = problem
    assert distances.own is not None
    own, weights = distances.own[rows], distances.rule.weights
    bandwidths = candidates(block)
    fits = window_means(block, y, bandwidths, kernel, weights)
    errors = squared_norms(fits.means - y[own, np.newaxis])
    if factor is not None:
        errors *= factor(
            own_weights(block, bandwidths, kernel, weights[own], fits)
        )
    return errors
