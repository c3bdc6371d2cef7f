"""The distances between principal or partial least squares scores.

Both map a curve to its L2 coordinates, a vector whose Euclidean norm is the
curve's L2 norm, and project that vector on a few learnt directions.
"""

import abc
import warnings

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from typing_extensions import Self

from .._data.alignment import regular_curves
from .._data.inputs import read_training
from .._data.responses import Response
from .._data.rows import read_rows
from .._fdata.l2 import l2_coordinates
from .._numerics.arrays import Floats, centered
from .._numerics.components import count_components, principal_directions
from .._numerics.euclidean import map_rows
from .._typing import DataLike
from ..selection._held_out import HeldOutRule
from ._l2 import L2Distance
from ._learnt import LearntSemimetric, differs_only_by_rounding

_DEFAULT_COMPONENTS = 3
# A covariance below this share of the responses' spread counts as 0.
_LEAST_COVARIANCE = 1e-12
# Singular values below this share of the largest do not add to the rank.
_RANK_TOLERANCE = 1e-7
# With several responses each direction is found by iteration (NIPALS). These
# settings run it much closer to convergence than scikit-learn's defaults.
_PLS_TOLERANCE = 1e-20
_PLS_ITERATIONS = 10_000


class ProjectionDistance(LearntSemimetric):
    """The Euclidean distance along directions learnt in L2."""

    def __init__(self, *, n_components: int | None = None) -> None:
        self.n_components = n_components

    @abc.abstractmethod
    def _directions(
        self, scaled: Floats, y: DataLike | None, size: int, weights: Floats
    ) -> Floats:
        """Return up to `size` directions, as the columns of a (p, k) matrix.

        Args:
            scaled: The centred L2 coordinates, of shape (n, p), scaled so that
                the widest column has a range of 1.
            y: The responses, if any were given.
            size: The number of directions wanted.
            weights: How much each row counts, of shape (n,).
        """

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
        # scikit-learn's thresholds are absolute, so the points are scaled to
        # make the result independent of the curves' units.
        spread = np.ptp(points, axis=0).max()
        self.directions_ = (
            self._directions((points - mean) / spread, y, size, weights)
            if spread > 0
            and not differs_only_by_rounding(L2Distance(), curves)
            else np.zeros((points.shape[1], 1))
        )
        self._mean = mean
        self._form = form
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the scores."""
        self._check_fitted()
        curves = self._form.conform(X, type(self).__name__)
        return map_rows(
            l2_coordinates(regular_curves(curves)) - self._mean,
            self.directions_,
        )


class FPCADistance(ProjectionDistance):
    r"""The distance between the first functional principal component scores.

    .. math::
        d(x, z)^2 = \sum_{j=1}^{q} \langle x - z, \phi_j \rangle^2

    This semimetric of :footcite:t:`ferraty+vieu_2006` suits rough or noisy
    curves. It must be fitted; the estimators of this package do that.

    Args:
        n_components: The number :math:`q`; by default 3, if the data have
            that many.

    Attributes:
        directions\_: The components, as columns in L2 coordinates.

    Examples:
        >>> X = [[0, 0, 0], [1, 1, 1], [3, 3, 3]]
        >>> FPCADistance(n_components=1).fit(X).pairwise(X)[0].round(6)
        array([0., 1., 3.])

    References:
        .. footbibliography::
    """

    uses_response = False

    def _directions(
        self, scaled: Floats, y: DataLike | None, size: int, weights: Floats
    ) -> Floats:
        return principal_directions(scaled, size)


class FPLSDistance(ProjectionDistance):
    r"""The distance between the first partial least squares scores.

    This semimetric of :footcite:t:`ferraty+vieu_2006` keeps the directions
    that covary most with the response. It sees `y`, so a leave-one-out error
    under it is optimistic: tune ``n_components`` by an outer
    cross-validation.

    Args:
        n_components: The number of scores; by default 3, if the data have
            that many.

    Attributes:
        directions\_: The directions, as columns in L2 coordinates.

    Examples:
        >>> X = [[0, 0, 1], [1, 0, 1], [0, 0, -1], [1, 0, -1]]
        >>> metric = FPLSDistance(n_components=1).fit(X, [0, 1, 0, 1])
        >>> metric.pairwise(X)[0].round(6)
        array([0. , 0.5, 0. , 0.5])

    References:
        .. footbibliography::
    """

    def _directions(
        self, scaled: Floats, y: DataLike | None, size: int, weights: Floats
    ) -> Floats:
        targets, spread = centered(Response.from_any(y, len(scaled)).matrix)
        if np.ptp(weights):
            scaled = _weighted_and_mirrored(scaled, weights)
            targets = _weighted_and_mirrored(targets, weights)
        covariance = scaled.T @ (targets - targets.mean(axis=0))
        if np.abs(covariance).max() <= _LEAST_COVARIANCE * spread:
            return np.zeros((scaled.shape[1], 1))
        rank = int(np.linalg.matrix_rank(scaled, rtol=_RANK_TOLERANCE))
        size = min(size, rank)
        model = PLSRegression(
            size, scale=False, tol=_PLS_TOLERANCE, max_iter=_PLS_ITERATIONS
        )
        with warnings.catch_warnings():
            # Once y is fully explained the remaining directions are 0. That is
            # the right result, and needs no warning.
            warnings.filterwarnings("ignore", "y residual is constant")
            model.fit(scaled, targets / spread)
        directions: Floats = model.x_rotations_
        return directions


def _weighted_and_mirrored(rows: Floats, weights: Floats) -> Floats:
    """Return 2 n rows on which an unweighted PLS fit is the weighted one.

    The `rows`, of shape (n, p), are centred at their weighted mean and scaled
    by the square roots of the `weights`, of shape (n,). Their negatives are
    appended, so that the mean is 0 and scikit-learn's centring has no effect.
    """
    roots = np.sqrt(weights)[:, np.newaxis]
    weighted_mean = weights @ rows / weights.sum()
    return np.kron([[1], [-1]], roots * (rows - weighted_mean))
