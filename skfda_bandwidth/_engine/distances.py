"""A distance matrix that exists one block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Indices, Mask
from .._validation import check_memory
from .held_out import HeldOutRule
from .local_polynomial import LocalPolynomial
from .workers import Workers, row_blocks

R = TypeVar("R")
S = TypeVar("S", bound=np.generic)
# From embedded curves to a new array of their distances to a slice of the
# training curves.
Measure: TypeAlias = Callable[[Any, slice], Floats]

# Up to here (72 MB) keeping the matrix beats computing it again.
_LARGEST_KEPT = 3000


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
        rule: The training curves' held-out rule.
        own: If the rows are training curves, each one's own column.
        workers: Who computes the blocks.
        is_stored: Whether `queries` are the distances themselves.
        along: If the columns are the points of a grid rather than curves, the
            fit that smooths along it.
    """

    queries: Any
    measure: Measure
    rule: HeldOutRule
    own: Indices | None = None
    workers: Workers = field(default_factory=Workers)
    is_stored: bool = False
    along: LocalPolynomial | None = None

    @classmethod
    def from_square(cls, matrix: Floats) -> "DistanceRows":
        """Wrap the matrix of distances between the training curves."""
        n = len(matrix)
        return cls(
            matrix,
            copy_columns,
            HeldOutRule.leave_one_out(n),
            np.arange(n),
            is_stored=True,
        )

    def __len__(self) -> int:
        return len(self.queries)

    def __array__(self, dtype: None = None, copy: None = None) -> Floats:
        return self.to_array()

    @property
    def n_columns(self) -> int:
        """The number of training curves."""
        return len(self.rule)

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
        if is_large or self.is_stored:
            return self
        return replace(
            self, queries=self.to_array(), measure=copy_columns, is_stored=True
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
        blocks = row_blocks(len(self), max(self.n_columns, width))
        work = partial(self._apply, function)
        result: NDArray[S]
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
        Pairs that the held-out rule hides are 0 too.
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
        if self.is_stored:
            return copy_columns(self.queries, slice(None))
        matrix = np.empty(shape)
        whole = replace(self, rule=self.rule.row_by_row())
        for rows, block in whole.map_pairs(np.asarray, "Distances"):
            matrix[rows, self.n_columns - block.shape[1] :] = block
            if self.is_square:
                matrix[rows, rows] += block[:, : len(block)].T
                matrix[rows, : rows.start] = matrix[: rows.start, rows].T
        return matrix

    def _apply(self, function: Callable[[Floats, slice], R], rows: slice) -> R:
        block = self.measure(self.queries[rows], slice(None))
        if self.own is not None:
            block[self.rule.hidden(self.own[rows])] = np.inf
        return function(block, rows)

    def _apply_to_pairs(
        self, function: Callable[[Floats], R], rows: slice
    ) -> R:
        first = rows.start if self.is_square else 0
        block = self.measure(self.queries[rows], slice(first, None))
        if self.is_square:
            np.copyto(block[:, : len(block)], 0, where=_lower(len(block)))
        if self.own is not None:
            i, j = self.rule.hidden(self.own[rows])
            block[i[j >= first], j[j >= first] - first] = 0
        return function(block)
