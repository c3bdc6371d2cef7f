"""Give any metric that an estimator accepts the face of a Semimetric."""

from collections.abc import Sized
from typing import cast

import numpy as np
import pandas as pd
from skfda import FData, FDataGrid
from skfda.misc.metrics import PRECOMPUTED, PairwiseMetric
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter
from typing_extensions import Self

from .._data.alignment import gridded_curves, regular_curves
from .._numerics.arrays import Floats, Measure
from .._typing import DataLike, Metric, MetricLike
from .._validation import check_not_class
from ..selection._distances import copy_columns
from ..selection._held_out import HeldOutRule
from ._base import Semimetric
from ._learnt import AnySemimetric


class ForeignMetric(Semimetric[FData]):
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

    def embed(self, X: DataLike) -> FData:
        return (
            regular_curves(X)
            if isinstance(X, pd.DataFrame)
            else cast(FData, X)
        )

    def as_curves(self, X: DataLike) -> FDataGrid:
        return gridded_curves(X)

    def compare(self, a: FData, b: FData) -> Floats:
        try:
            return PairwiseMetric(self.metric)(a, b)
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"The metric {self.metric!r} failed: {error}. It must take "
                "two FData of equal length and return shape (length,). For "
                "a function of two single curves, use CallableDistance."
            ) from error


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
    """Return what `fitted_clone` does, and its embedding of X."""
    fitted, semimetric, options = _copy_to_fit(metric, rule)
    if isinstance(metric, FrozenEstimator):
        return fitted, semimetric.embed(X)
    return fitted, semimetric.fit_embed(X, y, **options)


def _copy_to_fit(
    metric: MetricLike, rule: HeldOutRule | None
) -> tuple[MetricLike, AnySemimetric, dict[str, HeldOutRule | None]]:
    check_not_class(metric, "metric")
    fresh: MetricLike = clone(metric, safe=False)
    semimetric = as_semimetric(fresh)
    takes_rule = has_fit_parameter(semimetric, "held_out")
    return fresh, semimetric, {"held_out": rule} if takes_rule else {}
