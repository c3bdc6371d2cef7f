"""Coordinates in which the Euclidean distance is the L2 distance."""

import numpy as np
from skfda import FDataBasis, FDataGrid

from .._numerics.euclidean import map_rows
from .._numerics.quadrature import (
    gauss_legendre,
    product_weights,
    trapezoid_weights,
    weighted_values,
)
from .._typing import Curves, Floats, Intervals
from .curves import check_not_surfaces, values_of

# Gauss-Legendre nodes per piece of a basis: exact up to degree 23.
_BASIS_NODES = 12


def _read_intervals(intervals: Intervals | None, curves: Curves) -> Floats:
    """Return `intervals` as ascending, disjoint bands in the domain."""
    check_not_surfaces(curves, "intervals")
    low, high = curves.domain_range[0]
    if intervals is None:
        return np.array([[low, high]])
    try:
        bands = np.array(intervals, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        bands = np.empty((0, 0))
    if bands.shape[1:] != (2,) or not (np.diff(bands) > 0).all():
        raise ValueError(
            "intervals must be pairs (start, stop) with start < stop, such "
            f"as [(900, 950), (1000, 1040)], got {intervals!r}."
        )
    merged: list[list[float]] = []
    for start, stop in sorted(bands.tolist()):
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
    """Return the grid points and the values within each band."""
    grid = curves.grid_points[0]
    slack = 1e-9 * np.ptp(grid)
    bands = []
    for start, stop in _read_intervals(intervals, curves):
        first, last = np.searchsorted(grid, [start - slack, stop + slack])
        if intervals is not None and last - first < 2:
            raise ValueError(
                f"intervals has ({start:g}, {stop:g}), which holds fewer "
                "than 2 grid points. Widen it."
            )
        bands.append((grid[first:last], curves.data_matrix[:, first:last]))
    return bands


def basis_coordinates(
    curves: FDataBasis, intervals: Intervals | None, n_nodes: int | None = None
) -> Floats:
    """Return the L2 coordinates of curves in a basis, within `intervals`.

    With `n_nodes`, one rule of that size replaces the exact integral.
    """
    basis = curves.basis
    if intervals is None and n_nodes is None:
        try:
            gram = basis.gram_matrix()
        except ValueError as error:
            raise ValueError(
                "scikit-fda cannot compute the Gram matrix of this "
                f"{type(basis).__name__}. Evaluate it with to_grid first."
            ) from error
        # Balanced first, as the functions may differ greatly in size.
        sizes = np.sqrt(np.diag(gram))
        sizes[sizes == 0] = 1
        squares, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
        factor = sizes[:, np.newaxis] * vectors * np.sqrt(squares.clip(0))
        return map_rows(curves.coefficients, factor)

    parts = getattr(basis, "basis_list", [basis])
    knots = np.concatenate([getattr(part, "knots", []) for part in parts])
    samples = []
    for start, stop in _read_intervals(intervals, curves):
        breaks = np.array([start, stop])
        if n_nodes is None:
            even = np.linspace(start, stop, basis.n_basis + 1)
            breaks = np.union1d(even, knots[(knots > start) & (knots < stop)])
        nodes, weights = gauss_legendre(breaks, n_nodes or _BASIS_NODES)
        samples.append(weighted_values(basis(nodes), weights))
    factor = np.linalg.qr(np.hstack(samples).T).R.T
    return map_rows(curves.coefficients, factor)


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
