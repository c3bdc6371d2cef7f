"""Bring curves onto one grid or basis, so that they can be compared.

Throughout, `like` is a template: curves whose grid or basis the others are
converted to. `Scattered` curves each have their own observation points, and
`name` is what an error message calls the data.
"""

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

# Curves that reach beyond the training domain by more than this share of its
# length are probably in other units.
DOMAIN_SLACK = 0.05
# A pooled grid of up to this many points is never thinned.
_POOLED_POINTS = 128
# Points closer than this share of the grid's range differ only by rounding.
_SAME_POINT = 1e-9


def regular_curves(X: DataLike | Scattered, name: str = "X") -> Curves:
    """Read curves, and interpolate irregular ones on their pooled points."""
    curves = X if isinstance(X, Scattered) else read_curves(X, name)
    if isinstance(curves, Scattered):
        return align(curves, pooled_template([curves]), name)
    return curves


def on_even_steps(X: DataLike, user: str) -> Floats:
    """Return the values of the curves at evenly spaced points.

    Any hole in the grid (a band without points) is first shrunk to one
    ordinary step, so that nothing is interpolated within it. The number of
    points stays the same.

    Args:
        X: The curves.
        user: The name of whatever needs the values, for an error message.

    Returns:
        An array of shape (curves, points, coordinates).
    """
    curves = gridded_curves(X)
    check_not_surfaces(curves, user)
    grid = without_holes(curves.grid_points[0])
    if is_even(grid):
        return curves.data_matrix
    closed = curves.copy(grid_points=grid)
    return closed(np.linspace(grid[0], grid[-1], len(grid)))


def align_pair(first: DataLike, second: DataLike) -> tuple[Curves, Curves]:
    """Put two sets of curves on one grid or in one basis.

    The second set is the reference for the order of a table's columns and for
    the number of coordinates.
    """
    first = as_pandas(first)
    second = as_pandas(second)
    if isinstance(first, pd.DataFrame) and isinstance(second, pd.DataFrame):
        first = match_columns(first, list(second.columns))
    b = read_curves(second)
    a = read_curves(first, n_coordinates=b.dim_codomain)
    check_dimensions(a, b, "X")

    # Choose the common grid or basis.
    sampled = [c for c in (a, b) if not isinstance(c, FDataBasis)]
    if same_form(a, b):
        like = cast(Curves, b)
    elif isinstance(a, FDataBasis) and isinstance(b, FDataBasis):
        richer = max(a, b, key=lambda curves: curves.n_basis)
        like = gridded_curves(richer[:1])
    elif len(sampled) == 1 and isinstance(sampled[0], FDataGrid):
        like = sampled[0]
    else:
        like = pooled_template(sampled)

    # Each set must cover the other's range. Irregular curves always lack some
    # points, so they are excused if they are the reference.
    for curves, other in (a, b), (b, a):
        must_cover = curves is a or not isinstance(curves, Scattered)
        if (
            must_cover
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
        rows = np.flatnonzero(np.isnan(values).any(axis=(1, 2)))
        if len(rows):
            raise ValueError(
                f"Row {rows[0]} of {name} has only NaN in a coordinate. Drop "
                "it, or pass the curves through CurveCompleter."
            )
        return with_values(like, values)
    return with_values(like, evaluate(curves, like.grid_points))


def check_dimensions(
    curves: Curves | Scattered, like: Curves | Scattered, name: str
) -> None:
    """Refuse curves whose domain or codomain has another dimension."""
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
    """Refuse curves that reach too far beyond the domain of `like`.

    `slack` is the excess allowed at each end, as a share of the domain's
    length.
    """
    check_dimensions(curves, like, name)
    axes = curves.points if isinstance(curves, Scattered) else own_grid(curves)
    spans = np.array([axis[[0, -1]] for axis in axes])
    domain = np.array(like.domain_range)
    excess = (spans - domain) * [-1, 1]  # Below the start, and above the end.
    beyond = (excess > slack * np.diff(domain)).any(axis=1)
    if beyond.any():
        raise ValueError(
            f"{name} spans {spans[beyond][0].tolist()}, outside the domain "
            f"{domain.tolist()} of the curves it is compared with. Use the "
            "same units and range for both; FDataGrid.restrict cuts a range."
        )


def check_covers(curves: Curves | Scattered, like: Curves, name: str) -> None:
    """Refuse curves that exceed the domain of `like` or lack part of it."""
    check_within(curves, like, name)
    grid = own_grid(like)
    spare = 0
    if isinstance(like, FDataBasis) and not isinstance(curves, FDataBasis):
        # A basis has no grid, so check against an even one of the curves' own
        # size. Its domain may reach a step beyond the observed points, so one
        # missing point is allowed.
        sizes = (
            [int(np.median([len(t) for t in curves.points]))]
            if isinstance(curves, Scattered)
            else map(len, curves.grid_points)
        )
        grid = [
            np.linspace(*bounds, size)
            for bounds, size in zip(like.domain_range, sizes, strict=True)
        ]
        spare = 1
    if not same_form(curves, like):
        check_observed_range(curves, grid, name, spare)


def pooled_template(sets: Sequence[FDataGrid | Scattered]) -> FDataGrid:
    """Return one curve of zeros on the union of the points of all `sets`.

    If the union is too large, quantiles of the observation points replace it.
    See "Completing curves" in docs/methods.md.
    """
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
            # The quantiles count repeats. Otherwise the points that all curves
            # share would be lost among those that only one curve has.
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
    return points[steps > _SAME_POINT * np.ptp(points)]


def _project(
    curves: Curves | Scattered, like: FDataBasis, name: str
) -> Curves:
    """Fit the basis of `like` to the curves by least squares."""
    gridded = gridded_curves(regular_curves(curves))
    # A row for each basis function, with its values on the grid. The rows are
    # scaled to unit norm, as the functions may differ greatly in size.
    design = evaluate(like.basis.to_basis(), gridded.grid_points)
    norms = np.linalg.norm(design, axis=1)
    scales = np.where(norms > 0, norms, 1)
    design /= scales[:, np.newaxis]
    n_independent = np.count_nonzero(gram_factor(like.basis).any(axis=1))
    if np.linalg.matrix_rank(design) < n_independent:
        raise ValueError(
            f"The grid of {name} has too few points to determine the "
            f"{like.n_basis} basis coefficients of the training curves. Pass "
            "it in that basis, or fit on a grid."
        )
    values = gridded.data_matrix.reshape(len(gridded), -1)
    solver = linalg.pinv(design) / scales
    return with_values(like, map_rows(values, solver))


def gridded_curves(X: DataLike) -> FDataGrid:
    """Read curves, and evaluate those in a basis on a fine grid."""
    return on_grid(regular_curves(X))
