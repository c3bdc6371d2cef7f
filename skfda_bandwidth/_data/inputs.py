"""Remember the form of the training X, and bring new X into that form."""

import copy
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from skfda import FData, FDataGrid
from skfda.representation.irregular import FDataIrregular
from sklearn.base import BaseEstimator

from .._typing import Curves, Data, DataLike, Indices
from .._validation import check_not_vanishing
from .alignment import align, regular_curves
from .covariates import read_training_frame
from .curves import (
    observations,
    read_curves,
    unwrap_column,
    values_of,
    with_values,
)
from .headers import grid_from_labels, match_columns, order_in_labels
from .precomputed import read_distances
from .tables import holds_curves

# An irregular curve must span this share of the domain of regular training
# curves, or this fraction of the shortest irregular one.
_LEAST_SHARE = 0.5
_LEAST_FRACTION = 0.05


@dataclass(frozen=True, eq=False)
class InputForm:
    """The form of the training X.

    Attributes:
        data: One row of curves, of a frame of covariates, or of distances.
        columns: The labels of X, if it was a frame.
        n_features: The width of X, if it was an array or a frame.
        order: What sorted the grid of X, and so sorts a plain array.
        any_length: Whether X held series of unequal length.
        least_span: The shortest span that a new irregular curve may have.
    """

    data: Data
    columns: list[Hashable] | None = None
    n_features: int | None = None
    order: Indices | None = None
    any_length: bool = False
    least_span: float = 0

    def conform(self, X: DataLike, owner: str) -> Data:
        """Return a new X in the form of `data`, for the estimator `owner`."""
        if isinstance(X, pd.DataFrame) and self.columns is not None:
            X = match_columns(X, self.columns)
        if isinstance(self.data, np.ndarray):
            matrix = read_distances(X, "X", square=False)
            _check_width(matrix.shape[1], self.data.shape[1], owner)
            return matrix
        if isinstance(self.data, pd.DataFrame):
            if not isinstance(X, pd.DataFrame):
                raise ValueError(
                    f"X is a {type(X).__name__}, but {owner} was fitted on a "
                    f"DataFrame. Pass one with the columns {self.columns}."
                )
            return X

        X = unwrap_column(X)
        curves = read_curves(X)
        if isinstance(X, pd.DataFrame) and self._by_position(X):
            return self._on_training_grid(
                read_curves(X.astype(float).to_numpy()), owner
            )
        if is_bare(X) and not self.any_length:
            return self._on_training_grid(curves, owner)
        aligned = align(curves, self.data)
        if isinstance(curves, FDataIrregular):
            self._check_spans(curves, aligned)
        return aligned

    def describe(self, estimator: BaseEstimator) -> None:
        """Set scikit-learn's attributes for the features seen in fit."""
        if self.n_features is not None:
            estimator.n_features_in_ = self.n_features
        if self.columns and all(isinstance(c, str) for c in self.columns):
            estimator.feature_names_in_ = np.array(self.columns, dtype=object)

    def _by_position(self, frame: pd.DataFrame) -> bool:
        """Whether only their position ties the columns to the grid."""
        labels = list(frame.columns)
        if self.columns is not None:
            return False
        if labels == list(range(len(labels))):  # pandas' default labels.
            return True
        if self.n_features is None and grid_from_labels(labels) is not None:
            return False
        found = order_in_labels(labels)
        expected = np.arange(len(labels)) if self.order is None else self.order
        if (
            found is not None
            and len(found) == len(expected)
            and (found != expected).any()
        ):
            raise ValueError(
                f"The columns of X run from {labels[0]!r} to {labels[-1]!r}, "
                "which is not the order of the training grid. Reorder them, "
                "or pass X.to_numpy() if they are in the training order."
            )
        return True

    def _on_training_grid(self, curves: FData, owner: str) -> Curves:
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
        if self.order is not None:
            values = values[:, self.order]
        placed = FDataGrid(
            values, data.grid_points, domain_range=data.domain_range
        )
        return align(placed, data)

    def _check_spans(self, curves: FDataIrregular, like: Curves) -> None:
        for row, span in enumerate(_spans(curves, like)):
            if span < self.least_span:
                raise ValueError(
                    f"Row {row} of X spans only {span:g} of the domain "
                    f"{like.domain_range[0]}, far less than the training "
                    "curves. Check its units, or train on the range it covers."
                )


def read_training(
    X: DataLike, *, precomputed: bool = False, by_column: bool = False
) -> tuple[Data, InputForm]:
    """Return a checked copy of X, and its form.

    With `by_column`, any frame is one of covariates.
    """
    columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
    if precomputed:
        matrix = read_distances(X, "X", square=True).copy()
        return matrix, InputForm(matrix[:1], columns, len(matrix))
    if columns is not None and (by_column or _has_curves_and_more(X)):
        frame = read_training_frame(X)
        return frame, InputForm(frame[:1], columns, len(columns))

    X = unwrap_column(X)
    given = read_curves(X)
    curves = regular_curves(given)
    check_not_vanishing(values_of(curves), "X")
    like = copy.deepcopy(curves[:1])
    form = InputForm(
        like, least_span=_LEAST_SHARE * np.ptp(like.domain_range[0])
    )
    if isinstance(given, FDataIrregular):
        span = _LEAST_FRACTION * min(_spans(given, like))
        form = InputForm(like, any_length=is_bare(X), least_span=span)
    elif isinstance(X, pd.DataFrame):
        grid = grid_from_labels(list(X.columns))
        order = None if grid is None else np.argsort(grid)
        form = replace(
            form, columns=columns, n_features=X.shape[1], order=order
        )
    elif isinstance(X, FDataGrid):
        form = replace(form, order=np.argsort(X.grid_points[0]))
    elif is_bare(X):
        form = replace(form, n_features=values_of(like).shape[1])
    return with_values(like, values_of(curves).copy()), form


def take_rows(data: Data, rows: Indices) -> Data:
    """Return some rows of curves or of a frame."""
    return data.iloc[rows] if isinstance(data, pd.DataFrame) else data[rows]


def is_bare(X: DataLike) -> bool:
    """Whether X is plain numbers, which carry no grid."""
    X = unwrap_column(X)
    if isinstance(X, list | tuple | np.ndarray) and np.iterable(X) and len(X):
        X = X[0]
    return not isinstance(X, FData | pd.DataFrame)


def _has_curves_and_more(frame: pd.DataFrame) -> bool:
    columns = [column for _, column in frame.items()]
    return len(columns) > 1 and any(map(holds_curves, columns))


def _spans(curves: FDataIrregular, like: FData) -> list[float]:
    inside = (t.clip(*like.domain_range[0]) for t, _ in observations(curves))
    return [float(np.ptp(points)) for points in inside]


def _check_width(found: int, expected: int, owner: str) -> None:
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {owner} is expecting {expected} "
            "features as input. Pass the same columns as in fit, or an "
            "FDataGrid if the curves are on another grid."
        )
