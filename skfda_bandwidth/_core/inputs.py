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
from .curves import (
    observations,
    read_curves,
    unwrap_column,
    values_of,
    with_values,
)
from .distances import read_distances
from .labels import grid_from_labels, match_columns, order_in_labels
from .tables import holds_curves
from .typing import Indices

# An irregular curve must span this share of the domain of regular training
# curves, or this fraction of the shortest irregular one.
_LEAST_SHARE = 0.5
_LEAST_FRACTION = 0.05


@dataclass(frozen=True, eq=False)
class TrainingInput:
    """A checked copy of the training X.

    Attributes:
        data: Curves, a frame of covariates, or a matrix of distances.
        columns: The labels of X, if it was a frame.
        n_features: The width of X, if it was an array or a frame.
        order: What sorted the grid of X, and so sorts a plain array.
        any_length: Whether X held series of unequal length.
        least_span: The shortest span that a new irregular curve may have.
    """

    data: Any
    columns: list[Any] | None = None
    n_features: int | None = None
    order: Indices | None = None
    any_length: bool = False
    least_span: float = 0

    @classmethod
    def read(
        cls, X: Any, *, precomputed: bool = False, by_column: bool = False
    ) -> "TrainingInput":
        """Read X; with `by_column`, any frame is one of covariates."""
        columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        if precomputed:
            matrix = read_distances(X, "X", square=True)
            return cls(matrix.copy(), columns, len(matrix))
        if columns is not None and (by_column or _has_curves_and_more(X)):
            return cls(read_training_frame(X), columns, len(columns))

        X = unwrap_column(X)
        given = read_curves(X)
        curves = regular_curves(given)
        check_not_vanishing(values_of(curves), "X")
        data = with_values(copy.deepcopy(curves[:1]), values_of(curves).copy())
        if isinstance(given, FDataIrregular):
            span = _LEAST_FRACTION * min(_spans(given, data))
            return cls(data, any_length=is_bare(X), least_span=span)
        form = cls(
            data, least_span=_LEAST_SHARE * np.ptp(data.domain_range[0])
        )
        if isinstance(X, pd.DataFrame):
            grid = grid_from_labels(list(X.columns))
            order = None if grid is None else np.argsort(grid)
            return replace(
                form, columns=columns, n_features=X.shape[1], order=order
            )
        if isinstance(X, FDataGrid):
            return replace(form, order=np.argsort(X.grid_points[0]))
        if is_bare(X):
            return replace(form, n_features=values_of(data).shape[1])
        return form

    def __len__(self) -> int:
        return len(self.data)

    def without_rows(self) -> "TrainingInput":
        """Keep one row, which is all that `conform` needs of curves."""
        return replace(self, data=take_rows(self.data, np.arange(1)))

    def conform(self, X: Any, owner: str) -> Any:
        """Return a new X in the form of `data`, for the estimator `owner`."""
        if isinstance(X, pd.DataFrame) and self.columns is not None:
            X = match_columns(X, self.columns)
        if isinstance(self.data, np.ndarray):
            matrix = read_distances(X, "X", square=False)
            _check_width(matrix.shape[1], len(self), owner)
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
            self._check_spans(curves)
        return aligned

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
        if self.order is not None:
            values = values[:, self.order]
        placed = FDataGrid(
            values, data.grid_points, domain_range=data.domain_range
        )
        return align(placed, data)

    def _check_spans(self, curves: FDataIrregular) -> None:
        for row, span in enumerate(_spans(curves, self.data)):
            if span < self.least_span:
                raise ValueError(
                    f"Row {row} of X spans only {span:g} of the domain "
                    f"{self.data.domain_range[0]}, far less than the training "
                    "curves. Check its units, or train on the range it covers."
                )


def take_rows(data: Any, rows: Indices) -> Any:
    """Return some rows of curves or of a frame."""
    return data.iloc[rows] if isinstance(data, pd.DataFrame) else data[rows]


def is_bare(X: Any) -> bool:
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
