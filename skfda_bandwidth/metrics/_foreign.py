"""Adapters that give any metric the interface of a Semimetric.

A Semimetric works in two stages: `embed` does the work of each curve once, and
`measure_to` returns a function that computes blocks of distances to embedded
curves. The adapters here serve "foreign" metrics (those of scikit-fda, or any
callable like them), precomputed distances, and functions of two single curves.

The module also fits copies of metrics, and reads X in the form that a metric
needs. A `rule` is the held-out rule, which says which training rows are hidden
from each row; a metric that learns from y may take it.
"""

from collections.abc import Callable, Sequence, Sized
from functools import lru_cache
from typing import cast

import numpy as np
import pandas as pd
from scipy.integrate import simpson
from skfda import FData, FDataBasis, FDataGrid
from skfda.misc.metrics import PRECOMPUTED, LpDistance, PairwiseMetric
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter
from typing_extensions import Self

from .._data.alignment import align_pair, gridded_curves, regular_curves
from .._data.form import InputForm
from .._data.inputs import read_training
from .._data.tables import holds_covariates
from .._fdata.curves import Curves
from .._numerics.arrays import Floats, Measure
from .._numerics.euclidean import EuclideanMeasure, map_rows
from .._numerics.grids import weighted_values
from .._typing import Data, DataLike, Metric, MetricLike
from .._validation import check_not_class, check_returned
from ..selection._distances import copy_columns
from ..selection._held_out import HeldOutRule
from ._base import CurveReader, Semimetric
from ._learnt import AnySemimetric

# Simpson's weights are computed for a stretch of this many points at a time.
# The stretch is padded by a margin, so that the rule's correction at an end
# does not reach it. Both numbers must be even, to keep each point's parity.
_STRETCH = 128
_MARGIN = 4


class ForeignMetric(Semimetric[FData | Floats]):
    """Any scikit-fda metric, through its own pairwise route."""

    uses_response = False

    def __init__(self, metric: Metric) -> None:
        self.metric = metric

    def __repr__(self) -> str:
        return repr(self.metric)

    def fit(self, X: DataLike, y: DataLike | None = None) -> Self:
        if hasattr(self.metric, "fit"):
            self.metric.fit(self.embed(X))
        return self

    def embed(self, X: DataLike) -> FData | Floats:
        """Return the curves themselves, or points for ``l2_distance``.

        The Euclidean distances between those points equal ``l2_distance``.
        """
        if isinstance(X, pd.DataFrame):
            X = regular_curves(X)
        curves = cast(FData, X)
        return _l2_points(curves) if is_l2(self.metric) else curves

    def as_curves(self, X: DataLike) -> FDataGrid:
        return gridded_curves(X)

    def compare(self, a: FData | Floats, b: FData | Floats) -> Floats:
        try:
            return PairwiseMetric(self.metric)(cast(FData, a), cast(FData, b))
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"The metric {self.metric!r} failed: {error}. It must take "
                "two FData of equal length and return shape (length,). For "
                "a function of two single curves, use CallableDistance."
            ) from error

    def measure_to(self, b: FData | Floats) -> Measure:
        # For ``l2_distance``, comparing the embedded points is five times as
        # fast as scikit-fda's pairwise route.
        if is_l2(self.metric) and isinstance(b, np.ndarray) and b.ndim == 2:
            return EuclideanMeasure(np.asarray(b, np.float64))
        return super().measure_to(b)


def is_l2(metric: object) -> bool:
    """Whether `metric` is scikit-fda's ``l2_distance``, or a copy of it."""
    return (
        type(metric) is LpDistance
        and metric.p == 2
        and metric.vector_norm in (None, 2)
    )


def _l2_points(curves: FData) -> FData | Floats:
    """Return points whose Euclidean distances equal ``l2_distance``.

    The points have shape (n, p). If there are none, as for surfaces or for a
    grid with a Simpson weight that is not positive, return the curves.
    """
    if isinstance(curves, FDataBasis):
        # Multiply by the symmetric square root of the Gram matrix, which does
        # not depend on the signs of the eigenvectors.
        eigenvalues, vectors = np.linalg.eigh(curves.basis.gram_matrix())
        root = (vectors * np.sqrt(eigenvalues.clip(0))) @ vectors.T
        return map_rows(curves.coefficients, root)
    if isinstance(curves, FDataGrid) and curves.dim_domain == 1:
        grid = np.asarray(curves.grid_points[0], np.float64)
        weights = _simpson_weights(grid.tobytes())
        if weights.min() > 0:  # On an uneven grid they may not be.
            return weighted_values(curves.data_matrix, weights)
    return curves


