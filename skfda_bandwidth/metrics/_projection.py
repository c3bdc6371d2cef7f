"""What the distances between component scores share."""

import abc
from typing import Any

import numpy as np

from .._core.alignment import regular_curves
from .._core.components import count_components
from .._core.euclidean import map_rows
from .._core.inputs import TrainingInput
from .._core.quadrature import l2_coordinates
from .._core.typing import Floats
from ._base import LearntSemimetric

_DEFAULT_COMPONENTS = 3


class ProjectionDistance(LearntSemimetric):
    """The Euclidean distance along directions learnt in L2."""

    def __init__(self, *, n_components: int | None = None) -> None:
        self.n_components = n_components

    @abc.abstractmethod
    def _directions(self, scaled: Floats, y: Any, size: int) -> Floats:
        """Return up to `size` directions of centred points, as columns."""

    def fit(self, X: Any, y: Any = None) -> "ProjectionDistance":
        """Learn the directions."""
        if self._keeps_its_fit(y):
            return self
        training = TrainingInput.read(X)
        points = l2_coordinates(regular_curves(training.data))
        size = count_components(
            self.n_components, points.shape, _DEFAULT_COMPONENTS
        )
        mean = points.mean(axis=0)
        # scikit-learn's thresholds are absolute, so units must not reach it.
        spread = np.ptp(points, axis=0).max()
        self.directions_ = (
            self._directions((points - mean) / spread, y, size)
            if spread > 0
            else np.zeros((points.shape[1], 1))
        )
        self._mean, self._form = mean, training.without_rows()
        return self

    def embed(self, X: Any) -> Floats:
        """Return the scores."""
        self._check_fitted()
        curves = self._form.conform(X, type(self).__name__)
        return map_rows(l2_coordinates(curves) - self._mean, self.directions_)
