"""The windows and the weights of scikit-fda's neighbours estimators."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._numerics.arrays import TIE, Floats, Indices, Mask
from .._validation import LARGEST_MAGNITUDE, check_returned
from ..selection import BandwidthSelector
from ..selection._fit import LocalFit
from ..selection._kernels import Kernel
from ..selection._weighting import Weighting
from ..selection._windows import WindowMeans, positive_radii

_LEAST_WEIGHT = 1 / LARGEST_MAGNITUDE


class UpToLastNeighbor(LocalFit):
    """scikit-fda's bandwidth is the distance of the k-th neighbour."""

    def reach(self, kernel: Kernel) -> float:
        """Return 1, whatever the kernel."""
        return 1.0

    def radii(self, block: Floats, counts: Indices) -> Floats:
        """Return the distances of the last neighbours."""
        if len(counts) == 1:
            ordered = np.partition(block, counts - 1, axis=1)
        else:
            ordered = np.sort(block, axis=1)
        return positive_radii(ordered[:, counts - 1], block)


class LastNeighborSelector(BandwidthSelector):
    """Gives each curve that bandwidth, for a given k."""

    def __init__(self, count: int) -> None:
        self.count = count

    def predict(self, distances: ArrayLike) -> Floats:
        """Return the distance of each row's last neighbour."""
        block = np.asarray(distances, dtype=np.float64)
        return UpToLastNeighbor().radii(block, np.array([self.count]))[:, 0]


@dataclass(frozen=True, eq=False)
class DistanceWeights(LocalFit):
    """The `weights` of a neighbours estimator.

    A function gets what that estimator gives it: the ascending distances of
    the neighbours alone, so a weight may depend on all of them.

    Attributes:
        function: Such a function, or ``"distance"`` for the inverses.
        one_by_one: Whether it gets a vector for each curve, as with curve
            responses, rather than a matrix with a row for each.
    """

    function: Callable[[Floats], Floats] | Literal["distance"]
    one_by_one: bool

    def raw(self, distances: Floats) -> Floats:
        """Return the weights of a matrix of distances, which may all be 0."""
        with np.errstate(divide="ignore"):
            if not callable(self.function):
                given: ArrayLike = 1 / distances
            elif self.one_by_one:
                given = list(map(self.function, distances.copy()))
            else:
                given = list(self.function(distances.copy()))
        # An equal curve, with its infinite weight, outweighs all others.
        finite = np.minimum(np.array(given, np.float64), LARGEST_MAGNITUDE)
        return check_returned(finite, distances.shape, "weights function")

    def shares(self, distances: Floats) -> Floats:
        """Return weights that sum to 1 by row; equal ones if all were 0."""
        weights = self.raw(distances)
        weights[~weights.any(axis=1)] = 1
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def means(
        self,
        block: Floats,
        own: Indices,
        y: Floats,
        bandwidths: Floats,
        kernel: Kernel,
        weights: Floats,
    ) -> WindowMeans:
        """Return the weighted means within each radius."""
        order = np.argsort(block, axis=1)
        ordered = np.take_along_axis(block, order, axis=1)
        sizes, empty = window_sizes(ordered, bandwidths)
        means = np.empty((*sizes.shape, y.shape[1]))
        totals = np.zeros(sizes.shape)
        if not callable(self.function):
            # These weights do not depend on the radius. A curve's own is
            # infinite, so the others' total is 0 beside it.
            inverses = self.raw(ordered)
            for row, ends in enumerate(sizes - 1):
                terms = inverses[row, :, np.newaxis] * y[order[row]]
                means[row] = terms.cumsum(axis=0)[ends]
                means[row] /= inverses[row].cumsum()[ends, np.newaxis]
            return WindowMeans(means, totals, empty)
        for i, column in enumerate(sizes.T):
            for size, rows in rows_by_size(column):
                near = ordered[rows, :size]
                shares = self.shares(near)[:, np.newaxis]
                means[rows, i] = (shares @ y[order[rows, :size]])[:, 0]
                # Penalties need a curve's share in its own fit.
                own_share = self.shares(np.pad(near, ((0, 0), (1, 0))))[:, 0]
                totals[rows, i] = 1 / own_share.clip(_LEAST_WEIGHT) - 1
        return WindowMeans(means, totals, empty)


@dataclass(frozen=True, eq=False)
class NeighborWeighting(Weighting):
    """Weighs the neighbours within each radius by their distances."""

    by_distance: DistanceWeights

    def _shares(
        self, block: Floats, rows: slice, bandwidths: Floats, weights: Floats
    ) -> tuple[Floats, Mask]:
        order = np.argsort(block, axis=1)
        ordered = np.take_along_axis(block, order, axis=1)
        sizes, empty = window_sizes(ordered, bandwidths[:, np.newaxis])
        shares = np.zeros_like(block)
        for size, part in rows_by_size(sizes[:, 0]):
            found = self.by_distance.shares(ordered[part, :size])
            shares[part[:, np.newaxis], order[part, :size]] = found
        return shares, empty[:, 0]


def window_sizes(ordered: Floats, radii: Floats) -> tuple[Indices, Mask]:
    """Return how many curves each window holds, and which were empty.

    The distances ascend in each row. An empty window takes the nearest curves.
    """
    nearest = ordered[:, :1]
    edges = np.maximum(radii, nearest) * (1 + TIE)
    sizes = [
        row.searchsorted(ends, "right")
        for row, ends in zip(ordered, edges, strict=True)
    ]
    return np.array(sizes), radii * (1 + TIE) < nearest


def rows_by_size(sizes: Indices) -> Iterator[tuple[int, Indices]]:
    """Yield each size of window, and the rows that have it."""
    for size in np.unique(sizes).tolist():
        yield size, np.flatnonzero(sizes == size)
