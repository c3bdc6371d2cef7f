"""A distance matrix, worked on a block of rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from skfda._utils._numerics.arrays import Floats, Indices
from skfda.misc.bandwidth_selection._fit import LocalFit
from skfda.misc.bandwidth_selection._held_out import HeldOutRule
from sklearn.utils import check_array, gen_batches

# A block holds about a million numbers, which stay in the processor's cache.
_BLOCK_SIZE = 2**20


@dataclass(frozen=True, eq=False)
class DistanceRows:
    """Distances from some curves (rows) to the training curves (columns).

    If the rows are training curves, `own` has each one's own column.
    """

    matrix: Floats
    rule: HeldOutRule
    own: Indices | None = None
    local_fit: LocalFit = field(default_factory=LocalFit)

    def __len__(self) -> int:
        return len(self.matrix)

    def own_columns(self, rows: slice) -> Indices:
        """Return the columns of some rows, which must be training curves."""
        return self.own[rows]

    def subset(self, rows: Indices) -> "DistanceRows":
        """Keep some of the training rows, and all columns."""
        return replace(self, matrix=self.matrix[rows], own=self.own[rows])

    def stack(
        self, function: Callable[[Floats, slice], Floats], *, width: int = 0
    ) -> Floats:
        """Join the results of ``function(block, rows)`` over all blocks.

        A training curve is infinitely far from itself. `width` is how many
        numbers `function` holds per row.
        """
        size = _BLOCK_SIZE // max(len(self.rule), width) + 1
        parts = []
        for rows in gen_batches(len(self), size):
            block = self.matrix[rows].copy()
            if self.own is not None:
                block[np.arange(len(block)), self.own[rows]] = np.inf
            parts.append(function(block, rows))
        return np.concatenate(parts)


def read_distances(distances: ArrayLike, name: str, *, square: bool) -> Floats:
    """Return a matrix of distances as checked floats."""
    matrix = check_array(distances, dtype=np.float64)
    if matrix.min() < 0 or (square and len(matrix) != matrix.shape[1]):
        kind = "square" if square else "non-negative"
        raise ValueError(f"{name} must be a {kind} matrix of distances.")
    return matrix
