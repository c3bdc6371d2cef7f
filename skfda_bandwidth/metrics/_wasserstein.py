"""The Wasserstein distance between values, or between densities.

In one dimension it is the Lp distance between quantile functions, which are
step functions here. A curve's embedding holds the value of each step, and the
level (the cumulative probability) at which the step ends. The "cell" of a grid
point is the part of the domain that the point stands for.
"""

from collections.abc import Sequence

import numpy as np
from skfda import FDataGrid

from .._fdata.curves import CurvesLike, check_not_surfaces, on_grid
from .._fdata.splines import band_splines
from .._numerics.arrays import Floats
from .._numerics.compiled import compiled
from .._numerics.grids import is_even, product_weights, without_holes
from .._validation import check_flag, check_integer, check_number, warn
from ._base import Semimetric

# Curves look like densities if their least value is under 5% of their largest,
# and the standard deviation of their areas is under 3% of the mean area.
_DENSITY_FLOOR = 0.05
_DENSITY_AREA_SPREAD = 0.03


class WassersteinDistance(Semimetric):
    r"""The Wasserstein distance between distributions that curves define.

    .. math::
        d(x, z)^p = \int_0^1 |F_x^{-1}(u) - F_z^{-1}(u)|^p \, du

    Each grid point weighs as much as its cell. For vector-valued curves
    the :math:`p`-th powers of the coordinates' distances add up. Curves in
    a basis are evaluated on a fine grid.

    Args:
        p: The exponent, at least 1. With 2 the distance is Euclidean, and
            serves local linear fits.
        of: ``"values"`` compares the distributions of the curves' values,
            wherever they occur. ``"density"`` reads each non-negative curve
            as a distribution along the domain. The default is the first,
            with a warning if the curves look like densities.
        order: Take the values of this derivative, computed as in
            :class:`DerivativeDistance`.
        n_knots: The number of knots for that derivative.
        binned: Average the quantile functions over steps of equal mass.
            That changes nothing for values on an even grid; otherwise it is
            close, and far faster.

    Examples:
        >>> peaks = [[0, 1, 0, 0, 0], [0, 0, 0, 1, 0]]
        >>> WassersteinDistance(of="values").pairwise(peaks)[0]
        array([0., 0.])
        >>> WassersteinDistance(of="density").pairwise(peaks)[0]
        array([0. , 0.5])
    """

    def __init__(
        self,
        *,
        p: float = 1,
        of: str | None = None,
        order: int = 0,
        n_knots: int | None = None,
        binned: bool = False,
    ) -> None:
        self.p = p
        self.of = of
        self.order = order
        self.n_knots = n_knots
        self.binned = binned

    @property
    def is_euclidean(self) -> bool:  # type: ignore[override]
        """Whether ``p`` is 2."""
        return self.p == 2

    def embed(self, X: CurvesLike) -> Floats:
        """Return the quantile function of each coordinate of each curve.

        The shape is (n, coordinates, 2, m): sorted values, then the levels
        up to which they hold. If all steps have equal mass the levels are
        left out, and the shape is (n, coordinates, 1, m).
        """
        check_number(self.p, "p", minimum=1)
        check_flag(self.binned, "binned")
        if self.of not in (None, "values", "density"):
            raise ValueError(
                f"of must be 'values' or 'density', got {self.of!r}."
            )
        curves = on_grid(self.reader.one(X))
        values, grids = self._values(curves)
        cells = product_weights([_cell_sizes(g) for g in grids])
        if self.of is None and _look_like_densities(values, cells):
            warn(
                "These curves look like densities, but WassersteinDistance "
                "compares their values, to which a shift makes no difference. "
                "Pass of='density', or of='values' if you mean that."
            )
        if self.of == "density":
            _check_densities(curves, values)
            steps = np.broadcast_to(grids[0], values.shape)
            masses = values * cells
        elif np.ptp(cells) == 0:  # An even grid: all steps have equal mass.
            return np.sort(np.ascontiguousarray(values))[:, :, np.newaxis]
        else:
            order = np.argsort(values, kind="stable")
            steps = np.take_along_axis(values, order, axis=-1)
            masses = cells[order]
        levels = np.cumsum(masses, axis=-1)
        exact = np.stack([steps, levels / levels[..., -1:]], axis=2)
        return _equal_steps(exact) if self.binned else exact

    def compare(self, a: Floats, b: Floats) -> Floats:
        """Return the distances between the quantile functions."""
        # With steps of equal mass, p = 2 and p = 1 have faster routes.
        if a.shape[2] == 1 and self.p == 2:
            return super().compare(self.coordinates(a), self.coordinates(b))
        if a.shape[2] == 1 and self.p == 1:
            left, right = (x.reshape(len(x), -1) for x in (a, b))
            sums = np.zeros((len(a), len(b)))
            _add_manhattan_distances(
                np.array(left, order="C"), np.array(right.T, order="C"), sums
            )
            sums /= a.shape[-1]
            return sums
        distances = np.empty((len(a), len(b)))
        _quantile_distances(
            _with_levels(a), _with_levels(b), float(self.p), distances
        )
        return distances

    def coordinates(self, embedding: Floats) -> Floats:
        """Return the means of the quantile functions over equal steps.

        They are exact for values on an even grid, and close otherwise.
        """
        steps = _equal_steps(embedding)
        points: Floats = steps.reshape(len(steps), -1) / steps.shape[-1] ** 0.5
        return points

    def _values(self, curves: FDataGrid) -> tuple[Floats, Sequence[Floats]]:
        """Return values or derivatives, (n, coordinates, m), and the grid."""
        n = len(curves)
        values = curves.data_matrix.reshape(n, -1, curves.dim_codomain)
        if check_integer(self.order, "order", minimum=0) == 0:
            return values.transpose(0, 2, 1), curves.grid_points
        check_not_surfaces(curves, f"order={self.order}")
        splines = list(band_splines(curves, None, self.order, self.n_knots))
        values = np.concatenate([spline(grid) for grid, spline in splines])
        grid = np.concatenate([grid for grid, _ in splines])
        return values.transpose(1, 2, 0), [grid]


