"""The form that X had in fit, and how new curves are brought into it."""

import abc
import copy
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from skfda import FDataGrid
from sklearn.base import BaseEstimator

from .._fdata.curves import Curves, own_grid, values_of, with_values
from .._numerics.arrays import Indices
from .._typing import Data, DataLike
from .alignment import align, gridded_curves, regular_curves
from .coverage import Lack
from .curves import (
    Scattered,
    check_not_vanishing,
    is_bare,
    own_series,
    read_curves,
    unwrap_column,
    with_coordinates,
)
from .headers import Run, match_columns, whole_run
from .resampled import Resampled
from .tables import as_pandas


@dataclass(frozen=True, eq=False)
class InputForm(abc.ABC):
    """What is remembered of the training X.

    Attributes:
        columns: Its labels, if it was a table.
        n_features: Its width, if it was an array or a table.
    """

    columns: list[Hashable] | None
    n_features: int | None

    @abc.abstractmethod
    def conform(self, X: DataLike, owner: str) -> Data:
        """Return a new X in this form, for the estimator named `owner`."""

    def warn_of_news(self, data: Data) -> None:  # noqa: B027
        """Warn of anything in conformed data that fit did not see."""

    def describe(self, estimator: BaseEstimator) -> None:
        """Set scikit-learn's attributes for the features seen in fit."""
        if self.n_features is not None:
            estimator.n_features_in_ = self.n_features
        if self.columns and all(isinstance(c, str) for c in self.columns):
            estimator.feature_names_in_ = np.array(self.columns, dtype=object)

    def _matched(self, X: DataLike) -> DataLike:
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame) and self.columns is not None:
            return match_columns(X, self.columns)
        return X


@dataclass(frozen=True, eq=False)
class CurveForm(InputForm):
    """Curves on one grid or in one basis.

    Attributes:
        like: One curve in that form.
        order: What sorted the grid of X, and so sorts a plain array.
        allowed: How much of the grid a new curve may lack.
        is_bare: Whether X was plain numbers.
        any_length: Whether new series are stretched over the domain.
        as_series: Whether curves also keep their own values.
    """

    like: Curves
    order: Indices | None
    allowed: Lack
    is_bare: bool
    any_length: bool
    as_series: bool

    @classmethod
    def read(
        cls, X: DataLike, name: str = "X", *, as_series: bool = False
    ) -> tuple[Curves, "CurveForm"]:
        """Return a checked copy of the curves, and their form."""
        X = unwrap_column(X)
        given = read_curves(X, name)
        curves = regular_curves(given)
        check_not_vanishing(values_of(curves), name)
        like, bare = copy.deepcopy(curves[:1]), is_bare(X)
        any_length = bare and (as_series or isinstance(given, Scattered))
        columns, n_features, order = None, None, None
        if isinstance(X, pd.DataFrame):
            columns, n_features = list(X.columns), X.shape[1]
            order = (
                None
                if (run := whole_run(columns)) is None
                else run.grid.argsort()
            )
        elif isinstance(X, FDataGrid) and X.dim_domain == 1:
            order = np.argsort(X.grid_points[0])
        elif bare and not any_length:
            n_features = values_of(like).shape[1]
        allowed = Lack.allowed_by(given, own_grid(like)[0])
        form = cls(
            columns,
            n_features,
            like,
            order,
            allowed,
            bare,
            any_length,
            as_series,
        )
        curves = with_values(like, values_of(curves).copy())
        return form._with_series(curves, given), form

    def conform(self, X: DataLike, owner: str, name: str = "X") -> Curves:
        """Return new curves on the training grid, or in the training basis."""
        X = unwrap_column(self._matched(X))
        curves = read_curves(X, name, self.like.dim_codomain)
        if self.as_series and (self.is_bare or not is_bare(X)):
            # The grid then only serves to notice strange curves.
            placed = align(curves, self.like, name, allowed=None)
            return self._with_series(placed, curves)
        if isinstance(X, pd.DataFrame) and self.columns is None:
            run = whole_run(list(X.columns))
            if run is None or self._only_orders(run):
                return self._by_position(curves, owner, name)
        elif is_bare(X):
            if not self.any_length:
                return self._by_position(curves, owner, name)
            return align(curves, self.like, name, allowed=None)
        return align(curves, self.like, name, allowed=self.allowed)

    def _with_series(
        self, curves: Curves, given: Curves | Scattered
    ) -> Curves:
        if not self.as_series:
            return curves
        given = with_coordinates(given, self.like.coordinate_names, "X")
        return Resampled.of(gridded_curves(curves), own_series(given))

    def _only_orders(self, run: Run) -> bool:
        """Whether a table's labels give just the order of its points."""
        if not self.is_bare or self.any_length:
            return run.only_counts and not self._holds(run)
        if not run.only_counts and (np.diff(run.grid) < 0).any():
            raise ValueError(
                "The columns of X are not in ascending order, and so maybe "
                "not the order of the training array. Sort them, or pass "
                "X.to_numpy() if they are in the training order."
            )
        return True

    def _holds(self, run: Run) -> bool:
        """Whether the training domain is the one that the labels count."""
        ends = np.array(self.like.domain_range[0])
        return bool(
            np.abs(ends - [run.grid.min(), run.grid.max()]).max() < 0.5
        )

    def _by_position(
        self, curves: Curves | Scattered, owner: str, name: str
    ) -> Curves:
        like = self.like
        if not isinstance(like, FDataGrid) or like.dim_domain > 1:
            raise ValueError(
                f"{name} has no grid, but {owner} was fitted on a basis or on "
                "surfaces. Pass an FDataGrid or an FDataBasis."
            )
        if not isinstance(curves, FDataGrid):
            raise ValueError(
                f"{name} holds series of unequal length, but {owner} was "
                "fitted on one grid. Pass an FDataIrregular, which says where "
                "each value lies."
            )
        values = curves.data_matrix
        check_width(values.shape[1], like.data_matrix.shape[1], owner)
        values = values if self.order is None else values[:, self.order]
        placed = FDataGrid(
            values, like.grid_points, domain_range=like.domain_range
        )
        aligned = align(placed, like, name, allowed=None)
        return self._with_series(aligned, aligned)


def check_width(found: int, expected: int, owner: str) -> None:
    """Refuse plain numbers of another width than in fit."""
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {owner} is expecting {expected} "
            "features as input. Pass the same columns as in fit, or an "
            "FDataGrid if the curves are on another grid."
        )
