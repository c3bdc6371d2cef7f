"""The distance between partial least squares scores."""

import warnings

import numpy as np
from sklearn.cross_decomposition import PLSRegression

from .._data.responses import Response
from .._numerics.arrays import Floats, centered
from .._typing import DataLike
from ._projection import ProjectionDistance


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
            # Mirrored, so that scikit-learn's own centring changes nothing.
            roots = np.sqrt(weights)[:, np.newaxis]
            scaled, targets = (
                np.kron(
                    [[1], [-1]],
                    roots * (part - weights @ part / weights.sum()),
                )
                for part in (scaled, targets)
            )
        covariance = scaled.T @ (targets - targets.mean(axis=0))
        if np.abs(covariance).max() <= 1e-12 * spread:
            return np.zeros((scaled.shape[1], 1))
        size = min(size, int(np.linalg.matrix_rank(scaled, rtol=1e-7)))
        model = PLSRegression(size, scale=False, tol=1e-20, max_iter=10_000)
        with warnings.catch_warnings():
            # Once y is explained the other directions are 0, as they should.
            warnings.filterwarnings("ignore", "y residual is constant")
            model.fit(scaled, targets / spread)
        directions: Floats = model.x_rotations_
        return directions
