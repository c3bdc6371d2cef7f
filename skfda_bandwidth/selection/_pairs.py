"""The range and the quantiles of the distances, a block at a time."""

import numpy as np
from numpy.typing import NDArray

from .._numerics.arrays import Floats, Indices, Mask, seeded_subset
from .._numerics.compiled import compiled
from ._distances import DistanceRows


def distance_range(distances: DistanceRows) -> tuple[float, float]:
    """Return the median distance to a nearest distinct curve, and the top."""
    nearest = np.full(len(distances), np.inf)
    largest = 0.0
    for rows, found in distances.map_pairs(_extremes, "Range of distances"):
        by_row, by_column, top = found
        nearest[rows] = np.minimum(nearest[rows], by_row)
        if distances.is_square:
            later = nearest[rows.start :]
            np.minimum(later, by_column, out=later)
        largest = max(largest, top)
    if largest == 0:  # All curves are equal: any bandwidth does.
        return 1.0, 1.0
    return float(np.median(nearest[nearest < np.inf])), largest


@compiled
def _extremes(block: Floats) -> tuple[Floats, Floats, float]:
    """Return the least positive value of each row and column, and the top."""
    by_row = np.empty(block.shape[0])
    by_column = np.full(block.shape[1], np.inf)
    # As integers, which keep the order, and whose minimum is far faster.
    bits = block.view(np.int64)
    row_bits = by_row.view(np.int64)
    column_bits = by_column.view(np.int64)
    infinity = column_bits[0]
    largest = 0
    for i in range(len(bits)):
        least = infinity
        for j in range(bits.shape[1]):
            value = bits[i, j] if bits[i, j] > 0 else infinity
            least = min(least, value)
            column_bits[j] = min(column_bits[j], value)
            largest = max(largest, bits[i, j])
        row_bits[i] = least
    return by_row, by_column, np.array([largest]).view(np.float64)[0]


def pairwise_quantiles(distances: DistanceRows, levels: Floats) -> Floats:
    """Return ``numpy.quantile`` of the visible pairs, without holding them.

    One pass counts the distances in narrow bins; a second collects those
    in the few bins that hold a wanted rank.
    """
    rule = distances.rule
    n_pairs = int((len(rule) - rule.n_hidden[distances.own]).sum())
    n_pairs //= 2 if distances.is_square else 1
    # Any bins would be exact. These hold about 2,000 pairs each.
    wanted = np.zeros(np.clip(n_pairs // 2000, 2**10, 2**21), dtype=np.bool_)
    pilot = distances.subset(seeded_subset(len(distances), 16)).to_array()
    positive = pilot[pilot > 0] if pilot.any() else np.ones(1)
    low, high = np.quantile(positive, [0.001, 0.999]).view(np.int64).tolist()
    shift = ((high - low) // (len(wanted) - 2)).bit_length()

    def count(block: Floats) -> tuple[NDArray[np.int32], Floats]:
        bits = block.view(np.int64)
        counts = np.zeros_like(wanted, np.int32)
        size = _count_and_keep(
            bits.ravel(), low - 2**shift, shift, wanted, counts
        )
        return counts, block.ravel()[:size]

    def collect(block: Floats) -> tuple[Floats, Indices]:
        return np.unique(count(block)[1], return_counts=True)

    counts = np.zeros_like(wanted, np.int64)
    for _, found in distances.map_pairs(lambda b: count(b)[0], "Counting"):
        counts += found
    positions = levels * (n_pairs - 1)
    below = np.floor(positions).astype(np.int64)
    ranks = np.stack([below, np.minimum(below + 1, n_pairs - 1)])
    ranks += counts.sum() - n_pairs  # The zeros that pad blocks rank first.
    bins = np.searchsorted(np.cumsum(counts), ranks, side="right")
    wanted[bins] = True

    parts = [part for _, part in distances.map_pairs(collect, "Ranking")]
    values, repeats = (np.concatenate(x) for x in zip(*parts, strict=True))
    order = np.argsort(values)
    ranks -= np.cumsum(counts * ~wanted)[bins]
    at = np.searchsorted(np.cumsum(repeats[order]), ranks, side="right")
    lower, upper = values[order[np.minimum(at, len(order) - 1)]]
    return np.asarray(lower + (positions - below) * (upper - lower))


@compiled
def _count_and_keep(
    bits: NDArray[np.int64],
    base: int,
    shift: int,
    wanted: Mask,
    counts: NDArray[np.int32],
) -> int:
    """Count by bin, and move the wanted distances to the front."""
    n_found = 0
    top = len(wanted) - 1
    for value in bits:
        # The bits of a non-negative float grow with it.
        at = np.uint64(min((max(value, base) - base) >> shift, top))
        counts[at] += 1
        if wanted[at]:
            bits[n_found] = value
            n_found += 1
    return n_found
