"""Complete the curves that were not observed on the whole training grid."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
from skfda import FDataGrid

from .._fdata.curves import with_values
from .._numerics.arrays import Floats
from .._numerics.gaps import GapModel, VisitModel, completed_rows
from .._storage import memo
from .scattered import Scattered, lacking

# With more points a curve shows its own shape, and is only patched.
_MOST_VISITS = 30
# Fewer curves tell nothing of how curves vary, and are interpolated.
_FEWEST_CURVES = 10


@dataclass(frozen=True, eq=False)
class Completion:
    """What the training curves tell of the points that a curve lacks.

    Each coordinate is completed by itself.

    Attributes:
        curves: The completed training curves.
        unseen: For each, the share of its variance that was not observed.
        visits: If they were sparse, a model for each coordinate.
    """

    curves: FDataGrid
    unseen: Floats
    visits: list[VisitModel]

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
            parts = [_or_mean(v, _as_they_are) for v in by_coordinate]
            return cls(*_as_curves(parts, like), [])
        if usual > _MOST_VISITS or 2 * usual >= len(grid):
            by_coordinate = _with_gaps(given, grid)
            parts = [_or_mean(v, completed_rows) for v in by_coordinate]
            return cls(*_as_curves(parts, like), [])
        visits = [VisitModel(*each, grid) for each in series]
        parts = [m.complete(*s) for m, s in zip(visits, series, strict=True)]
        return cls(*_as_curves(parts, like), visits)

    def __call__(self, given: Scattered) -> tuple[FDataGrid, Floats]:
        """Return new curves on the grid, and the share unseen of each."""
        if self.visits:
            parts = [
                m.complete(*given.coordinate(j))
                for j, m in enumerate(self.visits)
            ]
            return _as_curves(parts, self.curves)
        parts = [
            _or_mean(
                values, self._gap_models[j].complete, self._gap_models[j].mean
            )
            if np.isnan(values).any()
            else _as_they_are(values)
            for j, values in enumerate(
                _with_gaps(given, self.curves.grid_points[0])
            )
        ]
        return _as_curves(parts, self.curves)

    @memo
    def _gap_models(self) -> list[GapModel]:
        """Learnt at the first gap, which most models never meet."""
        by_coordinate = np.moveaxis(self.curves.data_matrix, 2, 0)
        return [GapModel.fit(values) for values in by_coordinate]

    def __reduce__(self) -> tuple[object, ...]:
        return Completion, (self.curves, self.unseen, self.visits)


def _as_they_are(values: Floats) -> tuple[Floats, Floats]:
    return values, np.zeros(len(values))


def _or_mean(
    values: Floats,
    complete: Callable[[Floats], tuple[Floats, Floats]],
    mean: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Complete the rows that have any value, and give the others the mean.

    By default that is the mean of the completed rows. The second result is
    the share of each row's variance that was not observed.
    """
    is_seen = ~np.isnan(values).all(axis=1)
    filled, unseen = values.copy(), np.ones(len(values))
    if is_seen.any():
        filled[is_seen], unseen[is_seen] = complete(values[is_seen])
    filled[~is_seen] = filled[is_seen].mean(axis=0) if mean is None else mean
    return filled, unseen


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
