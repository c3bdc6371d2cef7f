"""Kernel-weighted polynomials through the values on a grid."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numerics.arrays import Floats, Indices
from ..selection._fit import LocalFit
from ..selection._kernels import Kernel, raw_weights
from ..selection._windows import WindowMeans, least_bandwidths

# Where a surface's points lie on a line, the slope across it is left at 0.
_SINGULAR = 1e-13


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
        means, totals, at = [], [], self.points[own]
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
        raw, offsets = raw[:, near], self.points[near] - at[:, np.newaxis]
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
