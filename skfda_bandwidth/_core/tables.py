"""Read a wide DataFrame, with a column per grid point, as curves."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from skfda import FData, FDataGrid

from .checks import check_finite
from .typing import Floats

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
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


def quoted(label: Any) -> str:
    """Return a column's label as a message should show it."""
    return repr(str(label)) if isinstance(label, str) else str(label)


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
    numbers = cells[[bool(_NUMBER.fullmatch(cell)) for cell in cells]]
    decimals = numbers[["," in cell or "." in cell for cell in numbers]]
    if len(decimals) and 2 * len(numbers) > len(cells):
        example = next(iter(cells[~cells.isin(numbers)]), decimals.iloc[0])
        raise ValueError(
            f"Column {quoted(column.name)} holds numbers as text, such as "
            f"{example!r}. Read the file with decimal=',' if it has decimal "
            "commas, or convert the column with pandas.to_numeric. For "
            "categories, use astype('category')."
        )


def check_columns(frame: pd.DataFrame) -> None:
    """Refuse a frame that is empty or repeats a label."""
    if frame.empty:
        raise ValueError(
            f"X is empty: it has shape {frame.shape}. Pass at least one row "
            "and one column."
        )
    if frame.columns.has_duplicates:
        label = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(
            f"X has more than one column {quoted(label)}. Rename or drop one."
        )


def match_columns(frame: pd.DataFrame, columns: Sequence[Any]) -> pd.DataFrame:
    """Put the columns of `frame` in the order seen in fit."""
    check_columns(frame)
    if list(frame.columns) == list(columns):
        return frame
    given = {_label_key(label): i for i, label in enumerate(frame.columns)}
    wanted = {_label_key(label): label for label in columns}
    missing = [label for key, label in wanted.items() if key not in given]
    unknown = [c for c in frame.columns if _label_key(c) not in wanted]
    if missing or unknown or len(frame.columns) != len(columns):
        raise ValueError(
            "The columns of X differ from those seen in fit: "
            f"{missing[:5]} are missing and {unknown[:5]} are new. Pass the "
            "same columns, in any order."
        )
    ordered = frame.iloc[:, [given[key] for key in wanted]]
    return ordered.set_axis(list(columns), axis="columns")


def is_mixed(X: Any) -> bool:
    """Whether X is a frame of covariates rather than one set of curves."""
    if not isinstance(X, pd.DataFrame):
        return False
    columns = [column for _, column in X.items()]
    if any(holds_curves(column) for column in columns):
        return len(columns) > 1
    n_numbers = sum(holds_numbers(column) for column in columns)
    n_points = sum(_label_value(label) is not None for label in X.columns)
    is_wide = n_numbers >= _WIDE or n_points > max(2, len(columns) / 2)
    return n_numbers < len(columns) and not is_wide


def table_to_curves(frame: pd.DataFrame) -> FDataGrid:
    """Return the rows as curves; numeric labels are the grid."""
    check_columns(frame)
    for label, column in frame.items():
        if not holds_numbers(column):
            if not holds_curves(column):
                check_not_numeric_text(column)
            raise _stray_column(label, f"holds {column.dtype}, not numbers")
    _check_labels_alike(list(frame.columns))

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


def _label_value(label: Any) -> float | None:
    text = str(label).strip()
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _label_key(label: Any) -> Any:
    """Identify 850, 850.0 and "850", as CSV and Excel files differ in it."""
    value = _label_value(label)
    return label if value is None else value


def _stray_column(label: Any, reason: str) -> ValueError:
    return ValueError(
        f"X is read as one curve per row, but its column {quoted(label)} "
        f"{reason}. Drop that column or make it the index. If the columns "
        "are separate covariates, use metric=WeightedSumDistance()."
    )


def _check_labels_alike(labels: list[Any]) -> None:
    """Refuse an identifier or a response that sits among the grid points."""
    stems = [_NUMBER.sub("#", str(label).strip()) for label in labels]
    common, count = Counter(stems).most_common(1)[0]
    needed = max(3, len(labels) / 2) if common == "#" else _WIDE / 2
    is_series = "#" in common and count >= max(needed, len(labels) / 2)
    for label, stem in zip(labels, stems, strict=True):
        if stem == common and count > 1:
            continue
        if _IDENTIFIER.fullmatch(str(label).strip()):
            raise _stray_column(label, "looks like an identifier")
        if is_series and (common == "#" or stems.count(stem) < 3):
            example = labels[stems.index(common)]
            raise _stray_column(
                label, f"is no grid point like {quoted(example)}"
            )


def grid_from_labels(labels: list[Any]) -> Floats | None:
    """Return the grid that numeric labels spell, or None for other labels."""
    points = [_label_value(label) for label in labels]
    if None in points or len(points) == 1:
        return None
    grid = np.array(points)
    steps = np.diff(grid)
    has_commas = any("," in str(label) for label in labels)
    in_order = (steps > 0).all() or (steps < 0).all()
    if len(set(points)) < len(points) or (has_commas and not in_order):
        raise ValueError(
            f"The column labels of X ({labels[0]!r} to {labels[-1]!r}) repeat "
            "a grid point or have ambiguous commas. Set X.columns to distinct "
            "numbers."
        )
    return grid
