"""The link from an estimator to its bandwidth selector."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from skfda import FData
from skfda._utils._fdata.curves import Curves, values_of, with_values
from skfda._utils._numerics.arrays import TIE, Floats
from skfda.misc._math import inner_product_matrix
from skfda.misc.bandwidth_selection._base import (
    BandwidthSelector,
    BlockSelector,
)
from skfda.misc.bandwidth_selection._distances import (
    DistanceRows,
    read_distances,
)
from skfda.misc.bandwidth_selection._fit import LocalFit
from skfda.misc.bandwidth_selection._held_out import HeldOutRule
from skfda.misc.bandwidth_selection._kernels import Kernel
from skfda.misc.bandwidth_selection._weighting import Weighting
from sklearn.base import clone


class SelectedWindows:
    """Local means under a fitted copy of a selector.

    Args:
        selector: It is not changed.
        kernel: The kernel.
        distances: The square matrix of distances between the training
            curves, or between the points of a grid.
        y: Their responses.
        weights: How much each counts; 0 leaves it out.
        adapt: When smoothing along a grid, adapts the fit that the selector
            scores to fine detail in the values; see `adapted_to_detail`.
    """

    def __init__(
        self,
        selector: BandwidthSelector,
        kernel: Kernel,
        distances: Floats,
        y: FData | Floats,
        weights: Floats | None = None,
        adapt: Callable[..., LocalFit] | None = None,
    ) -> None:
        self.selector = clone(selector)
        self.kernel = kernel
        distances = read_distances(distances, "distances", square=True)
        n = len(distances)
        weights = np.ones(n) if weights is None else np.asarray(weights, float)
        if weights.shape != (n,) or len(y) != n or not weights.min() >= 0:
            raise ValueError(f"Pass {n} responses and non-negative weights.")
        kept = np.flatnonzero(weights)
        self._kept = kept
        self._rule = HeldOutRule(weights[kept] / weights[kept].mean())
        matrix = distances[np.ix_(kept, kept)]
        rows = DistanceRows(matrix, self._rule, np.arange(len(kept)))
        y = _coordinates(y)[kept]
        if adapt is not None:
            rows = replace(rows, local_fit=adapt(LocalFit(), rows, y, kernel))
        given = rows if isinstance(selector, BlockSelector) else matrix
        self.selector.fit(given, y, kernel=kernel)

    def matrix(self, distances: Floats) -> Floats:
        """Return the weight of each training curve, by row of distances."""
        rows = DistanceRows(distances[:, self._kept], self._rule)
        weighting = Weighting(self.selector, self.kernel)
        matrix = np.zeros(distances.shape)
        matrix[:, self._kept] = weighting.weights(rows)
        return matrix

    def average(
        self, distances: Floats, y: Curves | Floats
    ) -> Curves | Floats:
        """Return the weighted means of the training responses."""
        values = values_of(y) if isinstance(y, FData) else np.asarray(y)
        means = np.tensordot(self.matrix(distances), values, 1)
        return with_values(y, means) if isinstance(y, FData) else means


def _coordinates(y: FData | Floats) -> Floats:
    """Return the responses as a matrix with a row for each.

    Curves become their principal component scores, whose Euclidean distances
    are the L2 distances between the curves.
    """
    if not isinstance(y, FData):
        return np.asarray(y, dtype=np.float64).reshape(len(y), -1)
    squares, axes = np.linalg.eigh(inner_product_matrix(y - y.mean()))
    varies = squares >= TIE * squares[-1]
    return axes[:, varies] * np.sqrt(squares[varies])
