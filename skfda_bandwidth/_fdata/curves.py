"""Read, evaluate and compare curves, on a grid or in a basis alike."""

from collections.abc import Sequence
from typing import TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike
from skfda import FData, FDataBasis, FDataGrid
from skfda.representation.basis import (
    Basis,
    CustomBasis,
    FiniteElementBasis,
    TensorBasis,
    VectorValuedBasis,
)

from .._numerics.arrays import Floats
from .._numerics.euclidean import map_rows
from .._numerics.grids import grid_as_points, same_grid

# Curves that share one grid or one basis.
Curves: TypeAlias = FDataGrid | FDataBasis
CurvesLike: TypeAlias = FData | Sequence[FData] | ArrayLike

# Curves in a basis are evaluated on as many points as in FDataBasis.to_grid.
_FEWEST_POINTS = 501
_POINTS_PER_FUNCTION = 10
# For surfaces, that many points on each axis would make a huge grid.
_POINTS_PER_SURFACE_AXIS = 32


def check_not_surfaces(curves: FData, user: str) -> None:
    """Refuse surfaces; `user` names the class or option that needs curves."""
    if curves.dim_domain > 1:
        raise ValueError(
            f"{user} needs curves on a 1-D domain, but X holds surfaces. Use "
            "L2Distance, HausdorffDistance, FPCADistance or "
            "WassersteinDistance with their defaults."
        )


def values_of(curves: Curves) -> Floats:
    """Return the values on the grid, or the coefficients in the basis."""
    if isinstance(curves, FDataBasis):
        return curves.coefficients
    return curves.data_matrix


def with_values(curves: Curves, values: Floats) -> Curves:
    """Return curves with new `values`, on the grid or basis of `curves`."""
    names = (None,) * len(values)
    values = values.reshape(len(values), *values_of(curves).shape[1:])
    if isinstance(curves, FDataBasis):
        return curves.copy(coefficients=values, sample_names=names)
    return curves.copy(data_matrix=values, sample_names=names)


def own_grid(curves: Curves) -> Sequence[Floats]:
    """Return the points of each axis: the grid's, or fine ones for a basis."""
    if isinstance(curves, FDataGrid):
        return curves.grid_points
    size = max(_FEWEST_POINTS, _POINTS_PER_FUNCTION * curves.n_basis)
    if curves.dim_domain != 1:
        size = _POINTS_PER_SURFACE_AXIS
    return [np.linspace(*bounds, size) for bounds in curves.domain_range]


def evaluate(curves: Curves, grid: Sequence[Floats]) -> Floats:
    """Return the values on `grid`, flattened into a row for each curve.

    Beyond its own ends, a curve keeps the value that it has at the end.
    """
    inside = [
        points.clip(own[0], own[-1])
        for points, own in zip(grid, own_grid(curves), strict=True)
    ]
    if isinstance(curves, FDataGrid):
        return curves(inside, grid=True).reshape(len(curves), -1)
    functions = curves.basis(grid_as_points(inside))
    return map_rows(curves.coefficients, functions.reshape(len(functions), -1))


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
    """Whether two bases have the same functions.

    scikit-fda's ``==`` is not enough: it finds finite element bases equal
    although their vertices differ. So bases are compared by their parts.
    """
    only_one_is_custom = isinstance(a, CustomBasis) != isinstance(
        b, CustomBasis
    )
    if a.n_basis != b.n_basis or only_one_is_custom:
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


def on_grid(curves: Curves) -> FDataGrid:
    """Evaluate curves in a basis on a fine grid."""
    if isinstance(curves, FDataGrid):
        return curves
    grid = own_grid(curves)
    return FDataGrid(
        evaluate(curves, grid).reshape(len(curves), *map(len, grid), -1),
        grid,
        argument_names=curves.argument_names,
        coordinate_names=curves.coordinate_names,
    )


def on_even_grid(values: Floats) -> FDataGrid:
    """Return an array as curves on an even grid over [0, 1]."""
    grid = np.linspace(0, 1, values.shape[1])
    return FDataGrid(values, grid, domain_range=(0, 1))
