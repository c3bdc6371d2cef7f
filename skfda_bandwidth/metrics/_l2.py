"""The L2 distance, between curves or between their amplitude spectra.

Each class embeds a curve: it maps the curve to a vector, such that Euclidean
distances between the vectors are the distances between the curves.
"""

import numpy as np
from scipy import stats
from skfda import FDataGrid

from .._data.alignment import gridded_curves, on_even_steps, regular_curves
from .._fdata.curves import with_values
from .._fdata.l2 import l2_coordinates
from .._fdata.splines import Intervals, grid_bands
from .._numerics.arrays import Floats, squared_norms
from .._typing import DataLike
from .._validation import check_flag
from ._base import Semimetric

# A Fourier amplitude below this share of the largest is rounding error.
_ROUNDING = 1e-13


class L2Distance(Semimetric):
    r"""The L2 distance between curves or surfaces.

    .. math::
        d(x, z)^2 = \int \|x(t) - z(t)\|^2 \, dt

    It uses the trapezoid rule on a grid and the Gram matrix of a basis.
    Unlike scikit-fda's ``l2_distance`` it is exactly 0 for equal curves,
    and its weights stay positive on uneven grids.

    Args:
        intervals: Pairs ``(start, stop)``: integrate only over these
            windows of the domain.
        standardize: First give each curve a mean of 0 and a norm of 1, which
            chemometricians call the standard normal variate.

    Examples:
        >>> from skfda import FDataGrid
        >>> X = FDataGrid([[0, 0, 0], [3, 3, 9]], [0, 1, 2])
        >>> L2Distance(intervals=[(0, 1)])(X[0], X[1])
        array([3.])
    """

    def __init__(
        self, *, intervals: Intervals | None = None, standardize: bool = False
    ) -> None:
        self.intervals = intervals
        self.standardize = standardize

    def embed(self, X: DataLike) -> Floats:
        """Return the values, scaled by the roots of their weights."""
        if not check_flag(self.standardize, "standardize"):
            return l2_coordinates(regular_curves(X), self.intervals)
        curves = gridded_curves(X)
        n = len(curves)
        n_coordinates = curves.dim_codomain
        values = curves.data_matrix.reshape(n, -1, n_coordinates)

        def weighted(rows: Floats) -> Floats:
            """Return L2 coordinates, as (curves, points, coordinates)."""
            flat = l2_coordinates(with_values(curves, rows), self.intervals)
            return flat.reshape(len(rows), -1, n_coordinates)

        # Centre each curve: remove its projection on the constant function.
        # Subtracting its first value beforehand avoids a loss of precision.
        points = weighted(values - values[:, :1])
        ones = weighted(np.ones_like(values[:1]))
        integrals = (points * ones).sum(1, keepdims=True)
        points -= ones * integrals / (ones**2).sum(1)

        # Scale each curve to a norm of 1; a constant curve stays 0.
        flat = points.reshape(n, -1)
        norms = np.sqrt(squared_norms(flat))
        return flat / np.where(norms > 0, norms, 1)[:, np.newaxis]

    def locations(self, X: FDataGrid) -> Floats:
        """Return where in the domain each column of the embedding lies."""
        grids = [grid for grid, _ in grid_bands(X, self.intervals)]
        return np.concatenate(grids).repeat(X.dim_codomain)

    def as_curves(self, X: DataLike) -> FDataGrid:
        """Return the curves, standardised if they are compared so."""
        curves = gridded_curves(X)
        if not self.standardize:
            return curves
        return curves.copy(
            data_matrix=np.nan_to_num(stats.zscore(curves.data_matrix, axis=1))
        )


class SpectrumDistance(Semimetric):
    r"""The distance between the roots of the curves' Fourier amplitudes.

    .. math::
        d(x, z)^2 = \sum_{k \ge 1}
        \big( \sqrt{|\hat x_k|} - \sqrt{|\hat z_k|} \big)^2

    It ignores the level of a curve and any circular shift, which suits
    closed outlines and vibrations. The roots keep the strongest frequencies
    from hiding the rest. An uneven grid is first made even.

    Examples:
        >>> X = [[0, 4, 0, 0], [0, 0, 0, 4], [0, 0, 0, 0]]
        >>> (SpectrumDistance().pairwise(X)[0] ** 2).round(6)
        array([0., 0., 2.])
    """

    def embed(self, X: DataLike) -> Floats:
        """Return the roots of the amplitudes."""
        values = on_even_steps(X, "SpectrumDistance")
        # Remove the offset, which is ignored but would cost precision.
        values = values - values[:, :1]
        amplitudes = np.abs(np.fft.rfft(values, axis=1, norm="forward"))
        amplitudes[:, 0] = 0
        # Set rounding errors to 0, as the square root would magnify them.
        largest = amplitudes.max(axis=1, keepdims=True)
        amplitudes[amplitudes < _ROUNDING * largest] = 0
        return np.sqrt(amplitudes).reshape(len(values), -1)
