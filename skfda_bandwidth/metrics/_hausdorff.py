"""The Hausdorff distance between graphs, or between sets of values.

The directed distance from one set to another is the largest distance from a
point of the first to its nearest point in the second. The Hausdorff distance
is the larger of the two directed distances.
"""

import numpy as np
from skfda import FDataGrid

from .._fdata.curves import CurvesLike, on_grid
from .._numerics.arrays import Floats, Indices
from .._numerics.compiled import compiled
from .._numerics.grids import grid_as_points
from .._validation import check_number
from ._base import Semimetric

# The points of a curve that are tried first: its highest, its lowest, and the
# one farthest from the other curve's point of the same index.
_N_LIKELY_POINTS = 3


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
        """Return each curve's points, sorted by their first coordinate.

        The shape is (n, points, dimension). A point is the scaled time,
        unless the scale is 0, followed by the values.
        """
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
    """Return an (n, 2) array: where each curve is highest, and lowest."""
    heights = points[..., -1]
    return np.column_stack([heights.argmax(axis=1), heights.argmin(axis=1)])


@compiled
def _farthest_values(a: Floats, b: Floats, out: Floats) -> None:
    """Compute the directed distances between sets of numbers.

    Both sets are sorted, so one pass through each is enough, as in a merge.

    Args:
        a: Ascending values, of shape (n_a, points, 1).
        b: Ascending values, of shape (n_b, points, 1).
        out: Gets the distances from `a` to `b`, and has shape (n_a, n_b).
    """
    last = b.shape[1] - 1
    for row in range(a.shape[0]):
        for column in range(b.shape[0]):
            largest = 0.0
            j = 0
            for i in range(a.shape[1]):
                value = a[row, i, 0]
                # Skip the values of b that lie too far below this one.
                while j < last and value - b[column, j, 0] > largest:
                    j += 1
                distance = abs(b[column, j, 0] - value)
                if distance > largest:
                    # The nearest value of b is this one or the one before.
                    below = abs(value - b[column, j - (j > 0), 0])
                    distance = below if below < distance else distance
                    largest = distance if distance > largest else largest
            out[row, column] = largest


@compiled
def _between_points(
    a: Floats, b: Floats, extremes_a: Indices, extremes_b: Indices, out: Floats
) -> None:
    """Compute squared Hausdorff distances between sets of points.

    This adapts the early-break method of Taha and Hanbury (2015). The search
    for a point's nearest neighbour stops once any neighbour is within the
    largest distance so far, as the point can then no longer raise it. To make
    that happen early, the points likely to be far from the other set go first.
    Each point first tries the other set's point of the same index, and then
    searches outwards from the last neighbour found.

    Args:
        a: Of shape (n_a, m, dimension), sorted by the first coordinate.
        b: Of shape (n_b, m, dimension), sorted in the same way.
        extremes_a: The highest and lowest point of each set, as (n_a, 2).
        extremes_b: The highest and lowest point of each set, as (n_b, 2).
        out: Gets the squared distances, and has shape (n_a, n_b).
    """
    m = a.shape[1]
    dimension = a.shape[2]
    paired = np.empty(m)
    for row in range(len(a)):
        for column in range(len(b)):
            x = a[row]
            z = b[column]

            # Step 1: the squared distances between points of the same index.
            # Each bounds the distance from both points to their nearest ones.
            farthest_pair = 0
            farthest_square = 0.0
            for i in range(m):
                square = (x[i, 0] - z[i, 0]) ** 2 + (x[i, 1] - z[i, 1]) ** 2
                for c in range(2, dimension):
                    square += (x[i, c] - z[i, c]) ** 2
                paired[i] = square
                if square > farthest_square:
                    farthest_pair = i
                    farthest_square = square

            # Step 2: search from the points of x for their nearest in z. The
            # two swap at each turn. Turns 0 and 1 take only the likely points
            # of each curve; turns 2 and 3 take all points.
            largest = 0.0
            for turn in range(4):
                x, z = z, x
                extremes = extremes_a[row] if turn % 2 else extremes_b[column]
                last_found = 0
                for step in range(_N_LIKELY_POINTS if turn < 2 else m):
                    i = step
                    if turn < 2:
                        i = extremes[step] if step < 2 else farthest_pair
                    nearest = paired[i]
                    if nearest <= largest:
                        continue
                    t = x[i, 0]
                    v = x[i, 1]
                    # Walk right from the last neighbour found, and then left.
                    start = last_found
                    j = last_found
                    direction = 1
                    while True:
                        offset = z[j, 0] - t
                        square = offset * offset + (z[j, 1] - v) ** 2
                        for c in range(2, dimension):
                            square += (z[j, c] - x[i, c]) ** 2
                        if square < nearest:
                            nearest = square
                            last_found = j
                            if nearest <= largest:
                                break
                        j += direction
                        # The points are sorted. Once the first coordinate
                        # alone is too far, so are all points beyond.
                        beyond = offset * abs(offset) * direction >= nearest
                        if beyond or j == m or j < 0:
                            if direction < 0 or start == 0:
                                break
                            j = start - 1
                            direction = -1
                    largest = max(largest, nearest)
            out[row, column] = largest
