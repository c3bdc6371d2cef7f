"""Compare, differentiate and integrate bases.

scikit-fda's Gram matrices, derivatives and equality are each wrong for some
of its bases. Only its evaluation is relied on.
"""

import functools
import math
from typing import cast

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline, make_interp_spline
from skfda import FDataBasis, FDataGrid
from skfda.representation.basis import (
    Basis,
    BSplineBasis,
    CustomBasis,
    FiniteElementBasis,
    FourierBasis,
    TensorBasis,
    VectorValuedBasis,
)

from .._numerics.grids import grid_as_points, same_grid
from .._numerics.quadrature import (
    gauss_legendre,
    product_weights,
    weighted_values,
)
from .._typing import Curves, Floats
from .fdata import values_of

# Gauss-Legendre nodes per piece of a basis: exact up to degree 23.
_NODES = 12
# Smooth enough for the usual derivatives of functions known on a grid.
_SPLINE_DEGREE = 5


def same_form(first: object, second: object) -> bool:
    """Whether two sets of curves share their grid or their basis."""
    if isinstance(first, FDataGrid) and isinstance(second, FDataGrid):
        return first.dim_domain == second.dim_domain and all(
            map(same_grid, first.grid_points, second.grid_points)
        )
    if isinstance(first, FDataBasis) and isinstance(second, FDataBasis):
        return _same_basis(first.basis, second.basis)
    return False


def _same_basis(a: Basis, b: Basis) -> bool:
    if a.n_basis != b.n_basis or isinstance(a, CustomBasis) != isinstance(
        b, CustomBasis
    ):
        return False
    if isinstance(a, CustomBasis) and isinstance(b, CustomBasis):
        own, other = (cast(Curves, c.fdata) for c in (a, b))
        return same_form(own, other) and np.array_equal(
            values_of(own), values_of(other)
        )
    if isinstance(a, TensorBasis | VectorValuedBasis):
        return (
            isinstance(b, type(a))
            and len(a.basis_list) == len(b.basis_list)
            and all(map(_same_basis, a.basis_list, b.basis_list))
        )
    if isinstance(a, FiniteElementBasis) and isinstance(b, FiniteElementBasis):
        return np.array_equal(a.vertices, b.vertices) and np.array_equal(
            a.cells, b.cells
        )
    return bool(a == b)


def basis_values(basis: Basis, points: Floats, order: int = 0) -> Floats:
    """Return a derivative, by function, point and coordinate."""
    if order == 0:
        return basis(points)
    if isinstance(basis, VectorValuedBasis):
        parts = [
            basis_values(b, points, order)[..., 0] for b in basis.basis_list
        ]
        blocks = linalg.block_diag(*parts).reshape(
            basis.n_basis, len(parts), -1
        )
        return np.asarray(blocks.mT)
    if isinstance(basis, BSplineBasis):
        degree = basis.order - 1
        knots = np.pad(basis.knots, degree, mode="edge")
        spline = BSpline(knots, np.eye(basis.n_basis), degree)
        return np.asarray(spline(points, order).T[..., np.newaxis])
    if not isinstance(basis, CustomBasis):
        return basis.to_basis().derivative(order=order)(points)
    functions = cast(Curves, basis.fdata)
    if isinstance(functions, FDataBasis):
        inner = basis_values(functions.basis, points, order)
        return np.tensordot(functions.coefficients, inner, 1)
    grid = functions.grid_points[0]
    degree = min(_SPLINE_DEGREE, len(grid) - 1)
    spline = make_interp_spline(grid, functions.data_matrix, degree, axis=1)
    return np.asarray(spline(points, order))


def is_differentiable(basis: Basis, order: int) -> bool:
    """Whether the functions have a derivative that is not 0 throughout."""
    if isinstance(basis, VectorValuedBasis):
        return all(is_differentiable(part, order) for part in basis.basis_list)
    if isinstance(basis, CustomBasis) and isinstance(basis.fdata, FDataBasis):
        return is_differentiable(basis.fdata.basis, order)
    if isinstance(basis, FiniteElementBasis):  # scikit-fda gives none.
        return order == 0
    nodes, _ = _rule(basis, *basis.domain_range[0])
    return bool(basis_values(basis, nodes, order).any())


