"""A metric made from a function of two curves."""

from collections.abc import Callable

import numpy as np
from skfda import FDataGrid

from .._data.alignment import gridded_curves
from .._numerics.arrays import Floats
from .._typing import DataLike
from .._validation import check_not_class, check_returned
from ._base import Semimetric


class CallableDistance(Semimetric):
    """Turn a function of two single curves, such as a DTW, into a metric.

    Args:
        function: Takes the values of two curves on one grid, each of shape
            (points,) or (points, coordinates), and returns a non-negative
            number. It should be symmetric: only one order is computed for a
            pair of training curves. Series of unequal length reach it
            interpolated onto a common grid.

    Examples:
        >>> largest_gap = CallableDistance(
        ...     function=lambda x, z: abs(x - z).max()
        ... )
        >>> largest_gap([[0, 1, 0]], [[0, 4, 1]])
        array([3.])
    """

    def __init__(self, *, function: Callable[[Floats, Floats], float]) -> None:
        self.function = function

    def embed(self, X: DataLike) -> Floats:
        """Return the values of the curves."""
        check_not_class(self.function, "function")
        if not callable(self.function):
            raise TypeError(
                "function must be a function of two arrays, got "
                f"{self.function!r}."
            )
        values = gridded_curves(X).data_matrix
        return values[..., 0] if values.shape[-1] == 1 else values

    def compare(self, a: Floats, b: Floats) -> Floats:
        """Call the function on every pair."""
        # Copies, in case the function works in place.
        rows = [[self.function(x.copy(), z.copy()) for z in b] for x in a]
        check_returned(rows[0][0], (), "metric's function")
        return np.array(rows, dtype=np.float64)

    def as_curves(self, X: DataLike) -> FDataGrid:
        """Return the curves themselves."""
        return gridded_curves(X)
