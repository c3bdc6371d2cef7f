"""Derivatives of sampled curves, through least-squares B-splines."""

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline

from .._typing import Floats
from .._validation import check_integer


def spline_derivative(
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
