"""Bring curves onto one grid or basis, so that they can be compared."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import linalg
from skfda import FData, FDataBasis, FDataGrid
from skfda.representation.irregular import FDataIrregular

from .._numerics.euclidean import map_rows
from .._numerics.grids import is_even, same_grid
from .._typing import Curves, DataLike, Floats
from .._validation import warn
from .curves import check_not_surfaces, observations, read_curves, with_values
from .headers import match_columns

# How far the ends of two domains may differ: a grid may stop a step short.
_GRID_SLACK = 0.05
_BASIS_SLACK = 1e-4
# A gap this many steps long, over this share of the points, is a missing band.
_GAP_STEPS = 10
_GAP_SHARE = 0.2
# Per axis; scikit-fda's default of 501 makes a surface huge.
_SURFACE_POINTS = 32
_POOLED_POINTS = 128


def regular_curves(X: DataLike, name: str = "X") -> Curves:
    """Read curves, and interpolate irregular ones on their pooled points."""
    curves = read_curves(X, name)
    if isinstance(curves, FDataIrregular):
        return align(curves, _pooled_template([curves]), name)
    return curves


def gridded_curves(X: DataLike) -> FDataGrid:
    """Read curves, and evaluate those in a basis on a fine grid."""
    curves = regular_curves(X)
    if isinstance(curves, FDataGrid):
        return curves
    size = max(501, 10 * curves.n_basis)  # As in FDataBasis.to_grid.
    size = size if curves.dim_domain == 1 else _SURFACE_POINTS
    return curves.to_grid([np.linspace(*r, size) for r in curves.domain_range])


def on_even_steps(X: DataLike, user: str) -> FDataGrid:
    """Read curves, on an even grid with as many points as theirs."""
    curves = gridded_curves(X)
    check_not_surfaces(curves, user)
    grid = curves.grid_points[0]
    if is_even(grid):
        return curves
    return curves.to_grid(np.linspace(grid[0], grid[-1], len(grid)))


def align_pair(first: DataLike, second: DataLike) -> tuple[Curves, Curves]:
    """Put two sets of curves in one form, whichever of them comes first."""
    if isinstance(first, pd.DataFrame) and isinstance(second, pd.DataFrame):
        first = match_columns(first, list(second.columns))
    pair = [read_curves(first), read_curves(second)]
    _check_dimensions(pair[0], pair[1], "X")
    sampled = [c for c in pair if not isinstance(c, FDataBasis)]
    if _same_form(*pair):
        like = pair[1]
    elif not sampled:
        like = gridded_curves(max(pair, key=lambda curves: curves.n_basis))
    elif len(sampled) == 1 and isinstance(sampled[0], FDataGrid):
        like = sampled[0]
    else:
        if all(isinstance(curves, FDataGrid) for curves in sampled):
            _check_domain(pair[0], pair[1], "X")
        like = _pooled_template(sampled)
    return align(pair[0], like), align(pair[1], like)


def align(curves: FData, like: Curves, name: str = "X") -> Curves:
    """Express `curves` on the grid, or in the basis, of `like`."""
    _check_dimensions(curves, like, name)
    curves = _match_coordinates(curves, like, name)
    if isinstance(curves, FDataBasis) and _same_form(curves, like):
        return curves
    if isinstance(curves, FDataGrid) and _same_form(curves, like):
        return with_values(like, curves.data_matrix)
    if not isinstance(curves, FDataIrregular):
        _check_domain(curves, like, name)
    if isinstance(like, FDataBasis):
        return _project(curves, like, name)
    if isinstance(curves, FDataIrregular):
        return with_values(like, _interpolate(curves, like, name))
    return with_values(like, _evaluate(curves, like.grid_points, name))


def _same_form(first: FData, second: FData) -> bool:
    if isinstance(first, FDataBasis) and isinstance(second, FDataBasis):
        return bool(first.basis == second.basis)
    if not (isinstance(first, FDataGrid) and isinstance(second, FDataGrid)):
        return False
    return all(map(same_grid, first.grid_points, second.grid_points))


def _check_dimensions(curves: FData, like: FData, name: str) -> None:
    found = (curves.dim_domain, curves.dim_codomain)
    expected = (like.dim_domain, like.dim_codomain)
    if found != expected:
        raise ValueError(
            f"{name} has {found[1]} coordinate(s) on a {found[0]}-D domain, "
            f"but is compared with curves of {expected[1]} coordinate(s) on "
            f"a {expected[0]}-D domain. Pass the same coordinates."
        )


def _match_coordinates(curves: FData, like: FData, name: str) -> FData:
    """Reorder coordinates that have the names of `like` in another order."""
    found, expected = (
        list(curves.coordinate_names),
        list(like.coordinate_names),
    )
    is_shuffled = found != expected and set(found) == set(expected)
    if not is_shuffled or len(set(found)) < len(found):
        return curves
    if not isinstance(curves, FDataGrid):
        raise ValueError(
            f"{name} has the coordinates {found}. Put them in the order "
            f"{expected}."
        )
    order = [found.index(coordinate) for coordinate in expected]
    return curves.copy(
        data_matrix=curves.data_matrix[..., order], coordinate_names=expected
    )


def _check_domain(curves: FData, like: FData, name: str) -> None:
    found, expected = np.array([curves.domain_range, like.domain_range])
    slack = _GRID_SLACK if isinstance(curves, FDataGrid) else _BASIS_SLACK
    if (np.abs(found - expected) > slack * np.diff(expected)).any():
        raise ValueError(
            f"{name} has the domain {found.tolist()}, but is compared with "
            f"curves on a grid or basis over {expected.tolist()}. Use the "
            "same units and range for both; FDataGrid.restrict cuts a range."
        )


def _pooled_template(sets: Sequence[FDataGrid | FDataIrregular]) -> FDataGrid:
    """Return a curve on the points of all `sets`, thinned if too many."""
    axes: list[list[Floats]] = [[] for _ in range(sets[0].dim_domain)]
    for curves in sets:
        if isinstance(curves, FDataIrregular):
            axes[0] += [points for points, _ in observations(curves)]
        else:
            for axis, grid in zip(axes, curves.grid_points, strict=True):
                axis.append(grid)
    grids = []
    for axis in axes:
        points = np.unique(np.concatenate(axis))
        gaps = np.diff(points, prepend=-np.inf)
        points = points[gaps > 1e-9 * np.ptp(points)]
        limit = max(2 * max(map(len, axis)), _POOLED_POINTS)
        if len(points) > limit:
            points = np.quantile(points, np.linspace(0, 1, limit))
        grids.append(points)
    domains = np.array([curves.domain_range for curves in sets])
    return FDataGrid(
        np.zeros((1, *map(len, grids), sets[0].dim_codomain)),
        grids,
        domain_range=list(
            zip(domains.min(0)[:, 0], domains.max(0)[:, 1], strict=True)
        ),
        coordinate_names=sets[0].coordinate_names,
    )


def _interpolate(curves: FDataIrregular, like: FDataGrid, name: str) -> Floats:
    """Interpolate linearly; a curve keeps its end values beyond its ends."""
    grid = like.grid_points[0]
    low, high = like.domain_range[0]
    result = np.empty((len(curves), len(grid), curves.dim_codomain))
    for row, (points, values) in enumerate(observations(curves)):
        shared = min(points[-1], high) - max(points[0], low)
        if shared < (points[-1] - points[0]) / 2:
            raise ValueError(
                f"Row {row} of {name} spans [{points[0]:g}, {points[-1]:g}], "
                f"mostly outside the domain [{low:g}, {high:g}] of the curves "
                "it is compared with. Use the same units and range for both."
            )
        for coordinate, column in enumerate(values.T):
            result[row, :, coordinate] = np.interp(grid, points, column)
    return result


def _evaluate(curves: FData, grids: Sequence[Floats], name: str) -> Floats:
    """Evaluate with the curves' own interpolation, without extrapolating."""
    if isinstance(curves, FDataBasis):
        inside = [
            np.clip(grid, *bounds)
            for grid, bounds in zip(grids, curves.domain_range, strict=True)
        ]
        functions = curves.basis.to_basis()(inside, grid=True)
        matrix = functions.reshape(len(functions), -1)
        return map_rows(curves.coefficients, matrix)
    assert isinstance(curves, FDataGrid)
    inside = []
    for grid, own in zip(grids, curves.grid_points, strict=True):
        reach = np.diff(own).max(initial=0)
        if grid[0] < own[0] - reach or grid[-1] > own[-1] + reach:
            raise ValueError(
                f"The grid of {name} covers [{own[0]:g}, {own[-1]:g}], but it "
                f"is needed on [{grid[0]:g}, {grid[-1]:g}]. Restrict all "
                "curves to the range they share."
            )
        between = np.diff(np.searchsorted(grid, own))
        is_gap = np.diff(own) > _GAP_STEPS * np.median(np.diff(own))
        for i in np.flatnonzero(is_gap & (between > _GAP_SHARE * len(grid))):
            warn(
                f"{name} has no values between {own[i]:g} and {own[i + 1]:g}, "
                "so they are interpolated. Cut that band from all curves, or "
                "leave it out of the metric's intervals."
            )
        inside.append(np.clip(grid, own[0], own[-1]))
    return curves(inside, grid=True)


def _project(curves: FData, like: FDataBasis, name: str) -> Curves:
    """Fit the basis of `like` to the curves by least squares."""
    if isinstance(curves, FDataIrregular):
        on_grid = gridded_curves(align(curves, like[:1].to_grid(), name))
    else:
        on_grid = gridded_curves(curves)
    design = _evaluate(like.basis.to_basis(), on_grid.grid_points, name)
    if np.linalg.matrix_rank(design) < like.n_basis:
        raise ValueError(
            f"The grid of {name} has too few points to determine the "
            f"{like.n_basis} basis coefficients of the training curves. Pass "
            "it in that basis, or fit on a grid."
        )
    values = on_grid.data_matrix.reshape(len(on_grid), -1)
    return with_values(like, map_rows(values, linalg.pinv(design)))
