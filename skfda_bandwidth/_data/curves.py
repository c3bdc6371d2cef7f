"""Read curves, in any form that users hold them, as checked FData."""

from typing import Any

import numpy as np
import pandas as pd
from skfda import FData, FDataBasis, FDataGrid
from skfda.representation.irregular import FDataIrregular
from sklearn.utils import check_array

from .._typing import Curves, DataLike, Floats
from .._validation import check_finite
from .tables import holds_curves, on_even_grid, table_to_curves


def read_curves(X: DataLike, name: str = "X") -> Curves | FDataIrregular:
    """Return X as finite float64 curves with ascending grids.

    The result may share memory with X.
    """
    X = unwrap_column(X)
    if isinstance(X, pd.DataFrame):
        X = table_to_curves(X)
    elif not isinstance(X, FData):
        X = _from_sequence(X, name)
    if len(X) == 0:
        raise ValueError(f"{name} is empty. Pass at least one curve.")
    if isinstance(X, FDataIrregular):
        return _checked_irregular(X, name)
    values = values_of(X)
    if np.iscomplexobj(values):
        raise ValueError(
            f"Complex data not supported: make the real and imaginary parts "
            f"of {name} two coordinates."
        )
    if values.dtype != np.float64:
        X = with_values(X, values.astype(np.float64))
    check_finite(
        values_of(X),
        name,
        " Pass curves with gaps as an FDataIrregular, and padded series as a "
        "list without the padding.",
    )
    return _with_ascending_grid(X, name) if isinstance(X, FDataGrid) else X


def check_not_surfaces(curves: FData, user: str) -> None:
    """Refuse surfaces, on behalf of something that needs curves."""
    if curves.dim_domain > 1:
        raise ValueError(
            f"{user} needs curves on a 1-D domain, but X holds surfaces. Use "
            "L2Distance, HausdorffDistance, FPCADistance or "
            "WassersteinDistance with their defaults."
        )


def unwrap_column(X: DataLike) -> DataLike:
    """Return the curves of a pandas column, or of a frame of just that."""
    if isinstance(X, pd.DataFrame) and X.shape[1] == 1:
        column = X.iloc[:, 0]
        X = column if holds_curves(column) else X
    if isinstance(X, pd.Series) and holds_curves(X):
        return X.array if isinstance(X.array, FData) else list(X)
    return X


def values_of(curves: Curves) -> Floats:
    """Return the values on the grid, or the coefficients in the basis."""
    if isinstance(curves, FDataBasis):
        return curves.coefficients
    return curves.data_matrix


def with_values(curves: Curves, values: Floats) -> Curves:
    """Return other curves on the same grid or basis."""
    names = (None,) * len(values)
    values = values.reshape(len(values), *values_of(curves).shape[1:])
    if isinstance(curves, FDataBasis):
        return curves.copy(coefficients=values, sample_names=names)
    return curves.copy(data_matrix=values, sample_names=names)


def observations(curves: FDataIrregular) -> list[tuple[Floats, Floats]]:
    """Return the points and the values of each irregular curve."""
    cuts = curves.start_indices[1:].astype(np.intp)
    points = np.split(curves.points[:, 0].astype(np.float64), cuts)
    return list(zip(points, np.split(curves.values, cuts), strict=True))


def _from_sequence(X: Any, name: str) -> Curves | FDataIrregular:
    is_list = isinstance(X, list | tuple) or (
        isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1
    )
    if is_list and len(X):
        if all(isinstance(item, FData) for item in X):
            return _join([read_curves(item, name) for item in X], name)
        shapes = {np.shape(item) for item in X}
        if len(shapes) > 1 and () not in shapes:
            series = [np.asarray(item, dtype=np.float64) for item in X]
            pairs = [(np.linspace(0, 1, len(s)), s) for s in series]
            return _irregular(pairs, name)
        X = list(X)
    values = check_array(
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
    if np.ma.is_masked(X):
        values = np.where(np.ma.getmaskarray(X), np.nan, values)
    return on_even_grid(values)


def _join(
    parts: list[Curves | FDataIrregular], name: str
) -> Curves | FDataIrregular:
    """Join a list of FData, which may each have their own grid."""
    first = parts[0]
    if not isinstance(first, FDataIrregular) and all(
        part.dtype == first.dtype for part in parts
    ):
        return with_values(first, np.vstack([values_of(p) for p in parts]))
    pairs = []
    for part in parts:
        if isinstance(part, FDataBasis):
            part = part.to_grid()
        if isinstance(part, FDataGrid):
            part = FDataIrregular.from_fdatagrid(part)
        pairs += observations(_checked_irregular(part, name))
    return _irregular(pairs, name)


def _irregular(
    pairs: list[tuple[Floats, Floats]], name: str
) -> FDataIrregular:
    for row, (points, values) in enumerate(pairs):
        if len(points) == 0:
            raise ValueError(f"Row {row} of {name} has no values. Drop it.")
        if values.ndim > 2 or values.shape[1:] != pairs[0][1].shape[1:]:
            raise ValueError(
                f"Row {row} of {name} has shape {values.shape} and row 0 has "
                f"{pairs[0][1].shape}. Give each series the shape (points,) "
                "or (points, coordinates), with the same coordinates."
            )
    lengths = [len(points) for points, _ in pairs]
    return FDataIrregular(
        start_indices=np.cumsum([0, *lengths[:-1]]),
        points=np.concatenate([points for points, _ in pairs]),
        values=np.concatenate([values for _, values in pairs]),
    )


def _checked_irregular(X: FDataIrregular, name: str) -> FDataIrregular:
    if X.dim_domain > 1:
        raise ValueError(
            f"{name} holds irregular surfaces, which are not supported. "
            "Put them on a grid or a basis first, with to_basis."
        )
    for row, (points, values) in enumerate(observations(X)):
        if len(points) == 0:
            raise ValueError(f"Row {row} of {name} has no values. Drop it.")
        if not (np.isfinite(values).all() and np.isfinite(points).all()):
            raise ValueError(
                f"{name} contains NaN or infinity at row {row}. Drop those "
                "observations from the curve."
            )
        if (np.diff(points) == 0).any():
            raise ValueError(
                f"Row {row} of {name} has two values at one point. Average "
                "them, or drop one."
            )
    return X


def _with_ascending_grid(X: FDataGrid, name: str) -> FDataGrid:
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
