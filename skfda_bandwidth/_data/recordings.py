"""Read a list with an array, a Series or a DataFrame for each curve."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from .._numerics.arrays import Floats
from .headers import whole_run


def have_times(items: Sequence[object]) -> bool:
    """Whether the recordings have indexes that do more than count from 0."""
    indexes = [
        i.index for i in items if isinstance(i, pd.Series | pd.DataFrame)
    ]
    return (
        len(indexes) == len(items)
        and all(_is_time(index) or index.empty for index in indexes)
        and not all(
            isinstance(i, pd.RangeIndex) and (i.start, i.step) == (0, 1)
            for i in indexes
        )
    )


def as_table(items: Sequence[object]) -> pd.DataFrame | None:
    """Return the table of rows with text labels; each may lack some."""
    rows = [
        i for i in items if isinstance(i, pd.Series) and not _is_time(i.index)
    ]
    if not rows or len(rows) < len(items):
        return None
    table = pd.DataFrame(rows)
    is_ragged = any(len(row) < table.shape[1] for row in rows)
    return table if is_ragged or whole_run(list(table.columns)) else None


def read_recordings(
    items: Sequence[object], name: str
) -> tuple[list[Floats] | None, list[Floats], list[str] | None]:
    """Return any times, the values with NaN for gaps, and any channels."""
    channels = (
        list(items[0].columns) if isinstance(items[0], pd.DataFrame) else None
    )
    series = []
    for row, item in enumerate(items):
        if channels is not None and isinstance(item, pd.DataFrame):
            if set(item.columns) != set(channels):
                raise ValueError(
                    f"Row {row} of {name} has the columns {list(item.columns)}"
                    f" and row 0 has {channels}. Give all the same."
                )
            item = item if list(item.columns) == channels else item[channels]
        if isinstance(item, pd.Series | pd.DataFrame):
            series.append(item.to_numpy(dtype=np.float64, na_value=np.nan))
        elif np.iscomplexobj(cast(Floats, item)):
            series.append(np.asarray(item))  # To be refused with any other.
        else:
            series.append(np.ma.asarray(item, np.float64).filled(np.nan))
    points = (
        [_times(cast(pd.Series, i).index) for i in items]
        if have_times(items)
        else None
    )
    return points, series, channels and [str(label) for label in channels]


def _is_time(index: pd.Index) -> bool:
    return index.dtype.kind in "fiumM" or isinstance(index, pd.PeriodIndex)


def _times(index: pd.Index) -> Floats:
    """Return numbers; dates count in days from the recording's start."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.dtype.kind in "mM":
        start = index.min() if index.dtype.kind == "M" else pd.Timedelta(0)
        index = (index - start) / pd.Timedelta(days=1)
    return np.asarray(index, dtype=np.float64)
