"""Refuse a new curve whose values would have to be invented."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from .._fdata.curves import Curves, own_grid
from .._numerics.arrays import Floats, Indices
from .._numerics.grids import HOLE_STEPS
from .curves import Scattered

# Ends that differ by this share of a step are the same end.
_SAME_END = 0.05
# Curves like irregular training curves may lack this many times what the
# worst of those did; otherwise one batch in a few would be refused.
_SAMPLING_MARGIN = 2
# A step is long or short beside this many steps around it.
_NEARBY_STEPS = 9


class Lack(NamedTuple):
    """How many points of a grid a curve lacks: at each end, and in a row."""

    start: int = 0
    inner: int = 0
    end: int = 0

    @classmethod
    def allowed_by(cls, curves: Curves | Scattered, grid: Floats) -> "Lack":
        """Return what a new curve may lack, given these training curves."""
        if not isinstance(curves, Scattered):
            return cls()
        skips = [_skipped(points, grid) for points in curves.points]
        lacks = [(s[0], s[1:-1].max(initial=0), s[-1]) for s in skips]
        return cls(*(_SAMPLING_MARGIN * np.max(lacks, axis=0)).tolist())


def check_coverage(
    curves: Curves | Scattered,
    grid: Sequence[Floats],
    allowed: Lack,
    name: str,
) -> None:
    """Refuse curves that lack more of the grid than is allowed."""
    if isinstance(curves, Scattered):
        for row, points in enumerate(curves.points):
            _check(points, grid[0], allowed, f"Row {row} of {name}")
    else:
        for points, axis in zip(own_grid(curves), grid, strict=True):
            _check(points, axis, allowed, name)


def _skipped(points: Floats, grid: Floats) -> Indices:
    """Count the grid points before, between and after a curve's points."""
    steps = np.gradient(grid) if len(grid) > 1 else np.ones(1)
    slack = _SAME_END * np.interp(points, grid, steps)
    below = np.append(np.searchsorted(grid, points - slack), len(grid))
    passed = np.append(0, np.searchsorted(grid, points + slack, side="right"))
    return np.asarray((below - passed).clip(0))


def _check(points: Floats, grid: Floats, allowed: Lack, name: str) -> None:
    skipped, steps = _skipped(points, grid), np.diff(points)
    # A coarser grid is no hole, but a step far longer than its neighbours is.
    # Of a curve on the grid's own points, even one is missed.
    is_part = skipped.sum() + len(points) == len(grid) and not np.median(
        skipped
    )
    inner = skipped[1:-1]
    nearby = median_filter(steps, _NEARBY_STEPS, mode="mirror")
    is_long = steps > HOLE_STEPS * nearby
    is_hole = (inner > allowed.inner) & (is_part | (is_long & (inner > 1)))
    missing = np.r_[
        skipped[0] > allowed.start, is_hole, skipped[-1] > allowed.end
    ]
    if missing.any():
        i = int(missing.argmax())
        edges = np.r_[grid[0], points, grid[-1]]
        raise ValueError(
            f"{name} has no values between {edges[i]:g} and {edges[i + 1]:g}, "
            f"where the training curves do; it covers [{points[0]:g}, "
            f"{points[-1]:g}]. Measure that range too, or cut it from the "
            "training curves and fit again."
        )
