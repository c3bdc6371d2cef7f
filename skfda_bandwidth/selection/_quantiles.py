"""Exact quantiles of the pairwise distances, without holding them all."""

from functools import partial
from typing import Any

import numpy as np

from .._core.distances import DistanceRows
from .._core.typing import Floats, Indices, Mask

_PILOT_ROWS = 16
_PAIRS_PER_BIN = 2000
_MAX_BINS = 2**21


def pairwise_quantiles(distances: DistanceRows, levels: Floats) -> Floats:
    """Return what ``numpy.quantile`` gives over the distinct pairs.

    One pass counts the distances in narrow bins; a second collects those
    in the few bins that hold a wanted rank.
    """
    n_pairs = len(distances) * (distances.n_columns - 1)
    n_pairs //= 2 if distances.is_square else 1
    n_bins = int(np.clip(n_pairs // _PAIRS_PER_BIN, 1024, _MAX_BINS))
    to_bins = _binning(distances, n_bins)
    counts = np.zeros(n_bins, dtype=np.int64)
    count = partial(_count, to_bins)
    for _, found in distances.map_pairs(count, "Counting distances"):
        counts[: len(found)] += found

    # The zeros that pad the blocks rank below every pair.
    positions = levels * (n_pairs - 1)
    below = np.floor(positions).astype(np.int64)
    ranks = np.stack([below, np.minimum(below + 1, n_pairs - 1)])
    ranks += counts.sum() - n_pairs
    bins = np.searchsorted(np.cumsum(counts), ranks, side="right")
    wanted = np.zeros(n_bins, dtype=bool)
    wanted[bins] = True

    collect = partial(_collect, to_bins, wanted)
    parts = [p for _, p in distances.map_pairs(collect, "Ranking distances")]
    values, repeats = (np.concatenate(x) for x in zip(*parts, strict=True))
    order = np.argsort(values)
    ranks -= np.cumsum(counts * ~wanted)[bins]
    found = np.searchsorted(np.cumsum(repeats[order]), ranks, side="right")
    lower, upper = values[order[np.minimum(found, len(order) - 1)]]
    return np.asarray(lower + (positions - below) * (upper - lower))


def _binning(distances: DistanceRows, n_bins: int) -> Any:
    """Spread the bins over a few rows' range; any range would be exact."""
    step = max(1, len(distances) // _PILOT_ROWS)
    queries = distances.queries[np.arange(0, len(distances), step)]
    pilot = distances.measure(queries, slice(None))
    positive = pilot[pilot > 0] if pilot.any() else np.ones(1)
    low, high = np.quantile(positive, [0.001, 0.999]).view(np.int64).tolist()
    shift = ((high - low) // (n_bins - 2)).bit_length()
    return partial(_to_bins, low - (1 << shift), shift, n_bins)


def _to_bins(base: int, shift: int, n_bins: int, block: Floats) -> Indices:
    # The bits of a non-negative float grow with it.
    bins = np.maximum(block.view(np.int64).ravel(), base)
    bins -= base
    bins >>= shift
    return np.minimum(bins, n_bins - 1, out=bins)


def _count(to_bins: Any, block: Floats) -> Indices:
    return np.bincount(to_bins(block))


def _collect(to_bins: Any, wanted: Mask, block: Floats) -> Any:
    chosen = block.ravel()[wanted.take(to_bins(block))]
    return np.unique(chosen, return_counts=True)