def band_factor(
    basis: Basis, spans: Floats, order: int, n_nodes: int | None
) -> Floats:
    """Return F such that F F' is the Gram matrix of a derivative in bands.

    With `n_nodes`, one rule of that size a band replaces the exact integral.
    """
    samples = []
    for span in spans:
        nodes, weights = (
            gauss_legendre(span, n_nodes) if n_nodes else _rule(basis, *span)
        )
        samples.append(
            weighted_values(basis_values(basis, nodes, order), weights)
        )
    return np.asarray(np.linalg.qr(np.hstack(samples).T).R.T)


def gram_factor(basis: Basis) -> Floats:
    """Return F such that F F' is the Gram matrix of the whole domain."""
    if basis.dim_domain == 1:
        return band_factor(basis, np.array(basis.domain_range), 0, None)
    if isinstance(basis, TensorBasis):
        return np.asarray(
            functools.reduce(
                lambda a, b: np.kron(a, b).astype(np.float64),
                map(gram_factor, basis.basis_list),
            )
        )
    if isinstance(basis, VectorValuedBasis):
        return np.asarray(
            linalg.block_diag(*map(gram_factor, basis.basis_list))
        )
    if isinstance(basis, FiniteElementBasis):
        squares, vectors = np.linalg.eigh(_mass_matrix(basis))
        return np.asarray(vectors * np.sqrt(squares.clip(0)))
    if isinstance(basis, CustomBasis) and isinstance(basis.fdata, FDataBasis):
        return basis.fdata.coefficients @ gram_factor(basis.fdata.basis)
    if isinstance(basis, CustomBasis) and isinstance(basis.fdata, FDataGrid):
        rules = [gauss_legendre(grid, 2) for grid in basis.fdata.grid_points]
    else:
        rules = [
            gauss_legendre(np.array(r), 4 * _NODES) for r in basis.domain_range
        ]
    nodes, weights = zip(*rules, strict=True)
    samples = weighted_values(
        basis(grid_as_points(nodes)), product_weights(list(weights))
    )
    return np.asarray(np.linalg.qr(samples.T).R.T)


def _rule(basis: Basis, start: float, stop: float) -> tuple[Floats, Floats]:
    breaks = np.append(_breaks(basis), [start, stop]).clip(start, stop)
    return gauss_legendre(np.unique(breaks), _NODES)


def _breaks(basis: Basis) -> Floats:
    """Return points between which every function is smooth and simple."""
    if isinstance(basis, VectorValuedBasis | TensorBasis):
        return np.concatenate([_breaks(part) for part in basis.basis_list])
    if isinstance(basis, BSplineBasis):
        return np.array(basis.knots, dtype=np.float64)
    if isinstance(basis, FiniteElementBasis):
        return np.ravel(basis.vertices)
    if isinstance(basis, CustomBasis):
        functions = cast(Curves, basis.fdata)
        if isinstance(functions, FDataGrid):
            return functions.grid_points[0]
        return _breaks(functions.basis)
    low, high = basis.domain_range[0]
    periods = (
        (high - low) / basis.period if isinstance(basis, FourierBasis) else 1
    )
    return np.linspace(low, high, math.ceil(basis.n_basis * periods) + 1)


def _mass_matrix(basis: FiniteElementBasis) -> Floats:
    """Integrate the products of the hat functions, simplex by simplex."""
    cells, d = basis.cells, basis.dim_domain
    corners = basis.vertices[cells]
    sizes = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1]))
    local = (1 + np.eye(d + 1)) / math.factorial(d + 2)
    mass = np.zeros((basis.n_basis, basis.n_basis))
    np.add.at(
        mass, (cells[..., None], cells[:, None]), sizes[:, None, None] * local
    )
    return mass
