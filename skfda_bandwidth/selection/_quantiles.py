"""Exact quantiles of the pairwise distances, without holding them all."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from .._engine.distances import DistanceRows
from .._numerics.compiled import compiled
from .._typing import Floats, Indices, Mask

_PILOT_ROWS = 16
_PAIRS_PER_BIN = 2000
_MAX_BINS = 2**21


def pairwise_quantiles(distances: DistanceRows, levels: Floats) -> Floats:
    """Return what ``numpy.quantile`` gives over the visible pairs.

    One pass counts the distances in narrow bins; a second collects those
    in the few bins that hold a wanted rank.
    """
    n_visible = distances.n_columns - distances.rule.n_hidden[distances.own]
    n_pairs = int(n_visible.sum())
    n_pairs //= 2 if distances.is_square else 1
    n_bins = int(np.clip(n_pairs // _PAIRS_PER_BIN, 1024, _MAX_BINS))
    binning = _binning(distances, n_bins)
    counts = np.zeros(n_bins, dtype=np.int64)
    count = partial(_count, binning, n_bins)
    for _, found in distances.map_pairs(count, "Counting distances"):
        counts += found

    # The zeros that pad the blocks rank below every pair.
    positions = levels * (n_pairs - 1)
    below = np.floor(positions).astype(np.int64)
    ranks = np.stack([below, np.minimum(below + 1, n_pairs - 1)])
    ranks += counts.sum() - n_pairs
    bins = np.searchsorted(np.cumsum(counts), ranks, side="right")
    wanted = np.zeros(n_bins, dtype=bool)
    wanted[bins] = True

    collect = partial(_collect, binning, wanted)
    parts = [p for _, p in distances.map_pairs(collect, "Ranking distances")]
    values, repeats = (np.concatenate(x) for x in zip(*parts, strict=True))
    order = np.argsort(values)
    ranks -= np.cumsum(counts * ~wanted)[bins]
    at = np.searchsorted(np.cumsum(repeats[order]), ranks, side="right")
    lower, upper = values[order[np.minimum(at, len(order) - 1)]]
    return np.asarray(lower + (positions - below) * (upper - lower))


def _binning(distances: DistanceRows, n_bins: int) -> tuple[int, int]:
    """Spread the bins over a few rows' range; any range would be exact."""
    step = max(1, len(distances) // _PILOT_ROWS)
    queries = distances.queries[np.arange(0, len(distances), step)]
    pilot = distances.measure(queries, slice(None))
    positive = pilot[pilot > 0] if pilot.any() else np.ones(1)
    low, high = np.quantile(positive, [0.001, 0.999]).view(np.int64).tolist()
    shift = ((high - low) // (n_bins - 2)).bit_length()
    return low - (1 << shift), shift


def _count(
    binning: tuple[int, int], n_bins: int, block: Floats
) -> NDArray[np.int32]:
    return _scan(binning, np.zeros(n_bins, dtype=bool), block)[0]


def _collect(
    binning: tuple[int, int], wanted: Mask, block: Floats
) -> tuple[Floats, Indices]:
    return np.unique(_scan(binning, wanted, block)[1], return_counts=True)


def _scan(
    binning: tuple[int, int], wanted: Mask, block: Floats
) -> tuple[NDArray[np.int32], Floats]:
    """Return the count of each bin, and the distances in the wanted ones."""
    bits = block.view(np.int64).ravel()
    counts = np.zeros(len(wanted), dtype=np.int32)
    n_found = _sift(bits, *binning, wanted, counts)
    return counts, bits[:n_found].view(np.float64)


@compiled
def _sift(
    bits: NDArray[np.int64],
    base: int,
    shift: int,
    wanted: Mask,
    counts: NDArray[np.int32],
) -> int:
    """Count by bin, and move the wanted distances to the front."""
    n_found, top = 0, len(wanted) - 1
    for value in bits:
        # The bits of a non-negative float grow with it.
        at = np.uint64(min((max(value, base) - base) >> shift, top))
        counts[at] += 1
        if wanted[at]:
            bits[n_found] = value
            n_found += 1
    return n_found
