"""Euclidean distances at the cost of one matrix product.

They come from ``d^2 = |a|^2 + |b|^2 - 2 a.b``. That subtraction loses digits
for close pairs, which are therefore recomputed from their differences.
"""

import numpy as np

from .arrays import Floats, squared_norms
from .compiled import compiled

# The product loses too many digits if d^2 < 1e-4 (|a|^2 + |b|^2). Such a pair
# has |b|^2 within 3% of |a|^2, so d^2 < 2.1e-4 |a|^2 covers a whole row.
_RECOMPUTE_BELOW = 2.1e-4
# Below this share of the points' spread a distance is rounding noise, as
# between the derivatives of parallel curves. It is set to 0, to keep the tie.
_NOISE = 1e-12
# The spread is this quantile of the norms, which a few outliers cannot raise.
_SPREAD_QUANTILE = 0.9
# The centre need only be rough: it is the median of about this many points.
_POINTS_FOR_CENTER = 15


def map_rows(rows: Floats, matrix: Floats) -> Floats:
    """Return ``rows @ matrix``, with equal rows giving equal bits.

    One large product rounds a row according to its place in the batch,
    which would put equal curves at a distance above 0.
    """
    stacked = np.ascontiguousarray(rows)[:, np.newaxis, :]
    products: Floats = stacked @ np.ascontiguousarray(matrix)
    return products[:, 0]


class EuclideanMeasure:
    """Distances to fixed points; exactly 0 between equal ones."""

    def __init__(self, points: Floats) -> None:
        # Centring keeps a common offset from swamping the differences. Where
        # there is none to speak of, it is not worth a copy of the points.
        subset = points[:: max(1, len(points) // _POINTS_FOR_CENTER)]
        center = np.median(subset, axis=0)
        has_offset = center @ center > np.median(
            squared_norms(subset - center)
        )
        self._center = center * has_offset
        self._points = np.require(
            points - center if has_offset else points, np.float64, ["C", "W"]
        )
        self._norms = squared_norms(self._points)
        rank = int(_SPREAD_QUANTILE * (len(points) - 1))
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
    """Turn inner products into distances, in place.

    Each row is finished before the next, while it is in the processor's cache.

    Args:
        products: ``left @ right.T``, of shape (rows, columns).
        left: The points of the rows, of shape (rows, p).
        right: The points of the columns, of shape (columns, p).
        left_norms: The squared norms of `left`, of shape (rows,).
        right_norms: The squared norms of `right`, of shape (columns,).
        noise: A squared distance up to this is set to 0.
    """
    for i in range(len(left)):
        row = products[i]
        norm = left_norms[i]
        n_close = 0
        limit = np.sqrt(_RECOMPUTE_BELOW * norm + noise)
        # Step 1: all distances from the products, counting the close pairs.
        for j in range(len(row)):
            row[j] = np.sqrt(abs(norm + right_norms[j] - 2 * row[j]))
            n_close += row[j] <= limit
        # Step 2: the close pairs again, from their differences.
        j = 0
        while n_close:
            if row[j] <= limit:
                exact = 0.0
                n_close = n_close - 1
                for k in range(left.shape[1]):
                    difference = left[i, k] - right[j, k]
                    exact += difference * difference
                row[j] = np.sqrt(exact) if exact > noise else 0.0
            j += 1
