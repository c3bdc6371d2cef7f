"""Curves that each have their own points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from skfda import FData, FDataGrid

from .._fdata.curves import Curves, evaluate
from .._numerics.arrays import Floats
from .._validation import LARGEST_MAGNITUDE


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
        times, curves = [], []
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
        times, series = [], []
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
