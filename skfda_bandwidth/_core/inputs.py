"""Remember the form of the training X, and bring new X into that form."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from skfda import FData, FDataGrid
from skfda.representation.irregular import FDataIrregular

from .alignment import align, regular_curves
from .checks import check_not_vanishing
from .covariates import read_training_frame
from .curves import read_curves, unwrap_column, values_of, with_values
from .distances import read_distances
from .tables import grid_from_labels, is_mixed, match_columns
from .typing import Indices


@dataclass(frozen=True, eq=False)
class TrainingInput:
    """A checked copy of the training X.

    Attributes:
        data: Curves, a frame of covariates, or a matrix of distances.
        columns: The labels of X, if it was a frame.
        n_features: The width of X, if it was an array or a frame.
        any_length: Whether X held series of unequal length.
    """

    data: Any
    columns: list[Any] | None = None
    n_features: int | None = None
    any_length: bool = False

    @classmethod
    def read(
        cls, X: Any, *, precomputed: bool = False, by_column: bool = False
    ) -> "TrainingInput":
        """Read X; with `by_column`, any frame is one of covariates."""
        columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        if precomputed:
            matrix = read_distances(X, "X", square=True)
            return cls(matrix.copy(), columns, len(matrix))
        if columns is not None and (by_column or is_mixed(X)):
            return cls(read_training_frame(X), columns, len(columns))

        given = read_curves(X)
        curves = regular_curves(given)
        check_not_vanishing(values_of(curves), "X")
        data = with_values(copy.deepcopy(curves[:1]), values_of(curves).copy())
        if columns is not None and unwrap_column(X) is X:
            return cls(data, columns, len(columns))
        if not is_bare(X):
            return cls(data)
        if isinstance(given, FDataIrregular):
            return cls(data, any_length=True)
        return cls(data, n_features=values_of(data).shape[1])

    def __len__(self) -> int:
        return len(self.data)

    def without_rows(self) -> "TrainingInput":
        """Keep one row, which is all that `conform` needs of curves."""
        return replace(self, data=take_rows(self.data, np.arange(1)))

    def conform(self, X: Any, owner: str) -> Any:
        """Return a new X in the form of `data`, for the estimator `owner`."""
        is_frame = isinstance(X, pd.DataFrame)
        if isinstance(self.data, np.ndarray):
            labels = self.columns or []
            if is_frame and set(X.columns) == set(labels):
                X = X[labels]
            matrix = read_distances(X, "X", square=False)
            _check_width(matrix.shape[1], len(self), owner)
            return matrix
        if is_frame and self.columns is not None:
            X = match_columns(X, self.columns)
        if isinstance(self.data, pd.DataFrame):
            if not is_frame:
                raise ValueError(
                    f"X is a {type(X).__name__}, but {owner} was fitted on a "
                    f"DataFrame. Pass one with the columns {self.columns}."
                )
            return X

        if is_frame and self.columns is None and self._by_position(X):
            read_curves(X)  # Names a stray column.
            X = X.astype(np.float64).to_numpy()
        curves = read_curves(X)
        if self.any_length or not is_bare(X):
            return align(curves, self.data)
        return self._on_training_grid(curves, owner)

    def _by_position(self, frame: pd.DataFrame) -> bool:
        """Whether a frame, unseen in fit, is to be read as a plain array."""
        if unwrap_column(frame) is not frame:
            return False
        labels = list(frame.columns)
        return (
            self.n_features is not None
            or labels == list(range(len(labels)))  # pandas' default labels.
            or grid_from_labels(labels) is None
        )

    def _on_training_grid(self, curves: FData, owner: str) -> Any:
        data = self.data
        if not isinstance(data, FDataGrid) or data.dim_domain > 1:
            raise ValueError(
                f"X has no grid, but {owner} was fitted on a basis or on "
                "surfaces. Pass an FDataGrid or an FDataBasis."
            )
        if not isinstance(curves, FDataGrid):
            raise ValueError(
                f"X holds series of unequal length, but {owner} was fitted "
                "on one grid. Pass an FDataIrregular, which says where each "
                "value lies."
            )
        values = curves.data_matrix
        _check_width(values.shape[1], data.data_matrix.shape[1], owner)
        if (
            self.columns
            and (grid := grid_from_labels(self.columns)) is not None
        ):
            # An array follows the training frame's columns, which may descend.
            values = values[:, np.argsort(grid)]
        placed = FDataGrid(
            values, data.grid_points, domain_range=data.domain_range
        )
        return align(placed, data)


def take_rows(data: Any, rows: Indices) -> Any:
    """Return some rows of curves or of a frame."""
    return data.iloc[rows] if isinstance(data, pd.DataFrame) else data[rows]


def is_bare(X: Any) -> bool:
    """Whether X is plain numbers, which carry no grid."""
    X = unwrap_column(X)
    if isinstance(X, list | tuple | np.ndarray) and np.iterable(X) and len(X):
        X = X[0]
    return not isinstance(X, FData | pd.DataFrame)


def _check_width(found: int, expected: int, owner: str) -> None:
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {owner} is expecting {expected} "
            "features as input. Pass the same columns as in fit, or an "
            "FDataGrid if the curves are on another grid."
        )
