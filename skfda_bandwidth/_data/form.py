"""The form that X had in fit, and how new curves are brought into it."""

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
from .completion import Completion, Gaps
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

    def observe(self, X: DataLike, owner: str) -> tuple[Data, Gaps]:
        """Return a new X in this form, and the gaps that were completed."""
        return self.conform(X, owner), []

    @property
    def completions(self) -> dict[Hashable, Completion]:
        """What fills gaps: by column of a frame, or else under None."""
        return {}

    def setting_aside(self, rows: Indices) -> "InputForm":
        """Return this form, told which training rows the fit did not trust."""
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
        """Return X; if its labels are the training grid rounded, with that."""
        return X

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
        places: Where the columns of a plain array lie, in their order.
        completion: For curves on a grid, what fills their gaps.
        is_bare: Whether X was plain numbers.
        any_length: Whether new series are stretched over the domain.
        as_series: Whether curves also keep their own values.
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

        A form that `keeps` whole curves fills the gaps of new ones from them.
        """
        X = unwrap_column(X)
        given = read_curves(X, name)
        bare = is_bare(X)
        places = (
            given.grid if isinstance(given, Scattered) else own_grid(given)[0]
        )
        any_length = bare and (as_series or places is None)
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
        columns = None
        n_features = None
        if isinstance(X, pd.DataFrame):
            columns = list(X.columns)
            n_features = X.shape[1]
            places = run.grid if (run := whole_run(columns)) else places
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
        """What fills gaps, if anything does, under None."""
        return {} if self.completion is None else {None: self.completion}

    def setting_aside(self, rows: Indices) -> "CurveForm":
        """Return this form, told which training rows the fit did not trust."""
        if self.completion is None:
            return self
        rows = np.union1d(rows, np.array(self.completion.set_aside, np.intp))
        if len(rows) == len(self.completion.set_aside):
            return self  # Keeps the model of gaps, if it was learnt already.
        completion = replace(self.completion, set_aside=tuple(rows.tolist()))
        return replace(self, completion=completion)

    @property
    def order(self) -> Indices | None:
        """What sorts the columns of a plain array."""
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
    ) -> tuple[Curves, Gaps]:
        """Return new curves in this form, and the gaps that were completed."""
        X, is_list = (
            self._as_trained(X),
            isinstance(unwrap_column(X), list | tuple),
        )
        X = self._with_all_coordinates(X)
        given = read_curves(X, name, self.like.dim_codomain)
        lacks_grid = is_bare(X)
        gaps: Gaps = []
        if self.as_series and (self.is_bare or not lacks_grid):
            # The grid then only serves to notice strange curves.
            return self._with_series(
                align(given, self.like, name), given
            ), gaps
        if isinstance(X, pd.DataFrame) and self.columns is None:
            run = whole_run(list(X.columns))
            lacks_grid = run is None or self._only_orders(run)
        if lacks_grid and self.any_length and is_bare(X):
            return align(given, self.like, name), gaps
        if lacks_grid:
            given = self._by_position(given, owner, name)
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
        """Return X; if its labels are the training grid rounded, with that."""
        if not isinstance(X, pd.DataFrame) or self.places is None:
            return X
        if self.is_bare or list(X.columns) == self.columns:
            return X
        run = whole_run(list(X.columns))
        if run is None or run.only_counts or run.name == "dates":
            return X
        if not differ_by_rounding(np.sort(run.grid), np.sort(self.places)):
            return X
        own = pd.Index(self.places if self.columns is None else self.columns)
        return X.set_axis(
            own[self.places.argsort()[run.grid.argsort().argsort()]],
            axis="columns",
        )

    def _with_all_coordinates(self, X: DataLike) -> DataLike:
        """Give NaN to recordings that lack some of the named coordinates."""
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
        if not isinstance(X := unwrap_column(X), pd.DataFrame):
            return X
        labels = list(X.columns)
        if labels != self.columns and is_another_grid(labels, self.columns):
            return table_to_curves(X)
        table = match_columns(X, self.columns)
        if self.places is None or not 1 < len(self.places) == len(labels):
            return table
        # The labels mean what they did in fit, however a later release reads.
        return in_order(table_values(table), self.places)

    def _completed(
        self, given: FDataGrid | Scattered, name: str, *, is_one_grid: bool
    ) -> tuple[Curves, Gaps]:
        completion = cast(Completion, self.completion)
        grid = own_grid(self.like)[0]
        is_whole = not completion.unseen.any()
        # Curves with their own points may each have ended anywhere.
        check_within(given, self.like, name, DOMAIN_SLACK if is_whole else 1)
        given = with_coordinates(given, self.like.coordinate_names, name)
        if isinstance(given, Scattered):
            return completion(given)
        if is_one_grid and is_whole:  # A band that all lack is a mistake.
            check_covers(given, self.like, name)
        if completion.visits or lacking(given.grid_points[0], grid).any():
            return completion(Scattered.on_grid(given, name))
        return align(given, self.like, name), []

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
    ) -> Curves | Scattered:
        like = self.like
        if not isinstance(like, FDataGrid) or like.dim_domain > 1:
            raise ValueError(
                f"{name} has no grid, but {owner} was fitted on a basis or on "
                "surfaces. Pass an FDataGrid or an FDataBasis."
            )
        own = (
            curves.grid
            if isinstance(curves, Scattered)
            else own_grid(curves)[0]
        )
        if own is None:
            raise ValueError(
                f"{name} holds series of unequal length, but {owner} was "
                "fitted on one grid. Pass an FDataIrregular, which says where "
                "each value lies."
            )
        places = like.grid_points[0] if self.places is None else self.places
        check_width(len(own), len(places), owner)
        if isinstance(curves, Scattered):
            points = [places[np.searchsorted(own, t)] for t in curves.points]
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
