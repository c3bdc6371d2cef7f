"""Derivatives of sampled curves, through least-squares B-splines."""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline
from skfda import FDataGrid

from .._data.coordinates import grid_bands
from .._typing import Floats, Intervals
from .._validation import check_integer


def _spline_derivative(
    grid: Floats, values: Floats, order: int, n_knots: int | None
) -> BSpline:
    """Return the derivative of the spline of degree ``order + 2``.

    Args:
        grid: The points, of shape (m,).
        values: The curves, of shape (n, m, coordinates).
        order: The order of the derivative.
        n_knots: The interior knots; by default a fifth of the points.

    Returns:
        A quadratic spline, whose values have shape (points, n, coordinates).
    """
    degree = order + 2
    room = len(grid) - degree - 1
    if room < 0:
        raise ValueError(
            f"order={order} needs at least {degree + 1} grid points in each "
            f"window, got {len(grid)}. Lower the order, widen the window or "
            "use L2Distance."
        )
    if n_knots is None:
        n_knots = min(len(grid) // 5, room)
    check_integer(
        n_knots,
        "n_knots",
        minimum=0,
        maximum=room,
        because=f" for order={order} on {len(grid)} grid points",
    )
    breaks = np.quantile(grid, np.linspace(0, 1, n_knots + 2))
    if order > 0:  # An offset would only cost digits.
        values = values - values[:, :1]
    spline = make_lsq_spline(
        grid,
        values.transpose(1, 0, 2),
        np.pad(breaks, degree, mode="edge"),
        k=degree,
    )
    return spline.derivative(order) if order else spline


def band_splines(
    curves: FDataGrid,
    intervals: Intervals | None,
    order: int,
    n_knots: int | None,
) -> Iterator[tuple[Floats, BSpline]]:
    """Yield the grid and the derivative of each band.

    Bands between the grid's own holes share the knots, and any that is too
    short to have a derivative is left out.
    """
    found = grid_bands(curves, intervals)
    is_shared = intervals is None and len(found) > 1
    if is_shared:
        found = [band for band in found if len(band[0]) >= order + 3] or found
    for grid, values in found:
        knots = n_knots
        if is_shared and knots is not None:
            share = len(grid) / len(curves.grid_points[0])
            knots = round(check_integer(knots, "n_knots", minimum=0) * share)
            knots = min(knots, len(grid) - order - 3)
        yield grid, _spline_derivative(grid, values, order, knots)
