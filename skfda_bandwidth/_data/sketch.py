"""Cheap views of the data that depend on no metric."""

from typing import cast

import numpy as np
import pandas as pd
from skfda import FData

from .._fdata.curves import Curves, values_of
from .._numerics.arrays import Floats
from .._typing import Data
from .alignment import gridded_curves
from .tables import holds_curves, to_floats

# Averaging down to this many points keeps the shapes, and lessens noise.
_POINTS = 100


def as_numbers(data: Data) -> Floats:
    """Return a row of numbers for each row; equal rows give equal numbers."""
    if isinstance(data, pd.DataFrame):
        return np.hstack([as_numbers(_values(c)) for _, c in data.items()])
    values = values_of(data) if isinstance(data, FData) else data
    return values.reshape(len(values), -1)


def curve_sets(data: Data) -> list[Curves]:
    """Return the curves themselves, or each curve column of a frame."""
    if isinstance(data, pd.DataFrame):
        return [c.array for _, c in data.items() if holds_curves(c)]
    return [data] if isinstance(data, FData) else []


def sketches(data: Data, like: Data | None = None) -> list[Floats]:
    """Return points for the levels of curves, and others for their shapes.

    A frame without curves has one sketch: its standardised columns. The
    scales are those of `like`; by default, the data's own.
    """
    parts = _coarse_parts(data)
    known = parts if like is None else _coarse_parts(like)
    levels = np.hstack(list(map(_standardized, parts, known)))
    if min(part.shape[1] for part in parts) < 3:
        return [levels]
    # Free of the offset and the factor by which two scans may differ.
    steps = (np.diff(part, axis=1) for part in parts)
    shapes = [
        s / _nonzero(np.linalg.norm(s, axis=1, keepdims=True)) for s in steps
    ]
    return [levels, np.hstack([s.reshape(len(s), -1) for s in shapes])]


def _coarse_parts(data: Data) -> list[Floats]:
    parts = [_coarse(curves) for curves in curve_sets(data)]
    return parts or [as_numbers(data)[:, np.newaxis]]


def _values(column: pd.Series) -> Curves | Floats:
    if holds_curves(column):
        return cast(Curves, column.array)
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    return to_floats(column.cat.codes if is_category else column)


def _coarse(curves: Curves) -> Floats:
    values = _by_point(curves)
    if values.shape[1] <= _POINTS:
        return values
    edges = np.arange(_POINTS + 1) * values.shape[1] // _POINTS
    sums = np.add.reduceat(values, edges[:-1], axis=1)
    return np.asarray(sums / np.diff(edges)[:, np.newaxis])


def _standardized(values: Floats, like: Floats) -> Floats:
    """Give each coordinate of `like` a mean absolute deviation of 1."""
    center = like[0] + (like - like[0]).mean(axis=0)
    units = _nonzero(np.abs(like - center).mean(axis=(0, 1)))
    return np.reshape((values - center) / units, (len(values), -1))


def _nonzero(sizes: Floats) -> Floats:
    return np.where(sizes > 0, sizes, 1)


def _by_point(curves: Curves) -> Floats:
    values = gridded_curves(curves).data_matrix
    return values.reshape(len(values), -1, curves.dim_codomain)


def numbers_of(data: Data) -> list[Floats]:
    """Return the values by row, point and coordinate, of each set of curves.

    The columns of numbers in a frame are the coordinates of one more set.
    """
    parts = [_by_point(curves) for curves in curve_sets(data)]
    if isinstance(data, pd.DataFrame):
        columns = [
            to_floats(c) for _, c in data.items() if c.dtype.kind == "f"
        ]
        parts += [np.column_stack(columns)[:, np.newaxis]] if columns else []
    return parts
