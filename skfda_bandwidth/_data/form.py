"""The form that X had in fit, and how new curves are converted to it.

A form is the layout of the training data: its grid or basis, and its column
labels. New curves are matched to it, interpolated, and completed (their
missing points are filled in) where needed. `CompletionRecords` records where
completed curves were observed.

X is "bare" if it is plain numbers without a grid. A `Run` is a set of column
labels that differ only by a number or a date, and so give a grid. `owner` is
the estimator's name and `name` that of the data, both for error messages.
"""

import abc
import copy
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd
from skfda import FDataBasis, FDataGrid
from sklearn.base import BaseEstimator

from .._fdata.curves import Curves, own_grid, same_form, values_of, with_values
from .._numerics.arrays import Floats, Indices
from .._typing import Data, DataLike
from .alignment import (
    DOMAIN_SLACK,
    align,
    check_covers,
    check_within,
    gridded_curves,
    pooled_template,
    regular_curves,
)
from .completion import Completion, CompletionRecords
from .curves import (
    check_not_vanishing,
    is_bare,
    own_series,
    read_curves,
    unwrap_column,
    with_coordinates,
)
from .headers import (
    Run,
    differ_by_rounding,
    is_another_grid,
    match_columns,
    whole_run,
)
from .recordings import Resampled
from .scattered import Scattered, lacking
from .tables import as_pandas, in_order, table_to_curves, table_values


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

    def observe(
        self, X: DataLike, owner: str
    ) -> tuple[Data, CompletionRecords]:
        """Return a new X in this form, and a record of any completion."""
        return self.conform(X, owner), []

    @property
    def completions(self) -> dict[Hashable, Completion]:
        """The models that fill in missing points, by column label.

        The key is None if X is not a frame of covariates.
        """
        return {}

    def setting_aside(self, rows: Indices) -> "InputForm":
        """Return this form, with `rows` left out of its completion model."""
        return self

    def warn_of_new_categories(self, data: Data) -> None:  # noqa: B027
        """Warn of anything in conformed data that fit did not see."""

    def describe(self, estimator: BaseEstimator) -> None:
        """Set scikit-learn's attributes for the features seen in fit."""
        if self.n_features is not None:
            estimator.n_features_in_ = self.n_features
        if self.columns and all(isinstance(c, str) for c in self.columns):
            estimator.feature_names_in_ = np.array(self.columns, dtype=object)

    def relabeled(self, X: DataLike) -> DataLike:
        """Give a table the training labels, if its own differ by rounding.

        Any other X is returned unchanged.
        """
        return X

    def _matched(self, X: DataLike) -> DataLike:
        """Put a table's columns in the training order; leave any other X."""
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame) and self.columns is not None:
            return match_columns(X, self.columns)
        return X


