"""A distance in which every point of the curves has the same variance."""

import numpy as np
from typing_extensions import Self

from .._data.alignment import gridded_curves
from .._data.inputs import read_training, take_rows
from .._fitted_state import fresh_fit
from .._numerics.arrays import Floats, seeded_subset
from .._typing import DataLike
from ._base import Semimetric
from ._l2 import L2Distance
from ._learnt import (
    LEARNING_CURVES,
    LearntSemimetric,
    check_euclidean,
    differs_only_by_rounding,
)

# Each column's scale is at least this share of the mean scale, so that a
# column that hardly varied in training cannot dominate new distances.
_LEAST_SCALE = 0.1


class AutoscaledDistance(LearntSemimetric):
    r"""A Euclidean distance whose columns are scaled to equal variance.

    Chemometricians call that autoscaling. It lets weak bands count as much as
    strong ones. It must be fitted, but does not look at `y`.

    Args:
        metric: A Euclidean semimetric that needs no fit; by default L2.

    Attributes:
        scales\_: What each column of its embedding is divided by.

    Examples:
        >>> X = [[0, 0], [1, 4], [0, 4], [1, 0]]
        >>> AutoscaledDistance().fit(X).pairwise(X)[0, 2:].round(6)
        array([2., 2.])
    """

    uses_response = False

    def __init__(self, *, metric: Semimetric[Floats] | None = None) -> None:
        self.metric = metric

    def fit(self, X: DataLike, y: DataLike | None = None) -> Self:
        """Compute the scales, without looking at `y`."""
        check_euclidean(self._inner)
        data, form = read_training(X)
        rows = seeded_subset(len(data), LEARNING_CURVES)
        curves = gridded_curves(take_rows(data, rows))
        points = self._inner.coordinates(self._inner.embed(curves))
        scales = (points - points[0]).std(axis=0)
        if differs_only_by_rounding(self._inner, curves):
            scales[:] = np.inf  # All distances are then 0.
        with fresh_fit(self):
            self._form = form
            self.scales_ = scales.clip(_LEAST_SCALE * scales.mean())
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the scaled columns."""
        self._check_fitted()
        curves = gridded_curves(self._form.conform(X, type(self).__name__))
        points = self._inner.coordinates(self._inner.embed(curves))
        scaled: Floats = points / self.scales_
        return scaled

    @property
    def _inner(self) -> Semimetric[Floats]:
        """The metric whose coordinates are scaled."""
        return L2Distance() if self.metric is None else self.metric
