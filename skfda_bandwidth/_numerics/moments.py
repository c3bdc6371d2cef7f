"""Sums weighted by a polynomial in 1 - u^2, for all bandwidths in one pass."""

import numpy as np
from numpy.typing import NDArray

from .arrays import TIE, Floats
from .compiled import compiled

_MAX_CELLS = 4096


def polynomial_sums(
    distances: Floats, values: Floats, bandwidths: Floats, coefficients: Floats
) -> Floats:
    """Sum the rows of `values`, weighted by a polynomial in ``1 - (d/h)^2``.

    Each distance falls in the bin of the first bandwidth that holds it.
    A bin gathers the powers of its own ``1 - (d / h)^2``, and passes them
    on to the next with positive coefficients, so no digits cancel.

    Args:
        distances: A block, of shape (rows, n).
        values: What to sum, of shape (n, q).
        bandwidths: Ascending in each row, of shape (rows, candidates).
        coefficients: Those of the polynomial, from the constant upwards.

    Returns:
        The sums, of shape (rows, candidates, q).
    """
    distances = np.require(distances, np.float64, ["C", "W"])
    (n_rows, n_bins), (n, q) = bandwidths.shape, values.shape
    power = len(coefficients) - 1
    # A last bin takes what no bandwidth holds; its NaN ends every search.
    padded = np.full((n_rows, n_bins + 1), np.nan)
    padded[:, :-1] = bandwidths
    edges = padded * (1 - TIE if power else 1 + TIE)

    # The bits of a positive float grow like its logarithm. Shifted, they
    # index a table that gives the bin at once, or one just below it.
    shared = bandwidths.strides[0] == 0  # Then the first row's table serves.
    n_cells = _MAX_CELLS if shared else min(_MAX_CELLS, n // 2 + 4)
    edge_bits = edges.view(np.int64)[:, :-1]
    spans = (edge_bits[:, -1] - edge_bits[:, 0]) / (n_cells - 3)
    shifts = np.ceil(np.log2(spans + 1)).astype(np.int64)
    bases = edge_bits[:, 0] - (1 << shifts)
    last_cells = np.full((n_rows, n_bins + 1), n_cells - 1)
    last_cells[:, :-1] = (edge_bits - bases[:, None]) >> shifts[:, None]

    sums = np.empty((n_rows, n_bins, q))
    _accumulate(
        distances,
        distances.view(np.int64),
        np.require(values, np.float64, ["C", "W"]).ravel(),
        padded,
        edges,
        bases,
        shifts,
        last_cells[:1] if shared else last_cells,
        np.empty(n_cells, dtype=np.uint32),
        np.empty(n, dtype=np.uint32),
        np.empty((n_bins + 1) * (power + 1) * q),
        coefficients,
        sums,
    )
    return sums


@compiled
def _accumulate(
    distances: Floats,
    bits: NDArray[np.int64],
    values: Floats,
    bandwidths: Floats,
    edges: Floats,
    bases: NDArray[np.int64],
    shifts: NDArray[np.int64],
    last_cells: NDArray[np.int64],
    table: NDArray[np.uint32],
    bins: NDArray[np.uint32],
    moments: Floats,
    coefficients: Floats,
    sums: Floats,
) -> None:
    # Plain indexing and arithmetic only: views, min and ** compile slowly.
    # Hot indices are unsigned, as numba tests signed ones for being negative.
    n_rows, n_bins, q = sums.shape
    n_powers = coefficients.shape[0]
    n, size = bins.shape[0], n_powers * q
    for row in range(n_rows):
        start = 0
        for b in range(n_bins + 1 if row < last_cells.shape[0] else 0):
            for cell in range(start, last_cells[row, b] + 1):
                table[np.uint64(cell)] = b
            start = last_cells[row, b] + 1
        for i in range(moments.shape[0]):
            moments[i] = 0.0

        # Three short loops run faster than one long one.
        base, shift, top = bases[row], shifts[row], table.shape[0] - 1
        for j in range(n):
            cell = (bits[row, j] - base) >> shift if bits[row, j] > base else 0
            bins[j] = cell if cell < top else top
        for j in range(n):
            at = table[bins[j]]
            at += np.uint32(distances[row, j] >= edges[row, at])
            while distances[row, j] >= edges[row, at]:
                at += np.uint32(1)
            bins[j] = at
        if q == 2 and n_powers == 2:  # The defaults, unrolled.
            for j in range(n):
                u = distances[row, j] / bandwidths[row, bins[j]]
                t = 1 - u * u
                first = values[np.uint64(2 * j)]
                second = values[np.uint64(2 * j + 1)]
                cell = int(bins[j]) * 4
                moments[np.uint64(cell)] += first
                moments[np.uint64(cell + 1)] += second
                moments[np.uint64(cell + 2)] += t * first
                moments[np.uint64(cell + 3)] += t * second
        elif n_powers == 1:  # The uniform kernel needs no distances.
            for c in range(q):
                for j in range(n):
                    value = values[np.uint64(j * q + c)]
                    moments[np.uint64(int(bins[j]) * q + c)] += value
        else:
            for j in range(n):
                u = distances[row, j] / bandwidths[row, bins[j]]
                term = 1.0
                for k in range(n_powers):
                    cell = int(bins[j]) * size + k * q
                    for c in range(q):
                        value = values[np.uint64(j * q + c)]
                        moments[np.uint64(cell + c)] += term * value
                    term *= 1 - u * u

        for b in range(n_bins):
            start = b * size
            for c in range(q):
                total = 0.0
                for k in range(n_powers):
                    total += coefficients[k] * moments[start + k * q + c]
                sums[row, b, c] = total
            # In the next bin t becomes (1 - r) + r t; de Casteljau's
            # steps expand its powers.
            u = bandwidths[row, b] / bandwidths[row, b + 1]
            r = u * u
            for k in range(n_powers):
                for c in range(q):
                    moments[start + size + k * q + c] += moments[start + c]
                for i in range(start, start + size - (k + 1) * q):
                    moments[i] = (1 - r) * moments[i] + r * moments[i + q]