def _look_like_densities(values: Floats, cells: Floats) -> bool:
    """Whether several curves rise from about 0, and have about equal areas.

    `values` has shape (n, coordinates, m), and the sizes of the `cells` (m,).
    """
    if (
        len(values) < 2
        or not 0 <= values.min() < _DENSITY_FLOOR * values.max()
    ):
        return False
    areas = values @ cells
    have_equal_areas = areas.std() < _DENSITY_AREA_SPREAD * areas.mean()
    return bool(have_equal_areas and np.ptp(values, axis=0).any())


def _equal_steps(embedding: Floats) -> Floats:
    """Average each quantile function over m steps of equal mass.

    The result is an embedding without levels, of shape (n, coordinates, 1, m).
    """
    n, n_coordinates, n_parts, m = embedding.shape
    if n_parts == 1:
        return embedding
    edges = np.linspace(0, 1, m + 1)
    means = []
    for steps, levels in embedding.reshape(-1, 2, m):
        levels = np.append(0, levels)
        # Integrate the quantile function, less its first value, and take the
        # differences of the integral between the new edges.
        areas = np.cumsum((steps - steps[0]) * np.diff(levels))
        integral = np.interp(edges, levels, np.append(0, areas))
        means.append(steps[0] + m * np.diff(integral))
    return np.reshape(means, (n, n_coordinates, 1, m))


def _cell_sizes(grid: Floats) -> Floats:
    """Return the size of each grid point's cell, up to a common factor."""
    grid = without_holes(grid)  # A range that was cut out is in no cell.
    return np.ones(len(grid)) if is_even(grid) else np.gradient(grid)


def _check_densities(curves: FDataGrid, values: Floats) -> None:
    """Refuse surfaces, negative values, and curves that are 0 throughout."""
    check_not_surfaces(curves, "of='density'")
    lowest = values.min(axis=2)
    highest = values.max(axis=2)
    for row, coordinate in np.argwhere((lowest < 0) | (highest == 0))[:1]:
        value = lowest[row, coordinate]
        found = f"the negative value {value:g}" if value else "only zeros"
        raise ValueError(
            f"of='density' needs non-negative curves with some mass, but row "
            f"{row} of X has {found}. Clip or drop it, or use of='values'."
        )


def _with_levels(embedding: Floats) -> Floats:
    """Return an embedding of shape (n, coordinates, 2, m), with its levels."""
    if embedding.shape[2] == 1:
        m = embedding.shape[-1]
        levels = np.broadcast_to(np.arange(1, m + 1) / m, embedding.shape)
        embedding = np.concatenate([embedding, levels], axis=2)
    return np.require(embedding, np.float64, ["C", "W"])


@compiled
def _add_manhattan_distances(
    rows: Floats, columns: Floats, out: Floats
) -> None:
    """Add the Manhattan distances between two sets of vectors to `out`.

    The innermost loop runs along contiguous memory, so that the processor does
    several columns in one instruction. It takes four entries of the vectors at
    a time, to read and write `out` less often.

    Args:
        rows: A vector in each row, of shape (n_a, m).
        columns: A vector in each column, of shape (m, n_b).
        out: Of shape (n_a, n_b).
    """
    m = len(columns)
    for k in range(0, m - 3, 4):
        p = columns[k]
        q = columns[k + 1]
        r = columns[k + 2]
        s = columns[k + 3]
        for i in range(len(rows)):
            a = rows[i, k]
            b = rows[i, k + 1]
            c = rows[i, k + 2]
            d = rows[i, k + 3]
            sums = out[i]
            for j in range(len(sums)):
                sums[j] += (abs(a - p[j]) + abs(b - q[j])) + (
                    abs(c - r[j]) + abs(d - s[j])
                )
    # The last entries, if m is not a multiple of four.
    for k in range(m - m % 4, m):
        for i in range(len(rows)):
            for j in range(out.shape[1]):
                out[i, j] += abs(rows[i, k] - columns[k, j])


@compiled
def _quantile_distances(a: Floats, b: Floats, p: float, out: Floats) -> None:
    """Compute the Lp distances between quantile functions, exactly.

    The levels of two functions are walked through together, as in a merge.
    Between one level and the next, both functions are constant.

    Args:
        a: Values and levels, of shape (n_a, coordinates, 2, m).
        b: Values and levels, of shape (n_b, coordinates, 2, m).
        p: The exponent.
        out: Gets the distances, and has shape (n_a, n_b).
    """
    for row in range(len(a)):
        for column in range(len(b)):
            # Differences are divided by the largest so far before they are
            # raised to the power p, so that none can overflow.
            total = 0.0
            largest = 0.0
            for c in range(a.shape[1]):
                x = a[row, c]
                z = b[column, c]
                i = 0
                j = 0
                reached = 0.0
                while reached < 1:
                    level = min(x[1, i], z[1, j])
                    difference = abs(x[0, i] - z[0, j])
                    if p == 1:
                        total += (level - reached) * difference
                    elif level > reached and difference > 0:
                        if difference > largest:
                            total *= (largest / difference) ** p
                            largest = difference
                        difference /= largest
                        power = (
                            difference * difference
                            if p == 2
                            else difference**p
                        )
                        total += (level - reached) * power
                    reached = level
                    i = i + (x[1, i] == level)
                    j = j + (z[1, j] == level)
            out[row, column] = total if p == 1 else largest * total ** (1 / p)
