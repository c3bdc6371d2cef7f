"""Grids, and when two are the same."""

from collections.abc import Sequence

import numpy as np

from .._typing import Floats

# Grids closer than this fraction of a step differ only by rounding.
_ROUNDING = 1e-3


def same_grid(first: Floats, second: Floats) -> bool:
    """Whether two ascending grids differ only by rounding."""
    if len(first) != len(second):
        return False
    step = np.diff(second).min() if len(second) > 1 else 0
    return bool(np.abs(first - second).max() <= _ROUNDING * step)


def is_even(grid: Floats) -> bool:
    """Whether the steps of a grid differ only by rounding."""
    return same_grid(grid, np.linspace(grid[0], grid[-1], len(grid)))


def grid_as_points(grid: Sequence[Floats]) -> Floats:
    """Return the points of a product grid, a row for each."""
    axes = np.meshgrid(*grid, indexing="ij")
    return np.column_stack([axis.ravel() for axis in axes])
