"""The L2 distance between derivatives.

Each curve is embedded as a vector, such that the Euclidean distance between
two vectors is the L2 distance between the derivatives. On a grid, the vector
holds the derivative at quadrature nodes, times the roots of their weights.
"""

from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline
from skfda import FDataBasis, FDataGrid

from .._fdata.bases import band_factor, is_differentiable
from .._fdata.curves import Curves, CurvesLike, check_not_surfaces, on_grid
from .._fdata.splines import (
    Intervals,
    band_splines,
    grid_bands,
    read_intervals,
)
from .._numerics.arrays import Floats, squared_norms
from .._numerics.euclidean import map_rows
from .._numerics.grids import gauss_legendre, weighted_values
from .._validation import MAX_CANDIDATES, check_flag, check_integer
from ._base import Semimetric

# Up to this many grid points, multiplying by a cached matrix is as fast as
# fitting splines, and for one curve far faster.
_MAPPED_POINTS = 800
# A derivative below this share of the size of its curve is 0 but for rounding.
_ZERO_DERIVATIVE = 1e-11
# The derivative is a quadratic spline. Three Gauss-Legendre nodes in each
# piece integrate its square exactly.
_NODES_PER_PIECE = 3


class DerivativeDistance(Semimetric):
    r"""The L2 distance between the derivatives of curves.

    .. math::
        d(x, z)^2 = \int \|x^{(q)}(t) - z^{(q)}(t)\|^2 \, dt

    This semimetric of :footcite:t:`ferraty+vieu_2006` ignores the baseline
    shifts that dominate raw spectra. Curves on a grid are first fitted by
    least-squares B-splines of degree :math:`q + 2`; curves in a basis are
    differentiated exactly.

    Args:
        order: The order :math:`q`. With 0 the curves are only smoothed.
        n_knots: The number of interior knots in each window, at quantiles
            of the grid. Fewer smooth more. By default, a fifth of the
            number of grid points.
        n_nodes: Replace the exact integral with one Gauss-Legendre rule of
            this many nodes. R's npfda and fda.usc use 6.
        intervals: Pairs ``(start, stop)``: use only these windows of the
            domain, each with a spline of its own.
        normalize: Scale each derivative to norm 1. This also removes the
            multiplicative scatter of spectra.

    Examples:
        >>> import numpy as np
        >>> t = np.linspace(0, 1, 20)
        >>> DerivativeDistance(order=1).pairwise([t, t + 5, 3 * t]).round(6)
        array([[0., 0., 2.],
               [0., 0., 2.],
               [2., 2., 0.]])

    References:
        .. footbibliography::
    """

    def __init__(
        self,
        *,
        order: int = 1,
        n_knots: int | None = None,
        n_nodes: int | None = None,
        intervals: Intervals | None = None,
        normalize: bool = False,
    ) -> None:
        self.order = order
        self.n_knots = n_knots
        self.n_nodes = n_nodes
        self.intervals = intervals
        self.normalize = normalize

    def embed(self, X: CurvesLike) -> Floats:
        """Return the weighted derivatives at the quadrature nodes."""
        order = check_integer(self.order, "order", minimum=0)
        if self.n_nodes is not None:
            check_integer(self.n_nodes, "n_nodes", maximum=MAX_CANDIDATES)
        if self.n_knots is not None:
            check_integer(self.n_knots, "n_knots", minimum=0)
        curves = self.reader.one(X)
        check_not_surfaces(curves, "DerivativeDistance")
        points = self._coordinates(curves, order)
        if not check_flag(self.normalize, "normalize"):
            return points
        norms = np.sqrt(squared_norms(points))
        values = on_grid(curves).data_matrix
        length = np.ptp(curves.domain_range[0])
        sizes = np.abs(values).mean(axis=(1, 2)) * length**0.5
        # A derivative that is 0 but for rounding has no direction, so map it
        # to 0. The powers of the length put both sides in the same units.
        norms[norms * length**order <= _ZERO_DERIVATIVE * sizes] = np.inf
        return points / norms[:, np.newaxis]

    def as_curves(self, X: CurvesLike) -> FDataGrid:
        """Return the derivatives on the grid."""
        curves = on_grid(self.reader.one(X))
        parts = list(
            band_splines(curves, self.intervals, self.order, self.n_knots)
        )
        grid = np.concatenate([points for points, _ in parts])
        values = np.concatenate([spline(points) for points, spline in parts])
        if self.normalize:
            squares = (values**2).sum(axis=2)
            norms = np.sqrt(np.trapezoid(squares, grid, axis=0))
            values /= norms[:, None].clip(np.finfo(np.float64).tiny)
        names = [
            f"{n or 'Curve'}, derivative {self.order}"
            for n in curves.coordinate_names
        ]
        return curves.copy(
            data_matrix=values.transpose(1, 0, 2),
            grid_points=grid,
            coordinate_names=names,
        )

    def locations(self, X: FDataGrid) -> Floats:
        """Return where in the domain each column of the embedding lies."""
        splines = band_splines(X, self.intervals, self.order, self.n_knots)
        nodes = [self._quadrature(grid, spline)[0] for grid, spline in splines]
        return np.concatenate(nodes).repeat(X.dim_codomain)

    def _quadrature(
        self, grid: Floats, spline: BSpline
    ) -> tuple[Floats, Floats]:
        """Return the nodes and the weights that integrate over one band."""
        if self.n_nodes is not None:
            return gauss_legendre(grid[[0, -1]], self.n_nodes)
        return gauss_legendre(np.unique(spline.t), _NODES_PER_PIECE)

    def _coordinates(self, curves: Curves, order: int) -> Floats:
        """Return the embedding before any normalisation, a row a curve."""
        if isinstance(curves, FDataBasis):
            if order and not has_derivative(curves, order):
                raise ValueError(
                    f"order={order} is too high for the "
                    f"{type(curves.basis).__name__} of X. Lower it, or use a "
                    "smoother basis."
                )
            spans = read_intervals(self.intervals, curves)
            factor = band_factor(curves.basis, spans, order, self.n_nodes)
            return map_rows(curves.coefficients, factor)

        grid = curves.grid_points[0]
        values = curves.data_matrix
        if len(grid) > _MAPPED_POINTS:
            return self._through_splines(curves, order)
        # Fitting and differentiating a spline is linear in the values, so one
        # matrix does it for every curve and coordinate.
        windows = tuple(map(tuple, read_intervals(self.intervals, curves)))
        matrix = _embedding_matrix(
            grid.tobytes(),
            None if self.intervals is None else windows,
            order,
            self.n_knots,
            self.n_nodes,
        )
        if order > 0:  # An offset changes no derivative, but costs digits.
            values = values - values[:, :1]
        points = map_rows(values.swapaxes(1, 2).reshape(-1, len(grid)), matrix)
        by_coordinate = points.reshape(len(values), values.shape[2], -1)
        return by_coordinate.swapaxes(1, 2).reshape(len(values), -1)

    def _through_splines(self, curves: FDataGrid, order: int) -> Floats:
        """Embed curves on a grid, by fitting a spline in each band."""
        parts = []
        for grid, spline in band_splines(
            curves, self.intervals, order, self.n_knots
        ):
            nodes, weights = self._quadrature(grid, spline)
            at_nodes = spline(nodes).transpose(1, 0, 2)
            parts.append(weighted_values(at_nodes, weights))
        return np.hstack(parts)


