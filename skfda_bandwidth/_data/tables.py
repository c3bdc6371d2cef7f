"""Read a wide DataFrame, with a column per grid point, as curves."""

import re
from collections import Counter
from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from skfda import FData, FDataGrid

from .._typing import DataLike, Floats
from .._validation import check_finite
from .headers import NUMBER, check_columns, grid_from_labels, quoted, stem

_IDENTIFIER = re.compile(r"(?i)unnamed: \d+|index|(.*[ _.])?id|sample.?id")
_NUMERIC_KINDS = {
    "boolean",
    "decimal",
    "floating",
    "integer",
    "mixed-integer-float",
}
# A table with this many columns of numbers holds curves, whatever else it has.
_WIDE = 20
# With fewer columns than this, unrelated labels name separate covariates.
_NARROW = 10
_FEWEST_TO_JUDGE = 6


def holds_curves(column: pd.Series) -> bool:
    """Whether each cell of the column is a curve."""
    if isinstance(column.array, FData):
        return True
    return column.dtype == object and any(
        isinstance(cell, FData | np.ndarray | list) for cell in column.iloc[:1]
    )


def holds_numbers(column: pd.Series) -> bool:
    """Whether the column holds real numbers or booleans."""
    return not holds_curves(column) and infer_dtype(column) in _NUMERIC_KINDS


def to_floats(column: pd.Series) -> Floats:
    """Return a column of numbers as floats, with NaN where one is missing."""
    values: Floats = column.to_numpy(dtype=np.float64, na_value=np.nan)
    return values


def check_not_numeric_text(column: pd.Series) -> None:
    """Refuse a column of decimal numbers that were read as text."""
    cells = column.dropna().astype(str).str.strip()
    numbers = cells[[bool(NUMBER.fullmatch(cell)) for cell in cells]]
    decimals = numbers[["," in cell or "." in cell for cell in numbers]]
    if len(decimals) and 2 * len(numbers) > len(cells):
        example = next(iter(cells[~cells.isin(numbers)]), decimals.iloc[0])
        raise ValueError(
            f"Column {quoted(column.name)} holds numbers as text, such as "
            f"{example!r}. Read the file with decimal=',' if it has decimal "
            "commas, or convert the column with pandas.to_numeric. For "
            "categories, use astype('category')."
        )


def is_mixed(X: DataLike) -> bool:
    """Whether X is a frame of covariates rather than one set of curves."""
    if not isinstance(X, pd.DataFrame):
        return False
    columns = [column for _, column in X.items()]
    if any(holds_curves(column) for column in columns):
        return len(columns) > 1
    stems = [stem(label) for label in X.columns]
    n_numbers = sum(holds_numbers(column) for column in columns)
    if n_numbers >= _WIDE or stems.count("#") > max(2, len(stems) / 2):
        return False
    has_flags = any(infer_dtype(column) == "boolean" for column in columns)
    are_unrelated = len(stems) < _NARROW and len(set(stems)) > 1
    return n_numbers < len(columns) or has_flags or are_unrelated


def table_to_curves(frame: pd.DataFrame) -> FDataGrid:
    """Return the rows as curves; numeric labels are the grid."""
    check_columns(frame)
    for label, column in frame.items():
        if holds_curves(column):
            raise ValueError(
                f"X has the curve column {quoted(label)} and others, but the "
                "metric takes only curves. Pass that column alone, or wrap "
                "the metric: WeightedSumDistance(metrics=metric)."
            )
        if not holds_numbers(column):
            check_not_numeric_text(column)
            raise _stray_column(label, f"holds {column.dtype}, not numbers")
    _check_labels_alike(list(frame.columns))
    _check_types_alike(frame)

    values = np.column_stack([to_floats(c) for _, c in frame.items()])
    for j in np.flatnonzero(~np.isfinite(values).all(axis=0)):
        check_finite(values[:, j], f"Column {quoted(frame.columns[j])} of X")
    grid = grid_from_labels(list(frame.columns))
    if grid is None:
        return on_even_grid(values)
    order = np.argsort(grid)
    return FDataGrid(values[:, order], grid[order])


def on_even_grid(values: Floats) -> FDataGrid:
    """Return an array as curves on an even grid over [0, 1]."""
    grid = np.linspace(0, 1, values.shape[1])
    return FDataGrid(values, grid, domain_range=(0, 1))


def _stray_column(label: Hashable, reason: str) -> ValueError:
    return ValueError(
        f"X is read as one curve per row, but its column {quoted(label)} "
        f"{reason}. Drop that column or make it the index. If the columns "
        "are separate covariates, use metric=WeightedSumDistance()."
    )


def _check_labels_alike(labels: list[Hashable]) -> None:
    """Refuse an identifier or a response that sits among the grid points."""
    stems = [stem(label) for label in labels]
    common, count = Counter(stems).most_common(1)[0]
    needed = max(3 if common == "#" else _NARROW, len(labels) / 2)
    is_series = "#" in common and count >= needed
    for label, own in zip(labels, stems, strict=True):
        if own == common and count > 1:
            continue
        if _IDENTIFIER.fullmatch(str(label).strip()):
            raise _stray_column(label, "looks like an identifier")
        if is_series and (common == "#" or "#" not in own):
            example = quoted(labels[stems.index(common)])
            raise _stray_column(label, f"is no grid point like {example}")


def _check_types_alike(frame: pd.DataFrame) -> None:
    """Refuse a lone column of flags or of serial numbers among floats."""
    odd = [i for i, dtype in enumerate(frame.dtypes) if dtype.kind in "biu"]
    if len(odd) == 1 and min(frame.shape) >= _FEWEST_TO_JUDGE:
        column = frame.iloc[:, odd[0]]
        if column.dtype.kind == "b":
            raise _stray_column(column.name, "holds booleans")
        if column.is_unique:
            raise _stray_column(
                column.name,
                "alone holds distinct integers, like an identifier",
            )
