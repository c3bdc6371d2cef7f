"""Nearest neighbours within a block of distances, and the rules for ties."""

import numpy as np

from .._numerics.ties import TIE
from .._typing import Floats, Indices, Mask


def nearest_ties(distances: Floats) -> Mask:
    """Mark the nearest training curves of each row, all ties included."""
    ties: Mask = distances <= distances.min(axis=1, keepdims=True) * (1 + TIE)
    return ties


def first_nearest(distances: Floats) -> Indices:
    """Return each row's nearest training curve; the first, if tied."""
    first: Indices = nearest_ties(distances).argmax(axis=1)
    return first


def nearest_first(distances: Floats, count: int) -> Indices:
    """Return each row's `count` nearest columns in order, or a few more.

    Those tied with the last are among them, and so is the next one.
    """
    if 2 * count < distances.shape[1]:
        last = np.partition(distances, count - 1, axis=1)[:, [count - 1]]
        count = int((distances <= last * (1 + TIE)).sum(axis=1).max()) + 1
    if 2 * count >= distances.shape[1]:
        return np.argsort(distances, axis=1)
    near = np.argpartition(distances, count - 1, axis=1)[:, :count]
    order = np.take_along_axis(distances, near, axis=1).argsort(axis=1)
    return np.take_along_axis(near, order, axis=1)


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

    Args:
        distances: A block, infinite where a curve is left out.
        n_neighbors: The values of k, shared or with a row for each row.
    """
    last = distances.shape[1] - 1
    reach = min(int(n_neighbors.max()), last)
    if 4 * reach < last:
        ordered = np.partition(distances, reach, axis=1)[:, : reach + 1]
        ordered.sort(axis=1)
    else:
        ordered = np.sort(distances, axis=1)
    ranks = np.atleast_2d(n_neighbors)
    inner = np.take_along_axis(ordered, ranks - 1, axis=1)
    outer = np.take_along_axis(ordered, np.minimum(ranks, reach), axis=1)
    if outer.max() == np.inf:  # Too few curves are left: take the farthest.
        last_seen = ordered.max(
            axis=1, where=ordered < np.inf, initial=0, keepdims=True
        )
        inner, outer = np.minimum([inner, outer], last_seen)
    return positive_radii((inner + outer) / 2, distances)


def geometric_counts(first: int, last: int, size: int) -> Indices:
    """Return up to `size` distinct counts, spaced geometrically."""
    last = max(last, 1)
    counts = np.geomspace(min(max(first, 1), last), last, size)
    return np.unique(np.rint(counts).astype(np.intp))
