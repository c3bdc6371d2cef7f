"""scikit-fda's local linear fit: least squares in each window, no penalty.

`LocalLine` lets a bandwidth selector score this fit, and `LineWeighting` gives
its weights at new points. A `block` holds the distances from some points to
the n training points, in the shape (rows, n). Points are whitened: mapped
linearly so that the training points have the identity as covariance.
"""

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

# A tiny ridge, as a share of the variance of all the points. It keeps the
# equations solvable where a window does not vary in some direction, and is
# too small to change the other slopes.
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
        """Whiten points, which changes no fit but conditions it better."""
        whitened: Floats = (points - self.given.mean(axis=0)) @ self._axes
        return whitened

    @cached_property
    def points(self) -> Floats:
        """The whitened training points."""
        return self.whitened(self.given)

    def least_bandwidths(self, block: Floats, kernel: Kernel) -> Floats:
        """Return the least bandwidths with enough points, as (rows, 1)."""
        needed = self.points.shape[1] + 1
        # Under a kernel of bounded support, a fit to just as many points as
        # coefficients would interpolate the noise.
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
        """Return the weight of each response in the fits at some points.

        Args:
            block: The distances to the training points, of shape (rows, n).
            at: The whitened points at which to fit, of shape (rows, size).
            bandwidths: One for each row.
            kernel: Turns distances over bandwidths into weights.
            weights: How much each training point counts, of shape (n,).

        Returns:
            The weights, of shape (rows, n), and each fit's effective total
            weight. A response at the point itself would have the share K(0) /
            (K(0) + total) of the fit.
        """
        # Step 1: the weighted mean and covariance within each window.
        local = raw_weights(block, bandwidths[:, np.newaxis], kernel) * weights
        totals = local.sum(axis=1)
        local /= totals[:, np.newaxis]
        centers = local @ self.points
        size = centers.shape[1]
        covariances = (local @ self._products).reshape(len(at), size, size)
        covariances -= centers[:, :, np.newaxis] * centers[:, np.newaxis]
        covariances += _RIDGE * np.eye(size)

        # Step 2: the weight of a point x is its kernel weight times
        # 1 + (at - center)' inverse(covariance) (x - center).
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
        """Return the fits at the training points `own`, for each bandwidth.

        `own` numbers the rows of `block`, and `y` has the shape (n, q). The
        fits have the shape (rows, candidates, q).
        """
        used = np.maximum(bandwidths, self.least_bandwidths(block, kernel))
        means = np.empty((*used.shape, y.shape[1]))
        totals = np.empty(used.shape)
        for i, widths in enumerate(used.T):
            shares, totals[:, i] = self.shares(
                block, self.points[own], widths, kernel, weights
            )
            means[:, i] = shares @ y
        # A window that had to be widened is reported as empty: with its own
        # point put back, the fit would interpolate.
        return WindowMeans(means, totals, used > bandwidths)

    @cached_property
    def _axes(self) -> Floats:
        """The whitening matrix, without the directions that do not vary."""
        centered = self.given - self.given.mean(axis=0)
        _, sizes, axes = np.linalg.svd(centered, full_matrices=False)
        varies = sizes > TIE * sizes[0]
        scaled: Floats = axes[varies].T / sizes[varies] * len(centered) ** 0.5
        return scaled

    @cached_property
    def _distinct(self) -> Indices:
        """The first row of each distinct training point."""
        return np.unique(self.given, return_index=True, axis=0)[1]

    @cached_property
    def _products(self) -> Floats:
        """Each whitened point's outer product, of shape (n, size * size)."""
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

    A local selector, which gives each curve its own bandwidth, may not go
    below the best single number of neighbours. A fit to hardly more curves
    than it has coefficients would have a very large variance.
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
        """Return the selector's bandwidths, widened to hold enough points."""
        least = self.line.least_bandwidths(block, self.kernel)[:, 0]
        return np.maximum(super()._select(block, rows), least)

    def _shares(
        self, block: Floats, rows: slice, bandwidths: Floats, weights: Floats
    ) -> tuple[Floats, Mask]:
        """Return the fits' weights, and a mask of empty windows: none is."""
        shares, _ = self.line.shares(
            block, self.at[rows], bandwidths, self.kernel, weights
        )
        return shares, np.zeros(len(block), dtype=np.bool_)
