"""Kernel-weighted means within windows, and the radii of those windows.

The window of a curve holds the training curves to which the kernel gives
weight. If it is empty, the nearest training curves are used instead.

Throughout, `distances` has shape (rows, n): from some curves to the n training
curves. An infinite distance leaves a training curve out.
"""

from typing import NamedTuple

import numpy as np

from .._numerics.arrays import TIE, Floats, Indices, Mask
from ._kernels import Kernel, has_unbounded_support, kernel_sums, raw_weights

# The least bandwidth, as a multiple of the distance to the last point that a
# fit needs. A kernel with an edge must end just beyond that point.
_LEAST_WIDTH = 1.01
# A Gaussian kernel still gives weight to a point four bandwidths away.
_LEAST_UNBOUNDED_WIDTH = 0.25
# A radius of 0 becomes the least positive distance over this number. Even the
# kernel exp(-u) then underflows to 0 at that distance.
_ZERO_RADIUS_DIVISOR = 1024
# Partitioning before sorting pays if under a quarter of a row is needed.
_PARTITION_RATIO = 4


class WindowMeans(NamedTuple):
    """The weighted means of the responses, for each row and bandwidth.

    Attributes:
        means: Of shape (rows, candidates, q).
        totals: The sums of the weights, of shape (rows, candidates).
        empty: Which windows held no curve, of shape (rows, candidates).
    """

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
    """Return the Nadaraya-Watson means of `y` under every bandwidth.

    Args:
        distances: Of shape (rows, n).
        y: What to average, of shape (n, q).
        bandwidths: Ascending, of shape (candidates,) or (rows, candidates).
        kernel: The kernel.
        row_weights: How much each training curve counts, of shape (n,).
        exponent: The power to which all weights are raised.
    """
    shape = (len(distances), bandwidths.shape[-1])
    bandwidths = np.broadcast_to(bandwidths, shape)
    # A first column of ones sums to the total weight, the mean's denominator.
    values = np.column_stack([np.ones(len(y)), y])
    values *= row_weights[:, np.newaxis] ** exponent
    sums = kernel_sums(distances, values, bandwidths, kernel, exponent)
    empty = sums[..., 0] == 0
    if empty.any():
        ties = nearest_ties(distances)
        if np.count_nonzero(ties) == len(ties):  # No ties: indexing is faster.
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
    """Replace radii of 0 with tiny ones that hold only the equal curves.

    `radii` has shape (rows, candidates), and is changed in place.
    """
    rows = np.flatnonzero((radii == 0).any(axis=1))
    if len(rows):
        part = distances[rows]
        least = np.where(part > 0, part, np.inf).min(axis=1, keepdims=True)
        small = np.where(least < np.inf, least / _ZERO_RADIUS_DIVISOR, 1.0)
        radii[rows] = np.where(radii[rows] == 0, small, radii[rows])
    return radii


def neighbor_radii(distances: Floats, n_neighbors: Indices) -> Floats:
    """Return the radii midway between the k-th and the next neighbour.

    `n_neighbors` holds the values of k, and has shape (candidates,) or (rows,
    candidates). The result has shape (rows, candidates).
    """
    last = distances.shape[1] - 1
    deepest = min(int(n_neighbors.max()), last)
    if _PARTITION_RATIO * deepest < last:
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
    """Return the least bandwidths that give weight to `count` points.

    The result has shape (rows, 1). In a row with fewer finite distances, the
    bandwidth gives weight to all of those.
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
    """Return the weight that each left-out curve would have in its own fit.

    This is the diagonal of the hat matrix: the curve's kernel weight at
    distance 0, over the sum of that and the weights of the other curves.

    Args:
        distances: Of shape (rows, n), infinite from a curve to itself.
        bandwidths: Of shape (candidates,) or (rows, candidates).
        kernel: The kernel.
        row_weights: How much each left-out curve counts, of shape (rows,).
        others: The fits without those curves.

    Returns:
        The weights, of shape (rows, candidates); 1 where a window is empty.
    """
    nearest = distances.min(axis=1, keepdims=True)
    peak = raw_weights(
        np.zeros_like(others.totals), bandwidths, kernel, nearest
    )
    peak *= row_weights[:, np.newaxis]
    with np.errstate(divide="ignore"):
        return np.where(others.empty, 1.0, 1 / (1 + others.totals / peak))
