"""The base class of the semimetrics that learn from data."""

from typing import Any, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._fdata.curves import Curves, values_of, with_values
from .._numerics.arrays import Floats, Indices
from .._numerics.components import is_only_rounding
from .._storage import VersionedEstimator
from .._typing import DataLike
from ._base import Embedding, Semimetric
from ._wasserstein import WassersteinDistance


class LearntSemimetric(VersionedEstimator, Semimetric[Embedding]):
    """A semimetric whose ``embed`` puts X in the form seen in ``fit``.

    Attributes:
        learnt_rows: The only rows whose responses fit saw, if it keeps to a
            sample. The other rows can be scored without a refit.
    """

    learnt_rows: Indices | None = None

    def _embed_pair(self, X: DataLike, Y: DataLike | None) -> tuple[Any, Any]:
        a = self.embed(X)
        return a, a if Y is None else self.embed(Y)

    def _keeps_its_fit(self, y: DataLike | None) -> bool:
        """Whether this is a refit without the y that it learnt from.

        scikit-fda's neighbours estimators refit their metric that way.
        """
        if y is not None or not self.uses_response:
            return False
        if not any(name.endswith("_") for name in vars(self)):
            raise ValueError(
                f"{type(self).__name__} needs y to learn from, and "
                "scikit-fda's estimators pass none. Call its fit(X, y) first."
            )
        return True

    def _check_fitted(self) -> None:
        check_is_fitted(
            self,
            msg="This %(name)s learns from data and is not fitted. Call its "
            "fit method first: KernelRegression, KMeans and "
            "AgglomerativeClustering do not.",
        )


AnySemimetric: TypeAlias = Semimetric[Any]


def check_euclidean(metric: AnySemimetric) -> None:
    """Refuse a metric that has no coordinates."""
    if not metric.is_euclidean:
        raise ValueError(
            f"metric={metric!r} has no Euclidean embedding, which is needed "
            "here. Use L2Distance, DerivativeDistance, FPCADistance, "
            "WassersteinDistance(p=2) or, for a mixed frame, "
            "EuclideanSumDistance; NadarayaWatsonRegressor takes any metric."
        )


def sees_only_rounding(metric: AnySemimetric, X: Curves | Floats) -> bool:
    """Whether curves or numbers are equal under a fitted metric but for that.

    A metric without coordinates may jump at the least change, as one that
    counts mismatches does. For it the values themselves are judged.
    """
    has_points = metric.is_euclidean or isinstance(metric, WassersteinDistance)

    def view(values: Floats) -> Floats:
        if not has_points:
            return values
        rows = values if isinstance(X, np.ndarray) else with_values(X, values)
        return metric.coordinates(metric.embed(rows))

    values = X if isinstance(X, np.ndarray) else values_of(X)
    return bool(is_only_rounding(view, values).all())
