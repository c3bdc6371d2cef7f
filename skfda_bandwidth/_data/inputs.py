"""Read the training X, whether curves, a frame or a matrix of distances.

`read_training` returns the checked data and its form, a record of its layout
to which new data are converted. The other functions select rows of the checked
data.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd
from skfda import FDataBasis, FDataGrid

from .._fdata.curves import Curves, values_of, with_values
from .._numerics.arrays import Floats, Indices
from .._typing import Data, DataLike, Precomputed
from ..selection._distances import read_distances
from .covariates import FrameForm
from .form import CurveForm, InputForm, check_width
from .tables import as_pandas


@dataclass(frozen=True, eq=False)
class MatrixForm(InputForm):
    """What is remembered of a precomputed matrix of training distances."""

    n_features: int

    def conform(self, X: DataLike, owner: str) -> Floats:
        """Return checked distances, with a column for each training curve."""
        matrix = read_distances(self._matched(X), "X", square=False)
        check_width(matrix.shape[1], self.n_features, owner)
        return matrix.view(Precomputed)


def read_training(
    X: DataLike,
    *,
    precomputed: bool = False,
    by_column: bool = False,
    as_series: bool = False,
    keeps: bool = False,
) -> tuple[Data, InputForm]:
    """Return a checked copy of X, and its form.

    Args:
        X: What the user passed to fit.
        precomputed: Whether X is a square matrix of distances.
        by_column: Whether a table holds a covariate in each column, rather
            than a curve in each row.
        as_series: Whether curves keep their original values beside those on
            the common grid.
        keeps: Whether the form stores the training curves, to fill in the
            missing points of new ones. This costs an estimator nothing, as it
            stores them anyway.
    """
    X = as_pandas(X)
    if precomputed:
        matrix = read_distances(X, "X", square=True).copy().view(Precomputed)
        columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        return matrix, MatrixForm(columns, len(matrix))
    if isinstance(X, pd.DataFrame) and by_column:
        return FrameForm.read(X, as_series=as_series, keeps=keeps)
    return CurveForm.read(X, as_series=as_series, keeps=keeps)


def take_rows(data: Data, rows: Indices | slice) -> Data:
    """Return some rows of curves or of a frame."""
    if isinstance(rows, slice) and rows == slice(0, len(data)):
        return data
    if type(data) in (FDataGrid, FDataBasis):
        # Faster than scikit-fda's indexing, which handles every row's name.
        curves = cast(Curves, data)
        return with_values(curves, values_of(curves)[rows])
    return data.iloc[rows] if isinstance(data, pd.DataFrame) else data[rows]


def is_every_row(rows: Indices, n_rows: int) -> bool:
    """Whether `rows` are all the rows, once each and in order."""
    return np.array_equal(rows, np.arange(n_rows))


def among_rows(data: Data, rows: Indices) -> Data:
    """Keep some rows; of a matrix of distances, the matching columns too."""
    if is_every_row(rows, len(data)):
        return data
    if isinstance(data, Precomputed):
        return np.asarray(data)[np.ix_(rows, rows)].view(Precomputed)
    return take_rows(data, rows)