@lru_cache(maxsize=16, typed=True)
def _embedding_matrix(
    grid: bytes,
    intervals: Intervals | None,
    order: int,
    n_knots: int | None,
    n_nodes: int | None,
) -> Floats:
    """Return the (m, nodes) matrix that embeds values on a grid of m points.

    Its rows are the embeddings of the m curves that are 1 at one point and 0
    at the others. The grid comes as bytes, which the cache can hash.
    """
    points = np.frombuffer(grid)
    metric = DerivativeDistance(
        n_knots=n_knots, n_nodes=n_nodes, intervals=intervals
    )
    spans = [points[0], points[-1], *np.ravel(intervals or [])]
    units = FDataGrid(
        np.eye(len(points)), points, domain_range=(min(spans), max(spans))
    )
    return np.ascontiguousarray(metric._through_splines(units, order))


def has_derivative(curves: Curves, order: int, n_knots: int = 0) -> bool:
    """Whether the curves have a derivative of this order.

    A basis must be smooth enough. A grid must have enough points for a spline
    of degree ``order + 2`` with `n_knots` interior knots.
    """
    if isinstance(curves, FDataGrid):
        widest = max(len(grid) for grid, _ in grid_bands(curves, None))
        return widest >= order + 3 + n_knots
    return is_differentiable(curves.basis, order)