@dataclass(frozen=True, eq=False)
class CurveForm(InputForm):
    """What is remembered of training curves on one grid or in one basis.

    Attributes:
        like: One curve on that grid or in that basis, as a template.
        places: The grid point of each column of the training X, in the order
            of the columns. None if the curves had their own points.
        completion: The model that fills in missing points, if there is one.
        is_bare: Whether X was plain numbers.
        any_length: Whether new plain series may have any length. They are then
            stretched over the domain.
        as_series: Whether curves keep their original values beside those on
            the grid, for metrics that compare series of any length.
    """

    like: Curves
    places: Floats | None
    completion: Completion | None
    is_bare: bool
    any_length: bool
    as_series: bool

    @classmethod
    def read(
        cls,
        X: DataLike,
        name: str = "X",
        *,
        as_series: bool = False,
        keeps: bool = True,
    ) -> tuple[Curves, "CurveForm"]:
        """Return a checked copy of the curves, and their form.

        With `keeps`, the form stores the training curves even if they are
        complete, so that it can fill in the missing points of new ones.
        """
        X = unwrap_column(X)
        given = read_curves(X, name)
        bare = is_bare(X)
        places = (
            given.grid if isinstance(given, Scattered) else own_grid(given)[0]
        )
        any_length = bare and (as_series or places is None)

        # Put the curves on one grid or basis, completing them if needed.
        completion = None
        if isinstance(given, Scattered) and not any_length:
            completion = Completion.fit(given, pooled_template([given]))
            curves: Curves = completion.curves
        else:
            curves = regular_curves(given)
            curves = with_values(
                copy.deepcopy(curves[:1]), values_of(curves).copy()
            )
            if (
                keeps
                and isinstance(curves, FDataGrid)
                and curves.dim_domain == 1
            ):
                completion = Completion(curves, np.zeros(len(curves)), [])
        check_not_vanishing(values_of(curves), name)

        # Record the layout of the columns.
        columns = None
        n_features = None
        if isinstance(X, pd.DataFrame):
            columns = list(X.columns)
            n_features = X.shape[1]
            if run := whole_run(columns):
                places = run.grid
        elif isinstance(X, FDataGrid) and X.dim_domain == 1:
            places = np.array(X.grid_points[0], np.float64)
        elif bare and not any_length:
            n_features = len(cast(Floats, places))
        like = copy.deepcopy(curves[:1])
        form = cls(
            columns,
            n_features,
            like,
            copy.copy(places),
            completion,
            bare,
            any_length,
            as_series,
        )
        return form._with_series(curves, given), form

    @property
    def completions(self) -> dict[Hashable, Completion]:
        """The model that fills in missing points, if any, keyed by None."""
        return {} if self.completion is None else {None: self.completion}

    def setting_aside(self, rows: Indices) -> "CurveForm":
        """Return this form, with `rows` left out of its completion model."""
        if self.completion is None:
            return self
        rows = np.union1d(rows, np.array(self.completion.set_aside, np.intp))
        if len(rows) == len(self.completion.set_aside):
            return self  # No new rows, so any cached models stay valid.
        completion = replace(self.completion, set_aside=tuple(rows.tolist()))
        return replace(self, completion=completion)

    @property
    def order(self) -> Indices | None:
        """The indices that sort the training columns by their grid point."""
        return (
            None
            if self.places is None or self.like.dim_domain > 1
            else self.places.argsort()
        )

    def conform(self, X: DataLike, owner: str, name: str = "X") -> Curves:
        """Return new curves on the training grid, or in the training basis."""
        return self.observe(X, owner, name)[0]

    def observe(
        self, X: DataLike, owner: str, name: str = "X"
    ) -> tuple[Curves, CompletionRecords]:
        """Return new curves in this form, and a record of any completion."""
        # Read the curves, matching columns and coordinates by name.
        as_trained = self._as_trained(X)
        is_list = isinstance(unwrap_column(X), list | tuple)
        X = self._with_all_coordinates(as_trained)
        given = read_curves(X, name, self.like.dim_codomain)
        lacks_grid = is_bare(X)
        gaps: CompletionRecords = []
        if self.as_series and (self.is_bare or not lacks_grid):
            # The metric compares the original series. The values on the grid
            # serve only to detect outlying curves, so any range is accepted.
            aligned = align(given, self.like, name)
            return self._with_series(aligned, given), gaps

        # Give the training grid to values that come without a grid.
        if isinstance(X, pd.DataFrame) and self.columns is None:
            run = whole_run(list(X.columns))
            lacks_grid = run is None or self._only_orders(run)
        if lacks_grid and self.any_length and is_bare(X):
            return align(given, self.like, name), gaps
        if lacks_grid:
            given = self._by_position(given, owner, name)

        # Convert to the training grid or basis, completing where possible.
        if (
            self.completion is None
            or same_form(given, self.like)
            or isinstance(given, FDataBasis)
        ):
            check_covers(given, self.like, name)
            curves = align(given, self.like, name)
        else:
            curves, gaps = self._completed(
                given, name, is_one_grid=not (is_list or lacks_grid)
            )
        return self._with_series(curves, curves), gaps

    def relabeled(self, X: DataLike) -> DataLike:
        """Give a table the training labels, if its own differ by rounding.

        Any other X is returned unchanged.
        """
        if not isinstance(X, pd.DataFrame) or self.places is None:
            return X
        if self.is_bare or list(X.columns) == self.columns:
            return X
        run = whole_run(list(X.columns))
        if run is None or run.only_counts or run.name == "dates":
            return X
        if not differ_by_rounding(np.sort(run.grid), np.sort(self.places)):
            return X
        labels = pd.Index(
            self.places if self.columns is None else self.columns
        )
        # Each column gets the training label of the same rank on the grid.
        ranks = run.grid.argsort().argsort()
        return X.set_axis(labels[self.places.argsort()[ranks]], axis="columns")

    def _with_all_coordinates(self, X: DataLike) -> DataLike:
        """In a list of frames, add any absent coordinate as a NaN column."""
        names = list(self.like.coordinate_names)
        if not isinstance(X, list | tuple) or None in names:
            return X
        return [
            row.rename(columns=str).reindex(columns=names)
            if isinstance(row, pd.DataFrame)
            and set(map(str, row)) < set(names)
            else row
            for row in X
        ]

    def _as_trained(self, X: DataLike) -> DataLike:
        """Match a table's columns by name, unless they are another grid."""
        X = self.relabeled(as_pandas(X))
        if self.columns is None:
            return unwrap_column(X)
        rows = list(X) if isinstance(X, pd.Series | list | tuple) else []
        if rows and all(
            isinstance(r, pd.Series) and r.index.isin(self.columns).all()
            for r in rows
        ):
            return pd.DataFrame(rows).reindex(columns=self.columns)
        X = unwrap_column(X)
        if not isinstance(X, pd.DataFrame):
            return X
        labels = list(X.columns)
        if labels != self.columns and is_another_grid(labels, self.columns):
            return table_to_curves(X)
        table = match_columns(X, self.columns)
        if self.places is None or not 1 < len(self.places) == len(labels):
            return table
        # Use the stored grid points and do not parse the labels again, so that
        # a saved model is unaffected by any change in how labels are parsed.
        return in_order(table_values(table), self.places)

    def _completed(
        self, given: FDataGrid | Scattered, name: str, *, is_one_grid: bool
    ) -> tuple[Curves, CompletionRecords]:
        """Put new curves on the training grid, filling in missing points.

        `is_one_grid` says that the curves came with one explicit grid. If that
        grid lacks a band that all training curves had, it is taken for a
        mistake and refused.
        """
        completion = cast(Completion, self.completion)
        grid = own_grid(self.like)[0]
        trained_on_whole = not completion.unseen.any()
        # Incomplete training curves may have ended anywhere, so new ones may
        # then exceed the domain by as much as its own length.
        slack = DOMAIN_SLACK if trained_on_whole else 1
        check_within(given, self.like, name, slack)
        given = with_coordinates(given, self.like.coordinate_names, name)
        if isinstance(given, Scattered):
            return completion(given)
        if is_one_grid and trained_on_whole:
            check_covers(given, self.like, name)
        if completion.visits or lacking(given.grid_points[0], grid).any():
            return completion(Scattered.on_grid(given, name))
        return align(given, self.like, name), []

    def _with_series(
        self, curves: Curves, given: Curves | Scattered
    ) -> Curves:
        """Attach the original values of `given`, if this form keeps series."""
        if not self.as_series:
            return curves
        given = with_coordinates(given, self.like.coordinate_names, "X")
        return Resampled.of(gridded_curves(curves), own_series(given))

    def _only_orders(self, run: Run) -> bool:
        """Whether a table's labels only order the points, and are no grid."""
        if not self.is_bare or self.any_length:
            return run.only_counts and not self._spans_domain(run)
        if not run.only_counts and (np.diff(run.grid) < 0).any():
            raise ValueError(
                "The columns of X are not in ascending order, and so maybe "
                "not the order of the training array. Sort them, or pass "
                "X.to_numpy() if they are in the training order."
            )
        return True

    def _spans_domain(self, run: Run) -> bool:
        """Whether the labels start and end where the training domain does."""
        ends = np.array(self.like.domain_range[0])
        mismatch = np.abs(ends - [run.grid.min(), run.grid.max()]).max()
        return bool(mismatch < 0.5)  # Half a step of labels that count.

    def _by_position(
        self, curves: Curves | Scattered, owner: str, name: str
    ) -> Curves | Scattered:
        """Give column j of the curves the grid point of training column j.

        The curves came without a grid, so the one that they have is only a
        placeholder.
        """
        like = self.like
        if not isinstance(like, FDataGrid) or like.dim_domain > 1:
            raise ValueError(
                f"{name} has no grid, but {owner} was fitted on a basis or on "
                "surfaces. Pass an FDataGrid or an FDataBasis."
            )
        placeholder = (
            curves.grid
            if isinstance(curves, Scattered)
            else own_grid(curves)[0]
        )
        if placeholder is None:
            raise ValueError(
                f"{name} holds series of unequal length, but {owner} was "
                "fitted on one grid. Pass an FDataIrregular, which says where "
                "each value lies."
            )
        places = like.grid_points[0] if self.places is None else self.places
        check_width(len(placeholder), len(places), owner)
        if isinstance(curves, Scattered):
            points = [
                places[np.searchsorted(placeholder, t)] for t in curves.points
            ]
            return Scattered.of(
                points,
                cast(list[Floats], curves.curves),
                curves.coordinate_names,
                name,
            )
        order = places.argsort()
        return FDataGrid(
            values_of(curves)[:, order],
            places[order],
            coordinate_names=curves.coordinate_names,
        )


def check_width(found: int, expected: int, owner: str) -> None:
    """Refuse plain numbers of another width than in fit."""
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {owner} is expecting {expected} "
            "features as input. Pass the same columns as in fit, or an "
            "FDataGrid if the curves are on another grid."
        )
