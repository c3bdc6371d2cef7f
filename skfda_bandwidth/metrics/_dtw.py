"""Dynamic time warping, with an optional Sakoe-Chiba band.

The compiled loop aligns one series with `_LANES` others at once. Each of those
others occupies a "lane": one slot of the processor's vector operations.
"""

import operator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skfda import FDataGrid

from .._data.alignment import gridded_curves
from .._data.curves import own_series, read_curves
from .._data.form import CurveForm
from .._numerics.arrays import TIE, Floats, Indices
from .._numerics.compiled import compiled
from .._typing import DataLike
from .._validation import check_integer, check_number
from ._base import Semimetric

# The number of series that one series is compared with at once.
_LANES = 16


class DTWDistance(Semimetric[NDArray[np.object_]]):
    r"""The distance between series along their best alignment in time.

    .. math::
        d(x, z)^2 = \min_\pi \sum_{(i, j) \in \pi} \|x_i - z_j\|^2

    A path :math:`\pi` runs from the first points to the last, and advances in
    one series or both at each step. Series may be vector-valued and of
    unequal length. They are taken as they are: only the order of their
    points counts. It does not obey the triangle inequality.

    Args:
        window: An integer keeps :math:`|i - j|` below it, as in dtaidistance;
            a float up to 1 keeps it within that share of the longer series.
            The difference of the lengths is allowed on top. By default there
            is no limit.

    Examples:
        >>> DTWDistance().pairwise([[0, 1, 0], [0, 0, 1, 1, 0], [0, 3, 0]])[0]
        array([0., 0., 2.])
    """

    takes_any_length = True

    def __init__(self, *, window: float | None = None) -> None:
        self.window = window

    def embed(self, X: DataLike) -> NDArray[np.object_]:
        """Return the values of each series."""
        series = own_series(read_curves(X))
        return np.fromiter(series, dtype=object, count=len(series))

    def compare(
        self, a: NDArray[np.object_], b: NDArray[np.object_]
    ) -> Floats:
        """Return the distances between the series of `a` and of `b`."""
        if a[0].shape[1] != b[0].shape[1]:
            raise ValueError(
                f"Series of {a[0].shape[1]} coordinate(s) are compared with "
                f"series of {b[0].shape[1]}. Pass the same coordinates."
            )
        # If `b` starts with the very series of `a`, the first n columns form
        # a symmetric square, and only half of it is computed.
        starts_with_a = len(a) <= len(b) and all(map(operator.is_, a, b))
        n = len(a) if starts_with_a else 0
        distances = np.empty((len(a), len(b)))
        lengths = np.array([len(series) for series in b])
        for columns, is_square in (
            (np.arange(n), True),
            (np.arange(n, len(b)), False),
        ):
            # Series of similar length share a batch, so little is padded.
            order = columns[np.argsort(lengths[columns])]
            for start in range(0, len(order), _LANES):
                # The last batch repeats its series to fill all lanes.
                lanes = np.resize(order[start : start + _LANES], _LANES)
                rows = (
                    order[: start + _LANES] if is_square else np.arange(len(a))
                )
                block = self._to_lanes(a[rows], b[lanes])
                distances[np.ix_(rows, lanes)] = block
                if is_square:
                    distances[np.ix_(lanes, rows)] = block.T
        return distances

    def _to_lanes(
        self, a: NDArray[np.object_], b: NDArray[np.object_]
    ) -> Floats:
        """Return the distances from the series `a` to `_LANES` series `b`.

        Each series has shape (points, coordinates). The result has shape
        (len(a), _LANES).
        """
        sizes = np.array([len(series) for series in a])
        lengths = np.array([len(series) for series in b])
        packed = np.zeros((b[0].shape[1], lengths.max(), _LANES))
        for lane, series in enumerate(b):
            packed[:, : len(series), lane] = series.T
        squares = np.empty((len(a), _LANES))
        _warp(
            np.concatenate(list(a)),
            np.append(0, sizes.cumsum()),
            packed.ravel(),
            lengths,
            self._max_lag(np.maximum.outer(sizes, lengths)),
            squares,
        )
        return np.sqrt(squares)

    def as_curves(self, X: DataLike) -> FDataGrid:
        """Return the curves themselves."""
        return gridded_curves(X)

    def _embed_pair(self, X: DataLike, Y: DataLike | None) -> tuple[Any, Any]:
        """Embed X and Y (by default X), reading X in the layout of Y."""
        if Y is None:
            return (self.embed(X),) * 2
        training, form = CurveForm.read(Y, as_series=True)
        return self.embed(form.conform(X, "DTWDistance")), self.embed(training)

    def _max_lag(self, longer: Indices) -> Indices:
        """Return the largest :math:`|i - j|` that `window` allows each pair.

        `longer` holds the length of the longer series of each pair.
        """
        if self.window is None:
            return longer
        if isinstance(self.window, Integral):
            return np.full_like(
                longer, check_integer(self.window, "window") - 1
            )
        share = check_number(self.window, "window", minimum=0, below=1 + TIE)
        return (share * longer + TIE).astype(np.intp)


