"""Tell curves from covariates in a table, and read the curves."""

from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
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


def as_pandas(X: DataLike) -> DataLike:
    """Return any library's table or column as pandas', and all else as is."""
    if isinstance(X, pd.DataFrame | pd.Series | FData | np.ndarray):
        return X
    table = nw.from_native(cast(Any, X), allow_series=True, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if isinstance(table, nw.DataFrame):
        return pd.DataFrame({c: _as_series(table[c]) for c in table.columns})
    return _as_series(table) if isinstance(table, nw.Series) else X


def _as_series(column: "nw.Series[Any]") -> pd.Series:
    # Not to_pandas, which needs pyarrow.
    dtype: object = column.dtype
    values = column.to_numpy() if column.dtype.is_float() else column.to_list()
    if isinstance(dtype, nw.Enum):
        values = pd.Categorical(values, dtype.categories, ordered=True)
    elif isinstance(dtype, nw.Categorical):
        values = pd.Categorical(values)
    return pd.Series(values, name=column.name)


def holds_curves(column: pd.Series) -> bool:
    """Whether each cell of the column is a curve."""
    if isinstance(column.array, FData):
        return True
    return column.dtype == object and any(
        isinstance(cell, FData | np.ndarray | list | tuple | pd.Series)
        for cell in column.iloc[:1]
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


def curve_runs(frame: pd.DataFrame) -> list[Run]:
    """Return the runs of labels, but for those over flags, text or curves."""
    check_columns(frame)
    return [
        run
        for run in find_runs(frame.columns)
        if (any if len(run.columns) >= SHORTEST_RUN else all)(
            _holds_values(frame.iloc[:, j]) for j in run.columns
        )
    ]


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
        named = ", ".join(
            others if len(others) < 7 else [*others[:5], "...", others[-1]]
        )
        raise ValueError(
            f"X holds a curve in the columns {first} to {last}, and also the "
            f"column {named}. Drop a response or an identifier. Keep real "
            "covariates with X = skfda_bandwidth.pack_curves(X). If no "
            "columns form a curve, use WeightedSumDistance() as the metric."
        )
    is_plain = [dtype.kind in "fiu" for dtype in frame.dtypes]
    for label, column in frame.loc[:, np.logical_not(is_plain)].items():
        if not holds_numbers(column):
            if not holds_curves(column):
                check_not_numeric_text(column)
            raise ValueError(
                f"X is read as one curve per row, but its column "
                f"{quoted(label)} does not hold numbers. Drop it or, for "
                "covariates, wrap the metric in WeightedSumDistance."
            )
    values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    for j in np.flatnonzero(~np.isfinite(values).all(axis=0)):
        check_finite(values[:, j], f"Column {quoted(frame.columns[j])} of X")
    if not runs:
        return on_even_grid(np.ascontiguousarray(values))
    order = runs[0].grid.argsort()
    return FDataGrid(values.take(order, axis=1), runs[0].grid[order])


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
    return holds_numbers(column) and infer_dtype(column) != "boolean"
