"""Series of any length, beside their values on a common grid."""

from typing import Any

import numpy as np
from skfda import FDataGrid
from typing_extensions import Self

from .._numerics.arrays import Floats, Indices, Mask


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
