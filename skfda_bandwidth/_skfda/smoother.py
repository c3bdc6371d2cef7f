"""Kernel smoothing of curves along their domain, by local polynomials.

The grid points take the place of training rows. In cross-validation each is
held out together with the `gap` points on either side of it. See "Smoothing
along the domain" in docs/methods.md.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from skfda import FData, FDataGrid
from skfda.misc.kernels import epanechnikov
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.curves import is_bare, read_curves, unwrap_column
from .._data.form import CurveForm
from .._data.headers import listed
from .._data.rows import row_labels, sample_names
from .._data.scattered import Scattered
from .._fdata.curves import check_not_surfaces
from .._fitted_state import VersionedEstimator, fresh_fit
from .._numerics.arrays import Floats, Indices, Measure
from .._numerics.grids import grid_as_points
from .._outliers.gross_errors import GrossErrorWarning
from .._outliers.wrong_curves import spiked_curves
from .._smoothers.along_domain import (
    GridSmoother,
    LocalPolynomial,
    by_curve,
    by_point,
    fit_grid_smoother,
    noise_gap,
)
from .._typing import Data, DataLike, Labels
from .._validation import check_integer, warn
from ..selection import LeaveOneOutSelector
from ..selection._argument import Bandwidth
from ..selection._fit import LocalFit
from ..selection._kernels import Kernel

# A cubic is enough for a second derivative without bias at the edges.
_HIGHEST_DEGREE = 3
# The default selector computes held-out errors at no more grid points than
# this. That is enough for one bandwidth, and keeps the time linear beyond.
_SCORED_POINTS = 2000
# A given gap may be at most the number of grid points divided by this.
_POINTS_PER_GAP = 4


class SelectorSmoother(TransformerMixin, VersionedEstimator):  # type: ignore[misc]
    r"""Smooth curves with a bandwidth that a selector chooses.

    It stands where scikit-fda's ``KernelSmoother`` does. The grid points
    play the part of the training curves, and the values at them that of the
    responses. So ``fit`` learns one bandwidth, or with a local selector one
    for each output point, that all curves then share.

    Args:
        bandwidth: A selector, or a number in the units of the grid. By
            default :class:`~skfda_bandwidth.selection.LeaveOneOutSelector`,
            on up to 2,000 of the points.
        kernel: A function from an array to an array of weights.
        degree: 0 for a local mean, 1 for a local line, which has no bias at
            the edges, up to 3. The cross-validation selectors score that fit;
            Chagny-Roche and the bootstrap always choose for a local mean.
        derivative: Return this derivative of the fit, at most `degree`. The
            bandwidth is still chosen for the curve.
        output_points: The grid of the result; by default that seen in fit.
        gap: The points within this many of a point are held out with it, so
            that noise which they share is not taken for the curve. By default
            it is inferred; 0 turns it off.

    Attributes:
        selector\_: The fitted copy of the selector.
        input_points\_: The grid seen in fit.
        output_points\_: The grid of the result.
        gap\_: The gap in use.
        bandwidths\_: The bandwidth at each output point.
        gross_errors\_: The curves with a spike, which had no say in that.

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
        bandwidth: Bandwidth = None,
        kernel: Kernel = epanechnikov,
        degree: int = 0,
        derivative: int = 0,
        output_points: ArrayLike | None = None,
        gap: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.degree = degree
        self.derivative = derivative
        self.output_points = output_points
        self.gap = gap

    def fit(self, X: DataLike, y: None = None) -> Self:
        """Select the bandwidths from the curves X."""
        check_one_grid(X)
        data, form = CurveForm.read(X)
        curves = gridded_only(data)
        if curves.data_matrix[0, ..., 0].size < 2:
            raise ValueError("X has 1 feature(s): nothing to smooth along.")
        polynomial = self._polynomial(curves)
        with fresh_fit(self):
            form.describe(self)
            self.input_points_ = curves.grid_points
            self.output_points_ = output_grid(self.output_points, curves)
            self._smoother, self.gross_errors_ = select_along_grid(
                X, curves, polynomial, self.bandwidth, self.kernel, self.gap
            )
            self.selector_ = self._smoother.weighting.selector
            self.gap_ = self._smoother.rule.gap
            self.bandwidths_ = self._smoother.bandwidths(
                grid_as_points(self.output_points_)
            )
            self._form = form
            self._derivative = self.derivative
        return self

    def transform(
        self, X: DataLike, y: None = None
    ) -> Floats | FDataGrid | pd.DataFrame:
        """Return the smoothed curves, in the form that X has."""
        curves = self._read_new(X)
        output = self.output_points_
        means = self._smoother.smooth(
            grid_as_points(output), by_point(curves), self._derivative
        )
        values = by_curve(means, output, len(curves))
        names = sample_names(X)
        X = unwrap_column(X)
        if is_bare(X):
            values = self._in_training_order(values)
            return values[..., 0] if np.asarray(X).ndim == 2 else values
        if isinstance(X, pd.DataFrame):
            labels: Any = output[0]
            if self._form.columns and self.output_points is None:
                values = self._in_training_order(values)
                labels = self._form.columns
            return pd.DataFrame(values[..., 0], X.index, labels)
        return curves.copy(
            data_matrix=values,
            grid_points=output,
            sample_names=names,
        )

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> Labels:
        """Return the input's labels, or the output points as text."""
        check_is_fitted(self)
        if self.output_points is None and hasattr(self, "n_features_in_"):
            return np.asarray(
                OneToOneFeatureMixin.get_feature_names_out(
                    self, input_features
                )
            )
        return self.output_points_[0].astype(str).astype(object)

    def hat_matrix(self) -> Floats:
        """Return the weights of the input points at each output point."""
        check_is_fitted(self)
        at = grid_as_points(self.output_points_)
        return self._smoother.hat_matrix(at, self._derivative)

    @property
    def hat_matrix_(self) -> Floats:
        """The :meth:`hat_matrix`, where scikit-fda's scorers look for it."""
        return self.hat_matrix()

    def score(self, X: DataLike, y: None = None) -> float:
        """Return minus the mean squared error of X at held-out points."""
        values = by_point(self._read_new(X))
        return self._smoother.score(values)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _polynomial(self, curves: FDataGrid) -> LocalPolynomial:
        """Check `degree` and `derivative`; return the local fit to use."""
        degree = check_integer(
            self.degree, "degree", minimum=0, maximum=_HIGHEST_DEGREE
        )
        order = check_integer(self.derivative, "derivative", minimum=0)
        if order > degree:
            raise ValueError(
                f"derivative={order} is too large for degree={degree}. Raise "
                "the degree, at best to one more than the derivative."
            )
        if order:
            check_not_surfaces(curves, f"derivative={order}")
        fewest = min(map(len, curves.grid_points))
        if fewest < degree + 2:
            raise ValueError(
                f"degree={degree} needs at least {degree + 2} grid points, "
                f"got {fewest}. Lower the degree."
            )
        points = grid_as_points(curves.grid_points)
        return LocalPolynomial(points, degree, np.ones(len(points)))

    def _in_training_order(self, values: Floats) -> Floats:
        """Undo the sorting of the training grid, if the result lies on it."""
        if self.output_points is not None or self._form.order is None:
            return values
        return values[:, np.argsort(self._form.order)]

    def _read_new(self, X: DataLike) -> FDataGrid:
        """Check the fit, and return new curves on the training grid."""
        check_is_fitted(self)
        check_one_grid(X)
        return gridded_only(self._form.conform(X, type(self).__name__))


