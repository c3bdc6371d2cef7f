"""Curves with their own points, and what those say nothing about."""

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
# A step is long or short beside this many steps around it.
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
        grid: If they came on one grid, with gaps, that grid.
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
        """Check and sort each curve, and drop what was not observed."""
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
            is_seen = ~np.isnan(values.reshape(len(t) or 1, -1))
            if not (len(t) and is_seen.any()):
                raise ValueError(
                    f"Row {row} of {name} has no values, or only NaN. Drop it."
                )
            kept = np.flatnonzero(is_seen.any(axis=1))
            kept = kept[np.argsort(t[kept])]
            if (np.abs(values) > LARGEST_MAGNITUDE).any() or not np.isfinite(
                t
            ).all():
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
        """Return the values on a grid; beyond its ends a curve stays level.

        A coordinate that a curve lacks altogether is NaN.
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
    """Mark where a curve with these points must be completed.

    If they are the grid's own, that is all others. Otherwise it is beyond the
    ends and within long steps, but never at every point.
    """
    if len(points) == 0:
        return np.ones(len(grid), dtype=np.bool_)
    is_met, _ = _met(points, grid)
    if is_met.sum() >= len(points):
        return ~is_met
    holes = _holes(points, grid, 0)[np.searchsorted(points, grid)] & ~is_met
    holes[np.abs(grid - points[0]).argmin()] &= not holes.all()
    return np.asarray(holes)


def check_observed_range(
    curves: Curves | Scattered, grid: Sequence[Floats], name: str, spare: int
) -> None:
    """Refuse curves that lack an end or a band, of over `spare` points."""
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
        if len(holes := np.flatnonzero(_holes(points, axis, spare))):
            low, high = np.r_[axis[0], points, axis[-1]][
                holes[0] + np.arange(2)
            ]
            raise ValueError(
                f"{subject} has no values between {low:g} and {high:g}, "
                f"where the training curves do; it covers [{points[0]:g}, "
                f"{points[-1]:g}]. Measure that range too, or cut it from the "
                "training curves and fit again."
            )


def _met(points: Floats, grid: Floats) -> tuple[Mask, Indices]:
    """Mark the grid's points among these; count the others by interval."""
    steps = np.gradient(grid) if len(grid) > 1 else np.ones(1)
    after = np.searchsorted(points, grid)
    beside = points[np.clip([after - 1, after], 0, len(points) - 1)]
    is_met = np.abs(beside - grid).min(axis=0) <= _SAME_POINT * steps
    return is_met, np.bincount(after[~is_met], minlength=len(points) + 1)


def _holes(points: Floats, grid: Floats, spare: int) -> Mask:
    """Mark the holes before, between and after a curve's points."""
    is_met, skipped = _met(points, grid)
    steps = np.diff(points)
    holes = skipped > spare
    # A coarser grid is no hole, but a step far longer than its neighbours is.
    # Of a curve on the grid's own points, even one is missed.
    if len(steps) and (is_met.sum() < len(points) or np.median(skipped)):
        padded = np.pad(steps, _NEARBY_STEPS // 2, mode="reflect")
        windows = np.lib.stride_tricks.sliding_window_view(
            padded, _NEARBY_STEPS
        )
        is_long = steps > HOLE_STEPS * np.median(windows, axis=1)
        holes[1:-1] &= is_long & (skipped[1:-1] > 1)
    return holes
