"""Euclidean distances at the cost of one matrix product."""

import numpy as np

from .._typing import Floats
from .compiled import compiled

# The product loses the digits of a pair with d^2 < 1e-4 (|a|^2 + |b|^2).
# Such a pair has |b|^2 within 3% of |a|^2, so one bound serves a whole row.
_RECOMPUTE_BELOW = 2.1e-4
# Below this share of the points' spread a distance is rounding noise, as
# between the derivatives of parallel curves. It must not break their tie.
_NOISE = 1e-12
_CENTER_SAMPLE = 63
_RECOMPUTED_VALUES = 2**16
# From here on a compiled square root repays its compilation.
_LARGE_BLOCK = 2**19


def squared_norms(vectors: Floats) -> Floats:
    """Return the squared norms along the last axis."""
    norms: Floats = np.einsum("...i,...i->...", vectors, vectors)
    return norms


def map_rows(rows: Floats, matrix: Floats) -> Floats:
    """Return ``rows @ matrix``, with equal rows giving equal bits.

    One large product rounds a row according to its place in the batch,
    which would put equal curves at a distance above 0.
    """
    stacked = np.ascontiguousarray(rows)[:, np.newaxis, :]
    return np.asarray(stacked @ np.ascontiguousarray(matrix))[:, 0]


class EuclideanMeasure:
    """Distances to fixed points; exactly 0 between equal ones."""

    def __init__(self, points: Floats) -> None:
        # Centring keeps a common offset from swamping the differences.
        step = max(1, len(points) // _CENTER_SAMPLE)
        self._center = np.median(points[::step], axis=0)
        self._extended = self._extend(points)
        self._noise = _NOISE**2 * np.quantile(
            self._extended[:, -1], 0.9, method="lower"
        )

    def _extend(self, points: Floats) -> Floats:
        """Return the rows ``[centred point, 1, its squared norm]``."""
        extended = np.ones((len(points), points.shape[1] + 2))
        centered = np.subtract(points, self._center, out=extended[:, :-2])
        extended[:, -1] = squared_norms(centered)
        return extended

    def __call__(self, queries: Floats, columns: slice) -> Floats:
        """Return the distances from `queries` to a slice of the points."""
        left, right = self._extend(queries), self._extended[columns]
        norms = left[:, -1:]
        squares = np.hstack([-2 * left[:, :-2], norms, left[:, -2:-1]])
        squares = squares @ right.T
        limits = _RECOMPUTE_BELOW * norms + self._noise
        close = np.flatnonzero(squares <= limits)
        step = max(1, _RECOMPUTED_VALUES // left.shape[1])
        for start in range(0, len(close), step):
            i, j = np.divmod(close[start : start + step], len(right))
            exact = squared_norms(left[i, :-2] - right[j, :-2])
            squares[i, j] = np.where(exact > self._noise, exact, 0)
        if squares.size < _LARGE_BLOCK:
            return np.sqrt(squares, out=squares)
        _take_roots(squares.ravel())
        return squares


@compiled
def _take_roots(values: Floats) -> None:
    """Do what numpy.sqrt does, bit for bit, with wider instructions."""
    for i in range(values.shape[0]):
        values[i] = np.sqrt(values[i])