def _curves_stay_curves(
    method: Callable[..., object],
) -> Callable[..., object]:
    """Skip scikit-learn's wrapping of the output in a table, for FData."""

    @functools.wraps(method)
    def call(
        self: SelectorSmoother, X: DataLike, *args: object, **kwargs: object
    ) -> object:
        chosen = inspect.unwrap(method) if isinstance(X, FData) else method
        return chosen(self, X, *args, **kwargs)

    return call


# scikit-learn wraps these methods for ``set_output`` when the class is
# created, so they can be wrapped again only afterwards.
for _name in "transform", "fit_transform":
    setattr(
        SelectorSmoother,
        _name,
        _curves_stay_curves(getattr(SelectorSmoother, _name)),
    )


def select_along_grid(
    X: DataLike,
    curves: FDataGrid,
    polynomial: LocalPolynomial,
    bandwidth: Bandwidth,
    kernel: Kernel,
    gap: int | None,
    *,
    points: Indices | slice = slice(None),
    measure: Measure | None = None,
    scored_fit: LocalFit | None = None,
) -> tuple[GridSmoother, Indices]:
    """Select the windows of a smoother, ours or scikit-fda's.

    Args:
        X: The curves as they were given, with their names.
        curves: The curves as they were read.
        polynomial: The fit, on the grid points in use.
        bandwidth: A selector, a number, or None for the default.
        kernel: The kernel.
        gap: How many points on either side are held out; None infers it.
        points: Which grid points are in use.
        measure: The distances between those points, unless Euclidean.
        scored_fit: What the selector scores, if not the polynomial.

    Returns:
        The fit, and the indices of the curves that were left out of the
        selection because they have a spike.
    """
    is_spiked = spiked_curves(curves)
    values = by_point(curves[~is_spiked])[points]
    if gap is None:
        gap = noise_gap(values) if curves.dim_domain == 1 else 0
    elif check_integer(
        gap, "gap", minimum=0, maximum=len(values) // _POINTS_PER_GAP
    ):
        check_not_surfaces(curves, f"gap={gap}")
    if bandwidth is None:
        bandwidth = LeaveOneOutSelector(max_samples=_SCORED_POINTS)
    smoother = fit_grid_smoother(
        polynomial, values, bandwidth, kernel, measure, scored_fit, int(gap)
    )
    if is_spiked.any():
        labels = row_labels(X, X, len(curves))
        warn(
            f"The rows {listed(labels[is_spiked])} have a spike, and were set "
            "aside in choosing the bandwidth. Check them: smoothing only "
            "spreads a spike.",
            GrossErrorWarning,
        )
    return smoother, np.flatnonzero(is_spiked)


