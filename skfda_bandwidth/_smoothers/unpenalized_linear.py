"""scikit-fda's local linear fit: least squares in each window, no penalty."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._numerics.arrays import TIE, Floats, Indices, Mask, centered
from .._validation import check_memory
from ..selection._base import BandwidthSelector, Problem
from ..selection._distances import DistanceRows
from ..selection._fit import LocalFit
from ..selection._kernels import (
    Kernel,
    has_unbounded_support,
    kernel_reach,
    raw_weights,
)
from ..selection._local import LocalSelector, best_count
from ..selection._weighting import Weighting
from ..selection._windows import WindowMeans, least_bandwidths, neighbor_radii

# Of the variance of all the points. A direction in which a window does not
# vary then gets no slope, and other slopes are not changed.
_RIDGE = 1e-13


@dataclass(frozen=True, eq=False)
class LocalLine(LocalFit):
    """Hyperplanes in the coefficients of a basis, or in plain vectors.

    A window with too few points for a hyperplane is widened until it has them.

    Attributes:
        given: The training points, a row for each.
        fewest: If given, windows are also widened to this many neighbours.
    """

    given: Floats
    fewest: int | None = None

    def __post_init__(self) -> None:
        n, size = self.points.shape
        if len(self._distinct) <= size + 1:
            raise ValueError(
                f"{len(self._distinct)} distinct samples are too few for a "
                f"local linear fit to {self.given.shape[1]} coefficients. "
                "Use more, or a smaller basis."
            )
        what = f"A local linear fit of {n} samples to {size} coefficients"
        check_memory(n * size**2, what, "Use a smaller basis")

    def whitened(self, points: Floats) -> Floats:
        """Return coordinates with the same fits, and steadier equations."""
        return np.asarray((points - self.given.mean(axis=0)) @ self._axes)

    @cached_property
    def points(self) -> Floats:
        """The whitened training points."""
        return self.whitened(self.given)

    def least_bandwidths(self, block: Floats, kernel: Kernel) -> Floats:
        """Return a column of the narrowest bandwidths that serve each row."""
        needed = self.points.shape[1] + 1
        # Within an edge, a fit to just that many would interpolate the noise.
        needed *= 1 if has_unbounded_support(kernel) else 2
        # Copies of a point do not help to fix a slope.
        least = least_bandwidths(block[:, self._distinct], needed, kernel)
        if self.fewest is None:
            return least
        radii = neighbor_radii(block, np.array([self.fewest]))
        return np.maximum(least, radii / kernel_reach(kernel))

    def shares(
        self,
        block: Floats,
        at: Floats,
        bandwidths: Floats,
        kernel: Kernel,
        weights: Floats,
    ) -> tuple[Floats, Floats]:
        """Return what each response counts in the fits at whitened points.

        The second result is each fit's effective total weight: a response at
        the point itself would have the share K(0) / (K(0) + total).
        """
        local = raw_weights(block, bandwidths[:, np.newaxis], kernel) * weights
        totals = local.sum(axis=1)
        local /= totals[:, np.newaxis]
        centers = local @ self.points
        size = centers.shape[1]
        covariances = (local @ self._products).reshape(len(at), size, size)
        covariances -= centers[:, :, np.newaxis] * centers[:, np.newaxis]
        covariances += _RIDGE * np.eye(size)
        offsets = at - centers
        tilts = np.linalg.solve(covariances, offsets[..., np.newaxis])[..., 0]
        levels = 1 - (tilts * centers).sum(axis=1, keepdims=True)
        local *= levels + tilts @ self.points.T
        return local, totals / (1 + np.abs((tilts * offsets).sum(axis=1)))

    def means(
        self,
        block: Floats,
        own: Indices,
        y: Floats,
        bandwidths: Floats,
        kernel: Kernel,
        weights: Floats,
    ) -> WindowMeans:
        """Return the fits at the training points `own`, by bandwidth."""
        used = np.maximum(bandwidths, self.least_bandwidths(block, kernel))
        means = np.empty((*used.shape, y.shape[1]))
        totals = np.empty(used.shape)
        for i, widths in enumerate(used.T):
            shares, totals[:, i] = self.shares(
                block, self.points[own], widths, kernel, weights
            )
            means[:, i] = shares @ y
        # With its own point, a window that was too small interpolates.
        return WindowMeans(means, totals, used > bandwidths)

    @cached_property
    def _axes(self) -> Floats:
        centered = self.given - self.given.mean(axis=0)
        _, sizes, axes = np.linalg.svd(centered, full_matrices=False)
        varies = sizes > TIE * sizes[0]
        return np.asarray(
            axes[varies].T / sizes[varies] * len(centered) ** 0.5
        )

    @cached_property
    def _distinct(self) -> Indices:
        return np.unique(self.given, return_index=True, axis=0)[1]

    @cached_property
    def _products(self) -> Floats:
        products = self.points[:, :, np.newaxis] * self.points[:, np.newaxis]
        return products.reshape(len(products), -1)


def line_for(
    selector: BandwidthSelector,
    points: Floats,
    distances: DistanceRows,
    y: Floats,
    kernel: Kernel,
) -> LocalLine:
    """Return the local line that a selector is to score.

    A local selector may not go below the best single number of neighbours:
    a line through hardly more curves than coefficients errs wildly.
    """
    line = LocalLine(points)
    if not isinstance(selector, LocalSelector):
        return line
    distances = replace(distances, local_fit=line)
    problem = Problem(distances, *centered(y), kernel, "squared")
    return replace(line, fewest=best_count(problem))


@dataclass(frozen=True, eq=False)
class LineWeighting(Weighting):
    """The weights of local lines at the whitened points `at`."""

    line: LocalLine
    at: Floats

    def _select(self, block: Floats, rows: slice) -> Floats:
        least = self.line.least_bandwidths(block, self.kernel)[:, 0]
        return np.maximum(super()._select(block, rows), least)

    def _shares(
        self, block: Floats, rows: slice, bandwidths: Floats, weights: Floats
    ) -> tuple[Floats, Mask]:
        shares, _ = self.line.shares(
            block, self.at[rows], bandwidths, self.kernel, weights
        )
        return shares, np.zeros(len(block), dtype=np.bool_)
