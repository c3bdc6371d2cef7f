"""Complete the curves that were not observed on the whole training grid."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from skfda import FDataGrid

from .._fdata.curves import with_values
from .._fitted_state import memo
from .._numerics.arrays import Floats
from .._numerics.missing_points import (
    GapModel,
    GapPrior,
    completed_rows,
    mean_curve,
)
from .._numerics.sparse_visits import VisitModel
from .scattered import Scattered, lacking

# With more points a curve shows its own shape, and is only patched.
_MOST_VISITS = 30
# Fewer curves tell nothing of how curves vary, and are interpolated.
_FEWEST_CURVES = 10

# The points at which a curve has each coordinate; None for a whole curve.
Seen: TypeAlias = list[Floats] | None


@dataclass(frozen=True, eq=False)
class Completion:
    """What the training curves tell of the points that a curve lacks.

    Each coordinate is completed by itself.

    Attributes:
        curves: The completed training curves.
        unseen: For each, the share that was not observed: of its points, or
            with visits of its variance.
        visits: If they were sparse, a model for each coordinate.
        set_aside: The rows without weight, or with a gross error.
        priors: Those of each coordinate's gaps, if they were chosen before.
    """

    curves: FDataGrid
    unseen: Floats
    visits: list[VisitModel]
    set_aside: tuple[int, ...] = ()
    priors: list[GapPrior] | None = None

    @classmethod
    def fit(cls, given: Scattered, like: FDataGrid) -> "Completion":
        """Learn from curves that have their own points, and complete them."""
        grid = like.grid_points[0]
        usual = np.median([len(points) for points in given.points])
        series = [given.coordinate(j) for j in range(given.dim_codomain)]
        is_seen = np.array(
            [[len(t) > 0 for t in times] for times, _ in series]
        )
        for j in np.flatnonzero(~is_seen.any(axis=1)).tolist():
            raise ValueError(
                f"The coordinate {given.coordinate_names[j] or j} has only "
                "NaN, in all the training curves. Drop it."
            )
        if len(given) < _FEWEST_CURVES:
            by_coordinate = np.moveaxis(given.evaluate(grid), 2, 0)
            parts = [_or_mean(v, np.copy) for v in by_coordinate]
            return cls(*_as_curves(parts, like), [])
        if usual > _MOST_VISITS or 2 * usual >= len(grid):
            by_coordinate = _with_gaps(given, grid)
            parts = [_or_mean(v, completed_rows) for v in by_coordinate]
            return cls(*_as_curves(parts, like), [])
        visits = [VisitModel.fit(*each, grid) for each in series]
        parts = [m.complete(*s) for m, s in zip(visits, series, strict=True)]
        return cls(*_as_curves(parts, like), visits)

    def __call__(self, given: Scattered) -> tuple[FDataGrid, "Gaps"]:
        """Return new curves on the grid, and where they were observed."""
        series = [given.coordinate(j) for j in range(given.dim_codomain)]
        if self.visits:
            pairs = zip(self.visits, series, strict=True)
            parts = [model.complete(*each)[0] for model, each in pairs]
        else:
            parts = list(_with_gaps(given, self.curves.grid_points[0]))
            for j, values in enumerate(parts):
                if np.isnan(values).any():
                    model = self.gap_models[j]
                    parts[j] = _or_mean(values, model.complete, model.mean)[0]
        curves = with_values(self.curves, np.stack(parts, axis=-1))
        by_row = zip(*(times for times, _ in series), strict=True)
        seen: list[Seen] = [list(points) for points in by_row]
        return cast(FDataGrid, curves), [Completed(None, self, seen)]

    @memo
    def gap_models(self) -> list[GapModel]:
        """Each coordinate's law: learnt at the first gap, which few meet."""
        by_coordinate = np.moveaxis(self.curves.data_matrix, 2, 0)
        if self.priors is not None:
            return list(map(GapModel.under, self.priors, by_coordinate))
        return [
            GapModel.fit(v, set_aside=self.set_aside) for v in by_coordinate
        ]

    @memo
    def mean(self) -> Floats:
        """What stands for an absent curve, of shape (points, coordinates)."""
        by_coordinate = np.moveaxis(self.curves.data_matrix, 2, 0)
        return np.column_stack(
            [mean_curve(v, self.set_aside) for v in by_coordinate]
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Completion, (
            self.curves,
            self.unseen,
            self.visits,
            self.set_aside,
            self.priors,
        )


class Completed(NamedTuple):
    """What was observed of some new curves that have been completed.

    Attributes:
        label: Their column, if they are part of a frame.
        completion: What completed them.
        seen: The points of each curve.
    """

    label: Hashable
    completion: Completion
    seen: list[Seen]


# An entry for each column of curves that was completed.
Gaps: TypeAlias = list[Completed]


def _or_mean(
    values: Floats,
    complete: Callable[[Floats], Floats],
    mean: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Complete the rows that have any value, and give the others the mean.

    By default that is the mean of the completed rows. The second result is
    the share of each row's points that was not observed.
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


def _with_gaps(given: Scattered, grid: Floats) -> Floats:
    """Return the values by coordinate, curve and point; NaN where lacking."""
    values = np.moveaxis(given.evaluate(grid), 2, 0).copy()
    for j, rows in enumerate(values):
        for row, points in zip(rows, given.coordinate(j)[0], strict=True):
            row[lacking(points, grid)] = np.nan
    return values


def _as_curves(
    parts: list[tuple[Floats, Floats]], like: FDataGrid
) -> tuple[FDataGrid, Floats]:
    values, unseen = zip(*parts, strict=True)
    curves = with_values(like, np.stack(values, axis=-1))
    return cast(FDataGrid, curves), np.mean(unseen, axis=0)
