"""Small data sets for the tests of semimetrics and bandwidth selectors."""

import numpy as np
from skfda import FDataGrid
from skfda.misc.kernels import epanechnikov, normal, uniform
from skfda.misc.metrics import PairwiseMetric, l2_distance
from skfda.typing._numpy import NDArrayFloat

KERNELS = epanechnikov, normal, uniform


def curves(n: int = 40) -> tuple[FDataGrid, NDArrayFloat]:
    """Return random waves on an uneven grid, and a noisy response."""
    rng = np.random.default_rng(0)
    t = np.linspace(0, 1, 30) ** 1.2
    a, b = rng.uniform(0, 2, (2, n))
    values = np.outer(a, np.sin(6 * t)) + np.outer(b, t**2)
    return FDataGrid(values, t), a**2 + b + rng.normal(0, 0.3, n)


def distances() -> tuple[NDArrayFloat, NDArrayFloat, NDArrayFloat]:
    """Return 30 curves' distances and responses, and those of 10 to them."""
    X, y = curves()
    matrix = PairwiseMetric(l2_distance)(X, X[:30])
    np.fill_diagonal(matrix, 0)
    return matrix[:30], y[:30, np.newaxis], matrix[30:]
