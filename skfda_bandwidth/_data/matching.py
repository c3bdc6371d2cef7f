"""Put what users say of each row, such as y, into the order of X.

The curves of ``curves_from_long`` are sorted by id, so they are matched by
their index. Anything else is matched by position, unless its index shows that
to be wrong.
"""

from collections.abc import Hashable
from typing import NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from .._typing import DataLike
from .headers import listed
from .tables import as_pandas

T = TypeVar("T")

# The key of `LongTable` in each curve's ``attrs``. A mark on the curves
# themselves outlasts any join, which one on their column does not.
FROM_LONG = "skfda_bandwidth.long_table"


class LongTable(NamedTuple):
    """The size of the table that a curve came from."""

    n_rows: int
    n_ids: int


def matched(X: DataLike, given: T, name: str = "y") -> T:
    """Return the argument `name`, with its rows in the order of X."""
    values = as_pandas(cast(DataLike, given))
    if not (
        isinstance(X, pd.DataFrame | pd.Series)
        and isinstance(values, pd.DataFrame | pd.Series)
    ) or X.index.equals(values.index):
        return cast(T, values)
    if (table := _long_table(X)) is not None:
        return cast(T, _by_id(X.index, values, name, table))
    if (
        len(X) == len(values)
        and X.index.is_unique
        and X.index.isin(values.index).all()
    ):
        raise ValueError(
            f"{name} has the index labels of X in another order. Pass "
            f"{name}.loc[X.index] to match them, or {name}.to_numpy() to "
            "match by position."
        )
    return cast(T, values)


def id_key(label: Hashable) -> Hashable:
    """Return what is left of an id without its type and its outer spaces."""
    if isinstance(label, tuple):
        return tuple(map(id_key, label))
    if isinstance(label, float | np.floating) and float(label).is_integer():
        label = int(label)
    text = str(label).strip()
    return str(int(text)) if text.isdecimal() else text


def _long_table(X: pd.DataFrame | pd.Series) -> LongTable | None:
    """Return the table that any of the curves in X came from."""
    columns = [X] if isinstance(X, pd.Series) else [c for _, c in X.items()]
    for column in columns:
        if column.dtype == object and len(cells := column.dropna()):
            marks = getattr(cells.iloc[0], "attrs", {})
            if FROM_LONG in marks:
                return LongTable(*marks[FROM_LONG])
    return None


def _by_id(
    ids: pd.Index,
    values: pd.DataFrame | pd.Series,
    name: str,
    table: LongTable,
) -> pd.DataFrame | pd.Series:
    index = values.index
    may_count_rows = index.dtype.kind in "iu" and index.name != ids.name
    if (
        may_count_rows
        and index.is_unique
        and len(index) > table.n_ids
        and len(index) >= min(table.n_rows, 2 * table.n_ids)
    ):
        raise ValueError(
            f"{name} has {len(index)} rows for {table.n_ids} ids, as if it "
            "were a column of the long table, whose index counts rows. Take "
            f"table.groupby({_names(ids)})[column].first(). If its index "
            f"does hold the ids, pass {name}.loc[X.index]."
        )
    if index.nlevels == ids.nlevels > 1 and set(index.names) == set(ids.names):
        index = index.reorder_levels(ids.names)
    wanted = ids
    if not ids.isin(index).all():
        wanted, index = (_as_keys(labels) for labels in (ids, index))
    if len(absent := ids[~wanted.isin(index)]):
        raise ValueError(
            f"The index of {name} must hold each id of X, but lacks "
            f"{listed(absent)}; it has {listed(values.index[:3])}. Index "
            f"{name} by {_names(ids)}: the curves are sorted by id, and not "
            "in the order of the table. Before scikit-learn splits them, "
            f"take {name}.loc[X.index]."
        )
    is_first = ~index.duplicated()
    firsts = values[is_first]
    if not is_first.all():
        same = firsts.iloc[index[is_first].get_indexer(index)]
        differs = (same.isna().to_numpy() != values.isna().to_numpy()) | (
            same.reset_index(drop=True)
            .ne(values.reset_index(drop=True))
            .to_numpy(dtype=bool, na_value=False)
            & values.notna().to_numpy()
        )
        is_mixed = differs.reshape(len(index), -1).any(axis=1)
        if (is_mixed := is_mixed & index.isin(wanted)).any():
            raise ValueError(
                f"The index of {name} repeats {listed(values.index[is_mixed])}"
                ", with different values. Keep one row for each id."
            )
    return firsts.iloc[index[is_first].get_indexer(wanted)].set_axis(ids)


def _as_keys(ids: pd.Index) -> pd.Index:
    return pd.Index([*map(id_key, ids)], dtype=object, tupleize_cols=False)


def _names(ids: pd.Index) -> str:
    return repr(list(ids.names) if ids.nlevels > 1 else ids.name or "id")
