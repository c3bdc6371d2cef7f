"""The base class of the semimetrics that learn from data."""

from typing import Any, TypeAlias

from sklearn.utils.validation import check_is_fitted

from .._numerics.arrays import Indices
from .._storage import VersionedEstimator
from .._typing import DataLike
from ._base import Embedding, Semimetric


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
