"""A distance matrix that is computed one block of rows at a time.

`DistanceRows` stands for the matrix without storing it, so that memory grows
only linearly with the number of curves. It holds embedded curves, which are
the arrays into which a metric turns curves before it compares them. It also
applies the held-out rule, which says which training curves must not be used to
predict a given training curve.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from skfda import FData
from sklearn.utils import check_array

from .._numerics.arrays import (
    Floats,
    Indices,
    MapBlocks,
    Measure,
    dense_matrix,
    in_turn,
    row_blocks,
)
from .._validation import check_finite, check_memory
from ._fit import LocalFit
from ._held_out import HeldOutRule

R = TypeVar("R")
S = TypeVar("S", bound=np.generic)

# Up to this many rows (72 MB), keeping a matrix beats computing it again.
_LARGEST_KEPT = 3000
# The diagonal of a user's matrix may reach this share of its largest entry,
# because distances computed from inner products are rounded.
_DIAGONAL_TOLERANCE = 1e-3


def copy_columns(rows: Floats, columns: slice) -> Floats:
    """Copy some columns: the `Measure` of rows that are already distances."""
    return np.array(rows[:, columns], order="C")


@dataclass(frozen=True, eq=False)
class DistanceRows:
    """Distances from some curves (rows) to the training curves (columns).

    Attributes:
        queries: The embedded curves of the rows.
        measure: Maps some of the `queries` and a slice of the training curves
            to the block of their distances.
        rule: Which training curves are hidden from which, and their weights.
        own: If the rows are training curves, each one's own column. None if
            they are new curves, from which nothing is hidden.
        map_blocks: Runs the work on each block, maybe in parallel.
        local_fit: The fit that a selector scores on these distances.
    """

    queries: Any
    measure: Measure
    rule: HeldOutRule
    own: Indices | None = None
    map_blocks: MapBlocks = in_turn
    local_fit: LocalFit = field(default_factory=LocalFit)

    def __len__(self) -> int:
        return len(self.queries)

    def __array__(self, dtype: None = None, copy: None = None) -> Floats:
        return self.to_array()

    @property
    def is_square(self) -> bool:
        """Whether the rows are all the training curves."""
        return self.own is not None and len(self) == len(self.rule)

    def own_columns(self, rows: slice) -> Indices:
        """Return the columns of some rows, which must be training curves."""
        assert self.own is not None
        return self.own[rows]

    def subset(self, rows: Indices) -> "DistanceRows":
        """Keep some rows, given in ascending order, and all columns."""
        if len(rows) == len(self):
            return self
        own = None if self.own is None else self.own[rows]
        return replace(self, queries=self.queries[rows], own=own)

    def in_memory(self) -> "DistanceRows":
        """Compute and store the matrix if it is small, to speed up passes."""
        is_large = len(self) * len(self.rule) > _LARGEST_KEPT**2
        if is_large or self.measure is copy_columns:
            return self
        return replace(self, queries=self.to_array(), measure=copy_columns)

    def to_array(self, remedy: str = "Use fewer curves at a time") -> Floats:
        """Compute the whole matrix, with nothing hidden.

        If it is too large for memory, `remedy` is the error's advice.
        """
        if self.measure is copy_columns:
            return copy_columns(self.queries, slice(None))
        n = len(self.rule)
        mapper = self.map_blocks
        return dense_matrix(
            self.measure, self.queries, n, self.is_square, remedy, mapper
        )

    def stack(
        self,
        function: Callable[[Floats, slice], NDArray[S]],
        label: str,
        *,
        width: int = 0,
    ) -> NDArray[S]:
        """Join the results of ``function(block, rows)`` over all blocks.

        Args:
            function: Takes a block of shape (rows, n) and the slice of its
                rows, and returns an array with as many rows. In the block,
                the distances that the held-out rule hides are infinite.
            label: Names the work, in a progress bar and in errors.
            width: How many numbers `function` holds per row. The more, the
                fewer rows a block has.
        """

        def work(rows: slice) -> NDArray[S]:
            block = self.measure(self.queries[rows], slice(None))
            if self.own is not None:
                block[self.rule.hidden(self.own[rows])] = np.inf
            return function(block, rows)

        n = len(self)
        blocks = row_blocks(len(self), max(len(self.rule), width))
        parts = self.map_blocks(work, blocks, label)
        for rows, part in zip(blocks, parts, strict=True):
            if rows.start == 0:  # The first part shows the shape of the rest.
                what = f"{label}: {part[0].size} values for each of {n} curves"
                remedy = "Use fewer curves or candidates"
                check_memory(n * part[0].size, what, remedy)
                result = np.empty((n, *part.shape[1:]), part.dtype)
            result[rows] = part
        return result

    def map_pairs(
        self, function: Callable[[Floats], R], label: str
    ) -> Iterator[tuple[slice, R]]:
        """Yield the rows of each block, and `function` of the block.

        The rows must be training curves. Pairs that the held-out rule hides
        are set to 0. Of a square matrix only the upper triangle is visited, so
        that each pair comes once: a block starts at its first row's own
        column, and is 0 up to and on the diagonal.
        """

        def work(rows: slice) -> R:
            first = rows.start if self.is_square else 0
            block = self.measure(self.queries[rows], slice(first, None))
            hidden = self.rule.hidden(self.own_columns(rows))[:, first:]
            if self.is_square:
                hidden[:, : len(block)] |= np.tri(len(block), dtype=np.bool_)
            block[hidden] = 0
            return function(block)

        blocks = row_blocks(len(self), len(self.rule))
        return zip(blocks, self.map_blocks(work, blocks, label), strict=True)


def read_distances(distances: object, name: str, *, square: bool) -> Floats:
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
    if square and matrix.diagonal().max() > _DIAGONAL_TOLERANCE * matrix.max():
        row = matrix.diagonal().argmax()
        raise ValueError(
            f"{name} has {matrix[row, row]:g} on its diagonal at row {row}, "
            "but a curve is at distance 0 from itself. Pass distances, not "
            "similarities, with rows and columns in the same order."
        )
    return matrix
