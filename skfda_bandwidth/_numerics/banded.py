"""Linear systems whose matrix is banded, but for a term of low rank."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg, sparse

from .arrays import TIE, Floats, Indices

# A penalty on second differences links a point with two on either side.
_N_SUBDIAGONALS = 2


def lower_bands(matrix: sparse.csr_array) -> Floats:
    """Return a symmetric pentadiagonal matrix in the storage of LAPACK.

    The entry (k, j) of the result is the entry (j + k, j) of the matrix.
    """
    size = matrix.shape[0]
    bands = np.zeros((_N_SUBDIAGONALS + 1, size))
    for offset in range(min(_N_SUBDIAGONALS + 1, size)):
        bands[offset, : size - offset] = matrix.diagonal(offset)
    return bands


def bands_among(bands: Floats, at: Indices) -> Floats:
    """Return the `lower_bands` of the rows and columns `at`, which ascend."""
    among = np.zeros((len(bands), len(at)))
    for offset, band in enumerate(among):
        steps = at[offset:] - at[: max(len(at) - offset, 0)]
        linked = np.flatnonzero(steps <= _N_SUBDIAGONALS)
        band[linked] = bands[steps[linked], at[linked]]
    return among


def banded_solver(
    bands: Floats, loadings: Floats
) -> Callable[[Floats], Floats]:
    """Factorise a banded matrix less ``loadings.T @ loadings``.

    A tiny ridge is added to the diagonal, as the banded matrix may be
    singular. By the Woodbury identity, the time is linear in its size.

    Args:
        bands: The `lower_bands` of the banded matrix, of shape (3, size).
        loadings: Of shape (rank, size).

    Returns:
        A function that solves the system for a vector, or for each column of
        a matrix.
    """
    rank, size = loadings.shape
    bands = np.vstack([bands[0] + TIE, bands[1:]])
    if size <= rank:  # Woodbury's identity would save nothing: solve densely.
        lower = sum(np.eye(size, k=-k) * band for k, band in enumerate(bands))
        matrix = lower + np.tril(lower, -1).T - loadings.T @ loadings
        return partial(linalg.lu_solve, linalg.lu_factor(matrix))

    cholesky = linalg.cholesky_banded(bands, lower=True)
    solve_banded = partial(linalg.cho_solve_banded, (cholesky, True))
    solved = solve_banded(loadings.T)
    capacitance = linalg.lu_factor(np.eye(rank) - loadings @ solved)

    def solve(right: Floats) -> Floats:
        first = solve_banded(right)
        correction = solved @ linalg.lu_solve(capacitance, loadings @ first)
        solution: Floats = first + correction
        return solution

    return solve
