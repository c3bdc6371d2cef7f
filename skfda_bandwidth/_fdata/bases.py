"""Evaluate, differentiate and integrate the functions of a basis.

The Gram matrix holds the integrals of the products of those functions. A
"band" is an interval of the domain, and a "rule" is a quadrature rule.

scikit-fda's Gram matrices, derivatives and equality are each wrong for some of
its bases, so they are avoided here wherever its evaluation can serve.
"""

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

from .._numerics.arrays import Floats
from .._numerics.grids import gauss_legendre, weighted_values
from .curves import Curves

# Gauss-Legendre nodes per piece of a basis: exact up to degree 23.
BASIS_NODES = 12
# Smooth enough for the usual derivatives of functions known on a grid.
_SPLINE_DEGREE = 5


def basis_values(basis: Basis, points: Floats, order: int = 0) -> Floats:
    """Return the derivative of this order of each function, at `points`.

    The result has shape (n_basis, points, coordinates).
    """
    if order == 0:
        return basis(points)
    if isinstance(basis, VectorValuedBasis):
        parts = [
            basis_values(b, points, order)[..., 0] for b in basis.basis_list
        ]
        # Each function is 0 in all coordinates but that of its own basis.
        blocks: Floats = linalg.block_diag(*parts)
        return blocks.reshape(basis.n_basis, len(parts), -1).swapaxes(1, 2)
    if isinstance(basis, BSplineBasis):
        degree = basis.order - 1
        knots = np.pad(basis.knots, degree, mode="edge")
        spline = BSpline(knots, np.eye(basis.n_basis), degree)
        by_point: Floats = spline(points, order)
        return by_point.T[..., np.newaxis]
    if not isinstance(basis, CustomBasis):
        return basis.to_basis().derivative(order=order)(points)
    functions = cast(Curves, basis.fdata)
    if isinstance(functions, FDataBasis):
        inner = basis_values(functions.basis, points, order)
        return np.tensordot(functions.coefficients, inner, 1)
    grid = functions.grid_points[0]
    degree = min(_SPLINE_DEGREE, len(grid) - 1)
    spline = make_interp_spline(grid, functions.data_matrix, degree, axis=1)
    values: Floats = spline(points, order)
    return values


def is_differentiable(basis: Basis, order: int) -> bool:
    """Whether the functions have a derivative that is not 0 throughout."""
    if isinstance(basis, VectorValuedBasis):
        return all(is_differentiable(part, order) for part in basis.basis_list)
    if isinstance(basis, CustomBasis) and isinstance(basis.fdata, FDataBasis):
        return is_differentiable(basis.fdata.basis, order)
    if isinstance(basis, FiniteElementBasis):  # scikit-fda gives none.
        return order == 0
    nodes, _ = _quadrature(basis, *basis.domain_range[0])
    return bool(basis_values(basis, nodes, order).any())


def band_factor(
    basis: Basis, spans: Floats, order: int, n_nodes: int | None
) -> Floats:
    """Return F such that F F' is the Gram matrix of a derivative in bands.

    Multiplying coefficients by F gives points whose Euclidean distances are
    the L2 distances between the derivatives, over those bands.

    Args:
        basis: The basis. F has a row for each of its functions.
        spans: The start and the stop of each band, of shape (bands, 2).
        order: The order of the derivative.
        n_nodes: If given, one Gauss-Legendre rule of this many nodes in each
            band replaces the exact integral.
    """
    return gram_root(band_samples(basis, spans, order, n_nodes))


def band_samples(
    basis: Basis, spans: Floats, order: int, n_nodes: int | None
) -> Floats:
    """Return each function's derivative at quadrature nodes in the bands.

    The values are scaled by the roots of the quadrature weights, so that the
    inner products of the rows are integrals. The shape is (n_basis, nodes *
    coordinates). See `band_factor` for the arguments.
    """
    by_band = []
    for span in spans:
        nodes, weights = (
            gauss_legendre(span, n_nodes)
            if n_nodes
            else _quadrature(basis, *span)
        )
        by_band.append(
            weighted_values(basis_values(basis, nodes, order), weights)
        )
    return np.hstack(by_band)


def gram_root(rows: Floats) -> Floats:
    """Return the symmetric square root of ``rows @ rows.T``.

    Unlike a triangular factor it is unique, and so alike on every processor.
    """
    axes, singular_values, _ = np.linalg.svd(rows, full_matrices=False)
    root: Floats = axes * singular_values @ axes.T
    return root


def _quadrature(
    basis: Basis, start: float, stop: float
) -> tuple[Floats, Floats]:
    """Return quadrature nodes and weights for each smooth piece of a band."""
    breaks = np.append(_breaks(basis), [start, stop]).clip(start, stop)
    return gauss_legendre(np.unique(breaks), BASIS_NODES)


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
    # Any other basis is smooth throughout. Take a piece for each function, and
    # for a Fourier basis that many in each period.
    low, high = basis.domain_range[0]
    periods = (
        (high - low) / basis.period if isinstance(basis, FourierBasis) else 1
    )
    return np.linspace(low, high, math.ceil(basis.n_basis * periods) + 1)
