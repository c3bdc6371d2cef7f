"""Kernel smoothing of curves along their domain."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from skfda import FDataGrid
from skfda.misc.kernels import epanechnikov
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ._core.curves import grid_as_points, read_curves, unwrap_column
from ._core.distances import DistanceRows
from ._core.inputs import TrainingInput, is_bare
from ._core.typing import Floats, Kernel
from ._estimators.local_constant import Windows
from .selection import LeaveOneOutSelector


class SelectorSmoother(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    r"""Smooth curves with a bandwidth that a selector chooses.

    It stands where scikit-fda's ``KernelSmoother`` does. The grid points
    play the part of the training curves, and the values at them that of the
    responses. So ``fit`` learns one bandwidth, or with a local selector one
    for each output point, that all curves then share.

    Args:
        bandwidth: A selector, or a number in the units of the grid. By
            default :class:`~skfda_bandwidth.selection.LeaveOneOutSelector`.
        kernel: A function from an array to an array of weights.
        output_points: The grid of the result; by default that seen in fit.

    Attributes:
        selector\_: The fitted copy of the selector.
        input_points\_: The grid seen in fit.
        output_points\_: The grid of the result.
        bandwidths\_: The bandwidth at each output point.

    Examples:
        >>> import numpy as np
        >>> from skfda import FDataGrid
        >>> t = np.linspace(0, 6, 200)
        >>> noise = np.random.default_rng(0).normal(0, 0.3, 200)
        >>> smooth = SelectorSmoother().fit_transform(
        ...     FDataGrid([np.sin(t) + noise], t)
        ... )
        >>> bool(np.std(smooth.data_matrix.ravel() - np.sin(t)) < 0.1)
        True
    """

    def __init__(
        self,
        *,
        bandwidth: Any = None,
        kernel: Kernel = epanechnikov,
        output_points: Any = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.output_points = output_points

    def fit(self, X: Any, y: Any = None) -> "SelectorSmoother":
        """Select the bandwidths from the curves X."""
        _check_on_grid(read_curves(X))
        training = TrainingInput.read(X)
        curves = training.data
        grid = curves.grid_points
        output = self._output_grid(curves)
        bandwidth = self.bandwidth
        windows = Windows(
            LeaveOneOutSelector() if bandwidth is None else bandwidth,
            self.kernel,
            _distances(None, grid),
            _by_point(curves),
        )
        bandwidths = windows.bandwidths(_distances(output, grid))
        self._form, self._windows = training.without_rows(), windows
        self.selector_, self.bandwidths_ = windows.selector, bandwidths
        self.input_points_, self.output_points_ = grid, output
        return self

    def transform(self, X: Any, y: Any = None) -> Any:
        """Return the smoothed curves, in the form that X has."""
        curves = self._read_new(X)
        output = self.output_points_
        means = self._windows.average(
            _distances(output, self.input_points_), _by_point(curves)
        )
        values = np.moveaxis(
            means.reshape(*map(len, output), len(curves), -1), -2, 0
        )
        X = unwrap_column(X)
        if is_bare(X):
            values = self._in_training_order(values)
            return values[..., 0] if np.ndim(X) == 2 else values
        if isinstance(X, pd.DataFrame):
            labels: Any = output[0]
            if self._form.columns and self.output_points is None:
                values, labels = (
                    self._in_training_order(values),
                    self._form.columns,
                )
            return pd.DataFrame(values[..., 0], X.index, labels)
        return curves.copy(
            data_matrix=values,
            grid_points=output,
            sample_names=getattr(X, "sample_names", None),
        )

    def hat_matrix(self) -> Floats:
        """Return the weights of the input points at each output point."""
        check_is_fitted(self)
        distances = _distances(self.output_points_, self.input_points_)
        return self._windows.weights(distances)

    @property
    def hat_matrix_(self) -> Floats:
        """The :meth:`hat_matrix`, where scikit-fda's scorers look for it."""
        return self.hat_matrix()

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the mean squared leave-one-point-out error of X."""
        values = _by_point(self._read_new(X))
        distances = _distances(None, self.input_points_)
        fitted = self._windows.average(distances, values)
        return -float(np.mean((values - fitted) ** 2))

    def _in_training_order(self, values: Floats) -> Floats:
        """Undo the sorting of the training grid, if the result lies on it."""
        if self.output_points is not None or self._form.order is None:
            return values
        return values[:, np.argsort(self._form.order)]

    def _read_new(self, X: Any) -> FDataGrid:
        check_is_fitted(self)
        _check_on_grid(read_curves(X))
        curves: FDataGrid = self._form.conform(X, type(self).__name__)
        return curves

    def _output_grid(self, curves: FDataGrid) -> tuple[Floats, ...]:
        if self.output_points is None:
            return tuple(curves.grid_points)
        axes = self.output_points
        if not (np.iterable(axes) and all(map(np.iterable, axes))):
            axes = [axes]
        grid = tuple(np.array(axis, np.float64, ndmin=1) for axis in axes)
        if len(grid) != curves.dim_domain or not all(
            axis.ndim == 1
            and len(axis)
            and (np.diff(axis) > 0).all()
            and low <= axis[0] <= axis[-1] <= high
            for axis, (low, high) in zip(
                grid, curves.domain_range, strict=True
            )
        ):
            raise ValueError(
                "output_points must hold ascending points for each axis of "
                f"the domain {curves.domain_range}, and lie within it."
            )
        return grid


def _check_on_grid(curves: Any) -> None:
    if not isinstance(curves, FDataGrid):
        raise ValueError(
            "SelectorSmoother needs curves on one grid, got "
            f"{type(curves).__name__}. Smooth irregular curves one by one, "
            "each as an FDataGrid, with common output_points."
        )


def _by_point(curves: FDataGrid) -> Floats:
    """Return a row for each grid point: all curves' values there."""
    values = np.moveaxis(curves.data_matrix, 0, -2)
    return values.reshape(-1, len(curves) * curves.dim_codomain)


def _distances(output: Any, grid: Any) -> DistanceRows:
    """Return the distances from `output`, or the grid itself, to the grid."""
    points = grid_as_points(grid)
    measure = partial(_to_points, points)
    if output is None:
        return DistanceRows(
            points, measure, len(points), np.arange(len(points))
        )
    return DistanceRows(grid_as_points(output), measure, len(points))


def _to_points(points: Floats, queries: Floats, columns: slice) -> Floats:
    return np.asarray(cdist(queries, points[columns]))
