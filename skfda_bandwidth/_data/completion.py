"""Complete the curves that were not observed on the whole training grid.

Each coordinate is modelled as a Gaussian process, in one of two ways. Sparse
curves, with a few observations ("visits") each, are estimated everywhere by a
`VisitModel`. Dense curves keep their observed values, and a `CompletionModel`
predicts only the missing points. See "Completing curves" in docs/methods.md.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from skfda import FDataGrid

from .._fdata.curves import with_values
from .._fitted_state import memo
from .._numerics.arrays import Floats
from .._numerics.missing_points import (
    CompletionModel,
    CompletionPrior,
    completed_rows,
    mean_curve,
)
from .._numerics.sparse_visits import VisitModel
from .scattered import Scattered, lacking

# Curves with more points than this count as dense, whatever the grid.
_MOST_VISITS = 30
# Fewer curves are too few to estimate a covariance, and are interpolated.
_FEWEST_CURVES = 10

# The points at which a curve has each coordinate; None for a whole curve.
Seen: TypeAlias = list[Floats] | None


@dataclass(frozen=True, eq=False)
class Completion:
    """A model of the training curves that fills in missing points.

    Each coordinate is completed by itself.

    Attributes:
        curves: The completed training curves.
        unseen: The share of each training curve that was not observed, of
            shape (curves,). It is a share of the points or, for sparse curves,
            of the variance.
        visits: A model for each coordinate if the curves were sparse;
            otherwise empty.
        set_aside: The training rows that have no weight or a gross error.
        priors: The prior of each coordinate's `CompletionModel`, if it has
            already been chosen.
    """

    curves: FDataGrid
    unseen: Floats
    visits: list[VisitModel]
    set_aside: tuple[int, ...] = ()
    priors: list[CompletionPrior] | None = None

    @classmethod
    def fit(cls, given: Scattered, like: FDataGrid) -> "Completion":
        """Learn from irregular curves; complete them on the grid of `like`."""
        grid = like.grid_points[0]
        median_length = np.median([len(points) for points in given.points])
        series = [given.coordinate(j) for j in range(given.dim_codomain)]
        is_seen = np.array(
            [[len(t) > 0 for t in times] for times, _ in series]
        )
        for j in np.flatnonzero(~is_seen.any(axis=1)).tolist():
            raise ValueError(
                f"The coordinate {given.coordinate_names[j] or j} has only "
                "NaN, in all the training curves. Drop it."
            )
        # Few curves: interpolate linearly.
        if len(given) < _FEWEST_CURVES:
            by_coordinate = np.moveaxis(given.evaluate(grid), 2, 0)
            parts = [_complete_or_mean(v, np.copy) for v in by_coordinate]
            return cls(*_as_curves(parts, like), [])
        # Dense curves: predict only the missing points.
        if median_length > _MOST_VISITS or 2 * median_length >= len(grid):
            by_coordinate = _values_with_nan(given, grid)
            parts = [
                _complete_or_mean(v, completed_rows) for v in by_coordinate
            ]
            return cls(*_as_curves(parts, like), [])
        # Sparse curves: estimate each whole curve from its visits.
        visits = [VisitModel.fit(*each, grid) for each in series]
        parts = [m.complete(*s) for m, s in zip(visits, series, strict=True)]
        return cls(*_as_curves(parts, like), visits)

    def __call__(
        self, given: Scattered
    ) -> tuple[FDataGrid, "CompletionRecords"]:
        """Return new curves on the grid, and where they were observed."""
        series = [given.coordinate(j) for j in range(given.dim_codomain)]
        if self.visits:
            pairs = zip(self.visits, series, strict=True)
            parts = [model.complete(*each)[0] for model, each in pairs]
        else:
            parts = list(_values_with_nan(given, self.curves.grid_points[0]))
            for j, values in enumerate(parts):
                if np.isnan(values).any():
                    model = self.gap_models[j]
                    parts[j] = _complete_or_mean(
                        values, model.complete, model.mean
                    )[0]
        curves = with_values(self.curves, np.stack(parts, axis=-1))
        by_row = zip(*(times for times, _ in series), strict=True)
        seen: list[Seen] = [list(points) for points in by_row]
        return cast(FDataGrid, curves), [Completed(None, self, seen)]

    @memo
    def gap_models(self) -> list[CompletionModel]:
        """The model of each coordinate's missing points.

        It is fitted on first use, since most data never need it.
        """
        by_coordinate = np.moveaxis(self.curves.data_matrix, 2, 0)
        if self.priors is not None:
            return list(map(CompletionModel.under, self.priors, by_coordinate))
        # If fit did without all the incomplete curves, their filled points
        # would only teach the model its own guesses.
        incomplete = np.flatnonzero(self.unseen).tolist()
        left_out = incomplete if set(incomplete) <= set(self.set_aside) else []
        return [
            CompletionModel.fit(v, set_aside=self.set_aside, left_out=left_out)
            for v in by_coordinate
        ]

    @memo
    def mean(self) -> Floats:
        """The mean training curve, of shape (points, coordinates).

        It replaces a curve that is absent altogether.
        """
        by_coordinate = np.moveaxis(self.curves.data_matrix, 2, 0)
        return np.column_stack(
            [mean_curve(v, self.set_aside) for v in by_coordinate]
        )

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the fields only, without the cached properties."""
        return Completion, (
            self.curves,
            self.unseen,
            self.visits,
            self.set_aside,
            self.priors,
        )


class Completed(NamedTuple):
    """A record of where some new curves were observed before completion.

    Attributes:
        label: The label of their column, or None if X is not a frame.
        completion: The model that completed them.
        seen: For each curve, the observed points of each coordinate.
    """

    label: Hashable
    completion: Completion
    seen: list[Seen]


# An entry for each column of curves that was completed.
CompletionRecords: TypeAlias = list[Completed]


def _complete_or_mean(
    values: Floats,
    complete: Callable[[Floats], Floats],
    mean: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Complete the rows that have any value, and give the others the mean.

    Args:
        values: One coordinate, of shape (curves, points); NaN where missing.
        complete: Fills in the NaN of rows that have at least one value.
        mean: Of shape (points,). By default, the mean of the completed rows.

    Returns:
        The filled values, and the share of each row's points that was NaN.
    """
    is_seen = ~np.isnan(values).all(axis=1)
    filled = values.copy()
    if is_seen.any():
        filled[is_seen] = complete(values[is_seen])
    if not is_seen.all():
        filled[~is_seen] = (
            mean_curve(filled[is_seen]) if mean is None else mean
        )
    return filled, np.isnan(values).mean(axis=1)


def _values_with_nan(given: Scattered, grid: Floats) -> Floats:
    """Interpolate on the grid, with NaN at the points to be completed.

    The result has shape (coordinates, curves, points).
    """
    values = np.moveaxis(given.evaluate(grid), 2, 0).copy()
    for j, rows in enumerate(values):
        for row, points in zip(rows, given.coordinate(j)[0], strict=True):
            row[lacking(points, grid)] = np.nan
    return values


def _as_curves(
    parts: list[tuple[Floats, Floats]], like: FDataGrid
) -> tuple[FDataGrid, Floats]:
    """Join completed coordinates into curves on the grid of `like`.

    Each part holds one coordinate's values, of shape (curves, points), and
    each curve's unobserved share. The second result is that share averaged
    over the coordinates.
    """
    values, unseen = zip(*parts, strict=True)
    curves = with_values(like, np.stack(values, axis=-1))
    return cast(FDataGrid, curves), np.mean(unseen, axis=0)
