"""A distance matrix that exists one block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from skfda import FData
from sklearn.utils import check_array

from .checks import check_finite, check_memory
from .typing import Floats, Indices, Mask
from .workers import Workers, row_blocks

R = TypeVar("R")
# From embedded curves to a new array of their distances to a slice of the
# training curves.
Measure: TypeAlias = Callable[[Any, slice], Floats]

# Up to here (72 MB) keeping the matrix beats computing it again.
_LARGEST_KEPT = 3000


def read_distances(distances: Any, name: str, *, square: bool) -> Floats:
    """Return a user's distance matrix as checked floats."""
    if isinstance(distances, FData):
        raise ValueError(
            f"{name} must be a matrix of precomputed distances, got curves. "
            "Pass their distances, or give the estimator a metric."
        )
    matrix: Floats = check_array(
        distances, dtype=np.float64, ensure_all_finite=False, input_name=name
    )
    check_finite(matrix, name)
    if square and matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{name} must be the square matrix of precomputed distances "
            f"between the training curves, got shape {matrix.shape}."
        )
    if matrix.min() < 0:
        row, column = np.argwhere(matrix < 0)[0]
        raise ValueError(
            f"Negative values in data: {name} has {matrix[row, column]:g} at "
            f"row {row}, column {column}. Pass non-negative distances."
        )
    if square and matrix[0].any() != matrix[:, 0].any():
        raise ValueError(
            f"{name} holds only one triangle of the distances. Pass the "
            f"symmetric matrix: {name} + {name}.T."
        )
    # Allows for the rounding of distances computed from inner products.
    if square and matrix.diagonal().max() > 1e-3 * matrix.max():
        row = matrix.diagonal().argmax()
        raise ValueError(
            f"{name} has {matrix[row, row]:g} on its diagonal at row {row}, "
            "but a curve is at distance 0 from itself. Pass distances, not "
            "similarities, with rows and columns in the same order."
        )
    return matrix


@cache
def _lower(size: int) -> Mask:
    return np.tri(size, dtype=np.bool_)


def copy_columns(rows: Floats, columns: slice) -> Floats:
    """The `Measure` of distances that are already computed."""
    return np.array(rows[:, columns], order="C")


@dataclass(frozen=True, eq=False)
class DistanceRows:
    """Distances from some curves (rows) to the training curves (columns).

    Attributes:
        queries: The embedded curves of the rows.
        measure: Computes the distances of a slice of `queries`.
        n_columns: The number of training curves.
        own: If the rows are training curves, each one's own column.
        workers: Who computes the blocks.
    """

    queries: Any
    measure: Measure
    n_columns: int
    own: Indices | None = None
    workers: Workers = field(default_factory=Workers)

    @classmethod
    def from_square(cls, matrix: Floats) -> "DistanceRows":
        """Wrap the matrix of distances between the training curves."""
        return cls(matrix, copy_columns, len(matrix), np.arange(len(matrix)))

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def is_square(self) -> bool:
        """Whether the rows are all the training curves."""
        return self.own is not None and len(self) == self.n_columns

    def subset(self, rows: Indices) -> "DistanceRows":
        """Keep some rows, given in ascending order, and all columns."""
        if len(rows) == len(self):
            return self
        own = None if self.own is None else self.own[rows]
        return replace(self, queries=self.queries[rows], own=own)

    def kept(self) -> "DistanceRows":
        """Keep a small matrix in memory, for work that makes many passes."""
        is_large = len(self) * self.n_columns > _LARGEST_KEPT**2
        if is_large or self.measure is copy_columns:
            return self
        return replace(self, queries=self.to_array(), measure=copy_columns)

    def stack(
        self,
        function: Callable[[Floats, slice], NDArray[Any]],
        label: str,
        *,
        width: int = 0,
    ) -> NDArray[Any]:
        """Join the results of ``function(block, rows)`` over all blocks.

        A training curve is left out of its own row: that distance is
        infinite. `width` is how many numbers `function` holds per row.
        """
        blocks = row_blocks(len(self), max(self.n_columns, width))
        work = partial(self._apply, function)
        result = np.empty(0)
        parts = self.workers.each(work, blocks, label)
        for rows, part in zip(blocks, parts, strict=True):
            if rows.start == 0:
                check_memory(
                    len(self) * part[0].size,
                    f"{label}: {part[0].size} values for each of "
                    f"{len(self)} curves",
                    "Use fewer curves or candidates",
                )
                result = np.empty((len(self), *part.shape[1:]), part.dtype)
            result[rows] = part
        return result

    def map_pairs(
        self, function: Callable[[Floats], R], label: str
    ) -> Iterator[tuple[slice, R]]:
        """Yield the rows of each block, and `function` of the block.

        Of a square matrix only the upper triangle is computed: a block
        starts at its first row's own column, and is 0 up to the diagonal.
        """
        blocks = row_blocks(len(self), self.n_columns)
        work = partial(self._apply_to_pairs, function)
        return zip(blocks, self.workers.each(work, blocks, label), strict=True)

    def to_array(self, remedy: str = "Use fewer curves at a time") -> Floats:
        """Compute the whole matrix."""
        shape = (len(self), self.n_columns)
        check_memory(
            shape[0] * shape[1],
            f"A dense {shape[0]} x {shape[1]} distance matrix",
            remedy,
        )
        if self.measure is copy_columns:
            return copy_columns(self.queries, slice(None))
        matrix = np.empty(shape)
        for rows, block in self.map_pairs(np.asarray, "Distances"):
            matrix[rows, self.n_columns - block.shape[1] :] = block
            if self.is_square:
                matrix[rows, rows] += block[:, : len(block)].T
                matrix[rows, : rows.start] = matrix[: rows.start, rows].T
        return matrix

    def _apply(self, function: Callable[[Floats, slice], R], rows: slice) -> R:
        block = self.measure(self.queries[rows], slice(None))
        if self.own is not None:
            block[np.arange(len(block)), self.own[rows]] = np.inf
        return function(block, rows)

    def _apply_to_pairs(
        self, function: Callable[[Floats], R], rows: slice
    ) -> R:
        first = rows.start if self.is_square else 0
        block = self.measure(self.queries[rows], slice(first, None))
        if self.is_square:
            np.copyto(block[:, : len(block)], 0, where=_lower(len(block)))
        elif self.own is not None:
            block[np.arange(len(block)), self.own[rows]] = 0
        return function(block)
