"""Sums weighted by (1 - u^2)^p, for all bandwidths in one pass."""

import numpy as np

from .compiled import compiled
from .neighbors import TIE
from .typing import Floats, Indices

_MAX_CELLS = 4096


def polynomial_sums(
    distances: Floats, values: Floats, bandwidths: Floats, power: int
) -> Floats:
    """Sum the rows of `values`, weighted by ``(1 - (d / h)^2)^power``.

    Each distance falls in the bin of the first bandwidth that holds it.
    A bin gathers the powers of its own ``1 - (d / h)^2``, and passes them
    on to the next with positive coefficients, so no digits cancel.

    Args:
        distances: A block, of shape (rows, n).
        values: What to sum, of shape (n, q).
        bandwidths: Ascending in each row, of shape (rows, candidates).
        power: The exponent; 0 is the uniform kernel.

    Returns:
        The sums, of shape (rows, candidates, q).
    """
    distances = np.require(distances, np.float64, ["C", "W"])
    bandwidths = np.array(bandwidths, order="C")
    n_rows, n_bins = bandwidths.shape
    edges = np.full((n_rows, n_bins + 1), np.nan)  # NaN stops the search.
    edges[:, :-1] = bandwidths * (1 - TIE if power else 1 + TIE)
    sums = np.empty((n_rows, n_bins, values.shape[1]))
    _accumulate(
        distances,
        distances.view(np.int64),
        np.require(values, np.float64, ["C", "W"]),
        bandwidths,
        edges,
        edges.view(np.int64),
        np.empty(min(_MAX_CELLS, distances.shape[1] + 2), dtype=np.int32),
        np.zeros(n_bins + 1),
        np.empty((n_bins + 1, power + 1, values.shape[1])),
        sums,
    )
    return sums


@compiled
def _accumulate(
    distances: Floats,
    distance_bits: Indices,
    values: Floats,
    bandwidths: Floats,
    edges: Floats,
    edge_bits: Indices,
    first_bin: Indices,
    inverses: Floats,
    moments: Floats,
    sums: Floats,
) -> None:
    n_rows, n_bins, n_values = sums.shape
    n_powers, last_cell = moments.shape[1], len(first_bin) - 1
    for row in range(n_rows):
        # The bits of a positive float grow like its logarithm: they index
        # a table that gives the bin at once, or one just below it.
        base, shift = edge_bits[row, 0], 0
        while (edge_bits[row, n_bins - 1] - base) >> shift >= last_cell - 1:
            shift += 1
        base -= 1 << shift
        cell = 0
        for b in range(n_bins + 1):
            stop = last_cell
            if b < n_bins:
                stop = (edge_bits[row, b] - base) >> shift
                inverses[b] = 1 / bandwidths[row, b]
            while cell <= stop:
                first_bin[cell] = b
                cell += 1
            for k in range(n_powers):
                for c in range(n_values):
                    moments[b, k, c] = 0.0

        for j in range(distances.shape[1]):
            d = distances[row, j]
            cell = (max(distance_bits[row, j], base) - base) >> shift
            # Unsigned, so that numba does not test for a negative index.
            at = np.uint64(first_bin[np.uint64(min(cell, last_cell))])
            while d >= edges[row, at]:
                at += np.uint64(1)
            u = d * inverses[at]
            t = 1 - u * u
            if n_powers == 2 and n_values == 2:  # The defaults, unrolled.
                moments[at, 0, 0] += values[j, 0]
                moments[at, 0, 1] += values[j, 1]
                moments[at, 1, 0] += t * values[j, 0]
                moments[at, 1, 1] += t * values[j, 1]
            else:
                term = 1.0
                for k in range(n_powers):
                    for c in range(n_values):
                        moments[at, k, c] += term * values[j, c]
                    term *= t

        for b in range(n_bins):
            for c in range(n_values):
                sums[row, b, c] = moments[b, n_powers - 1, c]
            if b + 1 == n_bins:
                break
            # In the next bin t becomes (1 - r) + r t; de Casteljau's
            # steps expand its powers.
            r = bandwidths[row, b] / bandwidths[row, b + 1]
            r *= r
            for k in range(n_powers):
                for c in range(n_values):
                    moments[b + 1, k, c] += moments[b, 0, c]
                    for i in range(n_powers - 1 - k):
                        moments[b, i, c] *= 1 - r
                        moments[b, i, c] += r * moments[b, i + 1, c]
