"""Smooth each curve along its domain, by local polynomial regression.

The grid points play the part of the training rows, and each curve is a column
of responses. `LocalPolynomial` gives the weights of the fits,
`fit_grid_smoother` selects the bandwidths, and `GridSmoother` applies them.
Bandwidths are scored under a held-out rule, which hides each grid point from
its own fit, along with `gap` points on either side.

A `block` holds the distances from some points to the grid, in the shape (rows,
grid points). See "Smoothing along the domain" in docs/methods.md.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from skfda import FDataGrid

from .._numerics.arrays import (
    Floats,
    Indices,
    Measure,
    row_blocks,
    seeded_subset,
)
from ..selection._argument import Bandwidth, FixedBandwidth, fitted_selector
from ..selection._distances import DistanceRows
from ..selection._fit import LocalFit
from ..selection._held_out import HeldOutRule
from ..selection._kernels import (
    Kernel,
    check_kernel,
    has_unbounded_support,
    raw_weights,
)
from ..selection._local import LocalSelector
from ..selection._weighting import Weighting
from ..selection._windows import WindowMeans, least_bandwidths
from .detail import adapted_to_detail

# The cutoff of the pseudo-inverse, relative to the largest eigenvalue. Where
# a surface's points lie on a line, it leaves the slope across the line at 0.
_SINGULAR = 1e-13
# A point within these multiples of the bandwidth is surely inside its window,
# and a point beyond them surely outside, whatever the rounding.
_INNER_AND_OUTER = (0.99, 1.01)

# Variation that is correlated over more points counts as part of the curve.
_WIDEST_NOISE_GAP = 12
# The correlation of the noise is judged on at most this many curves.
_MOST_NOISE_CURVES = 200
# The grid must have this many points for each lag that is tried.
_POINTS_PER_LAG = 10
# Second differences have levelled off if, over this many successive lags,
# their largest size is within this ratio of their smallest.
_PLATEAU_LAGS = 3
_PLATEAU_RATIO = 1.05
# Noise loses much of its correlation in one step, so its second differences
# at lag 1 are already within this ratio of the plateau.
_MOST_RISE_TO_PLATEAU = 3
# Correlated noise makes them grow by over this ratio from lag 1 to lag 2.
_LEAST_FIRST_RISE = 1.2
# The plateau must be below this many standard deviations of the curves. If
# the curves were noise alone, it would be at 1.65.
_HIGHEST_PLATEAU = 1.3


@dataclass(frozen=True, eq=False)
class LocalPolynomial(LocalFit):
    """Kernel-weighted polynomial fits around any point of a domain.

    A window with too few points for the degree is widened until it has them.

    Attributes:
        points: The grid, of shape (grid points, axes).
        degree: The total degree.
        point_weights: How much each grid point counts.
    """

    points: Floats
    degree: int
    point_weights: Floats

    @cached_property
    def powers(self) -> Indices:
        """The exponents, of shape (terms, axes), from the constant upwards."""
        exponents = itertools.product(
            range(self.degree + 1), repeat=self.points.shape[1]
        )
        return np.array(
            sorted((p for p in exponents if sum(p) <= self.degree), key=sum)
        )

    def widened(
        self, block: Floats, bandwidths: Floats, kernel: Kernel
    ) -> Floats:
        """Widen the bandwidths until each window has a point for each term.

        The result has the shape (rows, candidates).
        """
        least = least_bandwidths(block, len(self.powers), kernel)
        return np.maximum(bandwidths, least)

    def weights(
        self,
        block: Floats,
        at: Floats,
        bandwidths: Floats,
        kernel: Kernel,
        derivative: int,
    ) -> Floats:
        """Return the weight of each grid value in the fits at some points.

        Args:
            block: The distances to the grid, of shape (rows, grid points),
                which is also the shape of the result.
            at: Where to fit, of shape (rows, axes).
            bandwidths: One for each row.
            kernel: Turns distances over bandwidths into weights.
            derivative: The order of the derivative; 0 for the fit itself.
        """
        widths = self.widened(block, bandwidths[:, np.newaxis], kernel)
        near, weights, _ = self._equivalent_kernel(
            block, at, widths, kernel, derivative
        )
        result = np.zeros_like(block)
        result[:, near] = weights
        return result

    def means(
        self,
        block: Floats,
        own: Indices,
        y: Floats,
        bandwidths: Floats,
        kernel: Kernel,
        weights: Floats,
    ) -> WindowMeans:
        """Return the fits at the grid points `own`, for each bandwidth.

        `own` numbers the rows of `block`, and `y` has the shape (grid points,
        q). The fits have the shape (rows, candidates, q).
        """
        if self.degree == 0:
            return super().means(block, own, y, bandwidths, kernel, weights)
        means = []
        totals = []
        at = self.points[own]
        used = self.widened(block, bandwidths, kernel)
        for widths in used.T:
            near, shares, total = self._equivalent_kernel(
                block, at, widths[:, np.newaxis], kernel, 0
            )
            means.append(shares @ y[near])
            totals.append(total)
        # A window that had to be widened is reported as empty: with its own
        # point put back, the polynomial would interpolate.
        empty = used > bandwidths
        return WindowMeans(
            np.stack(means, axis=1), np.column_stack(totals), empty
        )

    def _equivalent_kernel(
        self,
        block: Floats,
        at: Floats,
        widths: Floats,
        kernel: Kernel,
        derivative: int,
    ) -> tuple[Indices, Floats, Floats]:
        """Solve the weighted least squares around each point, as weights.

        `at` has the shape (rows, axes), and the bandwidths `widths` the shape
        (rows, 1).

        Returns:
            The grid points that lie in any window; their weights in each fit
            or its derivative, of shape (rows, those points); and each fit's
            effective total weight. A value at the point itself would have the
            share K(0) / (K(0) + total) of the fit.
        """
        # Step 1: the kernel weights of the grid points in any window.
        raw = raw_weights(block, widths, kernel) * self.point_weights
        near = np.flatnonzero(raw.any(axis=0))
        raw = raw[:, near]

        # Step 2: the polynomial terms. Offsets are in units of their root
        # mean square in the window, which may be far below the bandwidth.
        offsets = self.points[near] - at[:, np.newaxis]
        squares = (offsets**2).sum(axis=2)
        units = np.sqrt((raw * squares).sum(axis=1) / raw.sum(axis=1))
        offsets /= units[:, np.newaxis, np.newaxis]
        terms = np.ones((len(block), len(self.powers), len(near)))
        for term, powers in enumerate(self.powers):
            for axis in np.repeat(np.arange(len(powers)), powers):
                terms[:, term] *= offsets[..., axis]

        # Step 3: solve the normal equations for the wanted coefficient, and
        # turn it into a derivative in the units of the grid.
        weighted = terms * raw[:, np.newaxis]
        inverse = np.linalg.pinv(
            weighted @ terms.mT, _SINGULAR, hermitian=True
        )
        weights = (inverse[:, [derivative]] @ weighted)[:, 0]
        weights *= (
            math.factorial(derivative) / units[:, np.newaxis] ** derivative
        )
        return near, weights, 1 / inverse[:, 0, 0]


@dataclass(frozen=True, eq=False)
class PointMeasure:
    """Euclidean distances to the points of a grid."""

    points: Floats

    def __call__(self, queries: Floats, columns: slice) -> Floats:
        distances: Floats = cdist(queries, self.points[columns])
        return distances


@dataclass(frozen=True, eq=False)
class GridSmoother:
    """Local polynomials through values on a grid, with selected bandwidths.

    Its methods take the points `at` which to fit, of shape (rows, axes). None
    means the grid itself, with each point held out. Their `values` have the
    shape (grid points, columns).

    Attributes:
        polynomial: The grid and the degree.
        measure: Computes distances from any points to the grid.
        rule: Which grid points are hidden from each held-out fit.
        weighting: The kernel, and the fitted selector of the bandwidths.
    """

    polynomial: LocalPolynomial
    measure: Measure
    rule: HeldOutRule
    weighting: Weighting

    def distances(self, at: Floats | None) -> DistanceRows:
        """Return the distances from these points to the grid."""
        if at is not None:
            return DistanceRows(at, self.measure, self.rule)
        points = self.polynomial.points
        return DistanceRows(
            points, self.measure, self.rule, np.arange(len(points))
        )

    def bandwidths(self, at: Floats) -> Floats:
        """Return the bandwidth at each point."""
        if self.weighting.selector.varies_by_curve:
            return self.weighting.bandwidths(self.distances(at))
        return self.weighting.bandwidths(self.distances(at[:1])).repeat(
            len(at)
        )

    def hat_matrix(self, at: Floats, derivative: int = 0) -> Floats:
        """Return the weights of the fits, of shape (rows, grid points)."""
        if self.polynomial.degree == 0:
            return self.weighting.weights(self.distances(at))
        return self._map_polynomial_weights(at, derivative, np.asarray)

    def smooth(
        self, at: Floats | None, values: Floats, derivative: int = 0
    ) -> Floats:
        """Return the fit of each column of `values`, or its derivative."""
        if at is None or (parts := self._runs_with_grid_parts(at)) is None:
            return self._smooth(at, values, derivative)
        return np.vstack(
            [
                self._restricted_to(near)._smooth(
                    at[rows], values[near], derivative
                )
                for rows, near in parts
            ]
        )

    def score(self, values: Floats) -> float:
        """Return minus the mean squared error of values at held-out points."""
        return -float(np.mean((values - self.smooth(None, values)) ** 2))

    def _runs_with_grid_parts(
        self, at: Floats
    ) -> list[tuple[slice, slice]] | None:
        """Cut `at` into runs, each with the part of the grid in its windows.

        Smoothing run by run takes time in proportion to the size of the
        windows, and not of the grid. The result is None unless the domain is a
        line with Euclidean distances, there is one bandwidth, the kernel has
        bounded support, and no window needs to be widened.
        """
        grid = self.polynomial.points[:, 0]
        if (
            not isinstance(self.measure, PointMeasure)
            or at.shape[1] > 1
            or self.weighting.selector.varies_by_curve
            or has_unbounded_support(self.weighting.kernel)
        ):
            return None
        width = self.bandwidths(at[:1]).item()
        # For each point, the start and the stop of its window in the grid.
        inner, outer = (
            np.searchsorted(grid, at + k * width * np.array([-1, 1]))
            for k in _INNER_AND_OUTER
        )
        if np.diff(inner).min() <= self.polynomial.degree:
            return None
        return [
            (rows, slice(outer[rows].min(), outer[rows].max()))
            for rows in row_blocks(len(at), len(grid))
        ]

    def _restricted_to(self, near: slice) -> "GridSmoother":
        """Return a smoother on a part of the grid, with the same bandwidth."""
        points = self.polynomial.points[near]
        weights = self.rule.weights[near]
        width = FixedBandwidth(bandwidth=self.bandwidths(points[:1]).item())
        return GridSmoother(
            replace(self.polynomial, points=points, point_weights=weights),
            PointMeasure(points),
            replace(HeldOutRule.leave_one_out(len(points)), weights=weights),
            replace(self.weighting, selector=width),
        )

    def _smooth(
        self, at: Floats | None, values: Floats, derivative: int
    ) -> Floats:
        """Return the fits of shape (rows, columns), from the whole grid."""
        if self.polynomial.degree == 0:
            return self.weighting.average(self.distances(at), values)
        # Centre the values, as a large offset would add rounding error.
        offset = np.median(values, axis=0)
        centered = values - offset
        fits = self._map_polynomial_weights(
            at, derivative, lambda w: w @ centered
        )
        return fits if derivative else fits + offset

    def _map_polynomial_weights(
        self,
        at: Floats | None,
        derivative: int,
        function: Callable[[Floats], Floats],
    ) -> Floats:
        """Apply `function` to each block of rows of the hat matrix.

        The results are stacked, so the whole matrix need never be held.
        """
        distances = self.distances(at)
        kernel = self.weighting.kernel
        bandwidths = self.weighting.bandwidths(distances)

        def work(block: Floats, rows: slice) -> Floats:
            points = distances.queries[rows]
            widths = bandwidths[rows]
            return function(
                self.polynomial.weights(
                    block, points, widths, kernel, derivative
                )
            )

        return distances.stack(work, "Smoothing")


def fit_grid_smoother(
    polynomial: LocalPolynomial,
    values: Floats,
    bandwidth: Bandwidth,
    kernel: Kernel,
    measure: Measure | None = None,
    scored_fit: LocalFit | None = None,
    gap: int = 0,
) -> GridSmoother:
    """Select the bandwidths by held-out errors, and return the smoother.

    Args:
        polynomial: The grid and the degree.
        values: Of shape (grid points, columns).
        bandwidth: A fixed bandwidth, or how to select it.
        kernel: Turns distances over bandwidths into weights.
        measure: Computes distances to the grid; Euclidean by default.
        scored_fit: The fit whose errors the selector minimises; by default
            `polynomial`.
        gap: How many points on either side are held out with each point.
    """
    check_kernel(kernel)
    points = polynomial.points
    weights = polynomial.point_weights
    measure = measure or PointMeasure(points)
    rule = replace(
        HeldOutRule.leave_one_out(len(points)), weights=weights, gap=gap
    )
    distances = DistanceRows(points, measure, rule, np.arange(len(points)))
    if isinstance(bandwidth, LocalSelector):
        polynomial = adapted_to_detail(
            polynomial, distances, values, kernel, points.shape[1]
        )
    distances = replace(distances, local_fit=scored_fit or polynomial)
    selector = fitted_selector(bandwidth, distances, values, kernel)
    return GridSmoother(polynomial, measure, rule, Weighting(selector, kernel))


def noise_gap(values: Floats) -> int:
    """Return over how many further grid points the noise is correlated.

    `values` has the shape (grid points, curves). As with a variogram, second
    differences grow with their lag until the noise is independent, and then
    level off until the curve itself bends. The result is the number of lags
    before that plateau. It is 0 if there is no plateau well below the spread
    of the curves, as noise cannot then be told from signal.
    """
    values = values[:, seeded_subset(values.shape[1], _MOST_NOISE_CURVES)]
    longest_lag = min(
        len(values) // _POINTS_PER_LAG, _WIDEST_NOISE_GAP + _PLATEAU_LAGS
    )
    lags = range(1, longest_lag + 1)
    # Medians, so that narrow peaks are not taken for noise.
    sizes = [
        np.median(
            np.abs(values[: -2 * k] - 2 * values[k:-k] + values[2 * k :])
        )
        for k in lags
    ]
    # The second term allows for the sampling error of the medians.
    tolerance = _PLATEAU_RATIO + 2 / values.size**0.5
    for gap in range(len(sizes) - _PLATEAU_LAGS + 1):
        plateau = sizes[gap : gap + _PLATEAU_LAGS]
        if max(plateau) <= tolerance * min(plateau):
            is_noise = (
                sizes[gap] / _MOST_RISE_TO_PLATEAU
                < sizes[0]
                < sizes[1] / _LEAST_FIRST_RISE
            )
            spread = np.median(values.std(axis=0))
            is_small = sizes[gap] < _HIGHEST_PLATEAU * spread
            return gap if is_noise and is_small else 0
    return 0


def by_point(curves: FDataGrid) -> Floats:
    """Return the values in the shape (grid points, curves * coordinates)."""
    values = np.moveaxis(curves.data_matrix, 0, -2)
    return values.reshape(-1, len(curves) * curves.dim_codomain)


def by_curve(values: Floats, grid: Sequence[Floats], n_curves: int) -> Floats:
    """Undo `by_point`: return the shape (curves, *grid, coordinates)."""
    return np.moveaxis(values.reshape(*map(len, grid), n_curves, -1), -2, 0)
