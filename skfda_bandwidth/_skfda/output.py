"""scikit-learn's ``set_output``, for transformers that give curves."""

import narwhals as nw
import pandas as pd
from skfda import FData, FDataGrid
from typing_extensions import Self

from .._data.rows import row_labels
from .._typing import DataLike

_CONTAINERS = ("default", "pandas", "polars")


class CurveOutput:
    """Gives a table on request, unless the curves came as FData."""

    # scikit-learn's own name for the setting, which ``clone`` carries over.
    _sklearn_output_config: dict[str, str]

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose ``"pandas"``, ``"polars"`` or ``"default"`` for the result.

        A table has a column for each grid point. Curves that are passed as
        FData stay curves, as do surfaces and those of several coordinates.
        """
        if transform is None:
            return self
        if transform not in _CONTAINERS:
            raise ValueError(
                f"transform must be one of {_CONTAINERS}, got {transform!r}."
            )
        self._sklearn_output_config = {"transform": transform}
        return self

    def _in_container(
        self, curves: FDataGrid, X: DataLike
    ) -> FDataGrid | pd.DataFrame:
        """Return the transform of X in the form that was asked for."""
        config = getattr(self, "_sklearn_output_config", {})
        container = config.get("transform", "default")
        fits_a_table = curves.dim_domain == curves.dim_codomain == 1
        if container == "default" or isinstance(X, FData) or not fits_a_table:
            return curves
        rows = row_labels(X, X, len(curves))
        values = curves.data_matrix[..., 0]
        table = pd.DataFrame(values, rows, curves.grid_points[0])
        if container == "pandas":
            return table
        return nw.from_native(table.rename(columns=str)).to_polars()
