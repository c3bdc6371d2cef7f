"""A distance matrix that exists one block of rows at a time."""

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


def copy_columns(rows: Floats, columns: slice) -> Floats:
    """The `Measure` of distances that are already computed."""
    return np.array(rows[:, columns], order="C")


@dataclass(frozen=True, eq=False)
class DistanceRows:
    """Distances from some curves (rows) to the training curves (columns).

    Attributes:
        queries: The embedded curves of the rows.
        measure: Computes the distances of a slice of `queries`.
        rule: The training curves' held-out rule.
        own: If the rows are training curves, each one's own column.
        map_blocks: Runs the work on each block, maybe in parallel.
        local_fit: What the distances are for.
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

    def subset(self, rows: Indices) -> "DistanceRows":
        """Keep some rows, given in ascending order, and all columns."""
        if len(rows) == len(self):
            return self
        own = None if self.own is None else self.own[rows]
        return replace(self, queries=self.queries[rows], own=own)

    def in_memory(self) -> "DistanceRows":
        """Keep a small matrix, for work that makes many passes over it."""
        is_large = len(self) * len(self.rule) > _LARGEST_KEPT**2
        if is_large or self.measure is copy_columns:
            return self
        return replace(self, queries=self.to_array(), measure=copy_columns)

    def to_array(self, remedy: str = "Use fewer curves at a time") -> Floats:
        """Compute the whole matrix."""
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

        The distances that the held-out rule hides from a training curve are
        infinite. `width` is how many numbers `function` holds per row.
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
            if rows.start == 0:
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

        Each pair of a square matrix comes once: a block starts at its first
        row's own column, and is 0 up to the diagonal. Hidden pairs are 0 too.
        """

        def work(rows: slice) -> R:
            first = rows.start if self.is_square else 0
            block = self.measure(self.queries[rows], slice(first, None))
            hidden = self.rule.hidden(np.asarray(self.own)[rows])[:, first:]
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
    # Allows for the rounding of distances computed from inner products.
    if square and matrix.diagonal().max() > 1e-3 * matrix.max():
        row = matrix.diagonal().argmax()
        raise ValueError(
            f"{name} has {matrix[row, row]:g} on its diagonal at row {row}, "
            "but a curve is at distance 0 from itself. Pass distances, not "
            "similarities, with rows and columns in the same order."
        )
    return matrix
