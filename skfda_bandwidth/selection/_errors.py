"""Leave-one-out errors of every training curve under every candidate."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from .._engine.kernel_weights import own_weights, window_means
from .._engine.neighbors import geometric_counts, neighbor_radii
from .._numerics.euclidean import squared_norms
from .._typing import Floats, Indices
from ._base import Problem
from ._candidates import N_CANDIDATES

# Where the mean error is this many times the usual one, a few places make it.
_MOSTLY_DETAIL = 2


def count_errors(problem: Problem, counts: Indices) -> Floats:
    """Return the errors, by scored curve and number of neighbours."""
    radii = partial(neighbor_radii, n_neighbors=counts)
    return _errors(problem, radii, len(counts), None)


def best_count(problem: Problem) -> int:
    """Return the one number of neighbours with the least error."""
    counts = geometric_counts(
        1, problem.distances.rule.most_neighbors, N_CANDIDATES
    )
    criterion = problem.mean(count_errors(problem, counts))
    return int(counts[problem.first_minimum(criterion)])


def along_grid(problem: Problem) -> tuple[Problem, int | None]:
    """Adapt a local selector to smoothing; return its narrowest window too.

    If a grid point is best predicted by its nearest few alone, what spoils
    the prediction is detail rather than noise. Leave-one-out errors would then
    smooth that detail away, so the noise is estimated for a better criterion.

    Returns:
        The problem, and the best single count: 1 if detail dwarfs the noise,
        and None if the distances are those of curves.
    """
    if problem.distances.along is None:
        return problem, None
    plain = Problem(
        replace(problem.distances, along=None),
        problem.y,
        problem.spread,
        problem.kernel,
    )
    best, beside = (
        best_count(plain),
        2 * problem.distances.along.points.shape[1],
    )
    if best > 2 * beside:
        return problem, best
    errors = count_errors(
        plain, np.array([min(beside, plain.distances.rule.most_neighbors)])
    )
    q = problem.y.shape[1]
    usual = np.median(errors) * q / stats.chi2.median(q)
    problem = problem._replace(noise=float(usual / (1 + 1 / beside)))
    return problem, 1 if errors.mean() > _MOSTLY_DETAIL * usual else best


def bandwidth_errors(
    problem: Problem,
    bandwidths: Floats,
    factor: Callable[[Floats], Floats] | None = None,
) -> Floats:
    """Return the errors, by scored curve and bandwidth.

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
    distances, y, kernel = problem.distances, problem.y, problem.kernel
    assert distances.own is not None
    own, weights = distances.own[rows], distances.rule.weights
    bandwidths = candidates(block)
    if (along := distances.along) and along.degree:
        fits = along.means(block, along.points[own], y, bandwidths, kernel)
    else:
        fits = window_means(block, y, bandwidths, kernel, weights)
    errors = squared_norms(fits.means - y[own, np.newaxis])
    if factor is not None or problem.noise is not None:
        shares = own_weights(block, bandwidths, kernel, weights[own], fits)
        if factor is not None:
            errors *= factor(shares)
        elif problem.noise is not None:  # Stein's estimate, plus the noise.
            errors = (1 - shares) ** 2 * errors + 2 * problem.noise * shares
    return np.sqrt(errors) if problem.is_absolute else errors
