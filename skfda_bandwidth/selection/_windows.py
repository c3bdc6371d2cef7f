"""Kernel-weighted means within windows; an empty one takes the nearest."""

from typing import NamedTuple

import numpy as np

from .._numerics.arrays import TIE, Floats, Indices, Mask
from ._kernels import Kernel, has_unbounded_support, kernel_sums, raw_weights

# The least bandwidth, over the distance of the last point that a fit needs:
# just beyond it, or where a Gaussian kernel still reaches it.
_LEAST_WIDTH = 1.01
_LEAST_UNBOUNDED_WIDTH = 0.25


class WindowMeans(NamedTuple):
    """Weighted means, indexed by row, bandwidth and response column."""

    means: Floats
    totals: Floats
    empty: Mask


def window_means(
    distances: Floats,
    y: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    row_weights: Floats,
    *,
    exponent: int = 1,
) -> WindowMeans:
    """Average `y`, of shape (n, q), under the weights of every bandwidth.

    The bandwidths ascend, and are shared or have a row for each row. An
    infinite distance leaves a curve out. Weights are raised to `exponent`.
    """
    shape = (len(distances), bandwidths.shape[-1])
    bandwidths = np.broadcast_to(bandwidths, shape)
    values = np.column_stack([np.ones(len(y)), y])
    values *= row_weights[:, np.newaxis] ** exponent
    sums = kernel_sums(distances, values, bandwidths, kernel, exponent)
    empty = sums[..., 0] == 0
    if empty.any():
        ties = nearest_ties(distances)
        if np.count_nonzero(ties) == len(ties):  # The usual case, and faster.
            fallback = values[ties.argmax(axis=1)]
        else:
            fallback = ties @ values
        rows, columns = np.nonzero(empty)
        sums[rows, columns] = fallback[rows]
    return WindowMeans(sums[..., 1:] / sums[..., :1], sums[..., 0], empty)


def nearest_ties(distances: Floats) -> Mask:
    """Mark the nearest training curves of each row, all ties included."""
    ties: Mask = distances <= distances.min(axis=1, keepdims=True) * (1 + TIE)
    return ties


def positive_radii(radii: Floats, distances: Floats) -> Floats:
    """Replace radii of 0 with ones that hold only the equal curves."""
    rows = np.flatnonzero((radii == 0).any(axis=1))
    if len(rows):
        part = distances[rows]
        gap = np.where(part > 0, part, np.inf).min(axis=1, keepdims=True)
        # So far inside the gap that even exp(-u) is 0 beyond it.
        small = np.where(gap < np.inf, gap / 1024, 1.0)
        radii[rows] = np.where(radii[rows] == 0, small, radii[rows])
    return radii


def neighbor_radii(distances: Floats, n_neighbors: Indices) -> Floats:
    """Return the radii midway between the k-th and the next neighbour.

    The values of k are shared, or have a row for each row.
    """
    last = distances.shape[1] - 1
    deepest = min(int(n_neighbors.max()), last)
    if 4 * deepest < last:
        ordered = np.partition(distances, deepest, axis=1)[:, : deepest + 1]
        ordered.sort(axis=1)
    else:
        ordered = np.sort(distances, axis=1)
    ranks = np.atleast_2d(n_neighbors)
    inner = np.take_along_axis(ordered, ranks - 1, axis=1)
    outer = np.take_along_axis(ordered, np.minimum(ranks, deepest), axis=1)
    if outer.max() == np.inf:  # Too few curves are left: take the farthest.
        last_seen = ordered.max(
            axis=1, where=ordered < np.inf, initial=0, keepdims=True
        )
        inner, outer = np.minimum([inner, outer], last_seen)
    return positive_radii((inner + outer) / 2, distances)


def least_bandwidths(distances: Floats, count: int, kernel: Kernel) -> Floats:
    """Return a column of the bandwidths that just weigh `count` points.

    In a row with fewer finite distances, they weigh all of those.
    """
    rank = min(count, distances.shape[1]) - 1
    last = np.partition(distances, rank, axis=1)[:, [rank]]
    if last.max() == np.inf:
        farthest = np.where(distances < np.inf, distances, 0).max(axis=1)
        last = np.minimum(last, farthest[:, np.newaxis])
    if has_unbounded_support(kernel):
        return _LEAST_UNBOUNDED_WIDTH * last
    return _LEAST_WIDTH * last


def own_weights(
    distances: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    row_weights: Floats,
    others: WindowMeans,
) -> Floats:
    """Return the weight that each left-out curve has in its own fit."""
    nearest = distances.min(axis=1, keepdims=True)
    peak = raw_weights(
        np.zeros_like(others.totals), bandwidths, kernel, nearest
    )
    peak *= row_weights[:, np.newaxis]
    with np.errstate(divide="ignore"):
        return np.where(others.empty, 1.0, 1 / (1 + others.totals / peak))
