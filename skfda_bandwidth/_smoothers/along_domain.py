"""Smooth each curve along its domain, by kernel-weighted polynomials."""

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

# Where a surface's points lie on a line, the slope across it is left at 0.
_SINGULAR = 1e-13
# Slower wiggles than these pass for part of the curve.
_WIDEST_NOISE_GAP = 12


@dataclass(frozen=True, eq=False)
class LocalPolynomial(LocalFit):
    """Fits of one degree around any point of a domain.

    A window with too few points for the degree is widened until it has them.

    Attributes:
        points: The grid, a row for each point.
        degree: The total degree.
        point_weights: How much each point counts.
    """

    points: Floats
    degree: int
    point_weights: Floats

    @cached_property
    def powers(self) -> Indices:
        """The exponents of each term, from the constant upwards."""
        each = itertools.product(
            range(self.degree + 1), repeat=self.points.shape[1]
        )
        return np.array(
            sorted((p for p in each if sum(p) <= self.degree), key=sum)
        )

    def widened(
        self, block: Floats, bandwidths: Floats, kernel: Kernel
    ) -> Floats:
        """Return the bandwidths in use, by row and candidate."""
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
        """Return what each grid value counts in the fit, or its derivative."""
        widths = self.widened(block, bandwidths[:, np.newaxis], kernel)
        near, weights, _ = self._fit(block, at, widths, kernel, derivative)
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
        """Return the fits at the grid points `own`, by bandwidth."""
        if self.degree == 0:
            return super().means(block, own, y, bandwidths, kernel, weights)
        means = []
        totals = []
        at = self.points[own]
        used = self.widened(block, bandwidths, kernel)
        for widths in used.T:
            near, shares, total = self._fit(
                block, at, widths[:, np.newaxis], kernel, 0
            )
            means.append(shares @ y[near])
            totals.append(total)
        # With its own point, a window that was too small interpolates.
        empty = used > bandwidths
        return WindowMeans(
            np.stack(means, axis=1), np.column_stack(totals), empty
        )

    def _fit(
        self,
        block: Floats,
        at: Floats,
        widths: Floats,
        kernel: Kernel,
        derivative: int,
    ) -> tuple[Indices, Floats, Floats]:
        """Return the columns in use, their weights, and the effective total.

        A value at the point itself would have the share K(0) / (K(0) + total).
        """
        raw = raw_weights(block, widths, kernel) * self.point_weights
        near = np.flatnonzero(raw.any(axis=0))
        raw = raw[:, near]
        offsets = self.points[near] - at[:, np.newaxis]
        # In units of the window's spread, which may be far below its width.
        units = np.sqrt(
            (raw * (offsets**2).sum(axis=2)).sum(axis=1) / raw.sum(axis=1)
        )
        offsets /= units[:, np.newaxis, np.newaxis]
        terms = np.ones((len(block), len(self.powers), len(near)))
        for term, powers in enumerate(self.powers):
            for axis in np.repeat(np.arange(len(powers)), powers):
                terms[:, term] *= offsets[..., axis]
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
        return np.asarray(cdist(queries, self.points[columns]))


@dataclass(frozen=True, eq=False)
class GridSmoother:
    """Local polynomials through values on a grid, with selected bandwidths.

    Its methods take the points `at` which to fit, a row for each. None means
    the grid itself, with each point held out.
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
        """Return the weights of the grid points at each point."""
        if self.polynomial.degree == 0:
            return self.weighting.weights(self.distances(at))
        return self._through_polynomials(at, derivative, np.asarray)

    def smooth(
        self, at: Floats | None, values: Floats, derivative: int = 0
    ) -> Floats:
        """Return the fit of each column of `values`, or its derivative."""
        if at is None or (parts := self._stretches(at)) is None:
            return self._smooth(at, values, derivative)
        return np.vstack(
            [
                self._among(near)._smooth(at[rows], values[near], derivative)
                for rows, near in parts
            ]
        )

    def score(self, values: Floats) -> float:
        """Return minus the mean squared error of values at held-out points."""
        return -float(np.mean((values - self.smooth(None, values)) ** 2))

    def _stretches(self, at: Floats) -> list[tuple[slice, slice]] | None:
        """Return runs of points, and the part of the grid in their windows.

        So the work grows with the windows, and not with the grid. That needs
        one bounded window along a line, which nowhere holds too few points.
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
        inner, outer = (
            np.searchsorted(grid, at + k * width * np.array([-1, 1]))
            for k in (0.99, 1.01)  # Either side of rounding.
        )
        if np.diff(inner).min() <= self.polynomial.degree:
            return None
        return [
            (rows, slice(outer[rows].min(), outer[rows].max()))
            for rows in row_blocks(len(at), len(grid))
        ]

    def _among(self, near: slice) -> "GridSmoother":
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
        if self.polynomial.degree == 0:
            return self.weighting.average(self.distances(at), values)
        offset = np.median(values, axis=0)  # It would only cost digits.
        centered = values - offset
        fits = self._through_polynomials(
            at, derivative, lambda w: w @ centered
        )
        return fits if derivative else fits + offset

    def _through_polynomials(
        self,
        at: Floats | None,
        derivative: int,
        function: Callable[[Floats], Floats],
    ) -> Floats:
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
    """Select the bandwidths, from values with a row for each grid point.

    By default distances are Euclidean, and the polynomial's errors count.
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
    """Return over how many further points the noise is correlated.

    Second differences at a growing lag rise until the noise is independent,
    and then level off until the curve itself bends. Without such a plateau,
    well below the spread of the curves, there is no noise to tell apart.
    """
    values = values[:, seeded_subset(values.shape[1], 200)]
    lags = range(1, min(len(values) // 10, _WIDEST_NOISE_GAP + 3) + 1)
    # Medians, so that narrow peaks are not taken for noise.
    sizes = [
        np.median(
            np.abs(values[: -2 * k] - 2 * values[k:-k] + values[2 * k :])
        )
        for k in lags
    ]
    level = 1.05 + 2 / values.size**0.5  # Allowing for chance.
    for gap in range(len(sizes) - 2):
        if max(sizes[gap : gap + 3]) <= level * min(sizes[gap : gap + 3]):
            # Noise is rough, and loses much of its correlation in one step.
            is_noise = sizes[gap] / 3 < sizes[0] < sizes[1] / 1.2
            # For noise alone, the median is 1.65 standard deviations.
            is_small = sizes[gap] < 1.3 * np.median(values.std(axis=0))
            return gap if is_noise and is_small else 0
    return 0


def by_point(curves: FDataGrid) -> Floats:
    """Return a row for each grid point: all curves' values there."""
    values = np.moveaxis(curves.data_matrix, 0, -2)
    return values.reshape(-1, len(curves) * curves.dim_codomain)


def by_curve(values: Floats, grid: Sequence[Floats], n_curves: int) -> Floats:
    """Undo `by_point`, for values on this grid."""
    return np.moveaxis(values.reshape(*map(len, grid), n_curves, -1), -2, 0)
