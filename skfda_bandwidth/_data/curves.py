"""Read curves, in any form that users hold them, as checked FData.

Curves that share a grid or a basis become an `FDataGrid` or an `FDataBasis`.
Curves with their own points, or with missing values, become `Scattered`.
Throughout, `name` is what an error message calls the data.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from skfda import FData, FDataBasis, FDataGrid
from skfda.representation.irregular import FDataIrregular
from sklearn.utils import check_array

from .._fdata.curves import (
    Curves,
    check_not_surfaces,
    evaluate,
    on_even_grid,
    own_grid,
    same_form,
    values_of,
    with_values,
)
from .._numerics.arrays import Floats
from .._numerics.grids import same_grid
from .._typing import DataLike
from .._validation import LARGEST_MAGNITUDE, check_finite
from .recordings import Resampled, as_table, have_times, read_recordings
from .scattered import Scattered, check_real
from .tables import as_pandas, holds_curves, table_to_curves


def read_curves(
    X: DataLike, name: str = "X", n_coordinates: int = 1
) -> Curves | Scattered:
    """Return X as finite float64 curves with ascending grids.

    If NaN or a mask marks some points as missing, the result is `Scattered`.
    It may share memory with X. A 3-D array whose order of axes is ambiguous is
    refused, unless its last axis has the expected length, `n_coordinates`.
    """
    X = unwrap_column(X)
    if isinstance(X, pd.DataFrame):
        X = table_to_curves(X)
    if isinstance(X, FData | list | tuple) and len(X) == 0:
        raise ValueError(f"{name} is empty. Pass at least one curve.")
    if isinstance(X, FDataIrregular):
        return _from_irregular(X, name)
    if isinstance(X, FDataGrid | FDataBasis):
        return _checked(X, name)
    if isinstance(X, list | tuple) or (
        isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1
    ):
        items = [as_pandas(item) for item in X]
        if all(isinstance(item, FData) for item in items):
            return _join([read_curves(item, name) for item in items], name)
        points, X, names = read_recordings(items, name)
        shapes = {np.shape(values) for values in X}
        if points is None and len(shapes) > 1 and () not in shapes:
            # Series of unequal length are each stretched over [0, 1].
            points = [np.linspace(0, 1, len(values)) for values in X]
        if points is not None:
            return _on_own_points(points, X, names, name)
        if names is not None:
            return _checked(
                on_even_grid(np.array(X)).copy(coordinate_names=names), name
            )
    return _checked(on_even_grid(_read_array(X, name, n_coordinates)), name)


def unwrap_column(X: DataLike) -> DataLike:
    """Return the curves of a column, or of a table of just that column."""
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame) and X.shape[1] == 1:
        column = X.iloc[:, 0]
        X = column if holds_curves(column) else X
    if isinstance(X, pd.Series) and holds_curves(X):
        X = X.array if isinstance(X.array, FData) else list(X)
    if isinstance(X, list | tuple) and (table := as_table(X)) is not None:
        return table
    return X


def is_bare(X: DataLike) -> bool:
    """Whether X is plain numbers, which carry no grid."""
    X = unwrap_column(X)
    if isinstance(X, list | tuple | np.ndarray) and np.iterable(X) and len(X):
        return not (isinstance(X[0], FData) or have_times(list(X)))
    return not isinstance(X, FData | pd.DataFrame)


def with_coordinates(
    curves: Curves | Scattered, names: Sequence[str | None], name: str
) -> Curves | Scattered:
    """Put the coordinates in the order of `names`, if they have those names.

    Curves with other names, or with repeated ones, are returned unchanged.
    """
    found = list(curves.coordinate_names)
    names = list(names)
    if (
        found == names
        or set(found) != set(names)
        or len(set(found)) < len(found)
    ):
        return curves
    order = [found.index(coordinate) for coordinate in names]
    if isinstance(curves, Scattered):
        parts: list[Any] = [
            with_coordinates(c, names, name)
            if isinstance(c, FData)
            else np.take(c, order, axis=1)
            for c in curves.curves
        ]
        return replace(curves, curves=parts, coordinate_names=names)
    if isinstance(curves, FDataBasis):
        raise ValueError(
            f"{name} has the coordinates {found}. Put them in the order "
            f"{names}."
        )
    return curves.copy(
        data_matrix=curves.data_matrix[..., order], coordinate_names=names
    )


def _read_array(X: DataLike, name: str, n_coordinates: int) -> Floats:
    """Return floats of shape (curves, points[, coordinates]).

    Masked values become NaN.
    """
    if (
        isinstance(X, np.ndarray | list | tuple | pd.Series)
        and np.ndim(X) == 1
    ):
        raise ValueError(
            f"Expected 2D array, got 1D array instead. Reshape your data: "
            f"pass [{name}] for one curve."
        )
    values: Floats = check_array(
        X,
        dtype=np.float64,
        allow_nd=True,
        ensure_all_finite=False,
        input_name=name,
    )
    if values.ndim > 3:
        raise ValueError(
            f"{name} has shape {values.shape}, but an array must have shape "
            "(curves, points) or (curves, points, coordinates). Pass "
            "surfaces as an FDataGrid."
        )
    if (
        values.ndim == 3
        and 1 < values.shape[2] != n_coordinates
        and values.shape[1] <= values.shape[2]
    ):
        raise ValueError(
            f"{name} has shape {values.shape}, so the order of its axes is in "
            "doubt. For (curves, channels, time), as in aeon and sktime, pass "
            f"{name}.transpose(0, 2, 1). For (curves, time, channels), pass "
            f"FDataGrid({name}, grid_points=range({values.shape[1]}))."
        )
    if np.ma.is_masked(X):
        return np.where(np.ma.getmaskarray(cast(Floats, X)), np.nan, values)
    return values


def _checked(X: Curves, name: str) -> Curves | Scattered:
    """Return curves as float64 on an ascending grid, or refuse bad values.

    Curves on a 1-D grid may hold NaN, and are then returned as `Scattered`.
    """
    values = values_of(X)
    check_real(values, name)
    if values.dtype != np.float64:
        X = with_values(X, values.astype(np.float64))
    has_missing = (
        isinstance(X, FDataGrid)
        and X.dim_domain == 1
        and np.isnan(values_of(X).sum())
    )
    if not has_missing:
        check_finite(values_of(X), name)
    if isinstance(X, FDataBasis):
        return X
    long_axes = [
        axis for axis, grid in enumerate(X.grid_points) if len(grid) > 1
    ]
    if 0 < len(long_axes) < X.dim_domain:
        # Drop the axes of one point: a surface one point wide is a curve.
        grid = [X.grid_points[axis] for axis in long_axes]
        X = FDataGrid(
            X.data_matrix.reshape(len(X), *map(len, grid), -1),
            grid,
            domain_range=[X.domain_range[axis] for axis in long_axes],
            coordinate_names=X.coordinate_names,
        )
    X = _with_ascending_grid(X, name)
    return Scattered.on_grid(X, name) if has_missing else X


def _join(parts: list[Curves | Scattered], name: str) -> Curves | Scattered:
    """Stack the curves of several parts, in order, as one set of curves.

    If all parts share a basis, or a grid and an interpolation, the result has
    that form too. Otherwise it is `Scattered`: each curve keeps its own
    points, and the domain spans those of all the parts.
    """
    first = parts[0]
    names = parts[0].coordinate_names
    if len({(part.dim_domain, part.dim_codomain) for part in parts}) > 1:
        raise ValueError(
            f"The curves of {name} differ in their dimensions. Give them all "
            "the same coordinates."
        )
    parts = [with_coordinates(part, names, name) for part in parts]
    regular = [part for part in parts if not isinstance(part, Scattered)]
    if len(regular) == len(parts) and all(
        same_form(part, first)
        and _interpolation(part) == _interpolation(regular[0])
        for part in regular
    ):
        return with_values(
            regular[0], np.vstack([values_of(p) for p in regular])
        )
    _check_irregular_curves(first.dim_domain, name)
    points: list[Floats] = []
    curves: list[Any] = []
    for part in parts:
        points += (
            part.points
            if isinstance(part, Scattered)
            else [own_grid(part)[0]] * len(part)
        )
        curves += part.curves if isinstance(part, Scattered) else list(part)
    ends = np.array([part.domain_range[0] for part in parts])
    return Scattered(points, curves, [(ends.min(), ends.max())], names)


def _interpolation(curves: Curves) -> object:
    """Return the interpolation of curves on a grid; None for a basis."""
    return curves.interpolation if isinstance(curves, FDataGrid) else None


def _from_irregular(X: FDataIrregular, name: str) -> Scattered:
    """Split an `FDataIrregular` into the points and values of each curve."""
    _check_irregular_curves(X.dim_domain, name)
    cuts = X.start_indices[1:].astype(np.intp)
    points = np.split(X.points[:, 0].astype(np.float64), cuts)
    curves = Scattered.of(
        points, np.split(X.values, cuts), X.coordinate_names, name
    )
    return replace(curves, domain_range=X.domain_range)


def _on_own_points(
    points: list[Floats],
    series: list[Floats],
    names: list[str] | None,
    name: str,
) -> Curves | Scattered:
    """Return curves that each come with their points; on a grid if shared.

    Args:
        points: The points of each curve.
        series: Its values, of shape (points,) or (points, coordinates).
        names: The names of the coordinates, if any.
        name: What an error message calls the data.
    """
    curves = Scattered.of(points, series, names, name)
    first = points[0]
    if len(first) < 2 or not all(same_grid(t, first) for t in points):
        return curves
    domain = first.min(), first.max()
    return _checked(
        FDataGrid(
            np.array(series),
            first,
            domain_range=domain,
            coordinate_names=names,
        ),
        name,
    )


def _check_irregular_curves(dim_domain: int, name: str) -> None:
    """Refuse irregular data whose domain has more than one dimension."""
    if dim_domain > 1:
        raise ValueError(
            f"{name} holds irregular surfaces, which are not supported. "
            "Put them on a grid or a basis first, with to_basis."
        )


def _with_ascending_grid(X: FDataGrid, name: str) -> FDataGrid:
    """Sort each axis of the grid, as float64, and the values with it."""
    grids = [np.asarray(grid, dtype=np.float64) for grid in X.grid_points]
    if all(grid.dtype == np.float64 for grid in X.grid_points) and all(
        (np.diff(grid) > 0).all() for grid in grids
    ):
        return X
    values = X.data_matrix
    for axis, grid in enumerate(grids):
        grids[axis], order = np.unique(grid, return_index=True)
        if len(order) < len(grid) or not np.isfinite(grid).all():
            raise ValueError(
                f"The grid of {name} has a repeated or non-finite point. "
                "Give each value its own finite grid point."
            )
        values = values.take(order, axis=axis + 1)
    domain = [
        (min(low, grid[0]), max(high, grid[-1]))
        for (low, high), grid in zip(X.domain_range, grids, strict=True)
    ]
    return X.copy(data_matrix=values, grid_points=grids, domain_range=domain)


def own_series(curves: Curves | Scattered) -> list[Floats]:
    """Return each curve's values at its own points, before any resampling.

    Each array has shape (points, coordinates). A point at which any coordinate
    is missing is left out, and a basis is evaluated on a fine grid.
    """
    if isinstance(curves, Scattered):
        return [
            own_series(c)[0]
            if isinstance(c, FData)
            else np.compress(~np.isnan(c).any(axis=1), c, axis=0)
            for c in curves.curves
        ]
    if isinstance(curves, Resampled):
        return curves.series
    check_not_surfaces(curves, "A metric for series")
    values = (
        values_of(curves).copy()
        if isinstance(curves, FDataGrid)
        else evaluate(curves, own_grid(curves))
    )
    return list(values.reshape(len(curves), -1, curves.dim_codomain))


def check_not_vanishing(values: Floats, name: str) -> None:
    """Refuse training values so small that their squares would all be 0."""
    largest = max(values.max(), -values.min())
    if 0 < largest < 1 / LARGEST_MAGNITUDE:
        raise ValueError(
            f"The largest value of {name} is {largest:g}, below the limit of "
            f"{1 / LARGEST_MAGNITUDE:g}. Rescale it."
        )