def check_one_grid(X: DataLike) -> None:
    """Refuse curves that do not share a grid; missing points are allowed."""
    curves = read_curves(X)
    if not (isinstance(curves, Scattered) and curves.grid is not None):
        gridded_only(curves)


def gridded_only(curves: Data | Scattered) -> FDataGrid:
    """Return curves on one grid, and refuse any others."""
    if not isinstance(curves, FDataGrid):
        raise ValueError(
            "Smoothing needs curves on one grid, not in a basis or "
            "irregular. Smooth irregular curves one by one, "
            "each as an FDataGrid, with common output_points."
        )
    return curves


def output_grid(
    output_points: ArrayLike | Sequence[ArrayLike] | None,
    curves: FDataGrid,
    name: str = "output_points",
    slack: float = 0,
) -> tuple[Floats, ...]:
    """Return the checked grid of a result; by default that of the curves.

    It may pass the ends of the domain by the share `slack` of its length.
    `name` is the name of the argument, for the error message.
    """
    if output_points is None:
        return tuple(curves.grid_points)
    axes: Any = output_points
    if not (np.iterable(axes) and all(map(np.iterable, axes))):
        axes = [axes]
    grid = tuple(np.array(axis, np.float64, ndmin=1) for axis in axes)

    def is_valid(axis: Floats, ends: tuple[float, float]) -> bool:
        if axis.ndim != 1 or not len(axis) or not (np.diff(axis) > 0).all():
            return False
        low, high = ends
        overshoot = max(low - axis[0], axis[-1] - high)
        return bool(overshoot <= slack * (high - low))

    if len(grid) != curves.dim_domain or not all(
        map(is_valid, grid, curves.domain_range)
    ):
        raise ValueError(
            f"{name} must hold ascending points for each axis of "
            f"the domain {curves.domain_range}, and lie within it."
        )
    return grid
