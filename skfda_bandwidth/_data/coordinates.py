"""Coordinates in which the Euclidean distance is the L2 distance."""

import numpy as np
import pandas as pd
from skfda import FDataBasis, FDataGrid

from .._numerics.euclidean import map_rows
from .._numerics.grids import bands
from .._numerics.quadrature import (
    product_weights,
    trapezoid_weights,
    weighted_values,
)
from .._typing import Curves, Floats, Intervals
from .bases import band_factor, gram_factor
from .fdata import check_not_surfaces, values_of


def read_intervals(intervals: Intervals | None, curves: Curves) -> Floats:
    """Return `intervals` as ascending, disjoint bands in the domain."""
    check_not_surfaces(curves, "intervals")
    low, high = curves.domain_range[0]
    if intervals is None:
        return np.array([[low, high]])
    try:
        spans = np.array(intervals, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        spans = np.empty((0, 0))
    if spans.shape[1:] != (2,) or not (np.diff(spans) > 0).all():
        raise ValueError(
            "intervals must be pairs (start, stop) with start < stop, such "
            f"as [(900, 950), (1000, 1040)], got {intervals!r}."
        )
    merged: list[list[float]] = []
    for start, stop in sorted(spans.tolist()):
        if stop <= low or start >= high:
            raise ValueError(
                f"intervals has ({start:g}, {stop:g}), outside the domain "
                f"[{low:g}, {high:g}]. Give it in the units of the grid; "
                "an array, or a table without numeric labels, spans [0, 1]."
            )
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], stop)
        else:
            merged.append([start, stop])
    return np.clip(merged, low, high)


def grid_bands(
    curves: FDataGrid, intervals: Intervals | None
) -> list[tuple[Floats, Floats]]:
    """Return the grid points and the values of each unbroken band."""
    grid = curves.grid_points[0]
    slack = 1e-9 * np.ptp(grid)
    found = []
    for start, stop in read_intervals(intervals, curves):
        first, last = np.searchsorted(grid, [start - slack, stop + slack])
        if intervals is not None and last - first < 2:
            raise ValueError(
                f"intervals has ({start:g}, {stop:g}), which holds fewer "
                "than 2 grid points. Widen it."
            )
        points, values = grid[first:last], curves.data_matrix[:, first:last]
        found += [(points[band], values[:, band]) for band in bands(points)]
    return found


def basis_coordinates(
    curves: FDataBasis,
    intervals: Intervals | None,
    order: int = 0,
    n_nodes: int | None = None,
) -> Floats:
    """Return the L2 coordinates of a derivative of curves in a basis."""
    if intervals is None and curves.dim_domain > 1:
        return map_rows(curves.coefficients, gram_factor(curves.basis))
    spans = read_intervals(intervals, curves)
    return map_rows(
        curves.coefficients, band_factor(curves.basis, spans, order, n_nodes)
    )


def l2_coordinates(
    curves: Curves, intervals: Intervals | None = None
) -> Floats:
    """Return a row for each curve, as far apart as the curves are in L2."""
    if isinstance(curves, FDataBasis):
        return basis_coordinates(curves, intervals)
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
    """Cut a grid into bands of equally many points, midway between points."""
    edges = np.r_[grid[0], (grid[1:] + grid[:-1]) / 2, grid[-1]]
    cuts = np.arange(size + 1) * len(grid) // size
    return pd.IntervalIndex.from_breaks(edges[cuts], closed="both")
