"""What a hat matrix becomes once its selector has seen the training data."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from skfda import FData, FDataBasis
from skfda._utils._checks import check_not_class
from skfda._utils._fdata.curves import Curves, values_of, with_values
from skfda._utils._fdata.l2 import l2_coordinates
from skfda._utils._numerics.arrays import TIE, Floats, Indices
from skfda.misc.bandwidth_selection._base import BandwidthSelector
from skfda.misc.bandwidth_selection._distances import (
    DistanceRows,
    copy_columns,
    read_distances,
)
from skfda.misc.bandwidth_selection._held_out import HeldOutRule
from skfda.misc.bandwidth_selection._local import LocalSelector
from skfda.misc.bandwidth_selection._polynomial import (
    LocalPolynomial,
    adapted_to_detail,
)
from skfda.misc.bandwidth_selection._weighting import Weighting
from skfda.misc.bandwidth_selection._windows import Kernel, check_kernel
from skfda.misc.hat_matrix import (
    HatMatrix,
    KNeighborsHatMatrix,
    LocalLinearRegressionHatMatrix,
    NadarayaWatsonHatMatrix,
)
from sklearn.base import clone


def selector_of(hat_matrix: HatMatrix | None) -> BandwidthSelector | None:
    """Return the selector that stands in place of a number, if any."""
    match hat_matrix:
        case NadarayaWatsonHatMatrix() | LocalLinearRegressionHatMatrix():
            name = "bandwidth"
        case KNeighborsHatMatrix():
            name = "n_neighbors"
        case _:
            return None
    value = getattr(hat_matrix, name)
    check_not_class(value, name)
    if not isinstance(value, BandwidthSelector):
        return None
    if name == "n_neighbors" and name not in value.get_params():
        raise ValueError(
            f"{value!r} chooses no number of neighbours. Pass it as the "
            "bandwidth of NadarayaWatsonHatMatrix, or use KNeighborsSelector.",
        )
    return value


class SelectedHatMatrix:
    """A hat matrix with a fitted copy of its selector.

    Args:
        hat_matrix: One that has a selector. It is not changed.
        distances: The square matrix of distances within `X`.
        X: The training curves, or the points of a grid.
        y: Their responses.
        weights: How much each counts; 0 leaves it out.
        along_grid: Whether `X` holds the points of a grid.
    """

    def __init__(
        self,
        hat_matrix: HatMatrix,
        *,
        distances: Floats,
        X: FData | Floats,
        y: Curves | Floats,
        weights: Floats | None,
        along_grid: bool = False,
    ) -> None:
        self.selector = clone(selector_of(hat_matrix))
        self.kernel = hat_matrix.kernel
        check_kernel(self.kernel)
        self._degree = int(
            isinstance(hat_matrix, LocalLinearRegressionHatMatrix),
        )
        distances = read_distances(distances, "distances", square=True)
        y = _responses(y, len(distances))
        weights = _weights(weights, len(distances))
        self._kept = kept = np.flatnonzero(weights)
        y, weights = y[kept], weights[kept] / weights[kept].mean()
        rule = HeldOutRule.leave_one_out(len(kept))
        self._rule = rule = replace(rule, weights=weights)
        matrix = distances[np.ix_(kept, kept)]
        rows = DistanceRows(matrix, copy_columns, rule, np.arange(len(kept)))

        if self._degree or along_grid:
            self._polynomial = fit = self._polynomial_in(_points(X)[kept])
            if along_grid and isinstance(self.selector, LocalSelector):
                fit = adapted_to_detail(fit, rows, y, self.kernel)
            rows = replace(rows, local_fit=fit)
        given = rows if self.selector.fits_on == "blocks" else matrix
        self.selector.fit(given, y, kernel=self.kernel)

    def __call__(
        self,
        *,
        delta_x: Floats,
        X: FData | Floats,
        y_train: Curves | Floats | None = None,
        _cv: bool = False,
    ) -> Curves | Floats:
        """Return the hat matrix or the prediction, as ``HatMatrix`` does."""
        delta_x = read_distances(delta_x, "distances", square=False)
        if _cv:
            delta_x = np.where(np.eye(*delta_x.shape), np.inf, delta_x)
        rows = DistanceRows(delta_x[:, self._kept], copy_columns, self._rule)
        matrix = np.zeros_like(delta_x)
        matrix[:, self._kept] = self._shares(rows, X)
        if y_train is None:
            return matrix
        if isinstance(y_train, FData):
            values = np.tensordot(matrix, values_of(y_train), 1)
            return with_values(y_train, values)
        return np.tensordot(matrix, np.asarray(y_train, dtype=np.float64), 1)

    def _shares(self, rows: DistanceRows, X: FData | Floats) -> Floats:
        weighting = Weighting(self.selector, self.kernel)
        if not self._degree:
            return weighting.weights(rows)
        at = (_points(X) - self._center) @ self._axes
        bandwidths = weighting.bandwidths(rows)
        return rows.stack(
            lambda block, part: self._polynomial.weights(
                block,
                at[part],
                bandwidths[part],
                self.kernel,
                0,
            ),
            "Local lines",
        )

    def _polynomial_in(self, points: Floats) -> LocalPolynomial:
        # Whitened: the fit is the same, and its equations lose fewer digits.
        self._center = points.mean(axis=0)
        centered = points - self._center
        _, sizes, axes = np.linalg.svd(centered, full_matrices=False)
        varies = sizes > TIE * sizes[0]
        self._axes = axes[varies].T / sizes[varies]
        weights = self._rule.weights
        fit = _MeanOrLine(centered @ self._axes, self._degree, weights)
        if len(fit.distinct) <= len(fit.powers):
            raise ValueError(
                f"{len(fit.distinct)} distinct samples are too few to leave "
                "one out of this fit. Use more, or a smaller basis.",
            )
        return fit


class _MeanOrLine(LocalPolynomial):
    """Degree 0 or 1, in many dimensions, where points may repeat."""

    @cached_property
    def powers(self) -> Indices:
        d = self.points.shape[1]
        return np.eye(1 + self.degree * d, d, k=-1, dtype=np.intp)

    @cached_property
    def distinct(self) -> Indices:
        return np.unique(self.points.round(10), return_index=True, axis=0)[1]

    def widened(
        self,
        block: Floats,
        bandwidths: Floats,
        kernel: Kernel,
    ) -> Floats:
        # Copies of a point do not help to fix a slope.
        return super().widened(block[:, self.distinct], bandwidths, kernel)


def _points(X: FData | Floats) -> Floats:
    if isinstance(X, FDataBasis):
        return X.coefficients
    if isinstance(X, FData):
        raise TypeError(
            "A local linear fit needs curves in a basis. Use to_basis.",
        )
    return np.asarray(X, dtype=np.float64)


def _responses(y: Curves | Floats, n: int) -> Floats:
    if len(y) != n:
        raise ValueError(f"y has {len(y)} responses for {n} curves.")
    if isinstance(y, Curves):
        return l2_coordinates(y)
    if isinstance(y, FData):
        raise TypeError("y must lie on one grid or in a basis. Use to_grid.")
    return np.asarray(y, dtype=np.float64).reshape(n, -1)


def _weights(weights: Floats | None, n: int) -> Floats:
    values = np.ones(n) if weights is None else np.asarray(weights, float)
    usable = np.isfinite(values) & (values >= 0)
    if values.shape != (n,) or not usable.all() or not values.any():
        raise ValueError(
            f"The weights must be {n} finite, non-negative numbers, not "
            "all 0.",
        )
    return values
