"""Linear systems whose matrix is banded, but for a term of low rank."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg, sparse

from .arrays import TIE, Floats

# A penalty on second differences links a point with two on either side.
_BANDWIDTH = 2


def banded_solver(
    banded: sparse.csr_array, loadings: Floats
) -> Callable[[Floats], Floats]:
    """Factorise ``banded - loadings.T @ loadings``, with a tiny ridge.

    By the Woodbury identity, the time is linear in the size of the matrix.

    Args:
        banded: Symmetric and pentadiagonal, of shape (size, size).
        loadings: Of shape (rank, size).

    Returns:
        What solves the system for a vector, or for each column of a matrix.
    """
    rank, size = loadings.shape
    if size <= rank:  # Then the identity saves nothing.
        matrix = banded.toarray() - loadings.T @ loadings + TIE * np.eye(size)
        return partial(linalg.lu_solve, linalg.lu_factor(matrix))

    bands = np.zeros((_BANDWIDTH + 1, size))
    for offset in range(min(_BANDWIDTH + 1, size)):
        bands[offset, : size - offset] = banded.diagonal(offset)
    bands[0] += TIE
    cholesky = linalg.cholesky_banded(bands, lower=True)
    solve_banded = partial(linalg.cho_solve_banded, (cholesky, True))
    solved = solve_banded(loadings.T)
    capacitance = linalg.lu_factor(np.eye(rank) - loadings @ solved)

    def solve(right: Floats) -> Floats:
        first = solve_banded(right)
        correction = solved @ linalg.lu_solve(capacitance, loadings @ first)
        return np.asarray(first + correction)

    return solve
