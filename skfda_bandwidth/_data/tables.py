"""Tell curves from covariates in a table, and read the curves.

Tables of any library are first converted to pandas. A "run" is a set of
columns whose labels differ only by a number or a date, such as "900 nm", "910
nm", ... Such columns hold one curve in each row, and the labels give its grid.
"""

from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_scalar
from skfda import FData, FDataGrid

from .._fdata.curves import on_even_grid
from .._numerics.arrays import Floats
from .._typing import DataLike
from .._validation import check_finite
from .headers import (
    NUMBER,
    SHORTEST_RUN,
    Run,
    check_columns,
    find_runs,
    quoted,
)

_NUMERIC_KINDS = {
    "boolean",
    "decimal",
    "floating",
    "integer",
    "mixed-integer-float",
}
# Column labels are compared with the values in this many first rows.
_ROWS_TO_COMPARE = 200
# The labels may be a row of data if more than this share resemble the values.
_SHARE_LIKE_VALUES = 0.9
# An error message shortens a list of labels to this many and the last.
_LEADING_LABELS = 5


def as_pandas(X: DataLike) -> DataLike:
    """Convert any library's table or column to pandas; leave all else."""
    if isinstance(X, pd.DataFrame | pd.Series | FData | np.ndarray):
        return X
    if hasattr(X, "coords") and hasattr(X, "dims"):
        return _from_xarray(X)
    table = nw.from_native(cast(Any, X), allow_series=True, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if isinstance(table, nw.DataFrame):
        return pd.DataFrame({c: _as_series(table[c]) for c in table.columns})
    return _as_series(table) if isinstance(table, nw.Series) else X


def _from_xarray(array: Any) -> DataLike:
    """Convert an xarray DataArray, keeping its coordinates as the grid.

    A 3-D array becomes a list with a frame for each curve. An array with more
    axes, or without coordinates along the curves' points, becomes plain
    numbers.
    """
    if (
        array.ndim > 3
        or array.dims[min(array.ndim - 1, 1)] not in array.coords
    ):
        return np.asarray(array)
    found: DataLike = (
        [row.to_pandas() for row in array]
        if array.ndim == 3
        else array.to_pandas()
    )
    return found


def _check_header(frame: pd.DataFrame) -> None:
    """Refuse labels that are a title, or the first curve of the file."""
    if frame.shape[1] < SHORTEST_RUN or infer_dtype(frame.columns) != "string":
        return
    if 2 * frame.columns.str.startswith("Unnamed: ").sum() > frame.shape[1]:
        raise ValueError(
            "Most columns of X are unnamed, as if the file began with a title "
            "row. Read it with skiprows= or header=."
        )

    # Labels that are mostly text, or numbers in order, are a real header.
    labels = np.asarray(pd.to_numeric(frame.columns, errors="coerce"), float)
    known = np.flatnonzero(~np.isnan(labels))
    steps = np.diff(labels[known])
    if 2 * len(known) <= len(labels) or (steps > 0).all() or (steps < 0).all():
        return

    # The labels are data if nearly all lie within the range of their column,
    # widened by half on each side, and are unevenly spaced even when sorted.
    first_rows = frame.iloc[:_ROWS_TO_COMPARE, known]
    values = first_rows.apply(pd.to_numeric, errors="coerce")
    low = values.min().to_numpy(float, na_value=np.nan)
    high = values.max().to_numpy(float, na_value=np.nan)
    is_like_a_row = np.abs(2 * labels[known] - low - high) <= 2 * (high - low)
    sorted_steps = np.diff(np.sort(labels[known]))
    if is_like_a_row.mean() > _SHARE_LIKE_VALUES and np.ptp(
        sorted_steps
    ) > np.median(sorted_steps):
        raise ValueError(
            "The column labels of X look like one more curve, as if the file "
            "had no header. Read it with header=None, and set X.columns to "
            "the grid."
        )


def _as_series(column: "nw.Series[Any]") -> pd.Series:
    """Convert a narwhals column to pandas, keeping any categories."""
    # Not to_pandas, which needs pyarrow.
    dtype: object = column.dtype
    values = column.to_numpy() if column.dtype.is_float() else column.to_list()
    if isinstance(dtype, nw.Enum):
        values = pd.Categorical(values, dtype.categories, ordered=True)
    elif isinstance(dtype, nw.Categorical):
        values = pd.Categorical(values)
    return pd.Series(values, name=column.name)


def holds_curves(column: pd.Series) -> bool:
    """Whether the column holds curves, judging by its first filled cell."""
    if isinstance(column.array, FData):
        return True
    return column.dtype.kind == "O" and any(
        isinstance(
            cell, FData | np.ndarray | list | tuple | pd.Series | pd.DataFrame
        )
        for cell in _first_present(column)
    )


def _first_present(column: pd.Series) -> list[object]:
    """Return the first cell that is not missing, in a list, or none."""
    for cell in column:
        if not (is_scalar(cell) and pd.isna(cell)):
            return [cell]
    return []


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
    has_thousands = cells.str.fullmatch(r"-?\d{1,3}(,\d{3})+\.\d+")
    if has_thousands.any():
        raise ValueError(
            f"Column {quoted(column.name)} holds numbers as text, such as "
            f"{cells[has_thousands].iloc[0]!r}. Read the file with "
            "thousands=','."
        )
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


def curve_runs(frame: pd.DataFrame) -> list[Run]:
    """Return the runs of columns that hold the values of a curve.

    A run needs at least one column of numbers other than booleans. In a run
    shorter than `SHORTEST_RUN`, every column must hold such numbers.
    """
    check_columns(frame)
    _check_header(frame)
    runs = []
    for run in find_runs(frame.columns):
        are_numeric = (_holds_values(frame.iloc[:, j]) for j in run.columns)
        is_long = len(run.columns) >= SHORTEST_RUN
        is_curve = any(are_numeric) if is_long else all(are_numeric)
        if is_curve:
            runs.append(run)
    return runs


def holds_covariates(X: DataLike) -> bool:
    """Whether X is a table that is read column by column, by default."""
    table = as_pandas(X)
    if not isinstance(table, pd.DataFrame) or curve_runs(table):
        return False
    return table.shape[1] != 1 or not holds_curves(table.iloc[:, 0])


def table_to_curves(frame: pd.DataFrame) -> FDataGrid:
    """Return the rows as curves; the labels are the grid if they are a run."""
    runs = curve_runs(frame)
    if runs and len(runs[0].columns) < frame.shape[1]:
        first, last = map(quoted, frame.columns[runs[0].columns[[0, -1]]])
        others = [quoted(c) for c in frame.columns.delete(runs[0].columns)]
        if len(others) > _LEADING_LABELS + 1:
            others = [*others[:_LEADING_LABELS], "...", others[-1]]
        named = ", ".join(others)
        raise ValueError(
            f"X holds a curve in the columns {first} to {last}, and also the "
            f"column {named}. Drop a response or an identifier. Keep real "
            "covariates with X = skfda_bandwidth.pack_curves(X). If no "
            "columns form a curve, use WeightedSumDistance() as the metric."
        )
    values = table_values(frame)
    if not runs:
        return on_even_grid(np.ascontiguousarray(values))
    return in_order(values, runs[0].grid)


def in_order(values: Floats, places: Floats) -> FDataGrid:
    """Return curves from columns that may be out of order.

    `values` has shape (curves, points), and `places` holds the grid point of
    each column.
    """
    order = places.argsort()
    return FDataGrid(values.take(order, axis=1), places[order])


def table_values(frame: pd.DataFrame) -> Floats:
    """Return the checked numbers of a table with a curve in each row."""
    is_plain = [dtype.kind in "fiu" for dtype in frame.dtypes]
    for label, column in frame.loc[:, np.logical_not(is_plain)].items():
        if not holds_numbers(column):
            if not holds_curves(column):
                check_not_numeric_text(column)
            raise ValueError(
                f"X is read as one curve per row, but its column "
                f"{quoted(label)} does not hold numbers. Drop it or, for "
                "covariates, wrap the metric in WeightedSumDistance. For a "
                "row per observation, use curves_from_long."
            )
    values: Floats = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    for j in np.flatnonzero(np.isinf(values).any(axis=0)):
        check_finite(
            np.nan_to_num(values[:, j], posinf=np.inf, neginf=np.inf),
            f"Column {quoted(frame.columns[j])} of X",
        )
    return values


def pack_curves(table: DataLike) -> pd.DataFrame:
    """Turn each run of columns into one column of curves.

    A table with a spectrum beside real covariates needs this, for training
    and for new rows alike. Drop the response and any identifier first.

    Args:
        table: A DataFrame of any library.

    Returns:
        The curves, each named by its labels with ``#`` for the number,
        followed by the other columns.

    Examples:
        >>> import pandas as pd
        >>> table = pd.DataFrame([range(5)], columns=range(900, 950, 10))
        >>> list(pack_curves(table.add_suffix(" nm").assign(age=40)))
        ['# nm', 'age']
    """
    frame = pd.DataFrame(as_pandas(table))
    packed = frame.copy()
    for position, run in enumerate(curve_runs(frame)):
        part = frame.iloc[:, run.columns]
        packed = packed.drop(columns=part.columns)
        packed.insert(position, run.name, table_to_curves(part))
    return packed


def _holds_values(column: pd.Series) -> bool:
    """Whether the column holds numbers other than booleans."""
    return holds_numbers(column) and infer_dtype(column) != "boolean"