@compiled
def _warp(
    values: Floats,
    starts: Indices,
    packed: Floats,
    lengths: Indices,
    max_lags: Indices,
    out: Floats,
) -> None:
    """Compute squared DTW distances by dynamic programming.

    Cell (i, j) of the table is the least cost of aligning the points up to i
    of one series with the points up to j of another. It is the squared
    distance between points i and j, plus the least of the cells to the left,
    above and diagonally above. Only two rows of the table are kept. Each is
    flat, with column j of a lane at ``(j + 1) * _LANES + lane``; the first
    `_LANES` cells are the boundary.

    Args:
        values: The series of the first set, end to end, of shape (all their
            points, coordinates).
        starts: Where each of them starts, and the end; of shape (series + 1,).
        packed: The `_LANES` series of the second set, padded to m points and
            flattened from the shape (coordinates, m, _LANES).
        lengths: Their lengths before padding, of shape (_LANES,).
        max_lags: The largest lag allowed, of shape (series, _LANES).
        out: Receives the squared distances, of shape (series, _LANES).
    """
    m = len(packed) // (values.shape[1] * _LANES)
    previous = np.empty((m + 1) * _LANES)
    current = np.empty((m + 1) * _LANES)
    best = np.empty(m * _LANES)
    for row in range(len(out)):
        n = starts[row + 1] - starts[row]
        # How far j may lie before and after i, by lane. The difference of the
        # lengths is allowed on top of the lag.
        before = max_lags[row] + np.maximum(n - lengths, 0)
        after = max_lags[row] + np.maximum(lengths - n, 0)
        widest = (before.max(), after.max())
        narrowest = (before.min(), after.min())
        previous[:] = np.inf
        current[:] = np.inf
        previous[:_LANES] = 0
        for i in range(n):
            point = values[starts[row] + i]
            first = max(i - widest[0], 0)
            stop = min(i + widest[1] + 1, m)
            # Unsigned indices spare numba's check for negative ones.
            base = np.uint64(first * _LANES)
            size = np.uint64((stop - first) * _LANES)
            lanes = np.uint64(_LANES)
            current[base : base + lanes] = np.inf

            # 1. The squared distances from point i to the points in the band.
            costs = current[base + lanes : base + lanes + size]
            others = packed[base : base + size]
            value = point[0]
            for k in range(size):
                costs[k] = (others[k] - value) ** 2
            for c in range(1, len(point)):
                at = np.uint64((c * m + first) * _LANES)
                others = packed[at : at + size]
                value = point[c]
                for k in range(size):
                    costs[k] += (others[k] - value) ** 2

            # 2. Lanes of different lengths have different bands. Rule out the
            # cells beyond each lane's own.
            for lane in range(_LANES if widest != narrowest else 0):
                for j in range(first, min(i - before[lane], stop)):
                    current[np.uint64((j + 1) * _LANES + lane)] = np.inf
                for j in range(max(i + after[lane] + 1, first), stop):
                    current[np.uint64((j + 1) * _LANES + lane)] = np.inf

            # 3. Add the least of the three neighbouring cells. The left one
            # has a loop of its own, as it depends on the step before.
            diagonal = previous[base : base + size]
            above = previous[base + lanes : base + lanes + size]
            for k in range(size):
                best[k] = diagonal[k] if diagonal[k] < above[k] else above[k]
            cells = current[base : base + lanes + size]
            for k in range(size):
                left = cells[k]
                cells[k + lanes] += left if left < best[k] else best[k]
            previous, current = current, previous
        for lane in range(_LANES):
            out[row, lane] = previous[lengths[lane] * _LANES + lane]
