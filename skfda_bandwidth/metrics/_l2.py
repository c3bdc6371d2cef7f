"""The L2 distance."""

from skfda import FDataGrid

from .._data.alignment import gridded_curves, regular_curves
from .._data.coordinates import l2_coordinates
from .._typing import DataLike, Floats, Intervals
from ._base import Semimetric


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

    Examples:
        >>> from skfda import FDataGrid
        >>> X = FDataGrid([[0, 0, 0], [3, 3, 9]], [0, 1, 2])
        >>> L2Distance(intervals=[(0, 1)])(X[0], X[1])
        array([3.])
    """

    def __init__(self, *, intervals: Intervals | None = None) -> None:
        self.intervals = intervals

    def embed(self, X: DataLike) -> Floats:
        """Return the values, scaled by the roots of their weights."""
        return l2_coordinates(regular_curves(X), self.intervals)

    def as_curves(self, X: DataLike) -> FDataGrid:
        """Return the curves themselves."""
        return gridded_curves(X)
