"""The base class of the semimetrics, and its hook into scikit-fda."""

import abc
from collections.abc import Callable, Sized
from functools import partial
from typing import Any, Generic, TypeAlias

import numpy as np
from skfda import FDataGrid
from skfda.misc.metrics import pairwise_metric_optimization
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self, TypeVar

from .._data.alignment import align_pair, regular_curves
from .._engine.distances import DistanceRows, Measure
from .._engine.held_out import HeldOutRule
from .._numerics.euclidean import EuclideanMeasure
from .._storage import VersionedEstimator
from .._typing import DataLike, Floats, Indices
from .._validation import check_finite, check_returned, redefines

# What ``embed`` returns: anything with a length whose rows can be sliced.
Embedding = TypeVar("Embedding", default=Floats)


class Semimetric(VersionedEstimator, abc.ABC, Generic[Embedding]):
    """Base class of the distances between curves.

    A subclass defines :meth:`embed`, and :meth:`compare` unless the
    distance is the Euclidean one between the embeddings. It is then a
    scikit-fda metric, with a fast pairwise route.

    Attributes:
        is_euclidean: Whether :meth:`coordinates` exist, as linear fits
            need. False for a class that writes ``compare``, unless it
            declares otherwise.
        uses_response: Whether :meth:`fit` looks at `y`, so that an honest
            error needs refits. True for a class that writes ``fit``, unless
            it declares otherwise.
        takes_covariates: Whether it takes a frame column by column.
        takes_any_length: Whether it compares series of any length as they are.

    Examples:
        >>> from skfda_bandwidth.metrics import Semimetric
        >>> class PeakDistance(Semimetric):
        ...     def embed(self, X):
        ...         return X.data_matrix.max(axis=1)
        >>> PeakDistance().pairwise([[0, 1, 0], [4, 2, 0]])
        array([[0., 3.],
               [3., 0.]])
    """

    is_euclidean = True
    uses_response = False
    takes_covariates = False
    takes_any_length = False
    _compares_coordinates = True
    # The only rows whose responses fit saw, if it keeps to a sample.
    _seen_rows: Indices | None = None

    def __init_subclass__(cls, **options: object) -> None:
        # As with __eq__ and __hash__, what was declared of a method does not
        # pass to its replacement.
        super().__init_subclass__(**options)
        if redefines(cls, "fit", "uses_response"):
            cls.uses_response = True
        if any(redefines(cls, name, "fit_embed") for name in ("fit", "embed")):
            cls.fit_embed = Semimetric.fit_embed  # type: ignore[method-assign]
        for declaration in "is_euclidean", "_compares_coordinates":
            if redefines(cls, "compare", declaration):
                setattr(cls, declaration, False)

    def fit(self, X: DataLike, y: DataLike | None = None) -> Self:
        """Learn from the training curves; by default, nothing."""
        return self

    @abc.abstractmethod
    def embed(self, X: DataLike) -> Embedding:
        """Do the work of each curve once; return an array, a row a curve."""

    def fit_embed(self, X: DataLike, y: DataLike | None = None) -> Embedding:
        """Fit and embed, which some metrics do faster together."""
        self.fit(X, y)
        return self.embed(X)

    def compare(self, a: Embedding, b: Embedding) -> Floats:
        """Return the distances from each row of `a` to each row of `b`."""
        return EuclideanMeasure(_points(b))(_points(a), slice(None))

    def coordinates(self, embedding: Embedding) -> Floats:
        """Return points whose Euclidean distances are this metric's."""
        return _points(embedding)

    def as_curves(self, X: DataLike) -> FDataGrid:
        """Return what the metric compares, as curves to draw."""
        points = self.coordinates(self.embed(X))
        return FDataGrid(
            points, np.arange(points.shape[1]), argument_names=["Feature"]
        )

    def pairwise(self, X: DataLike, Y: DataLike | None = None) -> Floats:
        """Return the distances from each curve of X to each of Y (or X)."""
        a, b = self._embed_pair(X, Y)
        if Y is None:
            return self.rows_among(a).to_array()
        return DistanceRows(
            a, self.measure_to(b), HeldOutRule.leave_one_out(len(b))
        ).to_array()

    def __call__(self, X: DataLike, Y: DataLike) -> Floats:
        """Compare X and Y row by row; a single curve meets every row."""
        a, b = self._embed_pair(X, Y)
        if len(a) == 1 or len(b) == 1:
            return self.measure_to(b)(a, slice(None)).ravel()
        if len(a) != len(b):
            raise ValueError(
                f"Cannot compare {len(a)} curves with {len(b)} row by row. "
                "Use pairwise(X, Y) for the matrix of all distances."
            )
        rows = [slice(i, i + 1) for i in range(len(a))]
        measure = self.measure_to(b)
        return np.array([measure(a[row], row).item() for row in rows])

    def measure_to(self, b: Embedding) -> Measure:
        """Prepare for many comparisons with the embedded curves `b`."""
        if self._compares_coordinates:
            return partial(_to_points, EuclideanMeasure(_points(b)))
        return partial(_checked_block, self.compare, b)

    def rows_among(self, b: Any) -> DistanceRows:
        """Return the distances among the embedded curves `b`, by blocks."""
        return DistanceRows(
            b,
            self.measure_to(b),
            HeldOutRule.leave_one_out(len(b)),
            np.arange(len(b)),
        )

    def _embed_pair(self, X: DataLike, Y: DataLike | None) -> tuple[Any, Any]:
        if Y is None:
            embedding = self.embed(regular_curves(X))
            return embedding, embedding
        first, second = align_pair(X, Y)
        return self.embed(first), self.embed(second)


class LearntSemimetric(Semimetric[Embedding]):
    """A semimetric whose ``embed`` puts X in the form seen in ``fit``."""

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


def _points(embedding: object) -> Floats:
    points = np.asarray(embedding, dtype=np.float64)
    points = points.reshape(len(points), -1)
    check_finite(points, "The metric's embedding of X")
    return points


def _to_points(measure: Measure, a: object, columns: slice) -> Floats:
    return measure(_points(a), columns)


def _checked_block(
    compare: Callable[..., Floats], b: Any, a: Sized, columns: slice
) -> Floats:
    b = b[columns]
    block = check_returned(compare(a, b), (len(a), len(b)), "metric")
    return np.array(block, order="C")


def _pairwise(metric: Semimetric, X: DataLike, Y: DataLike | None) -> Floats:
    return metric.pairwise(X, Y)


# With explicit types: multimethod would otherwise resolve the annotations.
pairwise_metric_optimization.register(Semimetric, object, object)(_pairwise)
