"""Which points of the training grid a curve says nothing about."""

from collections.abc import Sequence

import numpy as np

from .._fdata.curves import Curves, own_grid
from .._numerics.arrays import Floats, Indices, Mask
from .._numerics.grids import HOLE_STEPS
from .scattered import Scattered

# Points that differ by this share of a step are the same point.
_SAME_POINT = 0.05
# A step is long or short beside this many steps around it.
_NEARBY_STEPS = 9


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


def check_coverage(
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
    (is_met, skipped), steps = _met(points, grid), np.diff(points)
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
