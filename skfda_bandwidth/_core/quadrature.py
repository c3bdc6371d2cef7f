"""Coordinates in which the Euclidean distance is the L2 distance."""

import functools
from typing import Any

import numpy as np
from scipy.special import roots_legendre
from skfda import FDataBasis, FDataGrid

from .curves import check_not_surfaces, values_of
from .euclidean import map_rows
from .typing import Curves, Floats

# Gauss-Legendre nodes per piece of a basis: exact up to degree 23.
_BASIS_NODES = 12


def trapezoid_weights(grid: Floats) -> Floats:
    """Return the weights of the trapezoid rule, which are never negative."""
    if len(grid) == 1:
        return np.ones(1)
    halves = np.diff(grid) / 2
    return np.asarray(np.append(halves, 0) + np.append(0, halves))


def product_weights(weights: list[Floats]) -> Floats:
    """Combine the weights along each axis into those of a flattened grid."""
    return functools.reduce(np.multiply.outer, weights).ravel()


def gauss_legendre(breaks: Floats, n_nodes: int) -> tuple[Floats, Floats]:
    """Return the nodes and weights of a rule on each piece between breaks."""
    nodes, weights = roots_legendre(n_nodes)
    halves = np.diff(breaks)[:, np.newaxis] / 2
    points = breaks[:-1, np.newaxis] + halves * (nodes + 1)
    return points.ravel(), (halves * weights).ravel()


def read_intervals(intervals: Any, curves: Curves) -> Floats:
    """Return `intervals` as ascending, disjoint windows in the domain."""
    check_not_surfaces(curves, "intervals")
    low, high = curves.domain_range[0]
    if intervals is None:
        return np.array([[low, high]])
    try:
        windows = np.array(intervals, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        windows = np.empty((0, 0))
    if windows.shape[1:] != (2,) or not (np.diff(windows) > 0).all():
        raise ValueError(
            "intervals must be pairs (start, stop) with start < stop, such "
            f"as [(900, 950), (1000, 1040)], got {intervals!r}."
        )
    merged: list[list[float]] = []
    for start, stop in sorted(windows.tolist()):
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


def grid_windows(
    curves: FDataGrid, intervals: Any
) -> list[tuple[Floats, Floats]]:
    """Return the grid points and the values within each window."""
    grid = curves.grid_points[0]
    slack = 1e-9 * np.ptp(grid)
    windows = []
    for start, stop in read_intervals(intervals, curves):
        first, last = np.searchsorted(grid, [start - slack, stop + slack])
        if intervals is not None and last - first < 2:
            raise ValueError(
                f"intervals has ({start:g}, {stop:g}), which holds fewer "
                "than 2 grid points. Widen it."
            )
        windows.append((grid[first:last], curves.data_matrix[:, first:last]))
    return windows


def weighted_values(values: Floats, weights: Floats) -> Floats:
    """Scale values at quadrature nodes, and flatten each curve."""
    shaped = values.reshape(len(values), len(weights), -1)
    scaled = shaped * np.sqrt(weights)[:, np.newaxis]
    return scaled.reshape(len(values), -1)


def basis_coordinates(
    curves: FDataBasis, intervals: Any, n_nodes: int | None = None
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
    for start, stop in read_intervals(intervals, curves):
        breaks = np.array([start, stop])
        if n_nodes is None:
            even = np.linspace(start, stop, basis.n_basis + 1)
            breaks = np.union1d(even, knots[(knots > start) & (knots < stop)])
        nodes, weights = gauss_legendre(breaks, n_nodes or _BASIS_NODES)
        samples.append(weighted_values(basis(nodes), weights))
    factor = np.linalg.qr(np.hstack(samples).T).R.T
    return map_rows(curves.coefficients, factor)


def l2_coordinates(curves: Curves, intervals: Any = None) -> Floats:
    """Return a row for each curve, as far apart as the curves are in L2."""
    if isinstance(curves, FDataBasis):
        return basis_coordinates(curves, intervals)
    if intervals is None:
        weights = [trapezoid_weights(grid) for grid in curves.grid_points]
        return weighted_values(values_of(curves), product_weights(weights))
    return np.hstack(
        [
            weighted_values(values, trapezoid_weights(grid))
            for grid, values in grid_windows(curves, intervals)
        ]
    )
