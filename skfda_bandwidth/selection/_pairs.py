"""The range and the quantiles of the distances between training curves.

Both are computed a block of rows at a time, without storing the matrix. Pairs
that the held-out rule hides from each other, such as two scans of one sample,
are left out.

The loops read the bits of each distance as an integer. Non-negative floats
keep their order under that reading, and integers are faster to compare and to
sort into bins.
"""

import numpy as np
from numpy.typing import NDArray

from .._numerics.arrays import Floats, Indices, Mask, seeded_subset
from .._numerics.compiled import compiled
from ._distances import DistanceRows

# The histogram that locates the quantiles. These numbers affect only time and
# memory: the quantiles are exact with any bins.
_PAIRS_PER_BIN = 2000
_FEWEST_BINS = 2**10
_MOST_BINS = 2**21
# The bins span these quantiles of the distances in a few random rows.
_PILOT_LEVELS = (0.001, 0.999)
_PILOT_ROWS = 16


def distance_range(distances: DistanceRows) -> tuple[float, float]:
    """Return a typical least distance, and the largest distance.

    The first is the median distance from a curve to its nearest distinct one.
    """
    nearest = np.full(len(distances), np.inf)
    largest = 0.0
    for rows, found in distances.map_pairs(_extremes, "Range of distances"):
        by_row, by_column, top = found
        nearest[rows] = np.minimum(nearest[rows], by_row)
        if distances.is_square:
            # Each pair comes once, so it counts for its column's curve too.
            later = nearest[rows.start :]
            np.minimum(later, by_column, out=later)
        largest = max(largest, top)
    if largest == 0:  # All curves are equal: any bandwidth does.
        return 1.0, 1.0
    return float(np.median(nearest[nearest < np.inf])), largest


@compiled
def _extremes(block: Floats) -> tuple[Floats, Floats, float]:
    """Return each row's and column's least positive value, and the maximum.

    A row or column with no positive value gets infinity.
    """
    by_row = np.empty(block.shape[0])
    by_column = np.full(block.shape[1], np.inf)
    # Compare the bits as integers, whose minimum is far faster to find.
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
    """Return ``numpy.quantile`` of the pairwise distances, at `levels`.

    One pass counts the distances in narrow bins; a second collects those in
    the few bins that hold a wanted rank.
    """
    rule = distances.rule
    n_pairs = int((len(rule) - rule.n_hidden[distances.own]).sum())
    n_pairs //= 2 if distances.is_square else 1

    # Step 1: lay out bins that are 2^shift wide in the bits of a distance.
    # The first and the last bin take all that lies outside the pilot's range.
    n_bins = np.clip(n_pairs // _PAIRS_PER_BIN, _FEWEST_BINS, _MOST_BINS)
    wanted = np.zeros(n_bins, dtype=np.bool_)
    pilot_rows = seeded_subset(len(distances), _PILOT_ROWS)
    pilot = distances.subset(pilot_rows).to_array()
    positive = pilot[pilot > 0] if pilot.any() else np.ones(1)
    low, high = np.quantile(positive, _PILOT_LEVELS).view(np.int64).tolist()
    shift = ((high - low) // (len(wanted) - 2)).bit_length()

    def count(block: Floats) -> tuple[NDArray[np.int32], Floats]:
        """Return a block's counts by bin, and its distances in wanted bins."""
        bits = block.view(np.int64)
        counts = np.zeros_like(wanted, np.int32)
        size = _count_and_keep(
            bits.ravel(), low - 2**shift, shift, wanted, counts
        )
        return counts, block.ravel()[:size]

    def collect(block: Floats) -> tuple[Floats, Indices]:
        """Return the distinct distances in wanted bins, and their counts."""
        return np.unique(count(block)[1], return_counts=True)

    # Step 2: count, and mark the bins of the two ranks around each quantile.
    counts = np.zeros_like(wanted, np.int64)
    for _, found in distances.map_pairs(lambda b: count(b)[0], "Counting"):
        counts += found
    positions = levels * (n_pairs - 1)
    below = np.floor(positions).astype(np.int64)
    ranks = np.stack([below, np.minimum(below + 1, n_pairs - 1)])
    # Skip the zeros that stand in the blocks for hidden and repeated pairs.
    ranks += counts.sum() - n_pairs
    bins = np.searchsorted(np.cumsum(counts), ranks, side="right")
    wanted[bins] = True

    # Step 3: collect the distances in those bins, find the two ranks among
    # them, and interpolate linearly.
    parts = [part for _, part in distances.map_pairs(collect, "Ranking")]
    values, repeats = (np.concatenate(x) for x in zip(*parts, strict=True))
    order = np.argsort(values)
    ranks -= np.cumsum(counts * ~wanted)[bins]
    at = np.searchsorted(np.cumsum(repeats[order]), ranks, side="right")
    lower, upper = values[order[np.minimum(at, len(order) - 1)]]
    quantiles: Floats = lower + (positions - below) * (upper - lower)
    return quantiles


@compiled
def _count_and_keep(
    bits: NDArray[np.int64],
    base: int,
    shift: int,
    wanted: Mask,
    counts: NDArray[np.int32],
) -> int:
    """Count distances by bin, and move those in wanted bins to the front.

    Args:
        bits: The distances, read as integers. It is overwritten.
        base: The integer at which the first bin starts.
        shift: Each bin is 2^shift integers wide.
        wanted: Which bins to keep, of shape (bins,).
        counts: Is added to, and has shape (bins,).

    Returns:
        How many distances were moved to the front of `bits`.
    """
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
