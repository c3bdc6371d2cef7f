"""The Wasserstein distance between values, or between densities."""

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
        up to which they hold. Equal steps need no levels, and have a 1.
        """
        check_number(self.p, "p", minimum=1)
        check_flag(self.binned, "binned")
        if self.of not in (None, "values", "density"):
            raise ValueError(
                f"of must be 'values' or 'density', got {self.of!r}."
            )
        curves = on_grid(self.reader.one(X))
        values, grids = self._values(curves)
        cells = product_weights([_cells(g) for g in grids])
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
        elif np.ptp(cells) == 0:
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
        if a.shape[2] == 1 and self.p == 2:
            return super().compare(self.coordinates(a), self.coordinates(b))
        if a.shape[2] == 1 and self.p == 1:
            left, right = (x.reshape(len(x), -1) for x in (a, b))
            sums = np.zeros((len(a), len(b)))
            _add_gaps(
                np.array(left, order="C"), np.array(right.T, order="C"), sums
            )
            return np.asarray(sums / a.shape[-1])
        distances = np.empty((len(a), len(b)))
        _merge(_with_levels(a), _with_levels(b), float(self.p), distances)
        return distances

    def coordinates(self, embedding: Floats) -> Floats:
        """Return the means of the quantile functions over equal steps.

        They are exact for values on an even grid, and close otherwise.
        """
        steps = _equal_steps(embedding)
        return np.asarray(
            steps.reshape(len(steps), -1) / steps.shape[-1] ** 0.5
        )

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
    """Whether several curves rise from about 0, and have about one area."""
    if len(values) < 2 or not 0 <= values.min() < 0.05 * values.max():
        return False
    areas = values @ cells
    return bool(areas.std() < 0.03 * areas.mean() and np.ptp(values, 0).any())


def _equal_steps(embedding: Floats) -> Floats:
    """Average each quantile function over steps of equal mass."""
    n, n_coordinates, n_parts, m = embedding.shape
    if n_parts == 1:
        return embedding
    edges = np.linspace(0, 1, m + 1)
    means = []
    for steps, levels in embedding.reshape(-1, 2, m):
        levels = np.append(0, levels)
        areas = np.cumsum((steps - steps[0]) * np.diff(levels))
        integral = np.interp(edges, levels, np.append(0, areas))
        means.append(steps[0] + m * np.diff(integral))
    return np.reshape(means, (n, n_coordinates, 1, m))


def _cells(grid: Floats) -> Floats:
    grid = without_holes(grid)
    return np.ones(len(grid)) if is_even(grid) else np.gradient(grid)


def _check_densities(curves: FDataGrid, values: Floats) -> None:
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
    if embedding.shape[2] == 1:
        m = embedding.shape[-1]
        levels = np.broadcast_to(np.arange(1, m + 1) / m, embedding.shape)
        embedding = np.concatenate([embedding, levels], axis=2)
    return np.require(embedding, np.float64, ["C", "W"])


@compiled
def _add_gaps(rows: Floats, columns: Floats, out: Floats) -> None:
    """Add up absolute differences, for several columns in each instruction."""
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
    for k in range(m - m % 4, m):
        for i in range(len(rows)):
            for j in range(out.shape[1]):
                out[i, j] += abs(rows[i, k] - columns[k, j])


@compiled
def _merge(a: Floats, b: Floats, p: float, out: Floats) -> None:
    """Integrate the gap between two step functions, by merging the steps."""
    for row in range(len(a)):
        for column in range(len(b)):
            # The powers are relative to the widest gap: none can overflow.
            total = 0.0
            widest = 0.0
            for c in range(a.shape[1]):
                x = a[row, c]
                z = b[column, c]
                i = 0
                j = 0
                reached = 0.0
                while reached < 1:
                    level = min(x[1, i], z[1, j])
                    gap = abs(x[0, i] - z[0, j])
                    if p == 1:
                        total += (level - reached) * gap
                    elif level > reached and gap > 0:
                        if gap > widest:
                            total *= (widest / gap) ** p
                            widest = gap
                        gap /= widest
                        power = gap * gap if p == 2 else gap**p
                        total += (level - reached) * power
                    reached = level
                    i = i + (x[1, i] == level)
                    j = j + (z[1, j] == level)
            out[row, column] = total if p == 1 else widest * total ** (1 / p)