@lru_cache(maxsize=16)
def _simpson_weights(grid: bytes) -> Floats:
    """Return the weight of each grid point in SciPy's Simpson rule.

    A weight is the integral of a unit vector. Integrating all unit vectors at
    once would need a square matrix as large as the grid. But a weight depends
    only on the parity of its position and on the few points around it, so
    short stretches of the grid give the same result.

    Args:
        grid: The bytes of a float64 grid; unlike an array, they can be cached.
    """
    points = np.frombuffer(grid)
    weights = np.empty(len(points))
    for start in range(0, len(points), _STRETCH):
        first = max(start - _MARGIN, 0)
        near = points[first : start + _STRETCH + _MARGIN]
        found = simpson(np.eye(len(near)), x=near)
        weights[start : start + _STRETCH] = found[start - first :][:_STRETCH]
    return weights


class PrecomputedMetric(Semimetric):
    """X holds the distances to the training curves already."""

    is_euclidean = False

    def embed(self, X: DataLike) -> Floats:
        return np.asarray(X)

    def measure_to(self, b: Floats) -> Measure:
        return copy_columns


def is_precomputed(metric: object) -> bool:
    """Whether `metric` says that X is a matrix of distances."""
    return metric is PRECOMPUTED or (
        isinstance(metric, str) and metric == "precomputed"
    )


def as_semimetric(metric: MetricLike) -> AnySemimetric:
    """Return `metric` itself, or a Semimetric around it."""
    check_not_class(metric, "metric")
    if isinstance(metric, FrozenEstimator):
        return as_semimetric(metric.estimator)
    if isinstance(metric, Semimetric):
        return metric
    if is_precomputed(metric):
        return PrecomputedMetric()
    if not callable(metric):
        raise TypeError(
            "metric must be a metric object such as L2Distance(), or "
            f"'precomputed', got {metric!r}."
        )
    return ForeignMetric(metric)


def learns_from_y(metric: MetricLike) -> bool:
    """Whether `fitted_clone` lets the responses shape the metric."""
    is_frozen = isinstance(metric, FrozenEstimator)
    return not is_frozen and as_semimetric(metric).uses_response


def fitted_clone(
    metric: MetricLike, X: DataLike, y: Floats | None, rule: HeldOutRule | None
) -> MetricLike:
    """Fit and return a copy of any metric; a frozen one keeps its fit."""
    fitted, semimetric, options = _copy_to_fit(metric, rule)
    if not isinstance(metric, FrozenEstimator):
        semimetric.fit(X, y, **options)
    return fitted


def fit_and_embed(
    metric: MetricLike, X: DataLike, y: Floats | None, rule: HeldOutRule | None
) -> tuple[MetricLike, Sized]:
    """Return a fitted copy of any metric, and its embedding of X."""
    fitted, semimetric, options = _copy_to_fit(metric, rule)
    if isinstance(metric, FrozenEstimator):
        return fitted, semimetric.embed(X)
    return fitted, semimetric.fit_embed(X, y, **options)


def _copy_to_fit(
    metric: MetricLike, rule: HeldOutRule | None
) -> tuple[MetricLike, AnySemimetric, dict[str, HeldOutRule | None]]:
    """Prepare to fit a copy of a metric.

    Returns:
        The copy; the copy as a Semimetric, which is the object to fit; and the
        keyword arguments for that fit, which hold `rule` if it takes one.
    """
    check_not_class(metric, "metric")
    fresh: MetricLike = clone(metric, safe=False)
    semimetric = as_semimetric(fresh)
    takes_rule = has_fit_parameter(semimetric, "held_out")
    return fresh, semimetric, {"held_out": rule} if takes_rule else {}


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


class AnyFormReader(CurveReader):
    """Also reads tables, series, irregular curves, and two different grids."""

    def one(self, X: DataLike) -> Curves:
        return regular_curves(X)

    def pair(self, X: DataLike, Y: DataLike) -> tuple[Curves, Curves]:
        return align_pair(X, Y)


def read_for(
    metrics: Sequence[MetricLike | None], X: DataLike
) -> tuple[Data, InputForm]:
    """Read a training X in the form that these metrics need.

    None stands for an estimator's default metric. The result is the checked
    data, and a record of their layout that new data must follow.
    """
    given = [as_semimetric(m) for m in metrics if m is not None]
    has_default = len(given) < len(metrics)
    return read_training(
        X,
        precomputed=any(map(is_precomputed, metrics)),
        as_series=any(m.takes_any_length for m in given),
        by_column=any(m.takes_covariates for m in given)
        or (has_default and holds_covariates(X)),
        keeps=True,
    )
