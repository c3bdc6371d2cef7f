"""Curves that each have their own points, and where they lack data.

`Scattered` holds such curves. The functions compare a curve's points with a
grid. A "hole" is an interval, before, between or after the curve's points,
that skips grid points which should not simply be interpolated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from skfda import FData, FDataGrid

from .._fdata.curves import Curves, evaluate, own_grid
from .._numerics.arrays import Floats, Indices, Mask
from .._numerics.grids import HOLE_STEPS
from .._validation import LARGEST_MAGNITUDE

# Points that differ by this share of a step are the same point.
_SAME_POINT = 0.05
# A step is judged long against the median of a window of this many steps.
_NEARBY_STEPS = 9


@dataclass(frozen=True, eq=False)
class Scattered:
    """Irregular curves, and those with points that were not observed.

    Attributes:
        points: The ascending points of each curve.
        curves: Its values there, or an FData with its own interpolation. A
            coordinate that was not observed at a point is NaN.
        domain_range: The domain of them all.
        coordinate_names: A name or None for each coordinate.
        grid: The common grid, if they came on one with some values missing.
    """

    points: list[Floats]
    curves: list[Floats] | list[Curves]
    domain_range: Sequence[tuple[float, float]]
    coordinate_names: Sequence[str | None]
    grid: Floats | None = None
    dim_domain = 1

    @classmethod
    def of(
        cls,
        points: list[Floats],
        series: list[Floats],
        names: Sequence[str | None] | None,
        name: str,
    ) -> "Scattered":
        """Check and sort each curve, and drop the points without any value.

        Args:
            points: The points of each curve, in any order.
            series: Its values, of shape (points,) or (points, coordinates).
            names: The names of the coordinates, if any.
            name: What an error message calls the data.
        """
        times = []
        curves = []
        for row, (t, values) in enumerate(zip(points, series, strict=True)):
            if values.ndim > 2 or values.shape[1:] != series[0].shape[1:]:
                raise ValueError(
                    f"Row {row} of {name} has shape {values.shape} and row 0 "
                    f"has {series[0].shape}. Give each series the shape "
                    "(points,) or (points, coordinates); transpose aeon's "
                    "(channels, time)."
                )
            check_real(values, name)
            is_seen = ~np.isnan(values.reshape(len(t) or 1, -1))
            if not (len(t) and is_seen.any()):
                raise ValueError(
                    f"Row {row} of {name} has no values, or only NaN. Drop it."
                )
            kept = np.flatnonzero(is_seen.any(axis=1))
            kept = kept[np.argsort(t[kept])]
            is_too_large = (np.abs(values) > LARGEST_MAGNITUDE).any()
            if is_too_large or not np.isfinite(t).all():
                raise ValueError(
                    f"{name} contains infinity, or a point that is NaN, at "
                    f"row {row}. Drop those observations from the curve."
                )
            if (np.diff(t[kept]) == 0).any():
                raise ValueError(
                    f"Row {row} of {name} has two values at one point. "
                    "Average them, or drop one."
                )
            times.append(t[kept])
            curves.append(
                values[kept].reshape(len(kept), -1).astype(np.float64)
            )
        domain = min(t[0] for t in times), max(t[-1] for t in times)
        return cls(
            times, curves, [domain], names or [None] * curves[0].shape[1]
        )

    @classmethod
    def on_grid(cls, X: FDataGrid, name: str) -> "Scattered":
        """Take the observed points of curves on an ascending grid."""
        (grid,) = X.grid_points
        found = cls.of(
            [grid] * len(X), list(X.data_matrix), X.coordinate_names, name
        )
        return replace(found, domain_range=X.domain_range, grid=grid)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def dim_codomain(self) -> int:
        """The number of coordinates."""
        return len(self.coordinate_names)

    def coordinate(self, j: int) -> tuple[list[Floats], list[Floats]]:
        """Return where each curve has this coordinate, and its values."""
        times = []
        series = []
        for t, curve in zip(self.points, self.curves, strict=True):
            if isinstance(curve, FDataGrid):
                curve = curve.data_matrix[0]
            elif isinstance(curve, FData):
                curve = evaluate(curve, [t]).reshape(len(t), -1)
            values = np.asarray(curve)[:, j]
            is_seen = ~np.isnan(values)
            times.append(t[is_seen])
            series.append(values[is_seen])
        return times, series

    def evaluate(self, grid: Floats) -> Floats:
        """Interpolate on a grid, giving shape (curves, points, coordinates).

        Beyond its ends a curve keeps its end values. A coordinate that a curve
        lacks altogether is NaN.
        """
        values = np.empty((len(self), len(grid), self.dim_codomain))
        for j in range(self.dim_codomain):
            pairs = zip(*self.coordinate(j), strict=True)
            values[..., j] = [
                np.interp(grid, t, v) if len(t) else grid * np.nan
                for t, v in pairs
            ]
        for row, curve in enumerate(self.curves):
            if isinstance(curve, FData) and len(self.points[row]) > 1:
                values[row] = evaluate(curve, [grid]).reshape(len(grid), -1)
        return values


def lacking(points: Floats, grid: Floats) -> Mask:
    """Mark the grid points at which a curve must be completed.

    If the curve's ascending `points` all lie on the grid, every other grid
    point is marked. Otherwise only the grid points in its holes are: beyond
    its ends, or within an unusually long step. At least one grid point is left
    unmarked, unless the curve has no points.
    """
    if len(points) == 0:
        return np.ones(len(grid), dtype=np.bool_)
    is_observed, _ = _match_to_grid(points, grid)
    if is_observed.sum() >= len(points):
        return ~is_observed
    interval = np.searchsorted(points, grid)
    is_lacking: Mask = _holes(points, grid, 0)[interval] & ~is_observed
    if is_lacking.all():
        is_lacking[np.abs(grid - points[0]).argmin()] = False
    return is_lacking


def check_observed_range(
    curves: Curves | Scattered, grid: Sequence[Floats], name: str, spare: int
) -> None:
    """Refuse curves that lack an end or a band of the training grid.

    Args:
        curves: The curves to check.
        grid: The training grid, with an array for each axis of the domain.
        name: What an error message calls the data.
        spare: How many consecutive grid points a curve may skip.
    """
    if isinstance(curves, Scattered):
        cases = [
            (t, grid[0], f"Row {i} of {name}")
            for i, t in enumerate(curves.points)
        ]
    else:
        cases = [
            (*both, name) for both in zip(own_grid(curves), grid, strict=True)
        ]
    for points, axis, subject in cases:
        holes = np.flatnonzero(_holes(points, axis, spare))
        if len(holes):
            edges = np.r_[axis[0], points, axis[-1]]
            low = edges[holes[0]]
            high = edges[holes[0] + 1]
            raise ValueError(
                f"{subject} has no values between {low:g} and {high:g}, "
                f"where the training curves do; it covers [{points[0]:g}, "
                f"{points[-1]:g}]. Measure that range too, or cut it from the "
                "training curves and fit again."
            )


def _match_to_grid(points: Floats, grid: Floats) -> tuple[Mask, Indices]:
    """Find the grid points that a curve has, and count those it skips.

    Args:
        points: The curve's ascending points, of shape (m,).
        grid: The ascending grid.

    Returns:
        A mask of the grid points that coincide with one of `points`; and the
        number of other grid points in each of the m + 1 intervals before,
        between and after `points`.
    """
    steps = np.gradient(grid) if len(grid) > 1 else np.ones(1)
    after = np.searchsorted(points, grid)
    beside = points[np.clip([after - 1, after], 0, len(points) - 1)]
    is_observed = np.abs(beside - grid).min(axis=0) <= _SAME_POINT * steps
    return is_observed, np.bincount(
        after[~is_observed], minlength=len(points) + 1
    )


def _holes(points: Floats, grid: Floats, spare: int) -> Mask:
    """Mark which intervals around a curve's m points are holes.

    The result has shape (m + 1,), for the intervals before, between and after
    the ascending `points`. A hole skips more than `spare` points of the
    `grid`.
    """
    is_observed, skipped = _match_to_grid(points, grid)
    steps = np.diff(points)
    holes = skipped > spare
    # A curve on another grid, or a coarser one, skips grid points everywhere.
    # An inner interval is then a hole only if it is far longer than its
    # neighbours and skips at least two points. For any other curve, every
    # interval that skips more than `spare` points is a hole.
    if len(steps) and (is_observed.sum() < len(points) or np.median(skipped)):
        padded = np.pad(steps, _NEARBY_STEPS // 2, mode="reflect")
        windows = np.lib.stride_tricks.sliding_window_view(
            padded, _NEARBY_STEPS
        )
        is_long = steps > HOLE_STEPS * np.median(windows, axis=1)
        holes[1:-1] &= is_long & (skipped[1:-1] > 1)
    return holes


def check_real(values: Floats, name: str) -> None:
    """Refuse complex values, whose imaginary parts a cast would drop."""
    if np.iscomplexobj(values):
        raise ValueError(
            f"Complex data not supported: make the real and imaginary parts "
            f"of {name} two coordinates."
        )
