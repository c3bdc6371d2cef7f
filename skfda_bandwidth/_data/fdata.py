"""The values of curves on a grid or in a basis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from skfda import FData, FDataBasis, FDataGrid
from typing_extensions import Self

from .._numerics.euclidean import map_rows
from .._numerics.grids import grid_as_points
from .._typing import Curves, Floats, Indices, Mask

# Per axis; scikit-fda's default of 501 makes a surface huge.
_SURFACE_POINTS = 32


class Resampled(FDataGrid):
    """Curves put on one grid, which keep their own values in `series`.

    Selecting rows or copying keeps those; whatever else is derived has none.
    """

    series: list[Floats]

    @classmethod
    def of(cls, curves: FDataGrid, series: list[Floats]) -> "Resampled":
        """Attach each curve's own values."""
        result = cls(
            curves.data_matrix,
            curves.grid_points,
            domain_range=curves.domain_range,
            argument_names=curves.argument_names,
            coordinate_names=curves.coordinate_names,
        )
        result.series = series
        return result

    def __getitem__(self, key: int | slice | Indices | Mask) -> "Resampled":
        rows = np.atleast_1d(np.arange(len(self))[key])
        return self.of(
            super().__getitem__(key), [self.series[i] for i in rows]
        )

    def copy(self, **changes: Any) -> Any:
        """Return a copy; pandas' plain ones keep the series."""
        result = FDataGrid.copy(self, **changes)
        return result if changes else self.of(result, self.series)

    def take(self, indices: Any, *args: Any, **kwargs: Any) -> Self:
        """Select rows, as pandas does."""
        return self[np.asarray(indices)]


def check_not_surfaces(curves: FData, user: str) -> None:
    """Refuse surfaces, on behalf of something that needs curves."""
    if curves.dim_domain > 1:
        raise ValueError(
            f"{user} needs curves on a 1-D domain, but X holds surfaces. Use "
            "L2Distance, HausdorffDistance, FPCADistance or "
            "WassersteinDistance with their defaults."
        )


def values_of(curves: Curves) -> Floats:
    """Return the values on the grid, or the coefficients in the basis."""
    if isinstance(curves, FDataBasis):
        return curves.coefficients
    return curves.data_matrix


def with_values(curves: Curves, values: Floats) -> Curves:
    """Return other curves on the same grid or basis."""
    names = (None,) * len(values)
    values = values.reshape(len(values), *values_of(curves).shape[1:])
    if isinstance(curves, FDataBasis):
        return curves.copy(coefficients=values, sample_names=names)
    return curves.copy(data_matrix=values, sample_names=names)


def own_grid(curves: Curves) -> Sequence[Floats]:
    """Return the grid of curves, or for a basis a fine one."""
    if isinstance(curves, FDataGrid):
        return curves.grid_points
    size = max(501, 10 * curves.n_basis)  # As in FDataBasis.to_grid.
    size = size if curves.dim_domain == 1 else _SURFACE_POINTS
    return [np.linspace(*bounds, size) for bounds in curves.domain_range]


def evaluate(curves: Curves, grid: Sequence[Floats]) -> Floats:
    """Return a row for each curve; beyond its ends it keeps their values."""
    inside = [
        points.clip(own[0], own[-1])
        for points, own in zip(grid, own_grid(curves), strict=True)
    ]
    if isinstance(curves, FDataGrid):
        return curves(inside, grid=True).reshape(len(curves), -1)
    functions = curves.basis(grid_as_points(inside))
    return map_rows(curves.coefficients, functions.reshape(len(functions), -1))
