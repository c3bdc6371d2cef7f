"""What the distances between component scores share."""

import abc

import numpy as np
from typing_extensions import Self

from .._data.alignment import regular_curves
from .._data.inputs import read_training
from .._data.rows import read_rows
from .._fdata.l2 import l2_coordinates
from .._numerics.arrays import Floats
from .._numerics.components import count_components
from .._numerics.euclidean import map_rows
from .._typing import DataLike
from ..selection._held_out import HeldOutRule
from ._l2 import L2Distance
from ._learnt import LearntSemimetric, sees_only_rounding

_DEFAULT_COMPONENTS = 3


class ProjectionDistance(LearntSemimetric):
    """The Euclidean distance along directions learnt in L2."""

    def __init__(self, *, n_components: int | None = None) -> None:
        self.n_components = n_components

    @abc.abstractmethod
    def _directions(
        self, scaled: Floats, y: DataLike | None, size: int, weights: Floats
    ) -> Floats:
        """Return up to `size` directions of centred points, as columns."""

    def fit(
        self,
        X: DataLike,
        y: DataLike | None = None,
        *,
        held_out: HeldOutRule | None = None,
    ) -> Self:
        """Learn the directions."""
        if self._keeps_its_fit(y):
            return self
        data, form = read_training(X)
        y = read_rows(X, len(data), y).y
        curves = regular_curves(data)
        points = l2_coordinates(curves)
        size = count_components(
            self.n_components, points.shape, _DEFAULT_COMPONENTS
        )
        weights = (
            np.ones(len(points)) if held_out is None else held_out.weights
        )
        mean = points.mean(axis=0)
        # scikit-learn's thresholds are absolute, so units must not reach it.
        spread = np.ptp(points, axis=0).max()
        self.directions_ = (
            self._directions((points - mean) / spread, y, size, weights)
            if spread > 0 and not sees_only_rounding(L2Distance(), curves)
            else np.zeros((points.shape[1], 1))
        )
        self._mean, self._form = mean, form
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the scores."""
        self._check_fitted()
        curves = self._form.conform(X, type(self).__name__)
        return map_rows(
            l2_coordinates(regular_curves(curves)) - self._mean,
            self.directions_,
        )
