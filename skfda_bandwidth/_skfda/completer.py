"""A transformer that completes curves with missing or sparse points.

The completion itself is done by `CurveForm`, which learns it when it reads the
training curves. See "Completing curves" in docs/methods.md.
"""

import copy

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from skfda import FDataGrid
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.form import CurveForm
from .._data.rows import sample_names
from .._fdata.curves import Curves, evaluate, on_grid, own_grid
from .._fitted_state import VersionedEstimator, fresh_fit
from .._numerics.arrays import Floats
from .._numerics.grids import is_even
from .._typing import DataLike
from .data import CurveOutput
from .smoother import output_grid

# The limit on the default grid. Irregular observation times can be very close
# together, and their smallest step would give a huge grid.
_MOST_EVEN_POINTS = 201
# A user's grid may pass the ends of the data by this share of their range, as
# the first and last observations seldom fall on its round ends.
_END_SLACK = 0.25


class CurveCompleter(
    CurveOutput,
    TransformerMixin,  # type: ignore[misc]
    VersionedEstimator,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    r"""Complete each curve by its conditional expectation.

    The estimators of this package do so by themselves; this step serves
    scikit-fda's. Curves with a few gaps keep their observed values. Sparse
    curves are also freed of their noise.

    Args:
        grid_points: The grid of the result, onto which the completed curves
            are interpolated. By default it is even, as scikit-fda's
            integrals can be negative on other grids. That is the training
            grid if it is even, and otherwise one with its smallest step, up
            to 201 points or as many as it has.

    Attributes:
        grid_points\_: The grid of the result.

    Examples:
        >>> import numpy as np
        >>> X = np.outer(np.arange(12.0), [0, 1, 4, 1, 0])
        >>> X[3, 2] = np.nan
        >>> CurveCompleter().fit_transform(X).data_matrix[3, :, 0].round(1)
        array([ 0.,  3., 12.,  3.,  0.])
    """

    def __init__(self, *, grid_points: ArrayLike | None = None) -> None:
        self.grid_points = grid_points

    def fit(self, X: DataLike, y: None = None) -> Self:
        """Learn the mean, the covariance and the noise of the curves X."""
        self.fit_transform(X)
        return self

    def fit_transform(
        self, X: DataLike, y: None = None
    ) -> FDataGrid | pd.DataFrame:
        """Fit, and complete each curve from the other curves."""
        curves, form = CurveForm.read(X)
        if self.grid_points is None:
            grid = tuple(map(_even_grid, own_grid(curves)))
        else:
            like = on_grid(curves[:1])
            grid = output_grid(
                self.grid_points, like, "grid_points", _END_SLACK
            )
        with fresh_fit(self):
            form.describe(self)
            self._form = form
            self.grid_points_ = grid
        return self._result(copy.deepcopy(curves), X)

    def transform(self, X: DataLike) -> FDataGrid | pd.DataFrame:
        """Return the completed curves; none depends on another."""
        check_is_fitted(self)
        return self._result(self._form.conform(X, type(self).__name__), X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _result(self, curves: Curves, X: DataLike) -> FDataGrid | pd.DataFrame:
        """Return completed curves on the grid, under the names in X."""
        grid = self.grid_points_
        if all(map(np.array_equal, grid, own_grid(curves))):
            result = on_grid(curves)
        else:
            shape = len(curves), *map(len, grid), curves.dim_codomain
            result = FDataGrid(
                evaluate(curves, grid).reshape(shape),
                grid,
                argument_names=curves.argument_names,
                coordinate_names=curves.coordinate_names,
            )
        if (names := sample_names(X)) is not None:
            result = result.copy(sample_names=names)
        return self._in_container(result, X)


def _even_grid(grid: Floats) -> Floats:
    """Return an even grid over the same range, with the smallest step.

    It has at most `_MOST_EVEN_POINTS` points, or as many as `grid` if more.
    """
    if is_even(grid):
        return grid
    size = round(np.ptp(grid) / np.diff(grid).min()) + 1
    most = max(len(grid), _MOST_EVEN_POINTS)
    return np.linspace(grid[0], grid[-1], min(size, most))
