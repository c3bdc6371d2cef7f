"""Read a matrix of distances."""

from dataclasses import dataclass

import numpy as np
from skfda import FData
from sklearn.utils import check_array

from .._typing import DataLike, Floats
from .._validation import check_finite
from .form import InputForm, check_width


def read_distances(distances: DataLike, name: str, *, square: bool) -> Floats:
    """Return a user's distance matrix as checked floats."""
    if isinstance(distances, FData):
        raise ValueError(
            f"{name} must be a matrix of precomputed distances, got curves. "
            "Pass their distances, or give the estimator a metric."
        )
    matrix: Floats = check_array(
        distances, dtype=np.float64, ensure_all_finite=False, input_name=name
    )
    check_finite(matrix, name)
    if square and matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{name} must be the square matrix of precomputed distances "
            f"between the training curves, got shape {matrix.shape}."
        )
    if matrix.min() < 0:
        row, column = np.argwhere(matrix < 0)[0]
        raise ValueError(
            f"Negative values in data: {name} has {matrix[row, column]:g} at "
            f"row {row}, column {column}. Pass non-negative distances."
        )
    if square and matrix[0].any() != matrix[:, 0].any():
        raise ValueError(
            f"{name} holds only one triangle of the distances. Pass the "
            f"symmetric matrix: {name} + {name}.T."
        )
    # Allows for the rounding of distances computed from inner products.
    if square and matrix.diagonal().max() > 1e-3 * matrix.max():
        row = matrix.diagonal().argmax()
        raise ValueError(
            f"{name} has {matrix[row, row]:g} on its diagonal at row {row}, "
            "but a curve is at distance 0 from itself. Pass distances, not "
            "similarities, with rows and columns in the same order."
        )
    return matrix


@dataclass(frozen=True, eq=False)
class MatrixForm(InputForm):
    """Distances to the training curves."""

    n_features: int

    def conform(self, X: DataLike, owner: str) -> Floats:
        """Return checked distances, with a column for each training curve."""
        matrix = read_distances(self._matched(X), "X", square=False)
        check_width(matrix.shape[1], self.n_features, owner)
        return matrix
