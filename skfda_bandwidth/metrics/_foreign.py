"""Give any metric that an estimator accepts the face of a Semimetric."""

from typing import Any

import numpy as np
import pandas as pd
from skfda.misc.metrics import PRECOMPUTED, PairwiseMetric
from sklearn.base import clone

from .._core.checks import check_not_class
from .._core.curves import read_curves
from .._core.distances import Measure, copy_columns
from .._core.typing import Floats
from ._base import Semimetric


class ForeignMetric(Semimetric):
    """Any scikit-fda metric, through its own pairwise route."""

    def __init__(self, metric: Any) -> None:
        self.metric = metric

    def __repr__(self) -> str:
        return repr(self.metric)

    @property
    def uses_response(self) -> bool:
        return False

    def fit(self, X: Any, y: Any = None) -> "ForeignMetric":
        if hasattr(self.metric, "fit"):
            self.metric.fit(self.embed(X))
        return self

    def embed(self, X: Any) -> Any:
        return read_curves(X) if isinstance(X, pd.DataFrame) else X

    def compare(self, a: Any, b: Any) -> Floats:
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

    def embed(self, X: Any) -> Floats:
        return np.asarray(X)

    def compare(self, a: Any, b: Any) -> Floats:
        return copy_columns(a, slice(None))

    def measure_to(self, b: Any) -> Measure:
        return copy_columns


def is_precomputed(metric: Any) -> bool:
    """Whether `metric` says that X is a matrix of distances."""
    return metric is PRECOMPUTED or (
        isinstance(metric, str) and metric == "precomputed"
    )


def as_semimetric(metric: Any) -> Semimetric:
    """Return `metric` itself, or a Semimetric around it."""
    check_not_class(metric, "metric")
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


def fitted_clone(metric: Any, X: Any, y: Any) -> Any:
    """Fit and return a copy of any metric."""
    check_not_class(metric, "metric")
    copy = clone(metric, safe=False)
    as_semimetric(copy).fit(X, y)
    return copy
