"""Read a table with a row for each observation."""

import itertools
from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .._numerics.arrays import Floats
from .._typing import DataLike
from .headers import quoted
from .rows import HAS_IDS, listed
from .tables import as_pandas, holds_numbers, to_floats


def curves_from_long(
    table: DataLike,
    *,
    id: Hashable,
    time: Hashable,
    values: Hashable | list[Hashable],
    since_first: bool = False,
) -> pd.Series:
    """Turn a long table into a curve for each id.

    The rows may be in any order. Values at a repeated time are averaged, and
    a missing value counts as not observed. The estimators match a `y` that is
    a Series or a DataFrame to these curves by its index.

    Args:
        table: A DataFrame of any library.
        id: The column that names each curve.
        time: The column of numbers, durations or dates. The last two count in
            days, and dates from 1970.
        values: The column of values, or a list of several.
        since_first: Count each curve's time from its own first row.

    Returns:
        The curves under their sorted ids. Each is a Series, or for a list of
        columns a DataFrame, indexed by time.

    Examples:
        >>> import pandas as pd
        >>> visits = pd.DataFrame(
        ...     {"child": ["b", "a", "b"], "age": [4, 2, 1], "kg": [16, 12, 9]}
        ... )
        >>> X = curves_from_long(visits, id="child", time="age", values="kg")
        >>> X["b"].to_dict()
        {1.0: 9.0, 4.0: 16.0}
    """
    frame = pd.DataFrame(as_pandas(table))
    columns = values if isinstance(values, list) else [values]
    for label in id, time, *columns:
        if label not in frame.columns:
            raise ValueError(
                f"The table has no column {quoted(label)}. Choose among "
                f"{listed(frame.columns)}, or call reset_index() first."
            )
    for label in id, time:
        if frame[label].isna().any():
            raise ValueError(
                f"Column {quoted(label)} is missing in the rows "
                f"{listed(frame.index[frame[label].isna()])}. Drop them."
            )
    ids, times = (
        frame[id].reset_index(drop=True),
        pd.Series(_numbers(_in_days(frame[time]))),
    )
    if since_first:
        times -= times.groupby(ids, observed=True).transform("min")
    numbers = pd.DataFrame({c: _numbers(frame[c]) for c in columns})
    means = numbers.groupby([ids, times], observed=True).mean()
    means = means.rename_axis([id, time])
    if (
        is_empty := means.groupby(level=0, observed=True)
        .count()
        .eq(0)
        .any(axis=1)
    ).any():
        raise ValueError(
            f"The ids {listed(is_empty.index[is_empty])} have no value in a "
            "column. Drop their rows."
        )
    observed = means if isinstance(values, list) else means[values]
    starts = np.flatnonzero(~means.index.get_level_values(0).duplicated())
    by_time, cells = observed.droplevel(0), np.empty(len(starts), dtype=object)
    for i, (start, end) in enumerate(
        itertools.pairwise([*starts, len(means)])
    ):
        cells[i] = by_time.iloc[start:end]
    curves = pd.Series(cells, index=is_empty.index, name="curve")
    curves.attrs[HAS_IDS] = True
    return curves


def _in_days(column: pd.Series) -> pd.Series:
    if infer_dtype(column).startswith("date"):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    return (
        column / pd.Timedelta(days=1) if column.dtype.kind == "m" else column
    )


def _numbers(column: pd.Series) -> Floats:
    if not holds_numbers(column):
        raise ValueError(
            f"Column {quoted(column.name)} holds {infer_dtype(column)} values."
            " Convert it with pandas.to_numeric, or times with to_datetime."
        )
    return to_floats(column)
