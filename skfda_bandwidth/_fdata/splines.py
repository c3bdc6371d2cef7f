"""Bands of the domain, and derivatives in them by least-squares splines.

A band is an interval of the domain that gets a spline of its own.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline
from skfda import FDataGrid

from .._numerics.arrays import Floats
from .._numerics.grids import stretches
from .._validation import check_integer
from .curves import Curves, check_not_surfaces

Intervals: TypeAlias = Sequence[tuple[float, float]]

# A grid point that misses a band by this share of the grid's length misses it
# only by rounding, and counts as inside.
_EDGE_TOLERANCE = 1e-9
# By default a spline has one interior knot for this many grid points.
_POINTS_PER_KNOT = 5


def read_intervals(intervals: Intervals | None, curves: Curves) -> Floats:
    """Return `intervals` as ascending, disjoint bands in the domain.

    The shape is (bands, 2). Intervals that overlap are merged, and None stands
    for the whole domain.
    """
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
    """Return the grid points and the values of each band.

    Their shapes are (m,) and (n, m, coordinates), for a band of m points.
    """
    grid = curves.grid_points[0]
    slack = _EDGE_TOLERANCE * np.ptp(grid)
    found = []
    for start, stop in read_intervals(intervals, curves):
        first, last = np.searchsorted(grid, [start - slack, stop + slack])
        if intervals is not None and last - first < 2:
            raise ValueError(
                f"intervals has ({start:g}, {stop:g}), which holds fewer "
                "than 2 grid points. Widen it."
            )
        points = grid[first:last]
        values = curves.data_matrix[:, first:last]
        # Split the band at its holes: long steps that interrupt even ones.
        found += [
            (points[band], values[:, band]) for band in stretches(points)
        ]
    return found


def band_splines(
    curves: FDataGrid,
    intervals: Intervals | None,
    order: int,
    n_knots: int | None,
) -> Iterator[tuple[Floats, BSpline]]:
    """Yield the grid points of each band, and the derivative as a spline.

    Without `intervals`, the bands are the stretches between the grid's holes.
    They then share the `n_knots` in proportion to their points, and any that
    is too short to have a derivative is left out.
    """
    found = grid_bands(curves, intervals)
    is_shared = intervals is None and len(found) > 1
    fewest_points = order + 3  # What a spline of degree order + 2 needs.
    if is_shared:
        found = [
            band for band in found if len(band[0]) >= fewest_points
        ] or found
    for grid, values in found:
        knots = n_knots
        if is_shared and knots is not None:
            share = len(grid) / len(curves.grid_points[0])
            knots = round(check_integer(knots, "n_knots", minimum=0) * share)
            knots = min(knots, len(grid) - fewest_points)
        yield grid, _spline_derivative(grid, values, order, knots)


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
    most_knots = len(grid) - degree - 1
    if most_knots < 0:
        raise ValueError(
            f"order={order} needs at least {degree + 1} grid points in each "
            f"window, got {len(grid)}. Lower the order, widen the window or "
            "use L2Distance."
        )
    if n_knots is None:
        n_knots = min(len(grid) // _POINTS_PER_KNOT, most_knots)
    check_integer(
        n_knots,
        "n_knots",
        minimum=0,
        maximum=most_knots,
        because=f" for order={order} on {len(grid)} grid points",
    )
    breaks = np.quantile(grid, np.linspace(0, 1, n_knots + 2))
    if order > 0:  # An offset leaves the derivative alone, but costs digits.
        values = values - values[:, :1]
    spline = make_lsq_spline(
        grid,
        values.transpose(1, 0, 2),
        np.pad(breaks, degree, mode="edge"),
        k=degree,
    )
    return spline.derivative(order) if order else spline
