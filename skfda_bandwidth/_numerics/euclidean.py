"""Euclidean distances at the cost of one matrix product."""

import numpy as np

from .arrays import Floats, squared_norms
from .compiled import compiled

# The product loses the digits of a pair with d^2 < 1e-4 (|a|^2 + |b|^2).
# Such a pair has |b|^2 within 3% of |a|^2, so one bound serves a whole row.
_RECOMPUTE_BELOW = 2.1e-4
# Below this share of the points' spread a distance is rounding noise, as
# between the derivatives of parallel curves. It must not break their tie.
_NOISE = 1e-12
_CENTER_SAMPLE = 15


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
        # Centring keeps a common offset from swamping the differences. Where
        # there is none to speak of, it is not worth a copy of the points.
        sample = points[:: max(1, len(points) // _CENTER_SAMPLE)]
        center = np.median(sample, axis=0)
        is_off = center @ center > np.median(squared_norms(sample - center))
        self._center = center * is_off
        self._points = np.require(
            points - center if is_off else points, np.float64, ["C", "W"]
        )
        self._norms = squared_norms(self._points)
        rank = int(0.9 * (len(points) - 1))
        self._noise = _NOISE**2 * np.partition(self._norms, rank)[rank]

    def __call__(self, queries: Floats, columns: slice) -> Floats:
        """Return the distances from `queries` to a slice of the points."""
        left = np.subtract(queries, self._center, order="C")
        right = self._points[columns]
        block: Floats = left @ right.T
        _to_distances(
            block,
            left,
            right,
            squared_norms(left),
            self._norms[columns],
            self._noise,
        )
        return block


@compiled
def _to_distances(
    products: Floats,
    left: Floats,
    right: Floats,
    left_norms: Floats,
    right_norms: Floats,
    noise: float,
) -> None:
    """Overwrite inner products, a row at a time while it is in the cache."""
    for i in range(len(left)):
        row = products[i]
        norm = left_norms[i]
        n_close = 0
        limit = np.sqrt(_RECOMPUTE_BELOW * norm + noise)
        for j in range(len(row)):
            row[j] = np.sqrt(abs(norm + right_norms[j] - 2 * row[j]))
            n_close += row[j] <= limit
        j = 0
        while n_close:
            if row[j] <= limit:
                exact = 0.0
                n_close = n_close - 1
                for k in range(left.shape[1]):
                    gap = left[i, k] - right[j, k]
                    exact += gap * gap
                row[j] = np.sqrt(exact) if exact > noise else 0.0
            j += 1
