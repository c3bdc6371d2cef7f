"""The base class of the distances that prepare each curve once.

`embed` turns curves into an "embedding", an array with a row for each curve.
`compare` turns two embeddings into a matrix of distances.
"""

import abc

import numpy as np
from scipy.spatial.distance import cdist
from skfda import FDataBasis, FDataGrid
from skfda._utils._fdata.curves import Curves, CurvesLike
from skfda._utils._numerics.arrays import Floats
from skfda.misc.metrics._utils import pairwise_metric_optimization
from skfda.misc.validation import check_fdata_same_kind
from sklearn.base import BaseEstimator


class Semimetric(BaseEstimator, abc.ABC):
    """A distance between the embeddings of curves; by default, Euclidean."""

    @abc.abstractmethod
    def embed(self, X: CurvesLike) -> Floats:
        """Do the work of each curve once; return an array, a row a curve."""

    def compare(self, a: Floats, b: Floats) -> Floats:
        """Return the distances from each row of `a` to each row of `b`."""
        return cdist(a, b)

    def pairwise(self, X: CurvesLike, Y: CurvesLike | None = None) -> Floats:
        """Return the distances from each curve of X to each of Y (or X)."""
        return self.compare(*self._embed_pair(X, Y))

    def __call__(self, X: CurvesLike, Y: CurvesLike) -> Floats:
        """Compare X and Y row by row; a single curve meets every row."""
        rows = zip(*np.broadcast_arrays(*self._embed_pair(X, Y)), strict=True)
        return np.array(
            [self.compare(a[None], b[None]).item() for a, b in rows]
        )

    def _embed_pair(
        self, X: CurvesLike, Y: CurvesLike | None
    ) -> tuple[Floats, Floats]:
        """Return the embeddings of X and Y; without Y, that of X twice."""
        if Y is None:
            return (self.embed(X),) * 2
        check_fdata_same_kind(self._checked(X), self._checked(Y))
        return self.embed(X), self.embed(Y)

    def _checked(self, X: CurvesLike) -> Curves:
        """Return curves; an array lies on an even grid over [0, 1]."""
        if not isinstance(X, FDataGrid | FDataBasis):
            X = FDataGrid(np.asarray(X, dtype=np.float64))
        values = X.data_matrix if isinstance(X, FDataGrid) else X.coefficients
        if not np.isfinite(values).all():
            raise ValueError(
                "X contains NaN or infinity. Fill those values in."
            )
        return X


pairwise_metric_optimization.register(Semimetric, object, object)(
    lambda metric, X, Y: metric.pairwise(X, Y),
)
