"""The Hausdorff distance between graphs, or between sets of values."""

import numpy as np
from skfda import FDataGrid

from .._fdata.curves import CurvesLike, on_grid
from .._numerics.arrays import Floats, Indices
from .._numerics.compiled import compiled
from .._numerics.grids import grid_as_points
from .._validation import check_number
from ._base import Semimetric


class HausdorffDistance(Semimetric):
    r"""The Hausdorff distance between the sampled graphs of curves.

    .. math::
        d(x, z) = \max \Big\{ \max_{a \in A} \min_{b \in B} \|a - b\|,
        \max_{b \in B} \min_{a \in A} \|a - b\| \Big\}

    where :math:`A = \{(s\,t_j, x(t_j))\}`, and likewise :math:`B` for
    :math:`z`. Curves in a basis are evaluated on a fine grid.

    Args:
        time_scale: The factor :math:`s`: what one unit of the domain is
            worth in units of the values. 1 gives fda.usc's distance, and 0
            compares the sets of values. When a scaled grid step dwarfs the
            values the result is just the largest vertical gap, so start
            from the range of the values over the length of the domain.

    Examples:
        >>> peaks = [[0, 1, 0, 0, 0], [0, 0, 1, 0, 0]]
        >>> HausdorffDistance().pairwise(peaks)[0]
        array([0.  , 0.25])
        >>> HausdorffDistance(time_scale=0).pairwise(peaks)[0]
        array([0., 0.])
    """

    def __init__(self, *, time_scale: float = 1.0) -> None:
        self.time_scale = time_scale

    def embed(self, X: CurvesLike) -> Floats:
        """Return each curve's points, sorted by their first coordinate."""
        scale = check_number(self.time_scale, "time_scale", minimum=0)
        curves = on_grid(self.reader.one(X))
        n = len(curves)
        values = curves.data_matrix.reshape(n, -1, curves.dim_codomain)
        if scale == 0:
            order = np.argsort(values[..., :1], axis=1)
            return np.take_along_axis(values, order, axis=1)
        times = scale * grid_as_points(curves.grid_points)
        times = np.broadcast_to(times, (n, *times.shape))
        return np.concatenate([times, values], axis=2)

    def as_curves(self, X: CurvesLike) -> FDataGrid:
        """Return the curves, or with no time scale their sorted values."""
        if self.time_scale:
            return on_grid(self.reader.one(X))
        values = self.embed(X)
        return FDataGrid(
            values, np.linspace(0, 1, values.shape[1]), argument_names=["Rank"]
        )

    def compare(self, a: Floats, b: Floats) -> Floats:
        """Return the distances between the point sets of `a` and of `b`."""
        a, b = (np.require(x, np.float64, ["C", "W"]) for x in (a, b))
        if a.shape[2] == 1:
            there = np.empty((len(a), len(b)))
            back = np.empty((len(b), len(a)))
            _farthest_values(a, b, there)
            _farthest_values(b, a, back)
            return np.maximum(there, back.T, out=there)
        distances = np.empty((len(a), len(b)))
        _between_points(a, b, _extremes(a), _extremes(b), distances)
        return np.sqrt(distances, out=distances)


def _extremes(points: Floats) -> Indices:
    heights = points[..., -1]
    return np.column_stack([heights.argmax(axis=1), heights.argmin(axis=1)])


@compiled
def _farthest_values(a: Floats, b: Floats, out: Floats) -> None:
    """Merge sorted values, to find the one of `a` farthest from `b`."""
    last = b.shape[1] - 1
    for row in range(a.shape[0]):
        for column in range(b.shape[0]):
            worst = 0.0
            j = 0
            for i in range(a.shape[1]):
                value = a[row, i, 0]
                while j < last and value - b[column, j, 0] > worst:
                    j += 1
                gap = abs(b[column, j, 0] - value)
                if gap > worst:
                    below = abs(value - b[column, j - (j > 0), 0])
                    gap = below if below < gap else gap
                    worst = gap if gap > worst else worst
            out[row, column] = worst


@compiled
def _between_points(
    a: Floats, b: Floats, tips_a: Indices, tips_b: Indices, out: Floats
) -> None:
    """Compute squared distances, with as few searches as possible.

    A point needs no search once any neighbour is within the largest
    distance so far. So the points likely to be loneliest go first, and each
    point first tries its counterpart and the last neighbour found.
    """
    m = a.shape[1]
    dimension = a.shape[2]
    gaps = np.empty(m)
    for row in range(len(a)):
        for column in range(len(b)):
            x = a[row]
            z = b[column]
            widest = 0
            widest_gap = 0.0
            for i in range(m):
                gap = (x[i, 0] - z[i, 0]) ** 2 + (x[i, 1] - z[i, 1]) ** 2
                for c in range(2, dimension):
                    gap += (x[i, c] - z[i, c]) ** 2
                gaps[i] = gap
                if gap > widest_gap:
                    widest = i
                    widest_gap = gap

            worst = 0.0
            for turn in range(4):
                # Three likely points of each curve, then all points of each.
                x, z = z, x
                tips = tips_a[row] if turn % 2 else tips_b[column]
                near = 0
                for step in range(3 if turn < 2 else m):
                    i = step
                    if turn < 2:
                        i = tips[step] if step < 2 else widest
                    best = gaps[i]
                    if best <= worst:
                        continue
                    t = x[i, 0]
                    v = x[i, 1]
                    start = near
                    j = near
                    direction = 1
                    while True:
                        apart = z[j, 0] - t
                        gap = apart * apart + (z[j, 1] - v) ** 2
                        for c in range(2, dimension):
                            gap += (z[j, c] - x[i, c]) ** 2
                        if gap < best:
                            best = gap
                            near = j
                            if best <= worst:
                                break
                        j += direction
                        # Sorted, so all further points are further still.
                        beyond = apart * abs(apart) * direction >= best
                        if beyond or j == m or j < 0:
                            if direction < 0 or start == 0:
                                break
                            j = start - 1
                            direction = -1
                    worst = max(worst, best)
            out[row, column] = worst
