"""Series of any length: read from a list, and kept beside a common grid.

A recording is one item of such a list: an array, a Series or a DataFrame with
a row for each time and a column for each channel (coordinate).
"""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from skfda import FDataGrid
from typing_extensions import Self

from .._numerics.arrays import Floats, Indices, Mask
from .headers import whole_run
from .scattered import check_real


class Resampled(FDataGrid):
    """Curves put on one grid, which keep their original values too.

    Selecting rows or making a plain copy keeps `series`. Curves derived in any
    other way do not have it.

    Attributes:
        series: Each curve's values before resampling, of shape (its points,
            coordinates).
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
        """Return a copy, which keeps `series` only if nothing is changed."""
        result = FDataGrid.copy(self, **changes)
        return result if changes else self.of(result, self.series)

    def take(self, indices: Any, *args: Any, **kwargs: Any) -> Self:
        """Select rows, as pandas does."""
        return self[np.asarray(indices)]


def have_times(items: Sequence[object]) -> bool:
    """Whether the pandas indexes of all the recordings give their times.

    Default indexes, which only count from 0, do not.
    """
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
    """Join Series with text labels as the rows of a table, or return None.

    They form a table if some lack labels that others have, or if the labels
    give a grid, as "900 nm", "910 nm", ... do.
    """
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
    """Return the times, the values and the channel names of recordings.

    Returns:
        The times of each recording, or None if the indexes give none; its
        values, of shape (points,) or (points, channels), with NaN where
        missing; and the names of the channels, or None if the first recording
        is not a DataFrame.
    """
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
        check_real(cast(Floats, item), name)
        if isinstance(item, pd.Series | pd.DataFrame):
            series.append(item.to_numpy(dtype=np.float64, na_value=np.nan))
        else:
            series.append(np.ma.asarray(item, np.float64).filled(np.nan))
    points = (
        [_times(cast(pd.Series, i).index) for i in items]
        if have_times(items)
        else None
    )
    return points, series, channels and [str(label) for label in channels]


def _is_time(index: pd.Index) -> bool:
    """Whether the index holds numbers, durations, dates or periods."""
    return index.dtype.kind in "fiumM" or isinstance(index, pd.PeriodIndex)


def _times(index: pd.Index) -> Floats:
    """Return an index as floats, with durations and dates in days.

    Dates count from the start of the recording.
    """
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.dtype.kind in "mM":
        start = index.min() if index.dtype.kind == "M" else pd.Timedelta(0)
        index = (index - start) / pd.Timedelta(days=1)
    return np.asarray(index, dtype=np.float64)
