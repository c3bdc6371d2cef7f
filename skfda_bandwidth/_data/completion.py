"""Complete the curves that were not observed on the whole training grid."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from skfda import FDataGrid

from .._fdata.curves import with_values
from .._numerics.arrays import Floats
from .._numerics.gaps import GapModel, completed_rows
from .._numerics.visits import VisitModel
from .._storage import memo
from .coverage import lacking
from .scattered import Scattered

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
        if len(given) < _FEWEST_CURVES:
            return cls(
                *_as_curves(
                    [
                        (v, np.zeros(len(v)))
                        for v in np.moveaxis(given.evaluate(grid), 2, 0)
                    ],
                    like,
                ),
                [],
            )
        if usual > _MOST_VISITS or 2 * usual >= len(grid):
            parts = map(completed_rows, _with_gaps(given, grid))
            return cls(*_as_curves(list(parts), like), [])
        series = [given.coordinate(j) for j in range(given.dim_codomain)]
        visits = [VisitModel(*each, grid) for each in series]
        found = [m.complete(*s) for m, s in zip(visits, series, strict=True)]
        return cls(*_as_curves(found, like), visits)

    def __call__(self, given: Scattered) -> tuple[FDataGrid, Floats]:
        """Return new curves on the grid, and the share unseen of each."""
        if self.visits:
            parts = [
                m.complete(*given.coordinate(j))
                for j, m in enumerate(self.visits)
            ]
            return _as_curves(parts, self.curves)
        parts = [
            self._gap_models[j].complete(values)
            if np.isnan(values).any()
            else (values, np.zeros(len(values)))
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
