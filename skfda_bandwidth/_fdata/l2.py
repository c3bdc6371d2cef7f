"""Coordinates in which the Euclidean distance is the L2 distance.

On a grid they are the values times the roots of the trapezoid weights. In a
basis they are the coefficients times a root of the Gram matrix, which holds
the integrals of the products of the basis functions. A "hole" is a long step
that interrupts an even grid, as where a range of wavelengths was cut out.
"""

import functools
import math

import numpy as np
import pandas as pd
from scipy import linalg
from skfda import FDataBasis, FDataGrid
from skfda.representation.basis import (
    Basis,
    CustomBasis,
    FiniteElementBasis,
    TensorBasis,
    VectorValuedBasis,
)

from .._numerics.arrays import Floats
from .._numerics.euclidean import map_rows
from .._numerics.grids import (
    gauss_legendre,
    grid_as_points,
    product_weights,
    stretches,
    weighted_values,
)
from .bases import BASIS_NODES, band_factor, gram_root
from .curves import Curves, values_of
from .splines import Intervals, grid_bands, read_intervals

# Gauss-Legendre nodes along each axis of a surface basis of unknown form.
_SURFACE_NODES = 4 * BASIS_NODES


def l2_coordinates(
    curves: Curves, intervals: Intervals | None = None
) -> Floats:
    """Return a row for each curve, as far apart as the curves are in L2."""
    if isinstance(curves, FDataBasis):
        if intervals is None:
            return map_rows(curves.coefficients, gram_factor(curves.basis))
        factor = band_factor(
            curves.basis, read_intervals(intervals, curves), 0, None
        )
        return map_rows(curves.coefficients, factor)
    if intervals is None:
        weights = [trapezoid_weights(grid) for grid in curves.grid_points]
        return weighted_values(values_of(curves), product_weights(weights))
    return np.hstack(
        [
            weighted_values(values, trapezoid_weights(grid))
            for grid, values in grid_bands(curves, intervals)
        ]
    )


def even_bands(grid: Floats, size: int) -> pd.IntervalIndex:
    """Cut a grid into `size` intervals of about equally many points.

    The cuts lie midway between grid points.
    """
    edges = np.r_[grid[0], (grid[1:] + grid[:-1]) / 2, grid[-1]]
    cuts = np.arange(size + 1) * len(grid) // size
    return pd.IntervalIndex.from_breaks(edges[cuts], closed="both")


def trapezoid_weights(grid: Floats) -> Floats:
    """Return the weights of the trapezoid rule, which leave out any hole."""
    if len(grid) == 1:
        return np.ones(1)
    halves = np.diff(grid) / 2
    holes = [band.stop - 1 for band in stretches(grid)[:-1]]
    halves[holes] = 0
    weights: Floats = np.append(halves, 0) + np.append(0, halves)
    return weights


def gram_factor(basis: Basis) -> Floats:
    """Return F such that F F' is the Gram matrix of the whole domain."""
    if basis.dim_domain == 1:
        return band_factor(basis, np.array(basis.domain_range), 0, None)
    if isinstance(basis, TensorBasis):
        return functools.reduce(
            lambda a, b: np.kron(a, b).astype(np.float64),
            map(gram_factor, basis.basis_list),
        )
    if isinstance(basis, VectorValuedBasis):
        blocks: Floats = linalg.block_diag(*map(gram_factor, basis.basis_list))
        return blocks
    if isinstance(basis, FiniteElementBasis):
        eigenvalues, vectors = np.linalg.eigh(_mass_matrix(basis))
        root: Floats = vectors * np.sqrt(eigenvalues.clip(0)) @ vectors.T
        return root
    if isinstance(basis, CustomBasis) and isinstance(basis.fdata, FDataBasis):
        return basis.fdata.coefficients @ gram_factor(basis.fdata.basis)
    if isinstance(basis, CustomBasis) and isinstance(basis.fdata, FDataGrid):
        # Two nodes a step are exact for products of piecewise linear
        # functions.
        rules = [gauss_legendre(grid, 2) for grid in basis.fdata.grid_points]
    else:
        rules = [
            gauss_legendre(np.array(r), _SURFACE_NODES)
            for r in basis.domain_range
        ]
    nodes, weights = zip(*rules, strict=True)
    at_nodes = weighted_values(
        basis(grid_as_points(nodes)), product_weights(list(weights))
    )
    return gram_root(at_nodes)


def _mass_matrix(basis: FiniteElementBasis) -> Floats:
    """Return the Gram matrix of linear finite elements (the mass matrix).

    On a simplex in d dimensions whose edges have determinant D, the product of
    the hat functions of two corners integrates to ``|D| / (d + 2)!``, and the
    square of one to twice that. These are added up over the simplices.
    """
    cells = basis.cells
    d = basis.dim_domain
    corners = basis.vertices[cells]
    determinants = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1]))
    per_simplex = (1 + np.eye(d + 1)) / math.factorial(d + 2)
    mass = np.zeros((basis.n_basis, basis.n_basis))
    np.add.at(
        mass,
        (cells[..., None], cells[:, None]),
        determinants[:, None, None] * per_simplex,
    )
    return mass
