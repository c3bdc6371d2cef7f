"""Kernel-weighted sums, for all bandwidths in one pass over the distances.

Here u is a distance d over a bandwidth h.

`polynomial_sums` serves kernels that are polynomials in 1 - u^2, such as
Epanechnikov's. It bins the distances between successive bandwidths, sums the
powers of 1 - u^2 in each bin (the moments), and carries them from each
bandwidth to the next.

`exponential_sums` serves ``exp(-u^p / p)``, much as the fast Gauss transform
does. A weight is ``exp(-rate * t)``, where t depends on the distance alone and
the rate on the bandwidth alone. The values of t fall in narrow bins, and in
each bin the exponential is its Taylor series around the centre. So one pass
adds up a few powers in each bin, and those give the sum under every rate. An
octave is the range over which t doubles.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import TIE, Floats
from .compiled import compiled

# The largest size of the table that looks up the bin of a distance.
_MAX_CELLS = 4096
# A float64 has this many bits below those of its exponent.
_MANTISSA_BITS = 52
# With 8 bins to each doubling of t and 8 terms, no weight is off by more than
# 2e-11 of the largest.
_BIN_BITS = 3
_BINS_PER_OCTAVE = 2**_BIN_BITS
_TERMS = 8  # `_sum_series` spells out exactly this many.
# All t below this share one bin, whose series around 0 is as accurate.
_FIRST_EDGE = 1 / 8
# A weight below exp(-40) is lost in the rounding of the largest, which is 1.
_LAST_EXPONENT = 40
# Rounding can keep exp(-x) - 1 just above -1, however large x grows.
_VANISHED = -1 + 1e-15
# The series of a wider range of bandwidths would overflow.
WIDEST_RATIO = 1e12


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
    n_rows, n_bins = bandwidths.shape
    n, q = values.shape
    power = len(coefficients) - 1
    # A last bin takes what no bandwidth holds; its NaN ends every search.
    padded = np.full((n_rows, n_bins + 1), np.nan)
    padded[:, :-1] = bandwidths
    # A distance that ties with a bandwidth is inside a uniform kernel's
    # window, and outside any other's.
    edges = padded * (1 - TIE if power else 1 + TIE)

    # Read as an integer, the bits of a positive float grow like its logarithm.
    # So (bits - base) >> shift is a cell of a table that gives the bin, or one
    # just below it, without a binary search. A few cells are spare, for the
    # distances below the first edge and above the last.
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
    """Fill `sums` for `polynomial_sums`, one row of distances at a time.

    Args:
        distances: Of shape (rows, n).
        bits: The memory of `distances`, read as integers.
        values: What to sum, flattened from the shape (n, q).
        bandwidths: Of shape (rows, candidates + 1), with NaN at the end.
        edges: The upper edges of the bins, shaped like `bandwidths`.
        bases: For each row, the bits at which the first cell starts.
        shifts: For each row, the base-2 logarithm of the width of a cell.
        last_cells: The cell of each edge, shaped like `edges`, or with one row
            if all rows share their bandwidths.
        table: Work space for the lowest bin of each cell.
        bins: Work space for the bin of each distance, of shape (n,).
        moments: Work space, flattened from (candidates + 1, powers, q).
        coefficients: Those of the polynomial, from the constant upwards.
        sums: The result, of shape (rows, candidates, q).
    """
    # Plain indexing and arithmetic only: views, min and ** compile slowly.
    # Hot indices are unsigned, as numba tests signed ones for being negative.
    n_rows, n_bins, q = sums.shape
    n_powers = coefficients.shape[0]
    n = bins.shape[0]
    size = n_powers * q
    for row in range(n_rows):
        # Step 1: fill the table, unless that of the first row serves all.
        start = 0
        for b in range(n_bins + 1 if row < last_cells.shape[0] else 0):
            for cell in range(start, last_cells[row, b] + 1):
                table[np.uint64(cell)] = b
            start = last_cells[row, b] + 1
        for i in range(moments.shape[0]):
            moments[i] = 0.0

        # Step 2: find each distance's cell, and from there its bin. Separate
        # short loops run faster than one long one.
        base = bases[row]
        shift = shifts[row]
        top = table.shape[0] - 1
        for j in range(n):
            cell = (bits[row, j] - base) >> shift if bits[row, j] > base else 0
            bins[j] = cell if cell < top else top
        for j in range(n):
            at = table[bins[j]]
            at += np.uint32(distances[row, j] >= edges[row, at])
            while distances[row, j] >= edges[row, at]:
                at += np.uint32(1)
            bins[j] = at

        # Step 3: in each bin, sum the values times the powers of t = 1 - u^2.
        if q == 2 and n_powers == 2:  # The default case, unrolled for speed.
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

        # Step 4: from the narrowest bandwidth up, evaluate the polynomial and
        # add the bin's moments to those of the next.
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


def exponential_sums(
    distances: Floats,
    values: Floats,
    bandwidths: Floats,
    power: int,
    degree: int = 0,
) -> Floats:
    """Sum the rows of `values`, weighted by ``u^degree exp(-u^p / p)``.

    Here ``u = d / h``, and the exponential is relative to its value at the
    least distance of the row. An infinite distance has no weight.

    Args:
        distances: A block, of shape (rows, n).
        values: What to sum, of shape (n, q).
        bandwidths: Ascending in each row, of shape (rows, candidates).
        power: The exponent p, 1 or 2.
        degree: The exponent of the factor u.

    Returns:
        The sums, of shape (rows, candidates, q).
    """
    # t is u^p / p under the narrowest bandwidth, whose rate is therefore 1.
    # The bins reach the t at which even the widest gives no weight.
    ratios = bandwidths[:, :1] / bandwidths
    rates = np.ascontiguousarray(ratios**power)
    span = _LAST_EXPONENT / rates.min() / _FIRST_EDGE
    octaves = 2.0 ** np.arange(math.ceil(math.log2(span)))
    steps = 1 + (np.arange(_BINS_PER_OCTAVE) + 0.5) / _BINS_PER_OCTAVE
    centers = _FIRST_EDGE * np.outer(octaves, steps)
    exponents = np.empty(len(values))
    sums = np.zeros((len(distances), values.shape[1], rates.shape[1]))
    _sum_series(
        np.require(distances, np.float64, ["C", "W"]),
        distances.min(axis=1),
        np.require(values, np.float64, ["C", "W"]),
        1 / bandwidths[:, 0],
        power,
        degree,
        rates,
        np.append(0, centers),
        np.expm1(-centers[0, :, np.newaxis] * rates[:, np.newaxis]),
        exponents,
        exponents.view(np.int64),
        np.float64(_FIRST_EDGE).view(np.int64),
        sums,
    )
    sums *= ratios[:, np.newaxis] ** degree
    return sums.swapaxes(1, 2)


@compiled
def _sum_series(
    distances: Floats,
    nearest: Floats,
    values: Floats,
    scales: Floats,
    power: int,
    degree: int,
    rates: Floats,
    centers: Floats,
    decays: Floats,
    exponents: Floats,
    exponent_bits: NDArray[np.int64],
    first_bits: np.int64,
    sums: Floats,
) -> None:
    """Fill `sums` for `exponential_sums`, one row of distances at a time.

    Args:
        distances: Of shape (rows, n).
        nearest: The least distance of each row.
        values: What to sum, of shape (n, q).
        scales: One over the narrowest bandwidth of each row.
        power: The exponent p, 1 or 2.
        degree: The exponent of the factor u.
        rates: Of shape (rows, candidates).
        centers: The value of t around which each bin's series is expanded.
        decays: ``exp(-rate * centre) - 1`` for the bins of the first octave,
            of shape (rows, bins of an octave, candidates). It is overwritten.
        exponents: Work space for one row's t, of shape (n,).
        exponent_bits: The memory of `exponents`, read as integers.
        first_bits: The bits of the upper edge of the first bin.
        sums: The result, of shape (rows, q, candidates); zeros on entry.
    """
    n, q = values.shape
    n_bins = len(centers)
    # A last bin takes the distances that have no weight.
    moments = np.zeros((n_bins + 1, q, _TERMS))
    is_used = np.zeros(n_bins + 1, np.bool_)
    origins = np.append(centers, 0.0)
    bins = np.empty(n, np.uint32)
    ones = np.ones(rates.shape[1])
    weights = np.empty(rates.shape[1])
    for row in range(len(distances)):
        # Step 1: t and its bin. The bits of a float grow like its logarithm.
        least = nearest[row]
        scale = scales[row]
        for j in range(n):
            d = distances[row, j]
            mean = (d + least) * (scale / 2) if power == 2 else 1.0
            exponents[j] = (d - least) * scale * mean
        for j in range(n):
            at = (
                (exponent_bits[j] - first_bits) >> (_MANTISSA_BITS - _BIN_BITS)
            ) + 1
            bins[j] = 0 if at < 0 else (at if at < n_bins else n_bins)

        # Step 2: in each bin, sum the values times the powers of t - centre.
        for j in range(n):
            b = bins[j]
            is_used[b] = True
            x = exponents[j] - origins[b]
            x2 = x * x
            x4 = x2 * x2
            factor = 1.0
            for _ in range(degree):
                factor *= distances[row, j] * scale
            for c in range(q):
                even = factor * values[j, c]
                odd = even * x
                moments[b, c, 0] += even
                moments[b, c, 1] += odd
                moments[b, c, 2] += even * x2
                moments[b, c, 3] += odd * x2
                moments[b, c, 4] += even * x4
                moments[b, c, 5] += odd * x4
                moments[b, c, 6] += even * x2 * x4
                moments[b, c, 7] += odd * x2 * x4

        # Step 3: evaluate each bin's series under every rate, by Horner's
        # rule. The divisors of the moments are the factorials.
        rate = rates[row]
        for b in range(n_bins):
            if b > 0:
                decay = decays[row, (b - 1) % _BINS_PER_OCTAVE]
                for k in range(len(decay)):
                    weights[k] = 1 + decay[k] if decay[k] > _VANISHED else 0.0
                    # An octave on, the centre doubles and the weight squares.
                    decay[k] *= 2 + decay[k]
            if not is_used[b]:
                continue
            is_used[b] = False
            weight = weights if b > 0 else ones
            for c in range(q):
                m = moments[b, c]
                m0 = m[0]
                m1 = m[1]
                m2 = m[2] / 2
                m3 = m[3] / 6
                m4 = m[4] / 24
                m5 = m[5] / 120
                m6 = m[6] / 720
                m7 = m[7] / 5040
                total = sums[row, c]
                for k in range(len(total)):
                    z = -rate[k]
                    tail = m4 + z * (m5 + z * (m6 + z * m7))
                    series = m0 + z * (m1 + z * (m2 + z * (m3 + z * tail)))
                    total[k] += weight[k] * series
                for term in range(_TERMS):
                    m[term] = 0.0
