"""Sums weighted by exp(-u^p / p), for all bandwidths in one pass.

A weight is ``exp(-rate * t)``, where t depends on the distance alone and the
rate on the bandwidth alone. The values of t fall in narrow bins, and in each
bin the exponential is its Taylor series around the centre. So one pass adds
up a few powers in each bin, and those give the sum under every rate.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .compiled import compiled

# With 8 bins to each doubling of t and 8 terms, no weight is off by more than
# 2e-11 of the largest.
_BIN_BITS = 3
_BINS_PER_OCTAVE = 2**_BIN_BITS
_TERMS = 8
# All t below this share one bin, whose series around 0 is as accurate.
_FIRST_EDGE = 1 / 8
# A weight below exp(-40) is lost in the rounding of the largest, which is 1.
_LAST_EXPONENT = 40
# Rounding can keep exp(-x) - 1 just above -1, however large x grows.
_VANISHED = -1 + 1e-15
# The series of a wider range of bandwidths would overflow.
WIDEST_RATIO = 1e12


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
    """Fill `sums`, of shape (rows, q, candidates).

    `decays` holds ``exp(-rate * centre) - 1`` for the bins of the first
    octave, by row, bin and candidate. `exponents` is room for one row's t.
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
            at = ((exponent_bits[j] - first_bits) >> (52 - _BIN_BITS)) + 1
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

        # Step 3: evaluate each bin's series under every rate.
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
                m0, m1, m2, m3 = m[0], m[1], m[2] / 2, m[3] / 6
                m4, m5, m6, m7 = m[4] / 24, m[5] / 120, m[6] / 720, m[7] / 5040
                total = sums[row, c]
                for k in range(len(total)):
                    z = -rate[k]
                    tail = m4 + z * (m5 + z * (m6 + z * m7))
                    series = m0 + z * (m1 + z * (m2 + z * (m3 + z * tail)))
                    total[k] += weight[k] * series
                for term in range(_TERMS):
                    m[term] = 0.0
