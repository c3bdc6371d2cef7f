"""Read a DataFrame whose columns are curves, numbers and categories."""

from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from skfda import FData

from .._typing import Floats
from .._validation import check_finite
from .alignment import regular_curves
from .curves import read_curves, values_of, with_values
from .headers import check_columns, quoted
from .tables import (
    check_not_numeric_text,
    holds_curves,
    holds_numbers,
    to_floats,
)

Column: TypeAlias = FData | Floats | pd.Categorical

# With fewer rows, text that never repeats may well be categories.
_IDENTIFIER_ROWS = 10


def read_column(column: pd.Series) -> Column:
    """Return a checked column as FData, floats or a Categorical."""
    name = f"Column {quoted(column.name)} of X"
    if holds_curves(column):
        return read_curves(column, name)
    if holds_numbers(column):
        numbers = to_floats(column)
        check_finite(numbers, name)
        return numbers
    missing = np.flatnonzero(column.isna())
    if len(missing):
        raise ValueError(
            f"{name} contains NaN (a missing value) at row {missing[0]}. "
            "Drop that row, or fill in a category such as 'unknown'."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    if column.dtype.kind in "mMc" or infer_dtype(column).startswith("date"):
        raise ValueError(
            f"{name} holds {column.dtype} values. Convert it to real "
            "numbers (such as days since a start) or to categories."
        )
    return pd.Categorical(column.to_numpy(dtype=object))


def read_training_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a checked copy of a frame that shares no memory with it."""
    check_columns(frame)
    columns = {}
    for label, column in frame.items():
        values = read_column(column)
        if holds_curves(column):
            curves = regular_curves(values)
            values = with_values(curves, values_of(curves).copy())
        elif not holds_numbers(column) and column.dtype != "category":
            _check_text_is_categories(column)
        columns[label] = values.copy()
    return pd.DataFrame(columns)


def _check_text_is_categories(column: pd.Series) -> None:
    check_not_numeric_text(column)
    if len(column) >= _IDENTIFIER_ROWS and column.is_unique:
        raise ValueError(
            f"Column {quoted(column.name)} of X has a different text in "
            "every row, like an identifier. Drop it or make it the index."
        )
