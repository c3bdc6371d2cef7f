"""The base class of the semimetrics, and its hook into scikit-fda.

A semimetric works in two stages. `embed` does the work of each curve once,
such as taking its derivative, and returns an "embedding" with a row for each
curve. `compare` turns two embeddings into a block of distances. A `Measure` is
a function that compares any embedded curves with a slice of fixed ones.
"""

import abc
from collections.abc import Callable, Sized
from functools import partial
from typing import Any, ClassVar, Generic

import numpy as np
from skfda import FData, FDataBasis, FDataGrid
from skfda.misc.metrics import pairwise_metric_optimization
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from typing_extensions import Self, TypeVar

from .._fdata.curves import (
    Curves,
    CurvesLike,
    on_even_grid,
    own_grid,
    same_form,
    values_of,
    with_values,
)
from .._numerics.arrays import Floats, Measure, dense_matrix
from .._numerics.euclidean import EuclideanMeasure
from .._validation import check_finite, check_returned, redefines

# What ``embed`` returns: anything with a length whose rows can be sliced.
Embedding = TypeVar("Embedding", default=Floats)


class CurveReader:
    """Reads curves on one ascending grid or in one basis, or an array."""

    def one(self, X: CurvesLike) -> Curves:
        """Return checked curves; an array lies on an even grid over [0, 1]."""
        if not isinstance(X, FData):
            X = on_even_grid(check_array(X, dtype=np.float64, allow_nd=True))
        if not isinstance(X, FDataGrid | FDataBasis) or any(
            (np.diff(grid) <= 0).any() for grid in own_grid(X)
        ):
            raise ValueError(
                "X must lie on an ascending grid or in a basis. Convert it "
                "with to_grid or to_basis."
            )
        check_finite(values_of(X), "X")
        return with_values(X, np.asarray(values_of(X), dtype=np.float64))

    def pair(self, X: CurvesLike, Y: CurvesLike) -> tuple[Curves, Curves]:
        """Return two sets of curves that share their grid or basis."""
        a = self.one(X)
        b = self.one(Y)
        if not same_form(a, b) or a.dim_codomain != b.dim_codomain:
            raise ValueError(
                "The curves differ in their grid, basis or coordinates. Give "
                "them the same, with to_grid or to_basis."
            )
        return a, b


class Semimetric(BaseEstimator, abc.ABC, Generic[Embedding]):  # type: ignore[misc]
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
        reader: Turns the arguments of a metric into curves.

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
    # Whether `compare` is the Euclidean distance between the embeddings, so
    # that `measure_to` may prepare one side of it in advance.
    _compares_coordinates = True
    reader: ClassVar[CurveReader] = CurveReader()

    def __init_subclass__(cls, **options: object) -> None:
        # A flag such as is_euclidean describes a method. If a subclass
        # overrides the method without setting the flag again, the inherited
        # flag may be wrong, so it gets its safe value. An inherited fit_embed
        # could bypass a new fit or embed, so it is reset too.
        super().__init_subclass__(**options)
        if redefines(cls, "fit", "uses_response"):
            cls.uses_response = True
        if any(redefines(cls, name, "fit_embed") for name in ("fit", "embed")):
            cls.fit_embed = Semimetric.fit_embed  # type: ignore[method-assign]
        for declaration in "is_euclidean", "_compares_coordinates":
            if redefines(cls, "compare", declaration):
                setattr(cls, declaration, False)

    def fit(self, X: CurvesLike, y: CurvesLike | None = None) -> Self:
        """Learn from the training curves; by default, nothing."""
        return self

    @abc.abstractmethod
    def embed(self, X: CurvesLike) -> Embedding:
        """Do the work of each curve once; return an array, a row a curve."""

    def fit_embed(
        self, X: CurvesLike, y: CurvesLike | None = None, **options: object
    ) -> Embedding:
        """Fit and embed, which some metrics do faster together."""
        self.fit(X, y, **options)
        return self.embed(X)

    def compare(self, a: Embedding, b: Embedding) -> Floats:
        """Return the distances from each row of `a` to each row of `b`."""
        return EuclideanMeasure(_points(b))(_points(a), slice(None))

    def coordinates(self, embedding: Embedding) -> Floats:
        """Return points whose Euclidean distances are this metric's."""
        return _points(embedding)

    def as_curves(self, X: CurvesLike) -> FDataGrid:
        """Return what the metric compares, as curves to draw."""
        points = self.coordinates(self.embed(X))
        return FDataGrid(
            points, np.arange(points.shape[1]), argument_names=["Feature"]
        )

    def pairwise(self, X: CurvesLike, Y: CurvesLike | None = None) -> Floats:
        """Return the distances from each curve of X to each of Y (or X)."""
        a, b = self._embed_pair(X, Y)
        return dense_matrix(self.measure_to(b), a, len(b), Y is None)

    def __call__(self, X: CurvesLike, Y: CurvesLike) -> Floats:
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

    def _embed_pair(
        self, X: CurvesLike, Y: CurvesLike | None
    ) -> tuple[Any, Any]:
        """Return the embeddings of X and Y; without Y, that of X twice."""
        if Y is None:
            embedding = self.embed(self.reader.one(X))
            return embedding, embedding
        first, second = self.reader.pair(X, Y)
        return self.embed(first), self.embed(second)


def _points(embedding: object) -> Floats:
    """Return an embedding as a matrix of finite floats, a row a curve."""
    points = np.asarray(embedding, dtype=np.float64)
    points = points.reshape(len(points), -1)
    check_finite(points, "The metric's embedding of X")
    return points


def _to_points(measure: Measure, a: object, columns: slice) -> Floats:
    """Return the Euclidean distances from embedded curves to fixed points."""
    return measure(_points(a), columns)


def _checked_block(
    compare: Callable[..., Floats], b: Any, a: Sized, columns: slice
) -> Floats:
    """Return ``compare(a, b[columns])``, checked, as a new array.

    It is a copy because callers overwrite it.
    """
    b = b[columns]
    block = check_returned(compare(a, b), (len(a), len(b)), "metric")
    return np.array(block, order="C")


def _pairwise(
    metric: Semimetric, X: CurvesLike, Y: CurvesLike | None
) -> Floats:
    """Compute all distances at once, for scikit-fda's ``PairwiseMetric``."""
    return metric.pairwise(X, Y)


# With explicit types: multimethod would otherwise resolve the annotations.
pairwise_metric_optimization.register(Semimetric, object, object)(_pairwise)
