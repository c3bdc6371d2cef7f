"""Types of arrays, and the small operations that every part shares."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.utils import check_random_state

from .._validation import check_integer, check_memory

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.RandomState | None
# Takes some embedded curves (as a metric's ``embed`` returns them) and a slice
# of a fixed set of curves. Returns a new array of the distances between them.
Measure: TypeAlias = Callable[[Any, slice], Floats]
# Like ``map`` over blocks of rows, with a label for a progress bar.
MapBlocks: TypeAlias = Callable[
    [Callable[[slice], Any], list[slice], str], Iterator[Any]
]

# Numbers that differ by less than this fraction count as equal.
TIE = 1e-10

# Blocks over 24 MiB or 128 rows are no faster, and would delay Ctrl-C.
_USUAL_BLOCK_MIB = 24
_MOST_BLOCK_ROWS = 128
# With under 16 rows a matrix product only waits for memory. So a block of wide
# rows may grow to hold that many, up to 128 MiB.
_FEWEST_BLOCK_ROWS = 16
_LARGEST_BLOCK_MIB = 128


def squared_norms(vectors: Floats) -> Floats:
    """Return the squared norms along the last axis."""
    norms: Floats = np.einsum("...i,...i->...", vectors, vectors)
    return norms


def centered(y: Floats) -> tuple[Floats, float]:
    """Return the (n, q) responses minus their median, and their spread.

    The spread is the root mean square of the norms of the centred rows.
    """
    residuals = y - np.median(y, axis=0)
    return residuals, float(np.sqrt(squared_norms(residuals).mean()))


def first_minimum(errors: Floats, spread: float) -> Indices:
    """Return the index of the first least squared error along the last axis.

    Errors that differ only by rounding, relative to the `spread` of the
    responses, are tied. So a change of units changes no choice.
    """
    roots = np.sqrt(errors)
    best = roots.min(axis=-1, keepdims=True)
    first: Indices = (roots <= best + TIE * (spread + best)).argmax(axis=-1)
    return first


def in_batches(n_rows: int, size: int) -> list[slice]:
    """Cut rows into slices of `size` rows, and a last one of the rest.

    scikit-learn's ``gen_batches`` does too, but spends 0.1 ms on its checks.
    """
    size = max(size, 1)
    return [slice(i, min(i + size, n_rows)) for i in range(0, n_rows, size)]


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Cut rows into blocks, for work that holds `width` numbers per row."""
    row_mib = 8 * max(width, 1) / 2**20  # A float takes 8 bytes.
    wanted_mib = max(_USUAL_BLOCK_MIB, _FEWEST_BLOCK_ROWS * row_mib)
    budget = min(
        wanted_mib, _LARGEST_BLOCK_MIB, get_config()["working_memory"]
    )
    return in_batches(n_rows, int(min(budget / row_mib, _MOST_BLOCK_ROWS)))


def seeded_subset(n_rows: int, size: int | None, seed: Seed = 0) -> Indices:
    """Return a random subset of `size` rows, in ascending order.

    All rows are returned if `size` is None, or if there are no more than that.
    """
    if size is None or check_integer(size, "max_samples") >= n_rows:
        return np.arange(n_rows)
    return np.sort(check_random_state(seed).choice(n_rows, size, False))


def in_turn(
    work: Callable[[slice], Any], blocks: list[slice], label: str
) -> Iterator[Any]:
    """The `MapBlocks` that works in this thread, and shows nothing."""
    return map(work, blocks)


def dense_matrix(
    measure: Measure,
    queries: Any,
    n_columns: int,
    is_symmetric: bool,
    remedy: str = "Use fewer curves at a time",
    map_blocks: MapBlocks = in_turn,
) -> Floats:
    """Compute a whole matrix of distances, a block of rows at a time.

    Args:
        measure: Gives the distances from some queries to a slice of columns.
        queries: The embedded curves of the rows.
        n_columns: The number of curves that `measure` compares them with.
        is_symmetric: Whether the rows and the columns are the same curves.
            Only the upper triangle is then computed, and mirrored.
        remedy: The advice in the error, if the matrix is too large.
        map_blocks: Runs the work on each block, maybe in parallel.
    """
    n = len(queries)
    check_memory(
        n * n_columns, f"A dense {n} x {n_columns} distance matrix", remedy
    )

    def work(rows: slice) -> Floats:
        first_column = rows.start if is_symmetric else 0
        return measure(queries[rows], slice(first_column, None))

    matrix = np.empty((n, n_columns))
    blocks = row_blocks(n, n_columns)
    for rows, block in zip(
        blocks, map_blocks(work, blocks, "Distances"), strict=True
    ):
        matrix[rows, n_columns - block.shape[1] :] = block
        if is_symmetric:
            upper = np.triu(matrix[rows, rows], 1)
            matrix[rows, rows] = upper + upper.T
            matrix[rows, : rows.start] = matrix[: rows.start, rows].T
    return matrix
