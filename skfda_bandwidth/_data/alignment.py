"""Bring curves onto one grid or basis, so that they can be compared."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
from scipy import linalg
from skfda import FDataBasis, FDataGrid

from .._fdata.curves import (
    Curves,
    check_not_surfaces,
    evaluate,
    on_grid,
    own_grid,
    same_form,
    values_of,
    with_values,
)
from .._fdata.l2 import gram_factor
from .._numerics.arrays import Floats
from .._numerics.euclidean import map_rows
from .._numerics.grids import is_even, without_holes
from .._typing import DataLike
from .curves import read_curves, with_coordinates
from .headers import match_columns
from .scattered import Scattered, check_observed_range
from .tables import as_pandas

# Curves that reach this much beyond the training domain are in other units.
DOMAIN_SLACK = 0.05
_POOLED_POINTS = 128


def regular_curves(X: DataLike | Scattered, name: str = "X") -> Curves:
    """Read curves, and interpolate irregular ones on their pooled points."""
    curves = X if isinstance(X, Scattered) else read_curves(X, name)
    if isinstance(curves, Scattered):
        return align(curves, pooled_template([curves]), name)
    return curves


def on_even_steps(X: DataLike, user: str) -> Floats:
    """Return the values at as many points, evenly spaced but for holes."""
    curves = gridded_curves(X)
    check_not_surfaces(curves, user)
    grid = without_holes(curves.grid_points[0])
    if is_even(grid):
        return curves.data_matrix
    closed = curves.copy(grid_points=grid)
    return closed(np.linspace(grid[0], grid[-1], len(grid)))


def align_pair(first: DataLike, second: DataLike) -> tuple[Curves, Curves]:
    """Put two sets of curves in one form; the second is the reference."""
    first = as_pandas(first)
    second = as_pandas(second)
    if isinstance(first, pd.DataFrame) and isinstance(second, pd.DataFrame):
        first = match_columns(first, list(second.columns))
    b = read_curves(second)
    a = read_curves(first, n_coordinates=b.dim_codomain)
    check_dimensions(a, b, "X")
    sampled = [c for c in (a, b) if not isinstance(c, FDataBasis)]
    if same_form(a, b):
        like = cast(Curves, b)
    elif isinstance(a, FDataBasis) and isinstance(b, FDataBasis):
        like = gridded_curves(max(a, b, key=lambda curves: curves.n_basis)[:1])
    elif len(sampled) == 1 and isinstance(sampled[0], FDataGrid):
        like = sampled[0]
    else:
        like = pooled_template(sampled)
    for curves, other in (a, b), (b, a):
        # Irregular curves lack some points by nature, unless they are new.
        is_judged = curves is a or not isinstance(curves, Scattered)
        if (
            is_judged
            and not same_form(a, b)
            and not isinstance(other, Scattered)
        ):
            check_covers(curves, other, "X")
    return align(a, like), align(b, like)


def align(curves: Curves | Scattered, like: Curves, name: str = "X") -> Curves:
    """Express `curves` on the grid, or in the basis, of `like`."""
    check_dimensions(curves, like, name)
    curves = with_coordinates(curves, like.coordinate_names, name)
    if not isinstance(curves, Scattered) and same_form(curves, like):
        return with_values(like, values_of(curves))
    if isinstance(like, FDataBasis):
        return _project(curves, like, name)
    if isinstance(curves, Scattered):
        values = curves.evaluate(like.grid_points[0])
        if len(rows := np.flatnonzero(np.isnan(values).any(axis=(1, 2)))):
            raise ValueError(
                f"Row {rows[0]} of {name} has only NaN in a coordinate. Drop "
                "it, or pass the curves through CurveCompleter."
            )
        return with_values(like, values)
    return with_values(like, evaluate(curves, like.grid_points))


def check_dimensions(
    curves: Curves | Scattered, like: Curves | Scattered, name: str
) -> None:
    found = (curves.dim_domain, curves.dim_codomain)
    expected = (like.dim_domain, like.dim_codomain)
    if found != expected:
        raise ValueError(
            f"{name} has {found[1]} coordinate(s) on a {found[0]}-D domain, "
            f"but is compared with curves of {expected[1]} coordinate(s) on "
            f"a {expected[0]}-D domain. Pass the same coordinates."
        )


def check_within(
    curves: Curves | Scattered,
    like: Curves,
    name: str,
    slack: float = DOMAIN_SLACK,
) -> None:
    """Refuse curves that reach over this share beyond the domain of `like`."""
    check_dimensions(curves, like, name)
    axes = curves.points if isinstance(curves, Scattered) else own_grid(curves)
    spans = np.array([axis[[0, -1]] for axis in axes])
    domain = np.array(like.domain_range)
    beyond = ((spans - domain) * [-1, 1] > slack * np.diff(domain)).any(axis=1)
    if beyond.any():
        raise ValueError(
            f"{name} spans {spans[beyond][0].tolist()}, outside the domain "
            f"{domain.tolist()} of the curves it is compared with. Use the "
            "same units and range for both; FDataGrid.restrict cuts a range."
        )


def check_covers(curves: Curves | Scattered, like: Curves, name: str) -> None:
    """Refuse curves whose values would have to be invented."""
    check_within(curves, like, name)
    grid = own_grid(like)
    spare = 0
    if isinstance(like, FDataBasis) and not isinstance(curves, FDataBasis):
        # A basis has no points of its own, and reaches a step beyond them.
        sizes = (
            [int(np.median([len(t) for t in curves.points]))]
            if isinstance(curves, Scattered)
            else map(len, curves.grid_points)
        )
        grid = [
            np.linspace(*r, m)
            for r, m in zip(like.domain_range, sizes, strict=True)
        ]
        spare = 1
    if not same_form(curves, like):
        check_observed_range(curves, grid, name, spare)


def pooled_template(sets: Sequence[FDataGrid | Scattered]) -> FDataGrid:
    """Return a curve on the points of all `sets`, thinned if too many."""
    axes: list[list[Floats]] = [[] for _ in range(sets[0].dim_domain)]
    for curves in sets:
        if isinstance(curves, Scattered):
            axes[0] += curves.points
        else:
            for axis, grid in zip(axes, curves.grid_points, strict=True):
                axis.append(grid)
    grids = []
    for axis in axes:
        readings = np.concatenate(axis)
        points = _distinct(readings)
        limit = max(2 * max(map(len, axis)), _POOLED_POINTS)
        if len(points) > limit:
            # Each reading counts, or the points that all curves share would
            # be lost among those that one curve has alone.
            points = _distinct(np.quantile(readings, np.linspace(0, 1, limit)))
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


def _distinct(points: Floats) -> Floats:
    """Sort points, and merge those that differ only by rounding."""
    points = np.unique(points)
    steps = np.diff(points, prepend=-np.inf)
    return points[steps > 1e-9 * np.ptp(points)]


def _project(
    curves: Curves | Scattered, like: FDataBasis, name: str
) -> Curves:
    """Fit the basis of `like` to the curves by least squares."""
    on_grid = gridded_curves(regular_curves(curves))
    design = evaluate(like.basis.to_basis(), on_grid.grid_points)
    # Balanced first, as the functions may differ greatly in size.
    sizes = np.linalg.norm(design, axis=1)
    design /= np.where(sizes > 0, sizes, 1)[:, np.newaxis]
    if np.linalg.matrix_rank(design) < np.count_nonzero(
        gram_factor(like.basis).any(axis=1)
    ):
        raise ValueError(
            f"The grid of {name} has too few points to determine the "
            f"{like.n_basis} basis coefficients of the training curves. Pass "
            "it in that basis, or fit on a grid."
        )
    values = on_grid.data_matrix.reshape(len(on_grid), -1)
    solver = linalg.pinv(design) / np.where(sizes > 0, sizes, 1)
    return with_values(like, map_rows(values, solver))


def gridded_curves(X: DataLike) -> FDataGrid:
    """Read curves, and evaluate those in a basis on a fine grid."""
    return on_grid(regular_curves(X))
